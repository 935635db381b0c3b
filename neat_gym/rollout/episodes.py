"""The contract between those who want episodes played and those who play them."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from neat_gym._internal.arrays import Bools, Floats, Ints
from neat_gym._internal.jit import inline
from neat_gym._internal.meter import BudgetSpent
from neat_gym._internal.storage import State
from neat_gym.agent.policy import restore_scaling
from neat_gym.genome.genes import restore_one
from neat_gym.network.batch import Networks
from neat_gym.task import Outcomes


class Start(NamedTuple):
    """How an episode begins: the seed for `reset`, and optionally a state to start from."""

    seed: int
    state: tuple[float, ...] | None = None

    @property
    def options(self) -> dict[str, Floats] | None:
        return None if self.state is None else {"state": np.array(self.state)}


class Sampling(NamedTuple):
    """Which steps of each episode a player records the network's inputs at."""

    n_samples: int = 0
    spacing: int = 1
    """The steps between samples. The first is of the start."""


@inline
def record_inputs(cells: Floats, steps_taken: int, spacing: int, samples: Floats) -> None:
    """If a sample is due, copy the inputs in a network's `cells` to one episode's `samples`."""
    sample = steps_taken // spacing
    if sample < len(samples) and steps_taken % spacing == 0:
        for index in range(samples.shape[1]):
            samples[sample, index] = cells[2 * index]


class Episodes(NamedTuple):
    """A list of episodes to play. Each has a start, and a network in each seat."""

    networks: Networks
    scaling: Floats
    starts: tuple[Start, ...]
    start_of: Ints
    """For each episode, a position in `starts`."""
    seats: Ints
    """A row for each episode, with each seat's position in `networks`. Gymnasium has one seat."""
    step_limit: int
    winning_return: float = np.inf
    """Once an episode earns this, those after it may be dropped. Those before it never are."""
    approximate: bool = False
    """Whether to play the player's cheaper approximation of them, if it offers one."""
    sampling: Sampling = Sampling()
    first_is_assured: bool = False
    """Whether the first episode is played to its end even if the budget runs out."""
    idle_limit: int | None = None
    """An episode may be cut after this many steps in a row without a reward."""

    @staticmethod
    def of(
        networks: Networks,
        scaling: Floats,
        starts: tuple[Start, ...],
        step_limit: int,
        winning_return: float = np.inf,
    ) -> Episodes:
        """The first network from every start, then the second, and so on."""
        start_of, seats = _all_pairs(len(networks), len(starts))
        return Episodes(networks, scaling, starts, start_of, seats, step_limit, winning_return)

    @property
    def size(self) -> int:
        return len(self.start_of)

    def part(self, chosen: range) -> Episodes:
        """Some consecutive episodes, with only the starts that they use."""
        start_of = self.start_of[chosen.start : chosen.stop].tolist()
        places = {start: place for place, start in enumerate(dict.fromkeys(start_of))}
        return self._replace(
            starts=tuple(self.starts[start] for start in places),
            start_of=np.array([places[start] for start in start_of]),
            seats=self.seats[chosen.start : chosen.stop],
        )

    def trimmed(self) -> Episodes:
        """With only the networks that play, for sending or keeping."""
        networks, seats = np.unique(self.seats, return_inverse=True)
        if len(networks) == len(self.networks):
            return self
        return self._replace(networks=self.networks.take(networks), seats=seats)

    def one(self, episode: int) -> Episodes:
        return self.part(range(episode, episode + 1)).trimmed()


@functools.lru_cache(8)
def _all_pairs(n_networks: int, n_starts: int) -> tuple[Ints, Ints]:
    """Cached, since a generation of XOR takes only ten times as long as making these."""
    start_of = np.tile(np.arange(n_starts), n_networks)
    seats = np.arange(n_networks).repeat(n_starts)[:, None].copy()
    return start_of, seats


class Played(NamedTuple):
    """How episodes ended. Each array has one entry for each episode."""

    returns: Floats
    steps: Ints
    terminated: Bools
    cut: Bools
    """Whether the step limit or the idle limit ended it, rather than the environment."""
    inputs: Floats
    """The scaled inputs that `Episodes.sampling` asked for, by episode, sample and input.
    They are NaN where the episode had ended."""

    @property
    def size(self) -> int:
        return len(self.returns)

    def first(self, count: int) -> Played:
        return Played._make(column[:count] for column in self)

    @staticmethod
    def blank(episodes: Episodes) -> Played:
        """What these episodes leave if they are dropped."""
        size = episodes.size
        returns = np.empty(size)
        returns.fill(np.nan)
        inputs = np.empty((size, episodes.sampling.n_samples, episodes.scaling.shape[1]))
        inputs.fill(np.nan)
        steps = np.zeros(size, np.int64)
        return Played(returns, steps, np.zeros(size, bool), np.zeros(size, bool), inputs)

    @staticmethod
    def joined(parts: Iterable[Played]) -> Played:
        return Played._make(map(np.concatenate, zip(*parts, strict=True)))

    def by_network(self, n_networks: int) -> Outcomes:
        """For episodes from `Episodes.of`: a row for each network and a column for each start."""
        return Outcomes(
            self.returns.reshape(n_networks, -1),
            self.steps.reshape(n_networks, -1),
            self.terminated.reshape(n_networks, -1),
        )


def play_in_parts(episodes: Episodes, play_from: Callable[[int], Played]) -> Played:
    """`play_from(first)` plays one or more of the episodes, from that one on."""
    parts = []
    first = 0
    try:
        while first < episodes.size:
            parts.append(play_from(first))
            first += parts[-1].size
    except BudgetSpent as spent:
        parts += [spent.played] if spent.played else []
        spent.played = Played.joined(parts) if parts else None
        raise
    return parts[0] if len(parts) == 1 else Played.joined(parts)


@contextlib.contextmanager
def keeping(played: Played) -> Iterator[None]:
    """If the budget ends in this block, which checks a batch, the caller still gets the batch."""
    try:
        yield
    except BudgetSpent as spent:
        spent.played = played
        raise


class Ending(NamedTuple):
    """One episode's entries in `Played`."""

    total: float
    steps: int
    terminated: bool
    cut: bool


class Trace(NamedTuple):
    """A summary of one episode, which changes if its rewards, ending or observations do."""

    total: float
    steps: int
    observed_sum: float
    observed_squares: float


class Player(Protocol):
    """Anything that plays episodes: lanes, Gymnasium, or a wrapper around another player."""

    def play(self, episodes: Episodes) -> Played: ...


class LocalPlayer(Player, Protocol):
    """A player in this process, which can also sum up an episode for comparing it with a replay."""

    def trace(self, episode: Episodes) -> Trace: ...


def restore_policy(state: State, like: Networks) -> tuple[Networks, Floats]:
    """A saved "genome" and "scaling", which must fit `like`: other networks of the same run."""
    genome = restore_one(state["genome"], like.genomes.n_inputs, like.genomes.n_outputs)
    network = like.with_genomes(genome)
    return network, restore_scaling(state["scaling"], network.wiring.n_inputs)

"""Playing in newly made environments, for those whose state outlives an episode."""

import enum
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from neat_gym.rollout.episodes import Episodes, Played, Player, play_in_parts
from neat_gym.rollout.isolation import seed_generators
from neat_gym.rollout.local_env import LocalEnv

Notify = Callable[[str], None]
"""Tells the user something that they should know about their run."""

SCORED_LIFETIME = 100
"""A score is of an environment's first 100 episodes, so those are what the search should see."""
SERIES_LENGTH = 4
SCATTERING_STRIDE = 37
"""It shares no factor with SCORED_LIFETIME, so its multiples visit every episode of that."""


class Renewal(enum.IntEnum):
    """How often the search gets a new environment. A run only ever moves down this list."""

    NEVER = 0
    EACH_CHUNK = 1
    """Whenever a player is handed episodes. This keeps a counter from ever having an effect."""
    EACH_SERIES = 2
    """For every few episodes of one network. It then meets a normaliser as a user's copy will."""
    EACH_BATCH = 3
    """For a curriculum. A whole batch is played in order, in this process."""


@dataclass
class Findings:
    """What replays have shown of an environment so far. The players read it before each batch."""

    renewal: Renewal = Renewal.NEVER
    order_matters: bool = False
    """Whether earlier episodes can change what a later one is worth."""
    repeatable: bool = True
    """Whether a seed fixes an episode in a new environment."""
    draws_globally: bool = False
    """Whether threads of this process have been seen to draw from `random` or `np.random`."""
    has_drifted: bool = False
    """Whether playing has changed the task in a way that no new environment undoes."""
    is_noisy: bool = False
    """Whether a fitness function has given one network two values."""

    def renew_at_least(self, renewal: Renewal, notify: Notify) -> None:
        if renewal == Renewal.EACH_BATCH > self.renewal:
            self.order_matters = True
            notify(
                "This environment's episodes depend on more than their seeds, as with a "
                "curriculum. Each batch is played in a newly made one, without workers."
            )
        self.renewal = max(self.renewal, renewal)

    def series_bounds(self, episodes: Episodes) -> Sequence[int]:
        """Where a batch may be divided without changing its results, from 0 up to its size."""
        if self.renewal != Renewal.EACH_SERIES:
            return range(episodes.size + 1)
        bounds = [0]
        for _, own in itertools.groupby(episodes.seats.tolist()):
            end = bounds[-1] + len(list(own))
            bounds += [*range(bounds[-1] + SERIES_LENGTH, end, SERIES_LENGTH), end]
        return bounds


class NewEnvPlayer:
    """Wraps a player in this process, and plays each batch as a user would who checks a score:
    in order, in one newly made environment."""

    def __init__(self, player: Player, local: LocalEnv) -> None:
        self._player = player
        self._local = local

    def play(self, episodes: Episodes) -> Played:
        self._local.renew(episodes.starts[0].seed)
        return self._player.play(episodes)


class RenewingPlayer:
    """Wraps a player in this process, and renews its environment as often as `findings` says."""

    def __init__(self, player: Player, local: LocalEnv, findings: Findings) -> None:
        self._player = player
        self._in_new_env = NewEnvPlayer(player, local)
        self._local = local
        self._findings = findings

    def play(self, episodes: Episodes) -> Played:
        renewal = self._findings.renewal
        if renewal == Renewal.EACH_SERIES:
            ends = dict(itertools.pairwise(self._findings.series_bounds(episodes)))
            return play_in_parts(
                episodes,
                lambda first: self._in_new_env.play(episodes.part(range(first, ends[first]))),
            )
        if renewal == Renewal.EACH_CHUNK:
            self._local.renew()
        elif renewal == Renewal.EACH_BATCH:
            self._local.renew(episodes.starts[0].seed)
            skip_episodes(self._local, _age_to_start_at(episodes))
        return self._player.play(episodes)


def _age_to_start_at(episodes: Episodes) -> int:
    """How many episodes the environment should have behind it. Batches have consecutive seeds.

    One network's validation goes on where its last heat ended. Generations are scattered, so that
    the search does not fit itself to one level after another.
    """
    stride = 1 if len(episodes.networks) == 1 else SCATTERING_STRIDE
    return episodes.starts[0].seed * stride % SCORED_LIFETIME


def skip_episodes(local: LocalEnv, count: int) -> None:
    """Reset without playing. That moves on an episode counter, or a generator of its own."""
    with local.running():
        seed_generators(0)
        for seed in range(count):
            local.use().reset(seed=seed)
            local.meter.advance(0)

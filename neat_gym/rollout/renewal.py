"""Playing in newly made environments, for those whose state outlives an episode."""

import enum
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from neat_gym.rollout.episodes import Episodes, Played, Player
from neat_gym.rollout.isolation import isolated, seed_generators
from neat_gym.rollout.local_env import LocalEnv

Notify = Callable[[str], None]
"""Tells the user something that they should know about their run."""

SCORED_LIFETIME = 100
"""A score is of an environment's first 100 episodes, so those are what the search should see."""
SERIES_LENGTH = 4


class Renewal(enum.IntEnum):
    """How often the search gets a new environment."""

    NEVER = 0
    EACH_SERIES = 1
    """A series is a few episodes of one network. This keeps a counter from ever having an effect,
    and lets each policy meet a normaliser as it will when a user first runs it."""
    EACH_BATCH = 2
    """Episodes depend on those before them. A batch is played in order, in this process."""


@dataclass
class Habits:
    """What replays have shown of an environment so far. The players read it before each batch."""

    renewal: Renewal = Renewal.NEVER
    order_matters: bool = False
    """Whether an episode is known to depend on those before it."""
    repeatable: bool = True
    """Whether a seed fixes an episode in a new environment."""
    draws_globally: bool = False
    """Whether it uses `random` or `np.random`."""

    def series_bounds(self, episodes: Episodes) -> Sequence[int]:
        """Where a batch may be divided without changing its results, from 0 up to its size."""
        if self.renewal != Renewal.EACH_SERIES:
            return range(episodes.size + 1)
        bounds = [0]
        for _, own in itertools.groupby(episodes.seats.tolist()):
            end = bounds[-1] + len(list(own))
            bounds += [*range(bounds[-1] + SERIES_LENGTH, end, SERIES_LENGTH), end]
        return bounds

    def require_order(self, notify: Notify) -> None:
        if self.renewal != Renewal.EACH_BATCH:
            self.renewal = Renewal.EACH_BATCH
            self.order_matters = True
            notify(
                "This environment's episodes depend on more than their seeds, as with a "
                "curriculum. Each batch is played in a newly made one, without workers."
            )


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
    """Wraps a player in this process, and renews its environment as often as `habits` says."""

    def __init__(self, player: Player, local: LocalEnv, habits: Habits) -> None:
        self._player = player
        self._in_new_env = NewEnvPlayer(player, local)
        self._local = local
        self._habits = habits

    def play(self, episodes: Episodes) -> Played:
        if self._habits.renewal == Renewal.EACH_SERIES:
            bounds = self._habits.series_bounds(episodes)
            series = (episodes.part(range(*ends)) for ends in itertools.pairwise(bounds))
            return Played.joined([self._in_new_env.play(one) for one in series])
        if self._habits.renewal == Renewal.EACH_BATCH:
            seed = episodes.starts[0].seed
            self._local.renew(seed)
            skip_episodes(self._local, seed % SCORED_LIFETIME)
        return self._player.play(episodes)


def skip_episodes(local: LocalEnv, count: int) -> None:
    """Reset without playing. That moves on an episode counter, or a generator of its own."""
    with isolated():
        seed_generators(0)
        for seed in range(count):
            local.use().reset(seed=seed)

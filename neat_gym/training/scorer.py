"""Scoring the champion on episodes that had no part in choosing it."""

import time

from neat_gym._internal.arrays import Floats
from neat_gym.rollout.episodes import Episodes
from neat_gym.rollout.simulator import Simulator
from neat_gym.training import seeds
from neat_gym.training.champion import Champion

SCORED_EPISODES = seeds.BLOCK


class Scorer:
    """Plays the real environment for the goal, and for the run's result."""

    def __init__(
        self, simulator: Simulator, step_limit: int, seed: int, deterministic: bool
    ) -> None:
        self.simulator = simulator
        self.deterministic = deterministic
        self._step_limit = step_limit
        self._seed = seed

    def score(self, champion: Champion) -> Floats:
        if self.deterministic and len(champion.returns):
            return champion.returns
        return self.simulator.exact.play(self._unseen(champion)).returns

    def score_within(self, champion: Champion, seconds: float) -> Floats:
        """On as many episodes as fit."""
        if self.deterministic and len(champion.returns):
            return champion.returns
        return self.simulator.play_until(self._unseen(champion), time.monotonic() + seconds)

    def _unseen(self, champion: Champion) -> Episodes:
        count = 1 if self.deterministic else SCORED_EPISODES
        starts = seeds.judging_starts(self._seed, champion.block + 1, range(count))
        return Episodes.of(champion.networks, champion.scaling, starts, self._step_limit)

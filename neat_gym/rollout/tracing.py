"""Playing single episodes in this process, to compare them with each other."""

from typing import Any

import numpy as np

from neat_gym._internal.arrays import Floats
from neat_gym.rollout.counting import Tally
from neat_gym.rollout.episodes import Episodes, LocalPlayer, Trace
from neat_gym.rollout.local_env import LocalEnv

CLEAR_DIFFERENCE = 5.0
"""Standard errors. Noise alone gives that much less than once in 10,000 comparisons."""


class Tracer:
    """Sums up episodes of the real environment, and counts them. The checks on state share one."""

    def __init__(self, local: LocalEnv, player: LocalPlayer, tally: Tally) -> None:
        self.local = local
        self.tally = tally
        self._player = player

    def trace(self, episode: Episodes) -> Trace:
        with self.local.running():
            return self.tally.count_one(
                lambda limit: self._player.trace(episode._replace(step_limit=limit)),
                episode.step_limit,
            )

    def trace_in_new_env(self, episode: Episodes) -> Trace:
        self.local.renew()
        return self.trace(episode)


def same(first: Any, second: Any) -> bool:
    return np.array_equal(first, second, equal_nan=True)


def clearly_differ(first: Floats, second: Floats) -> bool:
    """Welch's test, on each column of two samples."""
    variance = sum(sample.var(axis=0) / (len(sample) - 1) for sample in (first, second))
    gap = np.abs(first.mean(axis=0) - second.mean(axis=0))
    rounding = 1e-9 * np.abs(first.mean(axis=0))
    return bool((gap > CLEAR_DIFFERENCE * np.sqrt(variance) + rounding).any())

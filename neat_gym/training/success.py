"""Running a task's own success test."""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from neat_gym._internal.arrays import Floats, Ints
from neat_gym.network.batch import Networks
from neat_gym.rollout.arena import Arena
from neat_gym.rollout.episodes import Batch, Start
from neat_gym.task import Outcomes, Trials

SAMPLED_TRIALS = 32
FAR_SHORT = 0.9
"""Training skips a long test if a sample of it gives less than this share of what is needed."""
EVERY = slice(None)


@functools.lru_cache(32)
def _starts(trials: Trials) -> tuple[Start, ...]:
    if isinstance(trials.starts, int):
        return tuple(Start(seed) for seed in range(trials.starts))
    return tuple(Start(0, tuple(state)) for state in np.asarray(trials.starts, float).tolist())


def play_trials(
    arena: Arena, networks: Networks, scaling: Floats, trials: Trials, among: slice = EVERY
) -> Outcomes:
    return arena.play(Batch(networks, scaling, _starts(trials)[among], trials.steps), real=True)


def count_passes(
    arena: Arena, networks: Networks, scaling: Floats, trials: Trials, among: slice = EVERY
) -> Ints:
    """For each network, how many of the trials it passes."""
    return np.asarray(
        trials.passes(play_trials(arena, networks, scaling, trials, among)).sum(axis=1)
    )


def _sampled_share(arena: Arena, networks: Networks, scaling: Floats, trials: Trials) -> float:
    """The best network's share of passes in a sample of many trials; 1 if there are few."""
    if trials.count < 4 * SAMPLED_TRIALS:
        return 1.0
    # An odd stride that is no multiple of 3 or 5 does not fall in step with a grid of starts.
    stride = next(
        s for s in itertools.count(trials.count // SAMPLED_TRIALS) if math.gcd(s, 30) == 1
    )
    sampled = slice(0, stride * SAMPLED_TRIALS, stride)
    passes = count_passes(arena, networks, scaling, trials, sampled)
    return float(passes.max() / len(range(trials.count)[sampled]))


class Verdict(NamedTuple):
    passed: dict[int, dict[str, int]]
    """The networks that pass the whole test, by index, each with its count in every part."""
    progress: float
    """How far the best one got: the parts that it passed, plus its share of the next."""


def take_test(arena: Arena, networks: Networks, scaling: Floats) -> Verdict:
    passed: dict[int, dict[str, int]] = {}
    parts = [trials for trials in arena.task.success if trials.needed]
    for part, trials in enumerate(parts):
        indices = list(passed) or range(len(networks))
        left = networks.take(indices) if passed else networks
        if (
            share := _sampled_share(arena, left, scaling, trials)
        ) < FAR_SHORT * trials.needed / trials.count:
            return Verdict({}, part + share)
        passes = count_passes(arena, left, scaling, trials)
        passed = {
            indices[place]: passed.get(indices[place], {}) | {trials.name: int(passes[place])}
            for place in (passes >= trials.needed).nonzero()[0].tolist()
        }
        if not passed:
            return Verdict({}, part + max(passes.tolist()) / trials.count)
    return Verdict(passed, len(parts))


class Doubt(NamedTuple):
    """Notices when fitness leads away from the test, as it can where it is only a proxy for it."""

    closest: float = 0.0
    waited: int = 0
    patience: int = 40
    """Generations. It grows each time, so a task that is merely slow gets its time in the end."""

    def after(self, progress: float) -> tuple["Doubt", bool]:
        """The doubt a generation on, and whether the search should start over."""
        if progress > self.closest:
            return Doubt(progress, 0, self.patience), False
        # While no trial has ever been passed, the test says little, so the search gets longer.
        if self.waited < self.patience * (1 if self.closest else 6):
            return Doubt(self.closest, self.waited + 1, self.patience), False
        return Doubt(patience=self.patience * 4 // 3), True

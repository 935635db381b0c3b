"""Running a task's own success test."""

import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np

from neat_gym.arrays import Floats, Ints
from neat_gym.network.network import Networks
from neat_gym.rollout.arena import Arena
from neat_gym.rollout.episodes import Batch, Start
from neat_gym.task import Trials

SAMPLED_TRIALS = 32
FAR_SHORT = 0.75


@functools.lru_cache(32)
def _starts(trials: Trials) -> tuple[Start, ...]:
    if isinstance(trials.starts, int):
        return tuple(Start(seed) for seed in range(trials.starts))
    return tuple(Start(0, tuple(state)) for state in np.asarray(trials.starts, float).tolist())


def count_passes(
    arena: Arena, networks: Networks, scaling: Floats, trials: Trials, among: slice = slice(None)
) -> Ints:
    """For each network, how many of the trials it passes."""
    batch = Batch(networks, scaling, _starts(trials)[among], trials.steps)
    return np.asarray(trials.passes(arena.play(batch, real=True)).sum(axis=1))


def _hopeless(arena: Arena, networks: Networks, scaling: Floats, trials: Trials) -> bool:
    """Whether a sample of many trials puts every network far short of passing."""
    if trials.count < 4 * SAMPLED_TRIALS:
        return False
    # An odd stride that is no multiple of 3 or 5 does not fall in step with a grid of starts.
    stride = next(
        s for s in itertools.count(trials.count // SAMPLED_TRIALS) if math.gcd(s, 30) == 1
    )
    sampled = slice(0, stride * SAMPLED_TRIALS, stride)
    share = count_passes(arena, networks, scaling, trials, sampled).max() / len(
        range(trials.count)[sampled]
    )
    return bool(share < FAR_SHORT * trials.needed / trials.count)


def passers(arena: Arena, networks: Networks, scaling: Floats) -> dict[int, dict[str, int]]:
    """The networks that pass the whole test, by index, each with its count in every part."""
    passed: dict[int, dict[str, int]] = {}
    indices: Sequence[int] = range(len(networks))
    for trials in arena.task.success:
        if not trials.needed:
            continue
        if passed:
            indices = list(passed)
        left = networks.take(indices) if passed else networks
        if _hopeless(arena, left, scaling, trials):
            return {}
        passes = count_passes(arena, left, scaling, trials)
        passed = {
            indices[place]: passed.get(indices[place], {}) | {trials.name: int(passes[place])}
            for place in (passes >= trials.needed).nonzero()[0].tolist()
        }
        if not passed:
            break
    return passed

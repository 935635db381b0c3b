"""Running a task's own success test."""

import functools

import numpy as np

from neat_gym.arrays import Floats, Ints
from neat_gym.network.network import Networks
from neat_gym.rollout.arena import Arena
from neat_gym.rollout.episodes import Batch, Start
from neat_gym.task import Trials


@functools.lru_cache(32)
def _starts(trials: Trials) -> tuple[Start, ...]:
    if isinstance(trials.starts, int):
        return tuple(Start(seed) for seed in range(trials.starts))
    return tuple(Start(0, tuple(state)) for state in np.asarray(trials.starts, float).tolist())


def count_passes(arena: Arena, networks: Networks, scaling: Floats, trials: Trials) -> Ints:
    """For each network, how many of the trials it passes."""
    outcomes = arena.play(Batch(networks, scaling, _starts(trials), trials.steps), real=True)
    return np.asarray(trials.passes(outcomes).sum(axis=1))


def passers(arena: Arena, networks: Networks, scaling: Floats) -> dict[int, dict[str, int]]:
    """The networks that pass the whole test, by index, each with its count in every part."""
    counts: dict[int, dict[str, int]] | None = None
    for trials in arena.task.success:
        if trials.needed:
            left = range(len(networks)) if counts is None else list(counts)
            passes = count_passes(
                arena, networks if counts is None else networks.take(left), scaling, trials
            )
            counts = {
                left[place]: (counts[left[place]] if counts else {})
                | {trials.name: int(passes[place])}
                for place in (passes >= trials.needed).nonzero()[0]
            }
            if not counts:
                break
    return counts or {}

"""Learning to scale observations, so that every input is of a like, moderate size."""

import copy
from typing import Any

import numpy as np

from neat_gym._internal.arrays import Bools, Floats
from neat_gym.agent.agent import Agent
from neat_gym.agent.policy import CENTRE, FACTOR
from neat_gym.rollout.arena import Arena
from neat_gym.rollout.episodes import Start

WATCHED_EPISODES, WATCHED_STEPS = 8, 1000
MOST_READINGS_HELD = 2**20
REFRESH_AFTER = (1, 2, 4, 8, 16, 32, 64, 128)
"""Generations. A better policy sees other states, but a late change would upset a tuned one."""
INPUT_SIZE = 0.6
FAR_FROM_ZERO = 5.0
"""Deviations. Zero usually means something, such as upright, so only such an input is centred."""
COUNT, MEAN, SQUARES = range(3)
"""The rows of the moments. The squares are of differences from the mean."""


def watched(
    moments: Floats, arena: Arena, starts: tuple[Start, ...], step_limit: int, agent: Agent | None
) -> Floats:
    """The moments after a few more episodes. With no agent, the actions are random."""
    space, n_inputs = copy.deepcopy(arena.env.action_space), arena.observations.size
    space.seed(starts[0].seed)
    rows = np.empty((max(min(2 * WATCHED_STEPS, MOST_READINGS_HELD // n_inputs), 1), n_inputs))
    held, enough = 0, arena.steps + WATCHED_STEPS

    def note_and_act(observation: Any) -> Any:
        nonlocal moments, held
        if held == len(rows):
            moments, held = with_readings(moments, rows), 0
        arena.observations.flatten(observation, rows[held])
        held += 1
        return agent.act(observation) if agent else space.sample()

    for start in starts:
        if arena.steps < enough:
            if agent:
                agent.reset()
            arena.play_here(note_and_act, start, min(step_limit, WATCHED_STEPS))
    return with_readings(moments, rows[:held])


def no_moments(n_inputs: int) -> Floats:
    return np.zeros((3, n_inputs))


def with_readings(moments: Floats, seen: Floats) -> Floats:
    """Each input's moments after more readings (Chan, Golub and LeVeque 1979)."""
    usable = np.abs(seen) < 1e30  # the rest are NaN, or mean "no reading"
    seen, count = np.where(usable, seen, 0.0), usable.sum(axis=0)
    mean, total = seen.sum(axis=0) / count.clip(min=1), moments[COUNT] + count
    shift, share = mean - moments[MEAN], count / total.clip(min=1)
    squares = (usable * (seen - mean) ** 2).sum(axis=0) + shift**2 * moments[COUNT] * share
    return np.array([total, moments[MEAN] + shift * share, moments[SQUARES] + squares])


def refined(scaling: Floats, moments: Floats, measured: Bools) -> Floats:
    scaling, mean = scaling.copy(), moments[MEAN]
    deviation = np.sqrt(moments[SQUARES] / moments[COUNT].clip(min=1))
    far = (np.abs(mean) > FAR_FROM_ZERO * deviation) & (deviation > 1e-9 * np.abs(mean))
    scaling[CENTRE] = np.where(measured & far, mean, 0.0)
    size = np.hypot(deviation, mean - scaling[CENTRE])
    np.divide(INPUT_SIZE, size, out=scaling[FACTOR], where=measured & (size > 1e-12))
    return scaling

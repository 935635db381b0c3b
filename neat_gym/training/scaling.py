"""Learning to scale observations, so that every input is of about unit size."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from neat_gym.agent.policy import CENTRE, FACTOR, unscaled
from neat_gym.arrays import Floats
from neat_gym.rollout.arena import Arena
from neat_gym.rollout.episodes import Start
from neat_gym.rollout.gym_player import play_episode

WATCHED_EPISODES = 8
WATCHED_STEPS = 1000
COUNT, MEAN, SQUARES = range(3)


def no_moments(n_inputs: int) -> Floats:
    """For each input: the COUNT of readings, their MEAN, and their SQUARES about that mean."""
    return np.zeros((3, n_inputs))


def watch(arena: Arena, moments: Floats, starts: tuple[Start, ...], agent: Any) -> Floats:
    """`moments`, with the observations of a few more episodes. With no agent, act at random."""
    moments, reading = moments.copy(), np.empty(arena.observations.size)
    space = copy.deepcopy(arena.env.action_space)
    space.seed(starts[0].seed)
    act: Callable[[Any], Any] = agent.act if agent else lambda _: space.sample()

    def note_and_act(observation: Any) -> Any:
        arena.observations.flatten(observation, reading)
        if np.isfinite(reading @ reading):
            moments[COUNT] += 1
            change = reading - moments[MEAN]
            moments[MEAN] += change / moments[COUNT]
            moments[SQUARES] += change * (reading - moments[MEAN])
        return act(observation)

    steps = 0
    for start in starts:
        if agent:
            agent.reset()
        limit = min(arena.step_limit(WATCHED_STEPS), WATCHED_STEPS)
        steps += play_episode(arena.env, note_and_act, start, limit)[1]
        arena.episodes += 1
        if steps >= WATCHED_STEPS:
            break
    arena.steps += steps
    return moments


def scaling_from(moments: Floats, measured: np.ndarray) -> Floats:
    scaling = unscaled(len(measured))
    mean, deviation = moments[MEAN], np.sqrt(moments[SQUARES] / np.maximum(moments[COUNT], 1))
    varies = measured & (deviation > 1e-9 * np.abs(mean))
    far = varies & (np.abs(mean) > 2 * deviation)
    scaling[CENTRE] = np.where(far, mean, 0.0)
    size = np.where(far, deviation, np.hypot(mean, deviation))
    scaling[FACTOR] = np.where(measured & (size > 1e-12), 1 / np.maximum(size, 1e-12), 1.0)
    return scaling

"""Keeping a fresh species from settling for mere survival, and from long and costly episodes.

A shaped species is ranked on the first steps of its episodes, up to a horizon that grows, and
without most of the reward that any step earns. Other species are ranked on the true return.
"""

import math

import numpy as np

from neat_gym._internal.arrays import Floats
from neat_gym._internal.maths import exp
from neat_gym.evolution.search import Feedback

FIRST_HORIZON = 100.0
USUAL_SIZE = 24
"""The doubling times are in generations of this many genomes."""
SLOW_DOUBLING = 2.5
"""The horizon's doubling time, for each weight."""
FAST_DOUBLING = 0.05
"""The same for each weight to the power of 1.5, while some episodes end before the horizon.
A policy that can fail would otherwise learn to do so just after it."""
FASTEST_DOUBLING = 4
SURVIVAL_DISCOUNT = 0.9
"""With all of it, a task that pays only for survival would be left with no ranking."""


def without_survival_bonus(feedback: Feedback) -> Floats:
    """The fitness, less most of what its steps would have earned by doing nothing."""
    fitness, steps = feedback.fitness, feedback.steps
    if steps is None or not feedback.idle_reward > 0:
        return fitness
    # Taking away more than a typical genome earns would make it pay to fail at once.
    typical_reward = np.sort(fitness / steps)[len(fitness) // 2]
    bonus = min(feedback.idle_reward, max(typical_reward, 0.0))
    return np.asarray(fitness - SURVIVAL_DISCOUNT * bonus * steps)


def next_horizon(horizon: float, feedback: Feedback, n_weights: int) -> float:
    """The more weights there are to learn, the longer a horizon is of use."""
    fitness, steps = feedback.fitness, feedback.steps
    if steps is None or horizon == math.inf:
        return horizon
    if feedback.shortened and np.count_nonzero(fitness == fitness.max()) > len(fitness) / 2:
        return 2 * horizon  # these steps no longer tell the better genomes apart
    doubling_time = SLOW_DOUBLING * n_weights
    if steps.min() < steps.max():
        doubling_time = min(doubling_time, FAST_DOUBLING * n_weights * math.sqrt(n_weights))
    doublings = math.sqrt(len(fitness) / USUAL_SIZE) / max(doubling_time, FASTEST_DOUBLING)
    return horizon * exp(math.log(2) * min(doublings, 1.0))

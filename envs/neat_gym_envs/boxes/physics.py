"""The state is the trial's number and the last answer. The parameters hold a table of trials."""

import math

from neat_gym._internal.arrays import Floats
from neat_gym.compiled import Physics, inline

# Indices into the state, into the parameters, and into a row of the table.
TRIAL, ANSWER = range(2)
SIZE, SMALL_RADIUS, LARGE_RADIUS, PAYS_ERROR, N_TRIALS, TABLE = range(6)
SMALL_X, SMALL_Y, LARGE_X, LARGE_Y = range(4)
ROW_LENGTH = 4

BASE_FITNESS = 10.0
BEST_TRIAL = 30.0


@inline
def _row(state: Floats, parameters: Floats) -> int:
    """Where the trial is in `parameters`. After the episode, this is still the last trial."""
    return TABLE + ROW_LENGTH * int(min(max(state[TRIAL], 0.0), parameters[N_TRIALS] - 1))


def step(state: Floats, action: Floats, parameters: Floats) -> tuple[float, bool]:
    row = _row(state, parameters)
    y, x = divmod(int(action[0]), int(parameters[SIZE]))
    squared = (x - parameters[row + LARGE_X]) ** 2 + (y - parameters[row + LARGE_Y]) ** 2
    fitness = max(BEST_TRIAL - squared, 0.0) + (BASE_FITNESS if state[TRIAL] == 0 else 0.0)
    state[TRIAL] += 1
    state[ANSWER] = action[0]
    reward = -math.sqrt(squared) if parameters[PAYS_ERROR] else fitness
    return reward, state[TRIAL] >= parameters[N_TRIALS]


def observe(state: Floats, parameters: Floats, observation: Floats) -> None:
    row = _row(state, parameters)
    size = int(parameters[SIZE])
    for cell in range(len(observation)):
        observation[cell] = 0.0
    for is_large in range(2):
        radius = int(parameters[LARGE_RADIUS if is_large else SMALL_RADIUS])
        x = int(parameters[row + (LARGE_X if is_large else SMALL_X)])
        y = int(parameters[row + (LARGE_Y if is_large else SMALL_Y)])
        for line in range(y - radius, y + radius + 1):
            for cell in range(line * size + x - radius, line * size + x + radius + 1):
                observation[cell] = 1.0


PHYSICS = Physics(step, observe)

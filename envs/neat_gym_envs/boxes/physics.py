"""The state is the trial's number and the last answer. The parameters hold a table of trials."""

import math

from neat_gym._internal.arrays import Floats
from neat_gym.compiled import Physics, inline

TRIAL, ANSWER = range(2)
SIZE, SMALL_RADIUS, LARGE_RADIUS, PAYS_ERROR, N_TRIALS, TABLE = range(6)
SMALL_X, SMALL_Y, LARGE_X, LARGE_Y, WIDTH = range(5)
BASE_FITNESS, BEST_TRIAL = 10.0, 30.0


@inline
def _row(state: Floats, parameters: Floats) -> int:
    """Where the trial is in `parameters`. The last one stays on show after the episode."""
    return TABLE + WIDTH * int(min(max(state[TRIAL], 0.0), parameters[N_TRIALS] - 1))


def step(state: Floats, action: Floats, parameters: Floats) -> tuple[float, bool]:
    row = _row(state, parameters)
    y, x = divmod(int(action[0]), int(parameters[SIZE]))
    squared = (x - parameters[row + LARGE_X]) ** 2 + (y - parameters[row + LARGE_Y]) ** 2
    fitness = max(BEST_TRIAL - squared, 0.0) + (BASE_FITNESS if state[TRIAL] == 0 else 0.0)
    state[TRIAL], state[ANSWER] = state[TRIAL] + 1, action[0]
    return -math.sqrt(squared) if parameters[PAYS_ERROR] else fitness, state[TRIAL] >= parameters[
        N_TRIALS
    ]


def observe(state: Floats, parameters: Floats, observation: Floats) -> None:
    row, size = _row(state, parameters), int(parameters[SIZE])
    for cell in range(len(observation)):
        observation[cell] = 0.0
    for box in range(2):
        radius = int(parameters[LARGE_RADIUS if box else SMALL_RADIUS])
        x = int(parameters[row + (LARGE_X if box else SMALL_X)])
        y = int(parameters[row + (LARGE_Y if box else SMALL_Y)])
        for line in range(y - radius, y + radius + 1):
            for cell in range(line * size + x - radius, line * size + x + radius + 1):
                observation[cell] = 1.0


PHYSICS = Physics(step, observe)

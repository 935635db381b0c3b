"""The state is the four patterns in the order still to come, their errors, and the steps left.

A pattern is a number from 0 to 3 whose bits are the inputs.
"""

from neat_gym._internal.arrays import Floats
from neat_gym.compiled import Physics, clip

# Indices into the state.
ERRORS = 4
STEPS_LEFT = 8


def step(state: Floats, action: Floats, parameters: Floats) -> tuple[float, bool]:
    pattern = state[0]
    wanted = 1.0 if (pattern == 1.0) | (pattern == 2.0) else 0.0
    error = abs(0.5 * (clip(action[0], -1.0, 1.0) + 1.0) - wanted)
    # Errors are summed by pattern, so that not even rounding depends on the order shown.
    total = 0.0
    for index in range(4):
        state[ERRORS + index] = error if pattern == index else state[ERRORS + index]
        total += state[ERRORS + index]
    # The patterns rotate, which brings the next one to the front.
    state[0], state[1], state[2], state[3] = state[1], state[2], state[3], pattern
    state[STEPS_LEFT] -= 1.0
    finished = state[STEPS_LEFT] <= 0.0
    return ((4.0 - total) * (4.0 - total) if finished else 0.0), finished


def observe(state: Floats, parameters: Floats, observation: Floats) -> None:
    observation[0] = state[0] >= 2.0
    observation[1] = (state[0] == 1.0) | (state[0] == 3.0)


PHYSICS = Physics(step, observe)

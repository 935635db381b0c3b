"""One pole on a cart (Barto, Sutton and Anderson 1983). State: x, x', angle, its rate."""

import math

from gymnasium.envs.classic_control import CartPoleEnv
from numpy.typing import ArrayLike

from neat_gym._internal.arrays import Floats
from neat_gym.compiled import Physics, small_sincos
from neat_gym_envs.classic.twin import Twin

GRAVITY, PUSH, TIME_STEP = 9.8, 10.0, 0.02
POLE_MASS, TOTAL_MASS, HALF_LENGTH = 0.1, 1.1, 0.5
TRACK_LIMIT, ANGLE_LIMIT = 2.4, math.radians(12)
POLE_SHARE = POLE_MASS / TOTAL_MASS


def step(state: Floats, action: Floats, parameters: Floats) -> tuple[float, bool]:
    speed, rate = state[1], state[3]
    sine, cosine = small_sincos(state[2])
    drive = (2.0 * action[0] - 1.0) * (
        PUSH / TOTAL_MASS
    ) + POLE_SHARE * HALF_LENGTH * rate * rate * sine
    tipping = (GRAVITY * sine - drive * cosine) / (
        HALF_LENGTH * (4 / 3 - POLE_SHARE * cosine * cosine)
    )
    state[0] += TIME_STEP * speed
    state[1] += TIME_STEP * (drive - POLE_SHARE * HALF_LENGTH * tipping * cosine)
    state[2] += TIME_STEP * rate
    state[3] += TIME_STEP * tipping
    return 1.0, (abs(state[0]) > TRACK_LIMIT) | (abs(state[2]) > ANGLE_LIMIT)


def observe(state: Floats, parameters: Floats, observation: Floats) -> None:
    for index in range(4):
        observation[index] = state[index]


class CartPole(Twin):
    stands_in_for = CartPoleEnv
    physics = Physics(step, observe)

    def start(self) -> ArrayLike:
        return self.np_random.uniform(-0.05, 0.05, 4)

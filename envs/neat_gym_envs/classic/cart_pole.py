"""One pole on a cart (Barto, Sutton and Anderson 1983). State: x, x', angle, its rate."""

import math

from gymnasium.envs.classic_control import CartPoleEnv
from numpy.typing import ArrayLike

from neat_gym._internal.arrays import Floats
from neat_gym.compiled import Physics, small_sincos
from neat_gym_envs.classic.twin import Twin

GRAVITY = 9.8
FORCE = 10.0
TIME_STEP = 0.02
POLE_MASS = 0.1
TOTAL_MASS = 1.1
HALF_LENGTH = 0.5
TRACK_LIMIT = 2.4
ANGLE_LIMIT = math.radians(12)
POLE_SHARE = POLE_MASS / TOTAL_MASS


def step(state: Floats, action: Floats, parameters: Floats) -> tuple[float, bool]:
    speed = state[1]
    rate = state[3]
    sine, cosine = small_sincos(state[2])
    push = (2.0 * action[0] - 1.0) * (FORCE / TOTAL_MASS)
    drive = push + POLE_SHARE * HALF_LENGTH * rate * rate * sine
    effective_length = HALF_LENGTH * (4 / 3 - POLE_SHARE * cosine * cosine)
    pole_acceleration = (GRAVITY * sine - drive * cosine) / effective_length
    cart_acceleration = drive - POLE_SHARE * HALF_LENGTH * pole_acceleration * cosine
    state[0] += TIME_STEP * speed
    state[1] += TIME_STEP * cart_acceleration
    state[2] += TIME_STEP * rate
    state[3] += TIME_STEP * pole_acceleration
    return 1.0, (abs(state[0]) > TRACK_LIMIT) | (abs(state[2]) > ANGLE_LIMIT)


def observe(state: Floats, parameters: Floats, observation: Floats) -> None:
    for index in range(4):
        observation[index] = state[index]


class CartPole(Twin):
    """The compiled twin of Gymnasium's CartPole.

    The trainer finds it in the registry, and plays it in place of the original.
    """

    stands_in_for = CartPoleEnv
    physics = Physics(step, observe)

    def start(self) -> ArrayLike:
        return self.np_random.uniform(-0.05, 0.05, 4)

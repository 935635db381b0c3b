"""A pendulum to swing up with a weak motor. State: angle from upright, its rate."""

import math

from gymnasium.envs.classic_control import PendulumEnv
from numpy.typing import ArrayLike

from neat_gym._internal.arrays import Floats
from neat_gym.compiled import Physics, clip, sin, sincos
from neat_gym_envs.classic.twin import Twin, wrapped

GRAVITY = 10.0
TIME_STEP = 0.05
MAX_TORQUE = 2.0
MAX_RATE = 8.0


def step(state: Floats, action: Floats, parameters: Floats) -> tuple[float, bool]:
    angle = state[0]
    rate = state[1]
    torque = clip(action[0], -MAX_TORQUE, MAX_TORQUE)
    lean = wrapped(angle)
    cost = lean * lean + 0.1 * rate * rate + 0.001 * torque * torque
    # A uniform rod of unit mass and length has a moment of inertia of 1/3.
    acceleration = 3.0 * (0.5 * GRAVITY * sin(angle) + torque)
    state[1] = clip(rate + TIME_STEP * acceleration, -MAX_RATE, MAX_RATE)
    state[0] += TIME_STEP * state[1]
    return -cost, False


def observe(state: Floats, parameters: Floats, observation: Floats) -> None:
    observation[1], observation[0] = sincos(state[0])
    observation[2] = state[1]


class Pendulum(Twin):
    """The compiled twin of Gymnasium's Pendulum.

    The trainer finds it in the registry, and plays it in place of the original.
    """

    stands_in_for = PendulumEnv
    physics = Physics(step, observe)

    def start(self) -> ArrayLike:
        return [self.np_random.uniform(-bound, bound) for bound in (math.pi, 1.0)]

"""A weak car in a valley (Moore 1990), with discrete or continuous throttle. State: x, x'."""

import numpy as np
from gymnasium.envs.classic_control import Continuous_MountainCarEnv, MountainCarEnv
from numpy.typing import ArrayLike

from neat_gym._internal.arrays import Floats
from neat_gym.compiled import Physics, clip, cos, inline
from neat_gym_envs.classic.twin import Twin

WALL = -1.2
FAR_END = 0.6
MAX_SPEED = 0.07
GRAVITY = 0.0025


@inline
def _drive(state: Floats, thrust: float, flag: float) -> bool:
    """Move the car, and return whether it has reached the flag."""
    speed = clip(state[1] + (thrust - GRAVITY * cos(3.0 * state[0])), -MAX_SPEED, MAX_SPEED)
    state[0] = clip(state[0] + speed, WALL, FAR_END)
    state[1] = 0.0 if (state[0] == WALL) & (speed < 0.0) else speed
    return bool((state[0] >= flag) & (speed >= 0.0))


def step_discrete(state: Floats, action: Floats, parameters: Floats) -> tuple[float, bool]:
    return -1.0, _drive(state, 0.001 * (action[0] - 1.0), 0.5)


def step_continuous(state: Floats, action: Floats, parameters: Floats) -> tuple[float, bool]:
    arrived = _drive(state, 0.0015 * clip(action[0], -1.0, 1.0), 0.45)
    # The original keeps its state in single precision.
    state[0] = np.float32(state[0])
    state[1] = np.float32(state[1])
    return (100.0 if arrived else 0.0) - 0.1 * action[0] * action[0], arrived


def observe(state: Floats, parameters: Floats, observation: Floats) -> None:
    observation[0] = state[0]
    observation[1] = state[1]


class _Car(Twin):
    """A car that starts at rest near the bottom of the valley.

    The two twins below differ only in their physics.
    """

    def start(self) -> ArrayLike:
        return [self.np_random.uniform(-0.6, -0.4), 0.0]


class MountainCar(_Car):
    """The compiled twin of Gymnasium's MountainCar.

    The trainer finds it in the registry, and plays it in place of the original.
    """

    stands_in_for = MountainCarEnv
    physics = Physics(step_discrete, observe)


class ContinuousMountainCar(_Car):
    """The compiled twin of Gymnasium's MountainCarContinuous.

    The trainer finds it in the registry, and plays it in place of the original.
    """

    stands_in_for = Continuous_MountainCarEnv
    physics = Physics(step_continuous, observe)

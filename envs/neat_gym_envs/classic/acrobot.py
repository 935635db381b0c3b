"""Two links with a motor at the elbow (Sutton and Barto, first edition, section 11.3).

State: the shoulder's angle from hanging, the elbow's, and their rates. Both links have unit mass,
length and moment of inertia, with the centre of mass halfway along.
"""

import math

import numpy as np
from gymnasium.envs.classic_control import AcrobotEnv
from numpy.typing import ArrayLike

from neat_gym._internal.arrays import Floats
from neat_gym.compiled import Physics, clip, cos, inline, sincos
from neat_gym_envs.classic.twin import Twin, wrapped

GRAVITY = 9.8
TIME_STEP = 0.2
MAX_SHOULDER_RATE = 4 * math.pi
MAX_ELBOW_RATE = 9 * math.pi
Vector = tuple[float, float, float, float]
"""A state, or its derivative. A kernel may not allocate an array, so this is a tuple."""


@inline
def _derivative(y: Vector, torque: float) -> Vector:
    shoulder, elbow, shoulder_rate, elbow_rate = y
    sine1, cosine1 = sincos(shoulder)
    sine2, cosine2 = sincos(elbow)
    inertia = 3.5 + cosine2
    coupling = 1.25 + 0.5 * cosine2
    lower_weight = 0.5 * GRAVITY * (sine1 * cosine2 + cosine1 * sine2)
    coriolis = sine2 * elbow_rate * (0.5 * elbow_rate + shoulder_rate)
    shoulder_load = lower_weight + 1.5 * GRAVITY * sine1 - coriolis
    elbow_drive = torque - lower_weight - 0.5 * sine2 * shoulder_rate * shoulder_rate
    ratio = coupling / inertia
    elbow_acceleration = (elbow_drive + ratio * shoulder_load) / (1.25 - ratio * coupling)
    shoulder_acceleration = -(ratio * elbow_acceleration + shoulder_load / inertia)
    return shoulder_rate, elbow_rate, shoulder_acceleration, elbow_acceleration


@inline
def _moved(y: Vector, rate: Vector, time: float) -> Vector:
    return (
        y[0] + time * rate[0],
        y[1] + time * rate[1],
        y[2] + time * rate[2],
        y[3] + time * rate[3],
    )


def step(state: Floats, action: Floats, parameters: Floats) -> tuple[float, bool]:
    torque = action[0] - 1.0
    # One step of the classic fourth-order Runge-Kutta method.
    y = (state[0], state[1], state[2], state[3])
    k1 = _derivative(y, torque)
    k2 = _derivative(_moved(y, k1, TIME_STEP / 2), torque)
    k3 = _derivative(_moved(y, k2, TIME_STEP / 2), torque)
    k4 = _derivative(_moved(y, k3, TIME_STEP), torque)
    y = _moved(_moved(y, k1, TIME_STEP / 6), k2, TIME_STEP / 3)
    y = _moved(_moved(y, k3, TIME_STEP / 3), k4, TIME_STEP / 6)
    state[0] = wrapped(y[0])
    state[1] = wrapped(y[1])
    state[2] = clip(y[2], -MAX_SHOULDER_RATE, MAX_SHOULDER_RATE)
    state[3] = clip(y[3], -MAX_ELBOW_RATE, MAX_ELBOW_RATE)
    high_enough = cos(y[0]) + cos(y[0] + y[1]) < -1.0
    return (0.0 if high_enough else -1.0), high_enough


def observe(state: Floats, parameters: Floats, observation: Floats) -> None:
    observation[1], observation[0] = sincos(state[0])
    observation[3], observation[2] = sincos(state[1])
    observation[4] = state[2]
    observation[5] = state[3]


class Acrobot(Twin):
    """The compiled twin of Gymnasium's Acrobot.

    The trainer finds it in the registry, and plays it in place of the original.
    """

    stands_in_for = AcrobotEnv
    physics = Physics(step, observe)

    def start(self) -> ArrayLike:
        return self.np_random.uniform(-0.1, 0.1, 4).astype(np.float32)

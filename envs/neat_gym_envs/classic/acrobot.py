"""Two links with a motor at the elbow (Sutton and Barto, first edition, section 11.3).

State: the shoulder's angle from hanging, the elbow's, and their rates. Both links have unit mass,
length and moment of inertia, with the centre of mass halfway along.
"""

import math
from typing import Any, ClassVar

import numpy as np
from gymnasium.envs.classic_control import AcrobotEnv
from numpy.typing import ArrayLike

from neat_gym._internal.arrays import Floats
from neat_gym.compiled import Physics, clip, cos, inline, sincos
from neat_gym_envs.classic.twin import Twin, wrapped

GRAVITY, TIME_STEP = 9.8, 0.2
MAX_SHOULDER_RATE, MAX_ELBOW_RATE = 4 * math.pi, 9 * math.pi
Four = tuple[float, float, float, float]


@inline
def _rates(y: Four, torque: float) -> Four:
    (sine1, cosine1), (sine2, cosine2) = sincos(y[0]), sincos(y[1])
    inertia, coupling = 3.5 + cosine2, 1.25 + 0.5 * cosine2
    lower_weight = 0.5 * GRAVITY * (sine1 * cosine2 + cosine1 * sine2)
    shoulder_load = lower_weight + 1.5 * GRAVITY * sine1 - sine2 * y[3] * (0.5 * y[3] + y[2])
    elbow_drive = torque - lower_weight - 0.5 * sine2 * y[2] * y[2]
    ratio = coupling / inertia
    elbow = (elbow_drive + ratio * shoulder_load) / (1.25 - ratio * coupling)
    return y[2], y[3], -(ratio * elbow + shoulder_load / inertia), elbow


@inline
def _moved(y: Four, rate: Four, time: float) -> Four:
    return (
        y[0] + time * rate[0],
        y[1] + time * rate[1],
        y[2] + time * rate[2],
        y[3] + time * rate[3],
    )


def step(state: Floats, action: Floats, parameters: Floats) -> tuple[float, bool]:
    y, torque = (state[0], state[1], state[2], state[3]), action[0] - 1.0
    k1 = _rates(y, torque)
    k2 = _rates(_moved(y, k1, TIME_STEP / 2), torque)
    k3 = _rates(_moved(y, k2, TIME_STEP / 2), torque)
    k4 = _rates(_moved(y, k3, TIME_STEP), torque)
    y = _moved(_moved(y, k1, TIME_STEP / 6), k2, TIME_STEP / 3)
    y = _moved(_moved(y, k3, TIME_STEP / 3), k4, TIME_STEP / 6)
    state[0], state[1] = wrapped(y[0]), wrapped(y[1])
    state[2] = clip(y[2], -MAX_SHOULDER_RATE, MAX_SHOULDER_RATE)
    state[3] = clip(y[3], -MAX_ELBOW_RATE, MAX_ELBOW_RATE)
    high_enough = cos(y[0]) + cos(y[0] + y[1]) < -1.0
    return (0.0 if high_enough else -1.0), high_enough


def observe(state: Floats, parameters: Floats, observation: Floats) -> None:
    observation[1], observation[0] = sincos(state[0])
    observation[3], observation[2] = sincos(state[1])
    observation[4], observation[5] = state[2], state[3]


class Acrobot(Twin):
    stands_in_for = AcrobotEnv
    assumes: ClassVar[dict[str, Any]] = {
        "MAX_VEL_1": MAX_SHOULDER_RATE,
        "MAX_VEL_2": MAX_ELBOW_RATE,
    }
    physics = Physics(step, observe)

    def start(self) -> ArrayLike:
        return self.np_random.uniform(-0.1, 0.1, 4).astype(np.float32)

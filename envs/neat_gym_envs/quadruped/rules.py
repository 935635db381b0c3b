"""What the quadruped observes, how it is paid, and when its walk ends."""

import math

from neat_gym._internal.arrays import Floats
from neat_gym.compiled import MujocoData, MujocoRules, inline

MAX_REVERSALS = 960
STILL = 0.05
"""Radians a second. Slower than this, a joint has no direction to reverse."""
N_LEGS = 4
N_JOINTS = 12
CLOCK, PAYS_DISTANCE = range(2)
"""The parameters."""
RETURN, REVERSALS, DIRECTIONS = range(3)
"""The memory. From DIRECTIONS on is each joint's speed when it last started or reversed."""


def control(data: MujocoData, action: Floats, memory: Floats, parameters: Floats) -> None:
    for joint in range(N_JOINTS):
        data.ctrl[joint] = action[joint] * math.pi


def observe(data: MujocoData, parameters: Floats, observation: Floats) -> None:
    """`qpos` is the torso's position, its orientation as a quaternion, and the joint angles."""
    for leg in range(N_LEGS):
        for joint in range(3):
            angle = data.qpos[7 + 3 * leg + joint]
            observation[5 * leg + joint] = (angle / math.pi + 1) % 2 - 1  # wrapped into [-1, 1)
        observation[5 * leg + 3] = 1.0 if data.sensordata[leg] > 0 else 0.0
    w, x, y, z = data.qpos[3:7]
    roll = math.atan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y))
    pitch = math.asin(max(-1.0, min(1.0, 2 * (w * y - z * x))))
    yaw = math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
    observation[4] = roll / math.pi
    observation[9] = pitch / math.pi
    observation[14] = yaw / math.pi
    observation[19] = math.sin(math.tau * parameters[CLOCK] * data.time)


@inline
def _count_reversals(data: MujocoData, memory: Floats) -> None:
    directions = memory[DIRECTIONS:]
    for joint in range(N_JOINTS):
        speed = data.qvel[6 + joint]  # the first six are the torso's
        if speed * directions[joint] <= 0 and not -STILL < speed < STILL:
            if directions[joint] != 0:
                memory[REVERSALS] += 1
            directions[joint] = speed


def reward(
    data: MujocoData, action: Floats, memory: Floats, parameters: Floats
) -> tuple[float, bool]:
    distance = math.hypot(data.qpos[0], data.qpos[1])
    new_return = distance if parameters[PAYS_DISTANCE] else 2.0 ** min(distance**2, 1000.0)
    gain = new_return - memory[RETURN]
    memory[RETURN] = new_return

    _count_reversals(data, memory)
    terminated = memory[REVERSALS] > MAX_REVERSALS
    for touch in data.sensordata[N_LEGS:]:  # the first sensors are the shins'
        terminated |= touch != 0
    return gain, terminated


RULES = MujocoRules(observe, reward, control, memory=DIRECTIONS + N_JOINTS)

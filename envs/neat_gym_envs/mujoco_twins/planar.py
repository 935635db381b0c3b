"""The robots that move in a plane. `qpos` starts with how far along they are."""

from gymnasium.envs.mujoco.half_cheetah_v5 import HalfCheetahEnv
from gymnasium.envs.mujoco.hopper_v5 import HopperEnv
from gymnasium.envs.mujoco.swimmer_v5 import SwimmerEnv
from gymnasium.envs.mujoco.walker2d_v5 import Walker2dEnv

from neat_gym._internal.arrays import Floats
from neat_gym.compiled import MujocoData, MujocoRules, inline, set_controls
from neat_gym_envs.mujoco_twins.twin import (
    ANGLE_RANGE,
    HIDES_PLACE,
    STATE_RANGE,
    Z_RANGE,
    MujocoTwin,
    put,
    running_reward,
    with_health,
    within,
)


def control(data: MujocoData, action: Floats, memory: Floats, parameters: Floats) -> None:
    memory[0] = data.qpos[0]
    set_controls(data, action, memory, parameters)


def reward_speed(
    data: MujocoData, action: Floats, memory: Floats, parameters: Floats
) -> tuple[float, bool]:
    return running_reward(data.qpos[0] - memory[0], action, parameters), False


def observe_swimmer(data: MujocoData, parameters: Floats, observation: Floats) -> None:
    filled = put(observation, 0, data.qpos[2 * int(parameters[HIDES_PLACE]) :])
    put(observation, filled, data.qvel)


class Swimmer(MujocoTwin):
    """The compiled twin of Gymnasium's Swimmer.
    The trainer finds it in the registry, and plays it in place of the original."""

    stands_in_for = SwimmerEnv
    rules = MujocoRules(observe_swimmer, reward_speed, control, memory=1)


def observe_cheetah(data: MujocoData, parameters: Floats, observation: Floats) -> None:
    filled = put(observation, 0, data.qpos[int(parameters[HIDES_PLACE]) :])
    put(observation, filled, data.qvel)


class HalfCheetah(MujocoTwin):
    """The compiled twin of Gymnasium's HalfCheetah.
    The trainer finds it in the registry, and plays it in place of the original."""

    stands_in_for = HalfCheetahEnv
    rules = MujocoRules(observe_cheetah, reward_speed, control, memory=1)


def observe_upright(data: MujocoData, parameters: Floats, observation: Floats) -> None:
    filled = put(observation, 0, data.qpos[int(parameters[HIDES_PLACE]) :])
    put(observation, filled, data.qvel, 10.0)


@inline
def _is_upright(data: MujocoData, parameters: Floats) -> bool:
    height, angle = data.qpos[1:3]
    return within(height, parameters, Z_RANGE) and within(angle, parameters, ANGLE_RANGE)


def reward_walker(
    data: MujocoData, action: Floats, memory: Floats, parameters: Floats
) -> tuple[float, bool]:
    reward = running_reward(data.qpos[0] - memory[0], action, parameters)
    return with_health(reward, _is_upright(data, parameters), parameters)


class Walker2d(MujocoTwin):
    """The compiled twin of Gymnasium's Walker2d.
    The trainer finds it in the registry, and plays it in place of the original."""

    stands_in_for = Walker2dEnv
    rules = MujocoRules(observe_upright, reward_walker, control, memory=1)


def reward_hopper(
    data: MujocoData, action: Floats, memory: Floats, parameters: Floats
) -> tuple[float, bool]:
    is_healthy = _is_upright(data, parameters)
    for value in data.qpos[2:]:
        is_healthy &= within(value, parameters, STATE_RANGE)
    for value in data.qvel:
        is_healthy &= within(value, parameters, STATE_RANGE)
    reward = running_reward(data.qpos[0] - memory[0], action, parameters)
    return with_health(reward, is_healthy, parameters)


class Hopper(MujocoTwin):
    """The compiled twin of Gymnasium's Hopper.
    The trainer finds it in the registry, and plays it in place of the original."""

    stands_in_for = HopperEnv
    rules = MujocoRules(observe_upright, reward_hopper, control, memory=1)

"""The robots that move in three dimensions. `qpos` starts with their x, y and height."""

import numpy as np
from gymnasium.envs.mujoco.ant_v5 import AntEnv
from gymnasium.envs.mujoco.humanoid_v5 import HumanoidEnv

from neat_gym._internal.arrays import Floats
from neat_gym.compiled import MujocoData, MujocoRules, clip, inline, set_controls
from neat_gym_envs.mujoco_twins.twin import (
    CONTACT_COST,
    CONTACT_COST_RANGE,
    FIRST_BODY,
    FORCE_RANGE,
    HIDES_PLACE,
    SEES_CONTACTS,
    SEES_INERTIA,
    SEES_MOTORS,
    SEES_SPEEDS,
    Z_RANGE,
    MujocoTwin,
    all_finite,
    put,
    running_reward,
    with_health,
    within,
)


@inline
def _put_state(data: MujocoData, parameters: Floats, observation: Floats) -> int:
    filled = put(observation, 0, data.qpos[2 * int(parameters[HIDES_PLACE]) :])
    return put(observation, filled, data.qvel)


@inline
def _put_bodies(observation: Floats, filled: int, rows: Floats, low: float, high: float) -> int:
    """Like `put`, for the row of every body but the world."""
    for body in range(1, len(rows)):
        for column in range(rows.shape[1]):
            observation[filled] = clip(rows[body, column], low, high)
            filled += 1
    return filled


@inline
def _contact_cost(data: MujocoData, parameters: Floats, low: float, high: float) -> float:
    total = 0.0
    for body in range(len(data.cfrc_ext)):
        for axis in range(6):
            force = clip(data.cfrc_ext[body, axis], low, high)
            total += force * force
    return float(parameters[CONTACT_COST] * total)


class SpatialTwin(MujocoTwin):
    """A twin that needs contact forces unless its keywords turn off both of their uses.
    Ant and Humanoid subclass it."""

    @property
    def reads_contact_forces(self) -> bool:  # type: ignore[override]
        original = self.original
        return bool(original._include_cfrc_ext_in_observation or original._contact_cost_weight)


def control_ant(data: MujocoData, action: Floats, memory: Floats, parameters: Floats) -> None:
    memory[0] = data.xpos[int(parameters[FIRST_BODY]), 0]
    set_controls(data, action, memory, parameters)


def observe_ant(data: MujocoData, parameters: Floats, observation: Floats) -> None:
    filled = _put_state(data, parameters, observation)
    if parameters[SEES_CONTACTS]:
        low, high = parameters[FORCE_RANGE : FORCE_RANGE + 2]
        _put_bodies(observation, filled, data.cfrc_ext, low, high)


def reward_ant(
    data: MujocoData, action: Floats, memory: Floats, parameters: Floats
) -> tuple[float, bool]:
    distance = data.xpos[int(parameters[FIRST_BODY]), 0] - memory[0]
    low, high = parameters[FORCE_RANGE : FORCE_RANGE + 2]
    cost = _contact_cost(data, parameters, low, high)
    is_at_height = parameters[Z_RANGE] <= data.qpos[2] <= parameters[Z_RANGE + 1]
    is_healthy = is_at_height and all_finite(data.qpos) and all_finite(data.qvel)
    return with_health(running_reward(distance, action, parameters) - cost, is_healthy, parameters)


class Ant(SpatialTwin):
    """The compiled twin of Gymnasium's Ant.
    The trainer finds it in the registry, and plays it in place of the original."""

    stands_in_for = AntEnv
    rules = MujocoRules(observe_ant, reward_ant, control_ant, memory=1)

    def bodies(self) -> tuple[int | str, ...]:
        return (self.original._main_body,)


@inline
def _centre_of_mass_x(data: MujocoData) -> float:
    moment = 0.0
    mass = 0.0
    for body in range(len(data.body_mass)):
        moment += data.body_mass[body] * data.xipos[body, 0]
        mass += data.body_mass[body]
    return moment / mass


def control_humanoid(data: MujocoData, action: Floats, memory: Floats, parameters: Floats) -> None:
    memory[0] = _centre_of_mass_x(data)
    set_controls(data, action, memory, parameters)


def observe_humanoid(data: MujocoData, parameters: Floats, observation: Floats) -> None:
    filled = _put_state(data, parameters, observation)
    if parameters[SEES_INERTIA]:
        filled = _put_bodies(observation, filled, data.cinert, -np.inf, np.inf)
    if parameters[SEES_SPEEDS]:
        filled = _put_bodies(observation, filled, data.cvel, -np.inf, np.inf)
    if parameters[SEES_MOTORS]:
        filled = put(observation, filled, data.qfrc_actuator[6:])
    if parameters[SEES_CONTACTS]:
        _put_bodies(observation, filled, data.cfrc_ext, -np.inf, np.inf)


def reward_humanoid(
    data: MujocoData, action: Floats, memory: Floats, parameters: Floats
) -> tuple[float, bool]:
    least, most = parameters[CONTACT_COST_RANGE : CONTACT_COST_RANGE + 2]
    cost = clip(_contact_cost(data, parameters, -np.inf, np.inf), least, most)
    reward = running_reward(_centre_of_mass_x(data) - memory[0], action, parameters) - cost
    return with_health(reward, within(data.qpos[2], parameters, Z_RANGE), parameters)


class Humanoid(SpatialTwin):
    """The compiled twin of Gymnasium's Humanoid.
    The trainer finds it in the registry, and plays it in place of the original."""

    stands_in_for = HumanoidEnv
    rules = MujocoRules(observe_humanoid, reward_humanoid, control_humanoid, memory=1)

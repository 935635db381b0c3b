"""The two pendulums on carts, and the arm that reaches for a target."""

import math

from gymnasium.envs.mujoco.inverted_double_pendulum_v5 import InvertedDoublePendulumEnv
from gymnasium.envs.mujoco.inverted_pendulum_v5 import InvertedPendulumEnv
from gymnasium.envs.mujoco.reacher_v5 import ReacherEnv

from neat_gym._internal.arrays import Floats
from neat_gym._internal.maths import squared_length
from neat_gym.compiled import MujocoData, MujocoRules, inline
from neat_gym_envs.mujoco_twins.twin import (
    FIRST_BODY,
    HEALTHY_REWARD,
    REACH_CONTROL_COST,
    REACH_COST,
    SECOND_BODY,
    MujocoTwin,
    all_finite,
    put,
)


def observe_pendulum(data: MujocoData, parameters: Floats, observation: Floats) -> None:
    filled = put(observation, 0, data.qpos)
    put(observation, filled, data.qvel)


def reward_pendulum(
    data: MujocoData, action: Floats, memory: Floats, parameters: Floats
) -> tuple[float, bool]:
    is_up = abs(data.qpos[1]) <= 0.2 and all_finite(data.qpos) and all_finite(data.qvel)
    return 1.0 if is_up else 0.0, not is_up


class InvertedPendulum(MujocoTwin):
    """The compiled twin of Gymnasium's InvertedPendulum.
    The trainer finds it in the registry, and plays it in place of the original."""

    stands_in_for = InvertedPendulumEnv
    rules = MujocoRules(observe_pendulum, reward_pendulum)


def observe_double_pendulum(data: MujocoData, parameters: Floats, observation: Floats) -> None:
    n_angles = len(data.qpos) - 1
    observation[0] = data.qpos[0]
    for joint in range(1, 1 + n_angles):
        observation[joint] = math.sin(data.qpos[joint])
        observation[n_angles + joint] = math.cos(data.qpos[joint])
    filled = put(observation, 1 + 2 * n_angles, data.qvel, 10.0)
    put(observation, filled, data.qfrc_constraint[:1], 10.0)


def reward_double_pendulum(
    data: MujocoData, action: Floats, memory: Floats, parameters: Floats
) -> tuple[float, bool]:
    tip = data.site_xpos[0]
    has_fallen = tip[2] <= 1
    distance_cost = 0.01 * tip[0] ** 2 + (tip[2] - 2) ** 2
    speed_cost = 0.001 * data.qvel[1] ** 2 + 0.005 * data.qvel[2] ** 2
    bonus = 0.0 if has_fallen else parameters[HEALTHY_REWARD]
    return bonus - distance_cost - speed_cost, has_fallen


class InvertedDoublePendulum(MujocoTwin):
    """The compiled twin of Gymnasium's InvertedDoublePendulum.
    The trainer finds it in the registry, and plays it in place of the original."""

    stands_in_for = InvertedDoublePendulumEnv
    rules = MujocoRules(observe_double_pendulum, reward_double_pendulum)


@inline
def _miss(data: MujocoData, parameters: Floats) -> tuple[float, float, float]:
    """From the target to the fingertip."""
    tip = data.xpos[int(parameters[FIRST_BODY])]
    target = data.xpos[int(parameters[SECOND_BODY])]
    return tip[0] - target[0], tip[1] - target[1], tip[2] - target[2]


def observe_reacher(data: MujocoData, parameters: Floats, observation: Floats) -> None:
    for joint in range(2):
        observation[joint] = math.cos(data.qpos[joint])
        observation[2 + joint] = math.sin(data.qpos[joint])
    filled = put(observation, 4, data.qpos[2:])
    filled = put(observation, filled, data.qvel[:2])
    observation[filled], observation[filled + 1], _ = _miss(data, parameters)


def reward_reacher(
    data: MujocoData, action: Floats, memory: Floats, parameters: Floats
) -> tuple[float, bool]:
    x, y, z = _miss(data, parameters)
    distance_cost = parameters[REACH_COST] * math.sqrt(x * x + y * y + z * z)
    return -distance_cost - parameters[REACH_CONTROL_COST] * squared_length(action), False


class Reacher(MujocoTwin):
    """The compiled twin of Gymnasium's Reacher.
    The trainer finds it in the registry, and plays it in place of the original."""

    stands_in_for = ReacherEnv
    rules = MujocoRules(observe_reacher, reward_reacher)

    def bodies(self) -> tuple[int | str, ...]:
        return "fingertip", "target"

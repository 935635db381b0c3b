"""What the MuJoCo twins share."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from neat_gym import InputError
from neat_gym._internal.arrays import Floats
from neat_gym._internal.maths import squared_length
from neat_gym.compiled import CompiledMujocoEnv, clip, inline

NUMBERS = (
    "dt",
    "_forward_reward_weight",
    "_ctrl_cost_weight",
    "_contact_cost_weight",
    "_healthy_reward",
    "_reward_dist_weight",
    "_reward_control_weight",
)
DT, FORWARD, CONTROL_COST, CONTACT_COST, HEALTHY_REWARD, REACH_COST, REACH_CONTROL_COST = range(7)
SWITCHES = (
    "_terminate_when_unhealthy",
    "_exclude_current_positions_from_observation",
    "_include_cinert_in_observation",
    "_include_cvel_in_observation",
    "_include_qfrc_actuator_in_observation",
    "_include_cfrc_ext_in_observation",
)
ENDS_UNHEALTHY, HIDES_PLACE, SEES_INERTIA, SEES_SPEEDS, SEES_MOTORS, SEES_CONTACTS = range(7, 13)
RANGES = (
    "_healthy_z_range",
    "_healthy_angle_range",
    "_healthy_state_range",
    "_contact_force_range",
    "_contact_cost_range",
)
Z_RANGE, ANGLE_RANGE, STATE_RANGE, FORCE_RANGE, CONTACT_COST_RANGE = range(13, 23, 2)
FIRST_BODY, SECOND_BODY = range(23, 25)
"""All twins have the same parameters: the original's attributes above, then the bodies' ids."""

OTHER_ATTRIBUTES = {
    # These reach a twin in other ways.
    *("model", "data", "frame_skip", "observation_space", "action_space", "_main_body"),
    # These only matter to the original's `reset`, which a twin calls.
    *("init_qpos", "init_qvel", "_reset_noise_scale", "goal", "_np_random", "_np_random_seed"),
    # These describe or draw the environment.
    *("spec", "metadata", "fullpath", "observation_structure", "_ezpickle_args"),
    *("_ezpickle_kwargs", "render_mode", "width", "height", "camera_name", "camera_id"),
    "mujoco_renderer",
}
KNOWN_ATTRIBUTES = {*NUMBERS, *SWITCHES, *RANGES, *OTHER_ATTRIBUTES}


class MujocoTwin(CompiledMujocoEnv):
    """Compiled rules for an instance of one of Gymnasium's classes, whose model it shares.
    The trainer reads `stands_in_for` and asks `knows_attributes_of` before it uses one."""

    stands_in_for: ClassVar[type[Any]]
    reads_contact_forces = False

    def __init__(self, original: Any = None) -> None:
        self.original = self.stands_in_for() if original is None else original
        self.observation_space = self.original.observation_space
        self.action_space = self.original.action_space
        super().__init__(self.original.model, self.original.frame_skip)

    @staticmethod
    def knows_attributes_of(original: Any) -> bool:
        """Any other attribute may be a new keyword, or a method replaced on the instance."""
        return bool(vars(original).keys() <= KNOWN_ATTRIBUTES)

    def bodies(self) -> tuple[int | str, ...]:
        """The names or ids of the bodies that the rules follow."""
        return ()

    @property
    def parameters(self) -> ArrayLike:  # type: ignore[override]
        original = self.original
        values = [float(getattr(original, name, 0.0)) for name in NUMBERS]
        values += [bool(getattr(original, name, False)) for name in SWITCHES]
        for name in RANGES:
            low, high = getattr(original, name, (0.0, 0.0))
            values += [float(low), float(high)]
        return values + [self.model.body(body).id for body in self.bodies()]

    def start_state(self, seed: int | None) -> Floats:
        original = self.original
        observation, _ = original.reset(seed=seed)
        if observation.shape != self.observation_space.shape or original.model is not self.model:
            raise InputError("the environment's model or observations no longer fit its spaces")
        self.frame_skip = original.frame_skip
        return self._state_of(original.data)


@inline
def put(observation: Floats, first: int, values: Floats, limit: float = np.inf) -> int:
    """Write `values`, clipped to `limit` either way, from `first` on. Returns the next index."""
    for index in range(len(values)):
        observation[first + index] = clip(values[index], -limit, limit)
    return first + len(values)


@inline
def within(value: float, parameters: Floats, bounds: int) -> bool:
    """Whether `value` is strictly inside one of the ranges."""
    return bool(parameters[bounds] < value < parameters[bounds + 1])


@inline
def all_finite(values: Floats) -> bool:
    finite = True
    for value in values:
        finite &= abs(value) < np.inf
    return finite


@inline
def running_reward(distance: float, action: Floats, parameters: Floats) -> float:
    """The pay for one step's speed, less the cost of its action."""
    speed = distance / parameters[DT]
    return float(parameters[FORWARD] * speed - parameters[CONTROL_COST] * squared_length(action))


@inline
def with_health(reward: float, is_healthy: bool, parameters: Floats) -> tuple[float, bool]:
    """The reward with its bonus for being healthy, and whether the episode ends."""
    terminated = not is_healthy and parameters[ENDS_UNHEALTHY] != 0
    return reward + is_healthy * parameters[HEALTHY_REWARD], terminated

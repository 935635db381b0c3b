"""A Gymnasium environment that steps compiled physics."""

import functools
import math
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from neat_gym._internal.arrays import Floats
from neat_gym._internal.jit import fingerprint
from neat_gym._internal.text import counted
from neat_gym.compiled.physics import (
    Physics,
    Rows,
    World,
    batched_step,
    step_first_lane,
    step_first_lane_as_python,
)
from neat_gym.errors import InputError
from neat_gym.network.dense_lanes import LANES


class CompiledEnv(gym.Env[Any, Any]):
    """An environment whose `step` is its `physics`, which the trainer can also run in lanes.
    Users subclass it, and so do the built-in tasks.

    A subclass sets `physics`, a Box `observation_space`, a 1-D Box or Discrete `action_space`
    and `parameters` if it has any, and defines `start`. Overriding `step` or `reset` is allowed,
    and makes the trainer use those instead of the lanes.
    """

    physics: Physics
    parameters: ArrayLike = ()
    _world: World | None = None
    _state: Floats | None = None

    def start(self) -> ArrayLike:
        """A first state. Draw any randomness from `self.np_random`."""
        raise NotImplementedError(f"{type(self).__name__} must define start()")

    @property
    def state(self) -> Floats:
        """The live state: changes to it take effect at the next step."""
        if self._state is None:
            raise gym.error.ResetNeeded("call reset() first")
        return self._state

    @state.setter
    def state(self, values: ArrayLike) -> None:
        self._state = checked_vector("state", values, len(self.state))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """`options={"state": ...}` starts from that state."""
        super().reset(seed=seed)
        self._state = np.array(self.start(), np.float64)
        if options and "state" in options:
            self.state = options["state"]
        if self._world is not None:
            self._world.memory[0] = 0.0
        observation = np.zeros(self._n_observation)
        self.physics.observe(self._state, np.array(self.parameters, np.float64), observation)
        if self.render_mode == "human":
            self.render()
        return self._as_observation(observation), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        state = self.state
        if self._world is None:
            self._world = self.new_world()
        rows = self._world.rows
        lane = self._world.block[:, 0]
        n_action = rows.observation - rows.action
        lane[: rows.action] = state
        lane[rows.action : rows.observation] = self._action_vector(action, n_action)
        parameters = np.ascontiguousarray(self.parameters, np.float64)  # a long table is not copied
        world = self._world._replace(parameters=parameters)
        if self.physics.runs_as_python:
            step_first_lane_as_python(self.physics, world)
        else:
            step_first_lane(world)
        self._state = lane[: rows.action].copy()
        if self.render_mode == "human":
            self.render()
        observation = self._as_observation(lane[rows.observation : rows.reward])
        return observation, float(lane[rows.reward]), bool(lane[rows.terminated]), False, {}

    def _as_observation(self, values: Floats) -> Any:
        space = self.observation_space
        return values.astype(space.dtype).reshape(space.shape)

    def _action_vector(self, action: Any, size: int) -> Floats:
        space = self.action_space
        if isinstance(space, gym.spaces.Discrete) and not space.contains(action):
            raise InputError(f"the action {action!r} is not in {space}")
        return checked_vector("action", action, size)

    @functools.cached_property
    def _n_observation(self) -> int:
        return observation_size(self.observation_space, "CompiledEnv")

    def new_world(self) -> World:
        """Empty lanes of this environment, which must have been reset. Compiles on first use."""
        action = self._example_action()
        parameters = np.array(self.parameters, np.float64)
        memory = np.zeros((LANES, self.physics.memory))
        rows = Rows.of(len(self.state), len(action), self._n_observation)
        address = 0 if self.physics.runs_as_python else self._compile(rows, action, parameters)
        return World(address, rows, np.zeros((rows.end, LANES)), memory, parameters)

    def _compile(self, rows: Rows, action: Floats, parameters: Floats) -> int:
        # Compiled code checks no index, so let a wrong one raise in plain Python first.
        with np.errstate(all="ignore"):
            self.physics.step(self.state.copy(), action, parameters)
            self.physics.bonus(self.state.copy(), np.zeros(self.physics.memory), parameters)
        # This raises if a constant that the physics reads has changed since it was compiled.
        fingerprint(self.physics.step, self.physics.observe, self.physics.bonus)
        single_precision = self.observation_space.dtype == np.float32
        return int(batched_step(self.physics, rows, single_precision).address)

    def _example_action(self) -> Floats:
        space = self.action_space
        if isinstance(space, gym.spaces.Discrete):
            return np.array([space.start], np.float64)
        if isinstance(space, gym.spaces.Box) and len(space.shape) <= 1:
            return np.zeros(math.prod(space.shape))
        raise InputError(f"a CompiledEnv needs Discrete or 1-D Box actions, not {space}")

    def __getstate__(self) -> dict[str, Any]:
        """A code address means nothing in another process, so a copy keeps only the memory."""
        memory = None if self._world is None else self._world.memory
        return vars(self) | {"_world": memory}

    def __setstate__(self, state: dict[str, Any]) -> None:
        memory = state["_world"]
        vars(self).update(state, _world=None)
        if memory is not None:
            self._world = self.new_world()
            self._world.memory[:] = memory


def observation_size(space: gym.Space[Any], base_class: str) -> int:
    if not isinstance(space, gym.spaces.Box):
        raise InputError(f"a {base_class} needs a Box of observations, not {space}")
    if space.dtype not in (np.float32, np.float64):
        raise InputError(f"a {base_class} needs float32 or float64 observations, not {space}")
    return math.prod(space.shape)


def checked_vector(name: str, values: Any, size: int) -> Floats:
    try:
        vector = np.array(values, np.float64).reshape(size)
    except TypeError, ValueError:
        raise InputError(f"the {name} must be {counted(size, 'number')}, got {values!r}") from None
    if not np.isfinite(vector).all():
        raise InputError(f"the {name} must be finite, not NaN or infinity, got {values!r}")
    return vector

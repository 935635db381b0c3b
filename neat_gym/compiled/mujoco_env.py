"""A Gymnasium environment made of a MuJoCo model and compiled rules."""

import copy
import math
import os
import pickle
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from neat_gym._internal.arrays import Floats
from neat_gym._internal.jit import entry_point, fingerprint
from neat_gym.compiled.env import checked_vector, observation_size
from neat_gym.compiled.mujoco_library import bindings, functions
from neat_gym.compiled.mujoco_rules import MujocoRules, compiled_rules, set_controls
from neat_gym.compiled.mujoco_steps import (
    Engine,
    Simulation,
    advance_one,
    begin_one,
    rules_as_python,
    views_of,
    whole_state,
)
from neat_gym.errors import InputError, whole_number


class CompiledMujocoEnv(gym.Env[Any, Any]):
    """An environment whose `step` is MuJoCo's and its `rules`, which the trainer can also run in
    compiled code on threads. Users subclass it, and so do the quadruped and the MuJoCo twins.

    A subclass sets `rules`, a Box `observation_space` and `parameters` if it has any. It may define
    `start` and `info`. Overriding `step` or `reset` is allowed, and makes the trainer use those.
    """

    rules: MujocoRules
    parameters: ArrayLike = ()
    reads_contact_forces: bool = True
    """Whether the rules read `cfrc_ext`, which takes MuJoCo one more pass to work out."""
    _simulation: Simulation | None = None
    _checked: tuple[Any, ...] = ()

    def __init__(self, model: Any, frame_skip: int = 1) -> None:
        """`model` is MJCF text, the path of an MJCF file, or an `MjModel`."""
        self.model = _loaded(model)
        self.data = bindings().MjData(self.model)
        self.frame_skip = whole_number("frame_skip", frame_skip, 1)
        if not hasattr(self, "action_space"):
            is_limited = self.model.actuator_ctrllimited.astype(bool)[:, None]
            bounds = np.where(is_limited, self.model.actuator_ctrlrange, [-np.inf, np.inf])
            low, high = bounds.astype(np.float32).T
            self.action_space = gym.spaces.Box(low, high)

    def start(self) -> None:
        """Change `self.data`, which has just been reset. Draw randomness from `self.np_random`."""

    def info(self) -> dict[str, Any]:
        """What `reset` and `step` return as their info. The trainer does not call it."""
        return {}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        state = self.start_state(seed)
        self._simulation = self.new_simulation(self.model, self.data)
        self._run(begin_one, self._simulation, state)
        return self._show(self._simulation), self.info()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        simulation = self._simulation
        if simulation is None or simulation.model is not self.model:
            raise gym.error.ResetNeeded("call reset() first")
        buffers = simulation.buffers
        buffers.action[:] = checked_vector("action", action, len(buffers.action))
        self._run(advance_one, simulation)
        reward, terminated = buffers.outcome.tolist()
        return self._show(simulation), reward, bool(terminated), False, self.info()

    def _run(self, kernel: Callable[..., None], simulation: Simulation, *more: Any) -> None:
        engine = self.engine()
        if not self.rules.runs_as_python:
            arguments = (engine, simulation.address, *more)
            entry_point(kernel, *arguments)(*arguments)
            return
        with rules_as_python(self.rules, simulation, engine.parameters) as address:
            kernel(engine._replace(rules_address=address), simulation.address, *more)

    def _show(self, simulation: Simulation) -> Any:
        if self.render_mode == "human":
            self.render()
        space = self.observation_space
        return simulation.buffers.observation.astype(space.dtype).reshape(space.shape)

    def start_state(self, seed: int | None) -> Floats:
        """The state in which the episode with this seed begins."""
        super().reset(seed=seed)
        bindings().mj_resetData(self.model, self.data)
        self.start()
        return self._state_of(self.data)

    def _state_of(self, data: Any) -> Floats:
        kind = whole_state()
        state = np.empty(bindings().mj_stateSize(self.model, kind))
        bindings().mj_getState(self.model, data, state, kind)
        return state

    def shared_values(self) -> tuple[bytes, bytes, int]:
        """What all the episodes of a batch have in common, in a form that can be compared."""
        parameters = np.array(self.parameters, np.float64)
        return pickle.dumps(self.model), parameters.tobytes(), self.frame_skip

    def engine(self) -> Engine:
        """The model, rules and parameters as they are at present. Compiles on first use."""
        parameters = np.array(self.parameters, np.float64).ravel()
        sizes = (self.model, self.rules, len(parameters), *self._buffer_sizes())
        if sizes != self._checked:
            self._check_rules(parameters)
            self._checked = sizes
        return Engine(
            functions(),
            0 if self.rules.runs_as_python else compiled_rules(self.rules).address,
            self.model._address,
            whole_state(),
            int(self.frame_skip),
            bool(self.reads_contact_forces),
            self.observation_space.dtype == np.float32,
            parameters,
        )

    def new_simulation(self, model: Any, data: Any) -> Simulation:
        """`model` is this environment's, or one of the same sizes."""
        return Simulation(model, data, *self._buffer_sizes())

    def _buffer_sizes(self) -> tuple[int, int, int]:
        """Of the action, the observation and the memory."""
        space = self.action_space
        if not isinstance(space, gym.spaces.Box):
            raise InputError(f"a CompiledMujocoEnv needs a Box of actions, not {space}")
        n_observation = observation_size(self.observation_space, "CompiledMujocoEnv")
        return math.prod(space.shape), n_observation, self.rules.memory

    def _check_rules(self, parameters: Floats) -> None:
        """Compiled code checks no index, so let a wrong one raise in plain Python first."""
        rules = self.rules
        action, observation, memory = map(np.zeros, self._buffer_sizes())
        if rules.control is set_controls and len(action) != self.model.nu:
            raise InputError(
                f"the action has {len(action)} numbers, but the model has {self.model.nu} "
                "actuators: give the rules a `control` function"
            )
        data = copy.deepcopy(views_of(self.model, self.data))
        with np.errstate(all="ignore"):
            rules.control(data, action, memory, parameters)
            rules.reward(data, action, memory, parameters)
            rules.observe(data, parameters, observation)
        # This raises if a constant that the rules read has changed since they were compiled.
        fingerprint(rules.control, rules.reward, rules.observe)

    def __getstate__(self) -> dict[str, Any]:
        """Addresses mean nothing to a copy, so it keeps only the episode's memory."""
        memory = None if self._simulation is None else self._simulation.buffers.memory
        return vars(self) | {"_simulation": memory, "_checked": ()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        memory = state["_simulation"]
        vars(self).update(state, _simulation=None)
        if memory is not None:
            self._simulation = self.new_simulation(self.model, self.data)
            self._simulation.buffers.memory[:] = memory
            self._simulation.buffers.time[0] = self.data.time


def _loaded(model: Any) -> Any:
    model_class = bindings().MjModel
    if isinstance(model, model_class):
        return model
    if not isinstance(model, str | os.PathLike):
        raise InputError(f"the model must be MJCF text, a path or an MjModel, got {model!r}")
    try:
        if isinstance(model, str) and model.lstrip().startswith("<"):
            return model_class.from_xml_string(model)
        return model_class.from_xml_path(os.fspath(model))
    except ValueError as error:
        raise InputError(f"MuJoCo cannot load the model: {error}") from error

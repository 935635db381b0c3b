"""Beginning and stepping one MuJoCo simulation, for Gymnasium's `step` and the player alike."""

import contextlib
import ctypes
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from neat_gym._internal.arrays import Floats, aligned_zeros
from neat_gym._internal.jit import as_int, helper, inline, kernel
from neat_gym.compiled.mujoco_library import Functions, bindings
from neat_gym.compiled.mujoco_rules import (
    CONTROL,
    OBSERVE,
    REWARD,
    Buffers,
    MujocoData,
    MujocoRules,
    read_buffers,
)
from neat_gym.compiled.pointers import c_ints, call, table_of

TIME_STATE = 1
"""MuJoCo's mjSTATE_TIME."""
FIRST_BAD_NUMBER = 3
N_WARNINGS = 7
"""From mjWARN_BADQPOS on, the warnings are of a bad position, speed, acceleration or control."""
WARNING_STRIDE = 2
ALREADY_WARNED = 1000
"""MuJoCo prints and logs a warning only while its count is zero, so the counts start from this."""


class Engine(NamedTuple):
    """All that the simulations of one environment share.
    `CompiledMujocoEnv.engine` makes one, and kernels pass it to `begin` and `advance`."""

    functions: Functions
    rules_address: int
    model_address: int
    state_kind: int
    """Which parts of an `MjData` a start state holds."""
    frame_skip: int
    reads_contact_forces: bool
    single_precision: bool
    parameters: Floats


def whole_state() -> int:
    """The `state_kind` that covers everything on which a step depends."""
    return int(bindings().mjtState.mjSTATE_INTEGRATION)


def views_of(model: Any, data: Any) -> MujocoData:
    return MujocoData._make(
        getattr(model if name == "body_mass" else data, name) for name in MujocoData._fields
    )


class Simulation:
    """An `MjData` with its buffers. Kernels know it by `address`, which is valid while it is kept.
    An environment has one, and the player has one for each episode in progress."""

    def __init__(
        self, model: Any, data: Any, n_action: int, n_observation: int, n_memory: int
    ) -> None:
        self.model = model
        self.data = data
        time = aligned_zeros(1)
        self._data_table = table_of((time, *views_of(model, data)[1:]))
        self.buffers = Buffers(
            mj_data=data._address,
            data_table=self._data_table.ctypes.data,
            warning_counts=data.warning.number.ctypes.data,
            time=time,
            action=aligned_zeros(n_action),
            observation=aligned_zeros(n_observation),
            memory=aligned_zeros(n_memory),
            outcome=aligned_zeros(2),
        )
        self._table = table_of(self.buffers)
        self.address: int = self._table.ctypes.data


@contextlib.contextmanager
def rules_as_python(
    rules: MujocoRules, simulation: Simulation, parameters: Floats
) -> Iterator[int]:
    """An address to use in place of that of `compiled_rules`, which calls them as Python.

    An exception cannot pass through compiled code, so it is raised at the end of the block.
    """
    buffers = simulation.buffers
    errors: list[BaseException] = []

    def run_rule(rule: int, *_: int) -> None:
        if errors:
            return
        data = views_of(simulation.model, simulation.data)
        try:
            if rule == CONTROL:
                rules.control(data, buffers.action, buffers.memory, parameters)
            elif rule == REWARD:
                buffers.outcome[:] = rules.reward(data, buffers.action, buffers.memory, parameters)
            else:
                rules.observe(data, parameters, buffers.observation)
        except BaseException as error:
            errors.append(error)

    callback = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 4)(run_rule)
    yield ctypes.cast(callback, ctypes.c_void_p).value or 0
    if errors:
        raise errors[0]


@inline
def _run_rule(engine: Engine, rule: int, simulation: int) -> None:
    parameters = engine.parameters
    call(engine.rules_address, (rule, simulation, parameters.ctypes.data, len(parameters)))


@inline
def _read_time(engine: Engine, buffers: Buffers) -> None:
    arguments = (engine.model_address, buffers.mj_data, buffers.time.ctypes.data, TIME_STATE)
    call(engine.functions.mj_getState, arguments)


@inline
def _observe(engine: Engine, simulation: int) -> None:
    _run_rule(engine, as_int(OBSERVE), simulation)
    if engine.single_precision:
        observation = read_buffers(simulation).observation
        for index in range(len(observation)):
            observation[index] = np.float32(observation[index])


@inline
def _silence_warnings(buffers: Buffers) -> None:
    counts = c_ints(buffers.warning_counts)
    for warning in range(N_WARNINGS):
        counts[WARNING_STRIDE * warning] = ALREADY_WARNED


@inline
def _has_diverged(buffers: Buffers) -> bool:
    """On a bad number MuJoCo resets the data and carries on. Only its counts show that."""
    counts = c_ints(buffers.warning_counts)
    changed = False
    for warning in range(FIRST_BAD_NUMBER, N_WARNINGS):
        changed |= counts[WARNING_STRIDE * warning] != ALREADY_WARNED
    return changed


@helper
def begin(engine: Engine, simulation: int, state: Floats) -> None:
    """Start an episode. Nothing is left of what the simulation played before."""
    buffers = read_buffers(simulation)
    functions = engine.functions
    model = engine.model_address
    call(functions.mj_resetData, (model, buffers.mj_data))
    call(functions.mj_setState, (model, buffers.mj_data, state.ctypes.data, engine.state_kind))
    _silence_warnings(buffers)
    call(functions.mj_forward, (model, buffers.mj_data))
    for index in range(len(buffers.memory)):
        buffers.memory[index] = 0.0
    _read_time(engine, buffers)
    _observe(engine, simulation)


@helper
def advance(engine: Engine, simulation: int) -> None:
    """Take the action in the buffers. A step that diverges pays NaN and terminates."""
    buffers = read_buffers(simulation)
    model_and_data = (engine.model_address, buffers.mj_data)
    _run_rule(engine, as_int(CONTROL), simulation)
    _silence_warnings(buffers)
    for _ in range(engine.frame_skip):
        call(engine.functions.mj_step, model_and_data)
        if _has_diverged(buffers):
            buffers.outcome[0] = np.nan
            buffers.outcome[1] = True
            return
    if engine.reads_contact_forces:
        call(engine.functions.mj_rnePostConstraint, model_and_data)
    _read_time(engine, buffers)
    _run_rule(engine, as_int(REWARD), simulation)
    _observe(engine, simulation)


@kernel
def begin_one(engine: Engine, simulation: int, state: Floats) -> None:
    begin(engine, simulation, state)


@kernel
def advance_one(engine: Engine, simulation: int) -> None:
    advance(engine, simulation)

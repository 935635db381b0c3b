"""Scalar physics, compiled into one step over many lanes."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.lib.stride_tricks import as_strided

from neat_gym._internal.arrays import Floats
from neat_gym._internal.jit import JIT_IS_DISABLED, c_function, fingerprint, inline, inlined, kernel
from neat_gym.compiled.pointers import call
from neat_gym.network.dense_lanes import LANES, padded

BUILT_IN_PACKAGE = "neat_gym_envs."


def runs_as_python(function: Callable[..., Any]) -> bool:
    """Whether it is a user's, under NUMBA_DISABLE_JIT."""
    return JIT_IS_DISABLED and not function.__module__.startswith(BUILT_IN_PACKAGE)


def _no_bonus(state: Floats, memory: Floats, parameters: Floats) -> float:
    return 0.0


@dataclass(frozen=True)
class Physics:
    """Functions of one state, each taking 1-D float64 arrays. They may not allocate.
    A `CompiledEnv` names one as its `physics`.

    `step(state, action, parameters)` changes `state` and returns `(reward, terminated)`.
    `observe(state, parameters, observation)` fills in `observation`.

    Those two vectorise if their branches only choose between values and their indices are
    constants. `bonus(state, memory, parameters)` is for scoring that needs more: it runs after each
    step, one lane at a time, with `memory` numbers of its own that start at zero, and what it
    returns is added to the reward.
    """

    step: Callable[[Floats, Floats, Floats], tuple[float, bool]]
    observe: Callable[[Floats, Floats, Floats], None]
    bonus: Callable[[Floats, Floats, Floats], float] = _no_bonus
    memory: int = 0

    @property
    def runs_as_python(self) -> bool:
        own = {self.step, self.observe, self.bonus} - {_no_bonus}
        return any(map(runs_as_python, own))


class Rows(NamedTuple):
    """The first row of each part of a `World`'s block. The state starts at row 0.
    `CompiledEnv` works it out, and whoever steps the lanes reads and writes by it."""

    action: int
    observation: int
    reward: int
    terminated: int
    end: int

    @staticmethod
    def of(n_state: int, n_action: int, n_observation: int) -> Rows:
        observation = n_state + n_action
        reward = observation + n_observation
        return Rows(n_state, observation, reward, terminated=reward + 1, end=reward + 2)


@functools.cache
def batched_step(physics: Physics, rows: Rows, single_precision: bool) -> Any:
    """A C function that steps the first `live` lanes of a block. Kernels call its `.address`."""
    step = inlined(physics.step)
    observe = inlined(physics.observe)
    bonus = inlined(physics.bonus)
    first_action, first_observation, reward, terminated, end = rows
    n_memory = physics.memory
    has_bonus = physics.bonus is not _no_bonus

    def step_lanes(
        block_at: Any, memory_at: Any, parameters_at: Any, n_parameters: int, live: int
    ) -> None:
        # LLVM vectorises the steps only when it can see that the strides are constants.
        columns = as_strided(numba.carray(block_at, end * LANES), (LANES, end), (8, 8 * LANES))
        memory = numba.carray(memory_at, (LANES, n_memory))
        parameters = numba.carray(parameters_at, n_parameters)
        width = live if live == 1 else padded(live)
        # The padding lanes are stepped too. Copying a live lane gives them a valid state.
        for lane in range(max(live, 0), width):
            for row in range(first_observation):
                columns[lane, row] = columns[0, row]
        for lane in range(width):
            column = columns[lane]
            state = column[:first_action]
            observation = column[first_observation:reward]
            action = column[first_action:first_observation]
            column[reward], column[terminated] = step(state, action, parameters)
            observe(state, parameters, observation)
            if single_precision:
                for index in range(len(observation)):
                    observation[index] = np.float32(observation[index])
        if has_bonus:
            for lane in range(live):
                columns[lane, reward] += bonus(
                    columns[lane, :first_action], memory[lane], parameters
                )

    # Cached functions that share a name can take each other's place when loaded together.
    step_lanes.__qualname__ = f"step_lanes_{fingerprint(step_lanes)}"
    signature = "void(CPointer(float64), CPointer(float64), CPointer(float64), int64, int64)"
    return c_function(step_lanes, signature)


class World(NamedTuple):
    """LANES copies of an environment, each a column of `block`, and the code that steps them.
    `CompiledEnv.new_world` makes one, and kernels pass it to `step_world`."""

    step_address: int
    rows: Rows
    block: Floats
    memory: Floats
    parameters: Floats


@inline
def step_world(world: World, live: int) -> None:
    """Step the first `live` lanes."""
    block_at = world.block.ctypes.data
    memory_at = world.memory.ctypes.data
    parameters_at = world.parameters.ctypes.data
    call(world.step_address, (block_at, memory_at, parameters_at, len(world.parameters), live))


@kernel
def step_first_lane(world: World) -> None:
    step_world(world, 1)


def step_first_lane_as_python(physics: Physics, world: World) -> None:
    rows = world.rows
    lane = world.block[:, 0]
    state = lane[: rows.action]
    action = lane[rows.action : rows.observation]
    lane[rows.reward], lane[rows.terminated] = physics.step(state, action, world.parameters)
    physics.observe(state, world.parameters, lane[rows.observation : rows.reward])
    lane[rows.reward] += physics.bonus(state, world.memory[0], world.parameters)

"""Scalar physics, compiled into one step over many lanes."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy.lib.stride_tricks import as_strided

from neat_gym._internal.arrays import Floats
from neat_gym._internal.jit import cache_for, fingerprint, inline, kernel
from neat_gym.network.dense_lanes import LANES, padded


def _no_bonus(state: Floats, memory: Floats, parameters: Floats) -> float:
    return 0.0


@dataclass(frozen=True)
class Physics:
    """Functions of one state, each taking 1-D float64 arrays. They may not allocate.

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


class Rows(NamedTuple):
    """Where each part after the state begins in a block of `end` rows and LANES columns."""

    action: int
    observation: int
    reward: int
    terminated: int
    end: int

    @staticmethod
    def of(n_state: int, n_action: int, n_observation: int) -> "Rows":
        reward = n_state + n_action + n_observation
        return Rows(n_state, n_state + n_action, reward, reward + 1, reward + 2)


@functools.cache
def _inlined(function: Any) -> Any:
    return inline(getattr(function, "py_func", function))


@functools.cache
def batched_step(physics: Physics, rows: Rows, single_precision: bool) -> Any:
    """A C function that steps the first `live` lanes of a block. Kernels call its `.address`."""
    step, observe, bonus = map(_inlined, (physics.step, physics.observe, physics.bonus))
    first_action, first_observation, reward, terminated, end = rows
    n_memory, has_bonus = physics.memory, physics.bonus is not _no_bonus

    def step_lanes(
        block_at: Any, memory_at: Any, parameters_at: Any, n_parameters: int, live: int
    ) -> None:
        # LLVM vectorises the steps only when it can see that the strides are constants.
        columns = as_strided(numba.carray(block_at, end * LANES), (LANES, end), (8, 8 * LANES))
        memory = numba.carray(memory_at, (LANES, n_memory))
        parameters = numba.carray(parameters_at, n_parameters)
        width = live if live == 1 else padded(live)
        for lane in range(max(live, 0), width):  # padding copies a live lane: no wild states
            for row in range(first_observation):
                columns[lane, row] = columns[0, row]
        for lane in range(width):
            column = columns[lane]
            state, seen = column[:first_action], column[first_observation:reward]
            action = column[first_action:first_observation]
            column[reward], column[terminated] = step(state, action, parameters)
            observe(state, parameters, seen)
            if single_precision:
                for index in range(len(seen)):
                    seen[index] = np.float32(seen[index])
        if has_bonus:
            for lane in range(live):
                columns[lane, reward] += bonus(
                    columns[lane, :first_action], memory[lane], parameters
                )

    # Cached functions that share a name can take each other's place when loaded together.
    step_lanes.__qualname__ = f"step_lanes_{fingerprint(step_lanes)}"
    signature = "void(CPointer(float64), CPointer(float64), CPointer(float64), int64, int64)"
    with cache_for(step_lanes) as cache:
        return numba.cfunc(signature, cache=cache, error_model="numpy")(step_lanes)


@intrinsic  # type: ignore[untyped-decorator]
def _call(context: Any, address: Any, arguments: Any) -> Any:
    """Call a C function by its address, which costs a kernel no recompiling and no unboxing."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = [builder.extract_value(values[1], index) for index in range(len(arguments))]
        kind = ir.FunctionType(ir.VoidType(), [word.type for word in words])
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), words)
        return context.get_dummy_value()

    return numba.void(address, arguments), generate


class World(NamedTuple):
    """LANES copies of an environment."""

    step_address: int
    rows: Rows
    block: Floats
    memory: Floats
    parameters: Floats


@inline
def step_world(world: World, live: int) -> None:
    block, memory, parameters = world.block, world.memory, world.parameters
    arrays = (block.ctypes.data, memory.ctypes.data, parameters.ctypes.data)
    _call(world.step_address, (arrays[0], arrays[1], arrays[2], len(parameters), live))


@kernel
def step_first_lane(world: World) -> None:
    step_world(world, 1)

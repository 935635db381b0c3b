"""A MuJoCo task's own functions, compiled into one C function."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numba

from neat_gym._internal.arrays import Floats
from neat_gym._internal.jit import c_function, fingerprint, inline, inlined
from neat_gym.compiled.physics import runs_as_python
from neat_gym.compiled.pointers import Matrix, table_reader

CONTROL, REWARD, OBSERVE = range(3)
"""Which of a task's functions to run."""


class MujocoData(NamedTuple):
    """The parts of an `MjData` that a task's functions can use, with MuJoCo's names and shapes.
    They are views, so writing to one changes the simulation. `body_mass` is the model's."""

    time: float
    qpos: Floats
    qvel: Floats
    qacc: Floats
    act: Floats
    ctrl: Floats
    sensordata: Floats
    userdata: Floats
    actuator_force: Floats
    qfrc_actuator: Floats
    qfrc_applied: Floats
    qfrc_constraint: Floats
    xfrc_applied: Matrix
    mocap_pos: Matrix
    xpos: Matrix
    xquat: Matrix
    xmat: Matrix
    xipos: Matrix
    geom_xpos: Matrix
    site_xpos: Matrix
    subtree_com: Matrix
    cinert: Matrix
    cvel: Matrix
    cfrc_ext: Matrix
    body_mass: Floats


@inline
def set_controls(data: MujocoData, action: Floats, memory: Floats, parameters: Floats) -> None:
    """The usual `control`: each number of the action drives one actuator."""
    for index in range(len(action)):
        data.ctrl[index] = action[index]


@dataclass(frozen=True)
class MujocoRules:
    """The functions that make a task of a MuJoCo model. They may not allocate.
    A `CompiledMujocoEnv` names one as its `rules`.

    A step runs `control(data, action, memory, parameters)`, then the physics, then
    `reward(data, action, memory, parameters)`, which returns `(reward, terminated)`, and then
    `observe(data, parameters, observation)`, which fills in `observation`.
    An episode has `memory` numbers of its own, which start at zero.
    """

    observe: Callable[[MujocoData, Floats, Floats], None]
    reward: Callable[[MujocoData, Floats, Floats, Floats], tuple[float, bool]]
    control: Callable[[MujocoData, Floats, Floats, Floats], None] = set_controls
    memory: int = 0

    @property
    def runs_as_python(self) -> bool:
        given_control = self.control is not set_controls and runs_as_python(self.control)
        return given_control or runs_as_python(self.observe) or runs_as_python(self.reward)


class Buffers(NamedTuple):
    """One simulation's addresses, and the arrays through which it talks to its task and policy.
    `Simulation` makes them, and kernels find them with `read_buffers`."""

    mj_data: int
    data_table: int
    """For `read_data`."""
    warning_counts: int
    time: Floats
    action: Floats
    observation: Floats
    memory: Floats
    outcome: Floats
    """The last step's reward, and whether it terminated the episode."""


read_data = table_reader(MujocoData)
read_buffers = table_reader(Buffers)


@functools.cache
def compiled_rules(rules: MujocoRules) -> Any:
    """A C function that runs one of the rules on one simulation. Kernels call its `.address`."""
    control = inlined(rules.control)
    reward = inlined(rules.reward)
    observe = inlined(rules.observe)

    def run_rule(rule: int, simulation: int, parameters_at: Any, n_parameters: int) -> None:
        buffers = read_buffers(simulation)
        data = read_data(buffers.data_table)
        parameters = numba.carray(parameters_at, n_parameters)
        if rule == CONTROL:
            control(data, buffers.action, buffers.memory, parameters)
        elif rule == REWARD:
            outcome = buffers.outcome
            outcome[0], outcome[1] = reward(data, buffers.action, buffers.memory, parameters)
        else:
            observe(data, parameters, buffers.observation)

    # Cached functions that share a name can take each other's place when loaded together.
    run_rule.__qualname__ = f"run_rule_{fingerprint(run_rule)}"
    return c_function(run_rule, "void(int64, int64, CPointer(float64), int64)")

"""The compiled code on either side of a network, which `Agent.act` and the lanes share.

Observations, cells and actions have a row for each number and a column for each lane.
"""

from typing import Any, NamedTuple

import numpy as np

from neat_gym._internal.arrays import Floats, Records, shaped
from neat_gym._internal.jit import inline
from neat_gym._internal.maths import clip
from neat_gym.agent.actions import choose_actions
from neat_gym.evolution.search import NO_READING
from neat_gym.genome.wiring import Wiring

CENTRE, FACTOR, STAND_IN = range(3)
"""The rows of a scaling. Only one for a task with missing readings has the last."""
INPUT_LIMIT = NO_READING
"""Keeps an infinite reading from turning into NaN, and still marks it as missing."""


def unscaled(n_inputs: int) -> Floats:
    """The scaling that leaves every input as it is."""
    return np.array([[0.0], [1.0]]).repeat(n_inputs, axis=1)


def with_stand_ins(scaling: Floats) -> Floats:
    """This scaling, under which a reading of NaN is an input of zero."""
    return np.vstack([scaling[:STAND_IN], np.zeros(scaling.shape[1])])


def restore_scaling(saved: Any, n_inputs: int) -> Floats:
    return shaped(saved, STAND_IN + (len(saved) > STAND_IN), n_inputs)


class PolicyBatch(NamedTuple):
    """A batch of networks with their input scaling and action mapping, as kernels take them.

    `Actor` and the compiled player each build one.
    """

    wiring: Wiring
    scaling: Floats
    """An input is (observation - centre) * factor, or the stand-in if that is NaN."""
    heads: Records


@inline
def scaled_input(observed: float, centre: float, factor: float) -> float:
    return clip((observed - centre) * factor, -INPUT_LIMIT, INPUT_LIMIT)


@inline
def scale_inputs(
    policies: PolicyBatch, observations: Floats, cells: Floats, nan_flags: Floats, live: int
) -> None:
    """Scale observations into the input rows, for the first `live` lanes.

    A NaN that has no stand-in sets its lane's entry in `nan_flags` to NaN, and reaches the network
    as zero. The other entries keep their values.
    """
    for index in range(policies.wiring.n_inputs):
        centre = policies.scaling[CENTRE, index]
        factor = policies.scaling[FACTOR, index]
        stand_in = policies.scaling[STAND_IN, index] if len(policies.scaling) > STAND_IN else np.nan
        observed = observations[index]
        inputs = cells[2 * index]
        for lane in range(live):
            value = scaled_input(observed[lane], centre, factor)
            value = value if value == value else stand_in
            nan_flags[lane] += 0.0 * value  # zero, unless the value is NaN
            inputs[lane] = value if value == value else 0.0


@inline
def write_actions(policies: PolicyBatch, cells: Floats, actions: Floats, live: int) -> None:
    """Turn the outputs of the first `live` lanes into actions."""
    choose_actions(policies.heads, cells[len(cells) - policies.wiring.n_outputs :], actions, live)

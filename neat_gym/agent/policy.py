"""The compiled code on either side of a network, which `Agent.act` and the lanes share.

Observations, cells and actions have a row for each number and a column for each lane.
"""

from typing import NamedTuple

import numpy as np

from neat_gym._internal.arrays import Floats, Records
from neat_gym._internal.jit import inline
from neat_gym._internal.maths import clip
from neat_gym.agent.actions import choose_actions
from neat_gym.genome.wiring import Wiring

CENTRE, FACTOR = range(2)
INPUT_LIMIT = 1e30
"""Keeps an infinite reading from turning into NaN."""


def unscaled(n_inputs: int) -> Floats:
    """A scaling is two rows: an input is (observation - centre) * factor."""
    return np.array([[0.0], [1.0]]).repeat(n_inputs, axis=1)


class Policies(NamedTuple):
    wiring: Wiring
    scaling: Floats
    heads: Records


@inline
def sense(
    policies: Policies, observations: Floats, cells: Floats, flaws: Floats, live: int
) -> None:
    """Scale observations into the input rows, for the first `live` lanes.

    NaN in a lane's observation makes its entry in `flaws` NaN, and reaches the network as zero.
    """
    for index in range(policies.wiring.n_inputs):
        centre, factor = policies.scaling[CENTRE, index], policies.scaling[FACTOR, index]
        seen, inputs = observations[index], cells[2 * index]
        for lane in range(live):
            value = clip((seen[lane] - centre) * factor, -INPUT_LIMIT, INPUT_LIMIT)
            flaws[lane] += 0.0 * value
            inputs[lane] = value if value == value else 0.0


@inline
def respond(policies: Policies, cells: Floats, actions: Floats, live: int) -> None:
    """Turn the outputs of the first `live` lanes into actions."""
    choose_actions(policies.heads, cells[len(cells) - policies.wiring.n_outputs :], actions, live)

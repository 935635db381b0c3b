"""Fitting a `start_from` to a run's task, which may have gained inputs or outputs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from gymnasium.spaces import Discrete

from neat_gym._internal.arrays import Floats, Ints
from neat_gym._internal.storage import PathLike
from neat_gym.agent.actions import CHOICE, Actions
from neat_gym.agent.agent import Agent
from neat_gym.agent.loading import as_agent
from neat_gym.agent.policy import CENTRE, FACTOR, unscaled
from neat_gym.agent.spaces import RawOutputs
from neat_gym.errors import InputError
from neat_gym.genome.genome import Genome
from neat_gym.genome.units import Units
from neat_gym.genome.widening import old_places, widened
from neat_gym.network.network import Network
from neat_gym.rollout.simulator import Simulator

StartFrom = Agent | Network | Genome | PathLike
NEVER_CHOSEN = -40.0
"""The bias of an output that is to lose every choice."""


class Ancestor(NamedTuple):
    """A `start_from` that fits the task. `train` and `evolve` give one to their run."""

    network: Network
    """What the search starts from."""
    scaling: Floats
    champion: Genome
    """The run's first. It differs only in that it never takes a choice's new option."""


def loaded(start_from: StartFrom) -> Agent:
    """A bare network's agent has the action space `RawOutputs`."""
    return as_agent(Network(start_from) if isinstance(start_from, Genome) else start_from, True)


def in_raw_units(agent: Agent) -> Network:
    """Its network, with its scaling of the inputs folded in."""
    genome = agent.genome
    if np.array_equal(agent.scaling, unscaled(agent.network.n_inputs)):
        return agent.network
    if agent.network.encoding.substrate is not None:
        raise InputError("start_from scales its inputs, which its encoding cannot do by itself")
    units = Units.none(genome.n_inputs, genome.n_outputs)
    units.centres[: genome.n_inputs] = agent.scaling[CENTRE]
    units.factors[: genome.n_inputs] = agent.scaling[FACTOR]
    return Network(Genome(units.to_raw(genome.packed)))


def fitted_ancestor(
    agent: Agent,
    simulator: Simulator,
    new_inputs: Sequence[int] | None,
    new_outputs: Sequence[int] | None,
) -> Ancestor:
    interface = simulator.info.interface
    n_inputs, n_outputs = shape = interface.shape
    old_inputs, old_outputs = agent.interface.shape
    is_bare = isinstance(agent.action_space, RawOutputs)
    has_gained = n_inputs >= old_inputs and n_outputs >= old_outputs
    may_widen = has_gained and agent.network.encoding.substrate is None
    is_same = shape == agent.interface.shape and not (new_inputs or new_outputs)
    if is_same and is_bare:
        return Ancestor(agent.network, agent.scaling, agent.genome)
    if is_same or not may_widen:
        agent = agent.fitted_to(simulator.env, simulator.factory.is_that(agent.environment))
        return Ancestor(agent.network, agent.scaling, agent.genome)

    inputs = old_places("inputs", old_inputs, n_inputs, new_inputs)
    losers = np.empty(0, np.int64)
    if is_bare:
        outputs = old_places("outputs", old_outputs, n_outputs, new_outputs)
    else:
        outputs, losers = _output_places(agent.actions, interface.actions, new_outputs)
    genome = widened(agent.genome, shape, inputs, outputs)
    scaling = np.zeros((len(agent.scaling), n_inputs))
    scaling[FACTOR] = 1.0
    scaling[:, inputs] = agent.scaling
    simulator.inform(
        f"start_from has {old_inputs} inputs and {old_outputs} outputs, and the task has "
        f"{n_inputs} and {n_outputs}. The new ones start unwired."
    )
    champion = genome.edit()
    for output in losers.tolist():
        champion.add_link("bias", champion.outputs[output], NEVER_CHOSEN)
    return Ancestor(Network(genome), scaling, champion.build())


def _output_places(old: Actions, now: Actions, new: Sequence[int] | None) -> tuple[Ints, Ints]:
    """Where the old outputs go, and the new ones that stand for new options of a choice."""
    are_discrete = isinstance(old.space, Discrete) and isinstance(now.space, Discrete)
    if are_discrete and old.size == 1 < now.size:
        # The sign of one output chose between two options. It becomes the output of the second,
        # which then beats the zero of the first just when it did before.
        options = old_places("outputs", 2, now.size, new)
        return options[1:], np.delete(np.arange(now.size), options)

    places = old_places("outputs", old.size, now.size, new)
    old_meanings, meanings = (
        actions.heads[["kind", "origin", "reach"]].repeat(actions.heads["n_outputs"])
        for actions in (old, now)
    )
    if old_meanings.tolist() != meanings[places].tolist():
        raise InputError(f"start_from acts in {old.space}, which is no part of {now.space}")
    head_of = np.arange(len(now.heads)).repeat(now.heads["n_outputs"])
    is_rival = (meanings["kind"] == CHOICE) & np.isin(head_of, head_of[places])
    is_rival[places] = False
    return places, np.flatnonzero(is_rival)

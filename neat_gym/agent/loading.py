"""Gets an agent from whatever a user passes: an agent, a network, a file or a run folder."""

import os

from neat_gym._internal.storage import OtherKind, PathLike
from neat_gym.agent.agent import Agent
from neat_gym.agent.spaces import RawOutputs, raw_inputs
from neat_gym.errors import InputError
from neat_gym.network.network import Network


def as_agent(champion: Agent | Network | PathLike, or_network: bool = False) -> Agent:
    """With `or_network`, a bare network becomes an agent whose actions are its outputs."""
    if isinstance(champion, Agent):
        return champion
    if isinstance(champion, Network) and or_network:
        return Agent(champion, raw_inputs(champion.n_inputs), RawOutputs(champion.n_outputs))
    if not isinstance(champion, str | os.PathLike):
        raise InputError(f"expected an Agent, a champion file or a run folder, got {champion!r}")
    try:
        return Agent.load(champion)
    except OtherKind:
        if not or_network:
            raise
    return as_agent(Network.load(champion), or_network=True)

"""Gets an agent from whatever a user passes: an agent, a network, a file or a run folder."""

import os

import numpy as np
from gymnasium.spaces import Box

from neat_gym._internal.storage import OtherKind, PathLike
from neat_gym.agent.agent import Agent
from neat_gym.errors import InputError
from neat_gym.network.network import Network


def as_agent(champion: Agent | Network | PathLike, or_network: bool = False) -> Agent:
    """With `or_network`, a bare network becomes an agent whose actions are its outputs."""
    if isinstance(champion, Agent):
        return champion
    if isinstance(champion, Network) and or_network:
        inputs = Box(-np.inf, np.inf, (champion.n_inputs,), np.float64)
        return Agent(champion, inputs, Box(-1, 1, (champion.n_outputs,), np.float64))
    if not isinstance(champion, str | os.PathLike):
        raise InputError(f"expected an Agent, a champion file or a run folder, got {champion!r}")
    try:
        return Agent.load(champion)
    except OtherKind:
        if not or_network:
            raise
    return as_agent(Network.load(champion), or_network=True)

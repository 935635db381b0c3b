"""Stepping a network from Python: a raw observation in, an action out."""

import threading
from typing import Any

import numpy as np

from neat_gym._internal.arrays import Floats
from neat_gym._internal.jit import bound, kernel
from neat_gym.agent.actions import Actions
from neat_gym.agent.observations import Observations
from neat_gym.agent.policy import Policies, respond, sense
from neat_gym.errors import InputError
from neat_gym.genome.wiring import Wiring
from neat_gym.network.evaluator import activate

NETWORK, FLAW = -2, -1


class NoAction(InputError):
    """The observation holds NaN."""


class Actor:
    """Acts as the first of the networks in `wiring`."""

    def __init__(
        self, wiring: Wiring, scaling: Floats, observations: Observations, actions: Actions
    ) -> None:
        self.observations, self.actions = observations, actions
        self.cells = np.zeros((wiring.n_rows, 1))
        """The network's values after the last step, which are also its memory."""
        # One array for the observation, the action, NETWORK and FLAW: each argument costs time.
        self._exchange = np.zeros((observations.size + len(actions.heads) + 2, 1))
        self._seen = self._exchange[: observations.size, 0]
        self._chosen = self._exchange[observations.size : NETWORK, 0]
        policies = Policies(wiring.unshared(), scaling, actions.heads)
        self._decide = bound(_act, policies, self.cells, self._exchange)
        self._busy = threading.Lock()

    def reset(self) -> None:
        """Clear the memory."""
        self.cells.fill(0.0)

    def act(self, observation: Any) -> Any:
        """The action for one observation; always a member of the action space."""
        with self._busy:
            self._choose(observation, None)
            return self.actions.unflatten(self._chosen)

    def _choose(self, observation: Any, row: int | None) -> None:
        self.observations.flatten(observation, self._seen, row)
        if not self._decide():
            raise NoAction(f"no action follows from an observation with NaN: {observation!r}")


class Cast(Actor):
    """Acts as each network of a batch in turn, which spares making an agent for every one."""

    def become(self, network: int) -> None:
        self._exchange[NETWORK, 0] = network
        self.reset()


@kernel
def _act(policies: Policies, cells: Floats, exchange: Floats) -> bool:
    flaws = exchange[FLAW]
    flaws[0] = 0.0
    sense(policies, exchange, cells, flaws, 1)
    activate(policies.wiring, int(exchange[NETWORK, 0]), cells[:, 0])
    respond(policies, cells, exchange[policies.wiring.n_inputs :], 1)
    return bool(flaws[0] == 0.0)

"""Stepping a network from Python: a raw observation in, an action out."""

import threading
from typing import Any

import numpy as np

from neat_gym._internal.arrays import Floats
from neat_gym._internal.jit import bound, kernel
from neat_gym.agent.actions import Actions
from neat_gym.agent.observations import Observations
from neat_gym.agent.policy import PolicyBatch, scale_inputs, write_actions
from neat_gym.errors import InputError
from neat_gym.genome.wiring import Wiring
from neat_gym.network.evaluator import activate

# The last two rows of an actor's buffer.
NETWORK_INDEX = -2
NAN_FLAG = -1


class NoAction(InputError):
    """The observation holds NaN, so no action follows from it.

    `Actor.act` raises it. Players catch it and end the episode.
    """


class Actor:
    """Turns observations into actions with the first of the networks in `wiring`.

    It is the part that `Agent` and `BatchActor` share.
    """

    def __init__(
        self, wiring: Wiring, scaling: Floats, observations: Observations, actions: Actions
    ) -> None:
        self.observations = observations
        self.actions = actions
        self.cells = np.zeros((wiring.n_rows, 1))
        """The network's values after the last step, which are also its recurrent state."""
        # Each argument of a kernel costs time, so one buffer holds the observation, the action,
        # NETWORK_INDEX and NAN_FLAG.
        self._buffer = np.zeros((observations.size + len(actions.heads) + 2, 1))
        self._observation = self._buffer[: observations.size, 0]
        self._action = self._buffer[observations.size : NETWORK_INDEX, 0]
        policies = PolicyBatch(wiring, scaling, actions.heads)
        self._run_kernel = bound(_act, policies, self.cells, self._buffer)
        self._lock = threading.Lock()

    def reset(self) -> None:
        """Clear the recurrent state."""
        self.cells.fill(0.0)

    def act(self, observation: Any) -> Any:
        """The action for one observation; always a member of the action space."""
        with self._lock:
            self._step(observation, None)
            return self.actions.unflatten(self._action)

    def _step(self, observation: Any, row: int | None) -> None:
        """Fill `_action` for an observation, or for one `row` of a batch."""
        self.observations.flatten(observation, self._observation, row)
        if not self._run_kernel():
            raise NoAction(f"no action follows from an observation with NaN: {observation!r}")


class BatchActor(Actor):
    """An actor that can switch between the networks of a batch.

    The Gymnasium player uses it, which is cheaper than making an agent for every network.
    """

    def select(self, network: int) -> None:
        """Switch to the network at this index, with a clear recurrent state."""
        self._buffer[NETWORK_INDEX, 0] = network
        self.reset()

    def act(self, observation: Any) -> Any:
        """As `Actor.act`, without the lock and one call: only its player's thread uses it."""
        self.observations.flatten(observation, self._observation)
        if not self._run_kernel():
            raise NoAction
        return self.actions.unflatten(self._action)


@kernel
def _act(policies: PolicyBatch, cells: Floats, buffer: Floats) -> bool:
    """One step, in a single lane. False if the observation holds NaN."""
    nan_flags = buffer[NAN_FLAG]
    nan_flags[0] = 0.0
    scale_inputs(policies, buffer, cells, nan_flags, 1)
    activate(policies.wiring, int(buffer[NETWORK_INDEX, 0]), cells[:, 0])
    write_actions(policies, cells, buffer[policies.wiring.n_inputs :], 1)
    return bool(nan_flags[0] == 0.0)

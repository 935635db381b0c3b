"""Stepping a network from Python: a raw observation in, an action out."""

import functools
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from neat_gym._internal.arrays import Bools, Floats, Records
from neat_gym._internal.jit import bound, inline, kernel
from neat_gym.agent.interface import Interface
from neat_gym.agent.masks import MASK_KEY, overrule
from neat_gym.agent.policy import PolicyBatch, scale_inputs, write_actions
from neat_gym.errors import InputError
from neat_gym.genome.wiring import Wiring
from neat_gym.network.evaluator import activate

# The last two rows of an actor's buffer.
NETWORK_INDEX = -2
NAN_FLAG = -1
NEEDS_MASK = (
    "this agent was trained to obey the legal moves in `info`, and would not earn its score "
    f'without them: call act(observation, mask=info["{MASK_KEY}"]), with ones if all are legal'
)


class NoAction(InputError):
    """The observation holds NaN, so no action follows from it.

    `Actor.act` raises it. Players catch it and end the episode.
    """


class Actor:
    """Turns observations into actions with the first of the networks in `wiring`.

    It is the part that `Agent` and `BatchActor` share.
    """

    def __init__(self, wiring: Wiring, scaling: Floats, interface: Interface) -> None:
        self.interface = interface
        self.observations = observations = interface.observations
        self.actions = actions = interface.actions
        self.cells = np.zeros((wiring.n_rows, 1))
        """The network's values after the last step, which are also its recurrent state."""
        # Each argument of a kernel costs time, so one buffer holds the observation, the action,
        # NETWORK_INDEX and NAN_FLAG.
        self._buffer = np.zeros((observations.size + len(actions.heads) + 2, 1))
        self._observation = self._buffer[: observations.size, 0]
        self._action = self._buffer[observations.size : NETWORK_INDEX, 0]
        self._policies = PolicyBatch(wiring, scaling, actions.heads)
        self._run_kernel = bound(_act, self._policies, self.cells, self._buffer)
        self._lock = threading.Lock()

    def reset(self) -> None:
        """Clear the recurrent state."""
        self.cells.fill(0.0)

    def act(self, observation: Any, mask: Any = None) -> Any:
        """The action for one observation; always a member of the action space.

        `mask` has an entry for each option of a Discrete or MultiDiscrete action, which is zero
        if that is illegal. An agent that was trained with one in `info` needs it.
        """
        with self._lock:
            self._step(observation, mask, None)
            return self.actions.unflatten(self._action)

    def _step(self, observation: Any, mask: Any, row: int | None) -> None:
        """Fill `_action` for an observation, or for one `row` of a batch."""
        self.observations.flatten(observation, self._observation, row)
        if mask is None and self.interface.masks is not None:
            if self.interface.masks == "info":
                raise InputError(NEEDS_MASK)
            parts = self.interface.observed_mask(observation)
            mask = parts if row is None else [part[row] for part in parts]
        if not (self._run_kernel() if mask is None else self._run_with(mask)):
            raise NoAction(f"no action follows from an observation with NaN: {observation!r}")

    def _run_with(self, mask: Any) -> bool:
        legal, run_kernel = self._kernel_with_mask
        legal[:] = self.interface.legal(mask)
        return run_kernel()

    @functools.cached_property
    def _kernel_with_mask(self) -> tuple[Bools, Callable[[], bool]]:
        """Compiled only for those who need it. Also returns the mask that it reads."""
        options = self.interface.options
        legal = np.ones(len(options), bool)
        arguments = (self._policies, self.cells, self._buffer, legal, options)
        return legal, bound(_act_legally, *arguments)


class BatchActor(Actor):
    """An actor that can switch between the networks of a batch, and finds masks by itself.

    The Gymnasium player uses it, which is cheaper than making an agent for every network.
    """

    has_seen_mask = False

    def select(self, network: int) -> None:
        """Switch to the network at this index, with a clear recurrent state."""
        self._buffer[NETWORK_INDEX, 0] = network
        self.reset()

    def respond(self, observation: Any, info: Any) -> Any:
        """As `act`, without the lock and one call: only its player's thread uses it."""
        self.observations.flatten(observation, self._observation)
        mask = self.interface.mask_in(observation, info) if self.interface.masks else None
        if mask is not None:
            self.has_seen_mask = True
        if not (self._run_kernel() if mask is None else self._run_with(mask)):
            raise NoAction
        return self.actions.unflatten(self._action)


@inline
def _activate_scaled(policies: PolicyBatch, cells: Floats, buffer: Floats) -> bool:
    """Step the network, in a single lane. False if the observation holds NaN."""
    nan_flags = buffer[NAN_FLAG]
    nan_flags[0] = 0.0
    scale_inputs(policies, buffer, cells, nan_flags, 1)
    activate(policies.wiring, int(buffer[NETWORK_INDEX, 0]), cells[:, 0])
    return bool(nan_flags[0] == 0.0)


@kernel
def _act(policies: PolicyBatch, cells: Floats, buffer: Floats) -> bool:
    is_sound = _activate_scaled(policies, cells, buffer)
    write_actions(policies, cells, buffer[policies.wiring.n_inputs :], 1)
    return is_sound


@kernel
def _act_legally(
    policies: PolicyBatch, cells: Floats, buffer: Floats, legal: Bools, options: Records
) -> bool:
    is_sound = _activate_scaled(policies, cells, buffer)
    overrule(cells[len(cells) - policies.wiring.n_outputs :, 0], legal, options)
    write_actions(policies, cells, buffer[policies.wiring.n_inputs :], 1)
    return is_sound

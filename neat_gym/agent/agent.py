"""A network as a policy for one environment's spaces."""

from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Space

from neat_gym.agent.actions import Actions
from neat_gym.agent.champion_file import (
    CHAMPION_NAME,
    EnvironmentName,
    StoredChampion,
    StoredScaling,
)
from neat_gym.agent.observations import Observations
from neat_gym.agent.policy import CENTRE, FACTOR, Policies, respond, sense, unscaled
from neat_gym.agent.spaces import form, stored_space
from neat_gym.arrays import Floats
from neat_gym.errors import InputError
from neat_gym.jit import kernel
from neat_gym.network.evaluator import activate
from neat_gym.network.genome import Genome
from neat_gym.network.network import Network
from neat_gym.storage import PathLike, read_json, write_json


class NoAction(InputError):
    """The observation holds NaN."""


class Agent:
    """Call `reset` at the start of each episode, then `act` on each raw observation."""

    def __init__(
        self,
        network: Network,
        observation_space: Space[Any],
        action_space: Space[Any],
        scaling: Floats | None = None,
        environment: EnvironmentName | None = None,
    ) -> None:
        self.network, self.environment = network, environment
        self.observation_space, self.action_space = observation_space, action_space
        self.observations, self.actions = Observations(observation_space), Actions(action_space)
        n_inputs, n_outputs = self.observations.size, self.actions.size
        if (network.n_inputs, network.n_outputs) != (n_inputs, n_outputs):
            raise InputError(
                f"these spaces need {n_inputs} inputs and {n_outputs} outputs, "
                f"but the network has {network.n_inputs} and {network.n_outputs}"
            )
        self.scaling = (
            unscaled(n_inputs) if scaling is None else np.array(scaling, float).reshape(2, n_inputs)
        )
        self.policies = Policies(network.wiring, self.scaling, self.actions.heads)
        self.cells = np.zeros((network.wiring.n_rows, 1))
        """The network's values after the last step, which are also its memory."""
        # One array for the kernel's observation, action and flaw: each argument costs time.
        self._exchange = np.zeros((n_inputs + len(self.actions.heads) + 1, 1))

    @property
    def genome(self) -> Genome:
        return self.network.genome

    def reset(self) -> None:
        """Clear the memory."""
        self.cells.fill(0.0)

    def act(self, observation: Any) -> Any:
        """The action for one observation; always a member of the action space."""
        exchange = self._exchange[:, 0]
        self.observations.flatten(observation, exchange)
        if not _act(self.policies, self.cells, self._exchange):
            raise NoAction(f"no action follows from an observation with NaN: {observation!r}")
        return self.actions.unflatten(exchange[self.observations.size :])

    def check_spaces(self, observation_space: Space[Any], action_space: Space[Any]) -> None:
        """Raise unless this agent can read those observations and make those actions."""
        if form(observation_space, "observation") != form(self.observation_space, "observation"):
            raise InputError(
                f"the agent observes {self.observation_space}, not {observation_space}"
            )
        if action_space != self.action_space:
            raise InputError(f"the agent acts in {self.action_space}, not {action_space}")

    def save(self, path: PathLike) -> None:
        """Write the champion file: JSON, which `load` reads without running any code."""
        centre, factor = self.scaling[CENTRE].tolist(), self.scaling[FACTOR].tolist()
        champion = StoredChampion(
            environment=self.environment,
            observation_space=stored_space(self.observation_space),
            action_space=stored_space(self.action_space),
            scaling=StoredScaling(centre=centre, factor=factor),
            network=self.network.stored(),
        )
        write_json(path, "champion", champion)

    @staticmethod
    def load(path: PathLike) -> "Agent":
        """Read a champion file, or the champion of a run folder."""
        file = Path(path) / CHAMPION_NAME if Path(path).is_dir() else path
        champion = read_json(file, "champion", StoredChampion)
        return Agent(
            champion.network.network(),
            champion.observation_space.space(),
            champion.action_space.space(),
            np.array([champion.scaling.centre, champion.scaling.factor]),
            champion.environment,
        )

    def __repr__(self) -> str:
        return f"<Agent of {self.genome!r}>"


@kernel
def _act(policies: Policies, cells: Floats, exchange: Floats) -> bool:
    flaws = exchange[-1]
    flaws[0] = 0.0
    sense(policies, exchange, cells, flaws)
    activate(policies.wiring, 0, cells[:, 0])
    respond(policies, cells, exchange[policies.wiring.n_inputs :], 1)
    return bool(flaws[0] == 0.0)

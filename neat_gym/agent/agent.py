"""A network as a policy for one environment's spaces."""

from typing import Any

import numpy as np
from gymnasium import Env, Space

from neat_gym._internal.arrays import Floats
from neat_gym._internal.storage import PathLike, write_json
from neat_gym.agent.actions import Actions
from neat_gym.agent.actor import Actor
from neat_gym.agent.champion_file import StoredChampion, TrainedOn
from neat_gym.agent.geometry import derived_substrate, resampled
from neat_gym.agent.observations import Observations
from neat_gym.agent.policy import unscaled
from neat_gym.agent.spaces import form, leaves, stored_space
from neat_gym.config import Config
from neat_gym.errors import InputError
from neat_gym.genome.genome import Genome
from neat_gym.network.encodings import Encoding
from neat_gym.network.network import Network
from neat_gym.substrate import Substrate


class Agent(Actor):
    """Call `reset` at the start of each episode, then `act` on each raw observation."""

    def __init__(
        self,
        network: Network,
        observation_space: Space[Any],
        action_space: Space[Any],
        scaling: Floats | None = None,
        environment: TrainedOn | None = None,
    ) -> None:
        self.network, self.environment = network, environment
        self.observation_space, self.action_space = observation_space, action_space
        observations, actions = Observations(observation_space), Actions(action_space)
        n_inputs, n_outputs = observations.size, actions.size
        if (network.n_inputs, network.n_outputs) != (n_inputs, n_outputs):
            raise InputError(
                f"these spaces need {n_inputs} inputs and {n_outputs} outputs, "
                f"but the network has {network.n_inputs} and {network.n_outputs}"
            )
        self.scaling = (
            unscaled(n_inputs)
            if scaling is None
            else np.array(scaling, float, order="C").reshape(2, n_inputs)
        )
        super().__init__(network.wiring, self.scaling, observations, actions)

    @property
    def genome(self) -> Genome:
        return self.network.genome

    @property
    def step_limit(self) -> int:
        """The one that it was trained with, for an environment that has none."""
        return (self.environment and self.environment.step_limit) or Config().step_limit

    def copy(self) -> "Agent":
        """The same policy, with a clear memory of its own."""
        return Agent(*self._parts())

    def _parts(self) -> tuple[Any, ...]:
        return (
            self.network,
            self.observation_space,
            self.action_space,
            self.scaling,
            self.environment,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """The buffers are views of each other, which copying them one by one would undo."""
        return Agent, self._parts(), self.cells

    def __setstate__(self, cells: Floats) -> None:
        self.cells[:] = cells

    def predict(
        self,
        observation: Any,
        state: tuple[Floats, ...] | None = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, tuple[Floats]]:
        """Act as a Stable-Baselines3 model does, on one observation or on a batch.

        Returns the actions and the memories, to pass back as `state`. Where `episode_start` is
        true the memory is cleared first. This leaves the memory that `act` uses alone.
        """
        count = self.observations.batch_size(observation)
        shape = (count or 1, len(self.cells))
        memories = np.zeros(shape) if state is None else np.array(state[0], np.float64)
        if memories.shape != shape or (
            episode_start is not None and np.size(episode_start) != shape[0]
        ):
            raise InputError(
                f"state and episode_start must be for a batch of {shape[0]}, like the observations"
            )
        if episode_start is not None:
            memories[np.ravel(episode_start).astype(bool)] = 0.0
        chosen = np.empty((shape[0], len(self._chosen)))
        with self._busy:
            own = self.cells.copy()
            try:
                for row, memory in enumerate(memories):
                    self.cells[:, 0] = memory
                    self._choose(observation, None if count is None else row)
                    memory[:], chosen[row] = self.cells[:, 0], self._chosen
            finally:
                self.cells[:] = own
        return self.actions.unflatten(chosen[0] if count is None else chosen), (memories,)

    def check_spaces(self, observation_space: Space[Any], action_space: Space[Any]) -> None:
        """Raise unless this agent can read those observations and make those actions."""
        if form(observation_space, "observation") != form(self.observation_space, "observation"):
            raise InputError(
                f"the agent observes {self.observation_space}, not {observation_space}"
            )
        if _exact_form(action_space) != _exact_form(self.action_space):
            raise InputError(f"the agent acts in {self.action_space}, not {action_space}")

    def repainted(self, env: Env[Any, Any], substrate: Substrate | None = None) -> "Agent":
        """This HyperNEAT agent for an environment of another resolution, with no more evolution.

        By default only the substrate's first and last layers change, to the environment's.
        """
        old = self.network.encoding.substrate
        if old is None or self.network.encoding.kind != "hyperneat":
            raise InputError("only an agent with the encoding 'hyperneat' can be repainted")
        if not isinstance(env, Env):
            raise InputError(f"repainting needs an environment from gym.make, got {env!r}")
        observations, actions = Observations(env.observation_space), Actions(env.action_space)
        if substrate is None:
            own = getattr(getattr(env.unwrapped, "task", None), "substrate", None)
            substrate = resampled(old, own or derived_substrate(observations, actions))
        network = Network(
            self.genome, Encoding.checked("hyperneat", substrate, observations.size, actions.size)
        )
        nearest = np.zeros(observations.size, np.int64)
        if np.ptp(self.scaling, axis=1).any():  # each new input is scaled as its nearest old one
            for index, place in enumerate(substrate.layers[0]):
                nearest[index] = np.square(old.layers[0] - place).sum(axis=1).argmin()
        return Agent(network, env.observation_space, env.action_space, self.scaling[:, nearest])

    def fitted_to(self, env: Env[Any, Any], same_task: bool) -> "Agent":
        """This agent, or where only the keywords differ and it can be, this agent repainted."""
        try:
            self.check_spaces(env.observation_space, env.action_space)
        except InputError:
            if same_task and self.network.encoding.kind == "hyperneat":
                return self.repainted(env)
            raise
        return self

    def save(self, path: PathLike) -> None:
        """Write the champion file: JSON, which `load` reads without running any code."""
        champion = StoredChampion.of(
            self.network, self.observation_space, self.action_space, self.scaling, self.environment
        )
        write_json(path, "champion", champion)

    @staticmethod
    def load(path: PathLike) -> "Agent":
        """Read a champion file, or the champion of a run folder."""
        champion = StoredChampion.read(path)
        return Agent(
            champion.network.network(),
            champion.observation_space.space(),
            champion.action_space.space(),
            np.array([champion.scaling.centre, champion.scaling.factor]),
            champion.environment,
        )

    def __repr__(self) -> str:
        return f"<Agent of {self.genome!r}>"


def _exact_form(space: Space[Any]) -> dict[Any, Any]:
    return {path: stored_space(leaf) for path, leaf in leaves(space, "action")}

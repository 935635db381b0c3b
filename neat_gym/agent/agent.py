"""A network as a policy for one environment's spaces."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Env, Space

from neat_gym._internal.arrays import Floats
from neat_gym._internal.storage import PathLike, write_json
from neat_gym.agent.actor import Actor
from neat_gym.agent.champion_file import StoredChampion, TrainedOn
from neat_gym.agent.geometry import derived_substrate, resampled
from neat_gym.agent.interface import ImageBlocks, Interface, MaskSource
from neat_gym.agent.policy import restore_scaling, unscaled
from neat_gym.agent.spaces import form, leaves, stored_space
from neat_gym.config import Config
from neat_gym.errors import InputError
from neat_gym.genome.genome import Genome
from neat_gym.network.encodings import Encoding
from neat_gym.network.network import Network
from neat_gym.substrate import Substrate


class Agent(Actor):
    """A network with its spaces and input scaling: the policy that training gives to the user.

    Call `reset` at the start of each episode, then `act` on each raw observation.
    """

    def __init__(
        self,
        network: Network,
        observation_space: Space[Any],
        action_space: Space[Any],
        scaling: Floats | None = None,
        environment: TrainedOn | None = None,
        image_blocks: ImageBlocks | None = None,
        masks: MaskSource = None,
    ) -> None:
        self.network = network
        self.environment = environment
        self.observation_space = observation_space
        self.action_space = action_space
        interface = Interface(observation_space, action_space, image_blocks, masks)
        n_inputs, n_outputs = interface.shape
        if (network.n_inputs, network.n_outputs) != (n_inputs, n_outputs):
            raise InputError(
                f"these spaces need {n_inputs} inputs and {n_outputs} outputs, "
                f"but the network has {network.n_inputs} and {network.n_outputs}"
            )
        if scaling is None:
            scaling = unscaled(n_inputs)
        self.scaling = np.array(scaling, float, order="C").reshape(-1, n_inputs)
        self.scaling = restore_scaling(self.scaling, n_inputs)
        super().__init__(network.wiring, self.scaling, interface)

    @property
    def genome(self) -> Genome:
        return self.network.genome

    @property
    def spaces(self) -> tuple[Space[Any], Space[Any]]:
        return self.observation_space, self.action_space

    @property
    def step_limit(self) -> int:
        """The step limit that it was trained with, for an environment that has none."""
        if self.environment and self.environment.step_limit:
            return self.environment.step_limit
        return Config().step_limit

    def formula(
        self,
        inputs: Sequence[str] | None = None,
        outputs: Sequence[str] | None = None,
        *,
        digits: int = 6,
    ) -> str:
        """As `Network.formula`, from the observation's numbers before they are scaled."""
        return self.network.formula(inputs, outputs, digits=digits, scaling=self.scaling)

    def copy(self) -> Agent:
        """The same policy, with a clear recurrent state of its own."""
        return Agent(*self._arguments())

    def _arguments(self) -> tuple[Any, ...]:
        return (
            self.network,
            self.observation_space,
            self.action_space,
            self.scaling,
            self.environment,
            self.interface.image_blocks,
            self.interface.masks,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Rebuild on unpickling: the observation and action must stay views of one buffer."""
        return Agent, self._arguments(), self.cells

    def __setstate__(self, cells: Floats) -> None:
        self.cells[:] = cells

    def predict(
        self,
        observation: Any,
        state: tuple[Floats, ...] | None = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[Any, tuple[Floats]]:
        """Act as a Stable-Baselines3 model does, on one observation or on a batch.

        Returns the actions and the recurrent states, to pass back as `state`. Where
        `episode_start` is true the state is cleared first. The state that `act` uses is untouched.
        `action_masks` has a mask for each observation, as in sb3-contrib's MaskablePPO.
        """
        batch_size = self.observations.batch_size(observation)
        n_rows = batch_size or 1
        shape = (n_rows, len(self.cells))
        states = np.zeros(shape) if state is None else np.array(state[0], np.float64)
        starts_fit = episode_start is None or np.size(episode_start) == n_rows
        if states.shape != shape or not starts_fit:
            raise InputError(
                f"state and episode_start must be for a batch of {n_rows}, like the observations"
            )
        if episode_start is not None:
            states[np.ravel(episode_start).astype(bool)] = 0.0
        masks = [action_masks] * n_rows
        if batch_size is not None and action_masks is not None:
            masks = list(action_masks)
        if len(masks) != n_rows:
            raise InputError(f"action_masks must be for a batch of {n_rows}, like the observations")
        numbers = np.empty((n_rows, len(self._action)))
        with self._lock:
            own_state = self.cells.copy()
            try:
                for row in range(n_rows):
                    self.cells[:, 0] = states[row]
                    self._step(observation, masks[row], None if batch_size is None else row)
                    states[row] = self.cells[:, 0]
                    numbers[row] = self._action
            finally:
                self.cells[:] = own_state
        return self.actions.unflatten(numbers[0] if batch_size is None else numbers), (states,)

    def check_spaces(self, observation_space: Space[Any], action_space: Space[Any]) -> None:
        """Raise unless this agent can read those observations and make those actions."""
        if form(observation_space, "observation") != form(self.observation_space, "observation"):
            raise InputError(
                f"the agent observes {self.observation_space}, not {observation_space}"
            )
        if _exact_form(action_space) != _exact_form(self.action_space):
            raise InputError(f"the agent acts in {self.action_space}, not {action_space}")

    def repainted(self, env: Env[Any, Any], substrate: Substrate | None = None) -> Agent:
        """This HyperNEAT agent for an environment of another resolution, with no more evolution.

        By default only the substrate's first and last layers change, to the environment's.
        The parts of a Dict keep this agent's order, which a given `substrate` must follow too.
        """
        old = self.network.encoding.substrate
        if old is None or self.network.encoding.kind != "hyperneat":
            raise InputError("only an agent with the encoding 'hyperneat' can be repainted")
        if not isinstance(env, Env):
            raise InputError(f"repainting needs an environment from gym.make, got {env!r}")
        interface = self.interface.applied_to((env.observation_space, env.action_space))
        observations = interface.observations
        actions = interface.actions
        if substrate is None:
            task = getattr(env.unwrapped, "task", None)
            usual = getattr(task, "substrate", None) or derived_substrate(observations, actions)
            substrate = resampled(old, usual)
        encoding = Encoding.checked("hyperneat", substrate, observations.size, actions.size)
        network = Network(self.genome, encoding)
        # Each new input is scaled as the nearest old one of its pyramid level was. If all are
        # alike, any will do.
        nearest = np.zeros(observations.size, np.int64)
        if np.ptp(self.scaling, axis=1).any():
            old_levels = self.observations.pyramid_levels()
            levels = observations.pyramid_levels().clip(max=old_levels.max())
            for index, place in enumerate(substrate.layers[0]):
                distances = np.square(old.layers[0] - place).sum(axis=1)
                nearest[index] = np.where(old_levels == levels[index], distances, np.inf).argmin()
        scaling = self.scaling[:, nearest]
        return Agent(
            network, *interface.spaces, scaling, None, interface.image_blocks, interface.masks
        )

    def fitted_to(self, env: Env[Any, Any], same_task: bool) -> Agent:
        """This agent if it suits the environment's spaces. Otherwise raise, with one exception.

        A HyperNEAT agent is repainted if the environment is its own task with other keywords.
        """
        try:
            self.check_spaces(env.observation_space, env.action_space)
        except InputError:
            if same_task and self.network.encoding.kind == "hyperneat":
                return self.repainted(env)
            raise
        return self

    def save(self, path: PathLike) -> None:
        """Write the champion file: JSON, which `load` reads without running any code."""
        champion = StoredChampion.of(self.network, self.interface, self.scaling, self.environment)
        write_json(path, "champion", champion)

    @staticmethod
    def load(path: PathLike) -> Agent:
        """Read a champion file, or the champion of a run folder."""
        champion = StoredChampion.read(path)
        network = champion.network.network()
        if champion.environment is not None:
            network.input_names = champion.environment.input_names
        return Agent(
            network,
            champion.observation_space.space(),
            champion.action_space.space(),
            np.array(champion.scaling.rows()),
            champion.environment,
            champion.image_blocks,
            champion.masks,
        )

    def __repr__(self) -> str:
        return f"<Agent of {self.genome!r}>"


def _exact_form(space: Space[Any]) -> dict[Any, Any]:
    """Like `form`, with bounds and types too, since actions must lie inside the space."""
    return {path: stored_space(leaf) for path, leaf in leaves(space, "action")}

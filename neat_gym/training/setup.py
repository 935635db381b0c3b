"""A new run's population, from the user's choices and what the task says of itself."""

from neat_gym.agent.geometry import derived_substrate
from neat_gym.config import Config, resolve
from neat_gym.errors import InputError
from neat_gym.evolution.population import Population, UsersCode
from neat_gym.network.encodings import DIRECT
from neat_gym.network.network import Network
from neat_gym.rollout.env_info import EnvInfo
from neat_gym.substrate import Substrate


def first_population(
    info: EnvInfo,
    seed: int,
    preset: str | None,
    config: Config | None,
    ancestor: Network | None,
    encoding: str | None,
    substrate: Substrate | None,
    users_code: UsersCode,
) -> Population:
    if resolve(preset, config).output_range is not None:
        raise InputError("output_range is for your own fitness: actions take that of their space")
    task = info.task
    inherited = DIRECT if ancestor is None else ancestor.encoding
    encoding = encoding or inherited.kind

    # An ancestor's weights only mean something with the scaling that it came with.
    settings = Config(scale_observations=not task.scaled and ancestor is None)
    if encoding != "direct":
        substrate = (
            substrate
            or inherited.substrate
            or task.substrate
            or derived_substrate(info.observations, info.actions)
        )
    elif task.needs_memory is not None:
        settings |= Config(recurrent=task.needs_memory)
    elif preset is None:
        settings |= Config(recurrent="if_needed")
    if preset == "paper":
        settings |= task.paper
        if encoding != "direct":  # a substrate has no memory to delay a signal with
            settings |= Config(synchronous=False)
    return Population(
        info.observations.size,
        info.actions.size,
        seed=seed,
        preset=preset,
        config=settings | (config or Config()),
        operators=users_code.operators,
        search=users_code.search,
        start_from=ancestor,
        encoding=encoding,
        substrate=substrate,
    )

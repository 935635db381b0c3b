"""Plots of a champion: how it does from each test start, and those of its network."""

from collections.abc import Mapping
from typing import Any

from matplotlib.figure import Figure

from neat_gym._internal.storage import PathLike
from neat_gym.agent.agent import Agent
from neat_gym.agent.loading import as_agent
from neat_gym.errors import InputError
from neat_gym.network.batch import Networks
from neat_gym.rollout.factory import EnvFactory, EnvLike
from neat_gym.rollout.simulator import Simulator
from neat_gym.task import Outcomes, Task, Trials
from neat_gym.training.trials import play_trials
from neat_gym.view.network_plots import network, weights
from neat_gym.view.start_map import can_be_mapped, start_map

__all__ = ["mappable_trials", "network", "starts", "weights"]


def mappable_trials(task: Task) -> Trials | None:
    """The first part of a success test whose starts are a grid with named axes, if there is one."""
    return next(filter(can_be_mapped, task.success), None)


def starts(
    champion: Agent | PathLike,
    env: EnvLike | None = None,
    env_args: Mapping[str, Any] | None = None,
) -> Figure:
    """Which of a grid of test starts the champion passes, and how long it lasts from the rest."""
    trials, outcomes = _play_grid(as_agent(champion), env, env_args)
    return start_map(trials, outcomes)


def _play_grid(
    agent: Agent, env: EnvLike | None, env_args: Mapping[str, Any] | None
) -> tuple[Trials, Outcomes]:
    factory = EnvFactory.recall(agent.environment, env, env_args)
    with Simulator(factory, trained_with=agent.interface) as simulator:
        agent.check_spaces(simulator.env.observation_space, simulator.env.action_space)
        trials = mappable_trials(simulator.info.task)
        if trials is None:
            raise InputError(f"{simulator.factory.label} has no grid of test starts to map")
        return trials, play_trials(
            simulator.exact, Networks.of(agent.network), agent.scaling, trials
        )

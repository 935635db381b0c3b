"""Plots of a champion: how it does from each test start, and those of its network."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure

from neat_gym._internal.storage import PathLike
from neat_gym.agent.agent import Agent
from neat_gym.agent.loading import as_agent
from neat_gym.errors import InputError
from neat_gym.network.batch import Networks
from neat_gym.rollout.arena import Arena
from neat_gym.rollout.source import EnvLike, Source
from neat_gym.task import Outcomes, Task, Trials
from neat_gym.training.success import play_trials
from neat_gym.view.network_plots import network, weights
from neat_gym.view.palette import ORANGE, PAPER
from neat_gym.view.style import SIGNED, literal, new_axes, new_figure

__all__ = ["mappable_trials", "network", "starts", "weights"]

SHORTFALL = LinearSegmentedColormap.from_list("shortfall", [PAPER, ORANGE])


def mappable_trials(task: Task) -> Trials | None:
    """The part of a success test whose starts are a grid with four named axes, if there is one."""
    return next((trials for trials in task.success if len(trials.axes) == 4), None)


def starts(
    champion: Agent | PathLike,
    env: EnvLike | None = None,
    env_args: Mapping[str, Any] | None = None,
) -> Figure:
    """Which of a grid of test starts the champion masters, and how long it lasts from the rest."""
    trials, outcomes = _play_grid(as_agent(champion), env, env_args)
    return _map(trials, outcomes)


def _play_grid(
    agent: Agent, env: EnvLike | None, env_args: Mapping[str, Any] | None
) -> tuple[Trials, Outcomes]:
    with Arena(Source.recall(agent.environment, env, env_args)) as arena:
        agent.check_spaces(arena.env.observation_space, arena.env.action_space)
        trials = mappable_trials(arena.task)
        if trials is None:
            raise InputError(f"{arena.source.label} has no grid of test starts to map")
        return trials, play_trials(arena, Networks.of(agent.network), agent.scaling, trials)


def _map(trials: Trials, outcomes: Outcomes) -> Figure:
    values, (outer_x, outer_y, inner_x, inner_y) = zip(
        *(np.unique(column, return_inverse=True) for column in np.asarray(trials.starts).T[:4]),
        strict=True,
    )
    wide, high = len(values[2]) + 1, len(values[3]) + 1
    where = outer_y * high + inner_y, outer_x * wide + inner_x
    lasted, passed = np.full((2, len(values[1]) * high - 1, len(values[0]) * wide - 1), math.nan)
    won = trials.passes(outcomes)[0]
    lasted[where], passed[where] = outcomes.steps[0], np.where(won, 1.0, math.nan)

    figure = new_figure(6.4, 5.4)
    inner = f"each block: {trials.axes[2]} across, {trials.axes[3]} upward"
    axes = new_axes(
        figure,
        f"{won.sum()} of {len(won)} starts held for {trials.steps:,} steps (blue)",
        literal(f"{trials.axes[0]}\n{inner}"),
        literal(trials.axes[1]),
    )
    mesh = axes.pcolormesh(lasted, cmap=SHORTFALL, norm=LogNorm(1, trials.steps), edgecolors="face")
    axes.pcolormesh(passed, cmap=SIGNED, vmin=-1, vmax=1)
    for axis, ticks, span in ((axes.xaxis, values[0], wide), (axes.yaxis, values[1], high)):
        axis.set_ticks(
            np.arange(len(ticks)) * span + (span - 1) / 2, [f"{tick:.2f}" for tick in ticks]
        )
    axes.set_aspect("equal")
    axes.grid(False)
    figure.colorbar(mesh, label="steps before failing", shrink=0.8)
    return figure

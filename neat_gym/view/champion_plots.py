"""A champion: its graph, its painted weights, and the starts that it masters."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, LogNorm, to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from neat_gym._internal.arrays import Floats
from neat_gym._internal.storage import PathLike
from neat_gym.agent.agent import Agent
from neat_gym.agent.loading import as_agent
from neat_gym.errors import InputError
from neat_gym.network.batch import Networks
from neat_gym.network.network import Network
from neat_gym.rollout.simulator import Simulator
from neat_gym.rollout.source import EnvFactory, EnvLike
from neat_gym.task import Task, Trials
from neat_gym.training.trials import play_trials
from neat_gym.view.diagram import diagram
from neat_gym.view.palette import BLUE, FAINT, GREY, INK, ORANGE, PAPER, RED
from neat_gym.view.style import literal, new_axes, new_figure

Champion = Agent | Network | PathLike
PIXELS, PIXELS_AN_INCH = (640, 380), 100
SIGNED = LinearSegmentedColormap.from_list("signed", [RED, PAPER, BLUE])
SHORTFALL = LinearSegmentedColormap.from_list("shortfall", [PAPER, ORANGE])


def network(champion: Champion, inputs: Sequence[str] = (), outputs: Sequence[str] = ()) -> Figure:
    """The live nodes and links, from inputs on the left to outputs. Both may be given names."""
    layout = diagram(as_agent(champion, or_network=True).network, PIXELS, inputs, outputs)
    figure = new_figure(PIXELS[0] / PIXELS_AN_INCH, PIXELS[1] / PIXELS_AN_INCH + 0.3)
    axes = figure.add_subplot(xlim=(0, PIXELS[0]), ylim=(PIXELS[1], 0), aspect="equal")
    axes.set_axis_off()
    thickest = 2.6 if len(layout.lines) < 60 else 0.9
    colours = [
        to_rgba(BLUE if line.weight > 0 else RED, 0.3 + 0.65 * line.strength)
        for line in layout.lines
    ]
    for delayed in (False, True):
        own = [index for index, line in enumerate(layout.lines) if line.delayed == delayed]
        axes.add_collection(
            LineCollection(
                [layout.lines[index].points for index in own],
                colors=[colours[index] for index in own],
                linewidths=[0.4 + thickest * layout.lines[index].strength for index in own],
                linestyles=(0, (2.5, 1.2)) if delayed else "solid",
            )
        )
    for line, colour in zip(layout.lines, colours, strict=True):
        if line.delayed and len(layout.lines) < 60:  # only these can run against the flow
            arrow = {
                "arrowstyle": "-|>",
                "color": colour,
                "shrinkA": 0,
                "shrinkB": 0,
                "linewidth": 0,
            }
            axes.annotate("", tuple(line.points[-1]), tuple(line.points[-2]), arrowprops=arrow)
    fills = {"input": PAPER, "bias": GREY, "hidden": FAINT, "output": INK}
    places = np.array([dot.place for dot in layout.dots])
    radii = np.array([dot.radius for dot in layout.dots])
    axes.scatter(
        *places.T,
        s=(1.4 * radii) ** 2,
        c=[fills[dot.role] for dot in layout.dots],
        edgecolors=INK,
        linewidths=(radii / 10).tolist(),
        zorder=3,
    )  # type: ignore[misc]
    for dot in layout.dots:
        if dot.label and dot.role == "hidden":
            box = {"facecolor": PAPER, "alpha": 0.8, "linewidth": 0, "pad": 0.5}
            axes.text(
                dot.place[0],
                dot.place[1] + dot.radius + 3,
                dot.label,
                ha="center",
                va="top",
                fontsize=7,
                bbox=box,
            )
        elif dot.label:
            side = 1 if dot.role == "output" else -1
            x, y = dot.place[0] + side * (dot.radius + 5), dot.place[1]
            axes.text(
                x,
                y,
                literal(dot.label),
                ha="left" if side > 0 else "right",
                va="center",
                fontsize=8,
                color=INK,
            )
    keys = [
        Line2D([], [], color=BLUE, label="positive"),
        Line2D([], [], color=RED, label="negative"),
    ]
    keys += [Line2D([], [], color=GREY, linestyle="--", label="delayed a step")] * any(
        line.delayed for line in layout.lines
    )
    keys += [Line2D([], [], linestyle="", label=layout.caption)] * bool(layout.caption)
    figure.legend(
        handles=keys, loc="outside lower center", ncols=len(keys), frameon=False, fontsize=8
    )
    return figure


def weights(champion: Champion) -> Figure:
    """A substrate's weights: each layer as a matrix, and as they reach its most central node."""
    painted = as_agent(champion, or_network=True).network
    substrate, matrices = painted.encoding.substrate, painted.matrices
    if substrate is None:
        raise InputError("only the encodings 'hyperneat' and 'fixed' have painted weights")
    figure = new_figure(8.4, 3.5 * len(matrices))
    for layer, matrix in enumerate(matrices):
        sources, targets = _unstacked(substrate.layers[layer]), substrate.layers[layer + 1]
        stacked = not np.array_equal(sources, substrate.layers[layer][:, :2])
        limit = float(np.abs(matrix).max()) or 1.0
        scale: dict[str, Any] = {"cmap": SIGNED, "vmin": -limit, "vmax": limit}
        whole = new_axes(
            figure,
            f"Weights into layer {layer + 1}",
            "target node",
            "source node",
            (len(matrices), 2, 2 * layer + 1),
        )
        whole.imshow(matrix[: len(sources)], aspect="auto", **scale)
        central = int(np.square(targets).sum(axis=1).argmin())
        field = new_axes(
            figure,
            f"Into its node {central}, by place",
            "x, a sheet for each z" if stacked else "x",
            "y",
            (len(matrices), 2, 2 * layer + 2),
        )
        side = 150 / max(len(np.unique(sources[:, axis])) + 1 for axis in (0, 1))
        dots = field.scatter(
            sources[:, 0],
            sources[:, 1],
            s=side**2,
            c=matrix[: len(sources), central],
            marker="s",
            edgecolors=FAINT,
            linewidths=0.3,
            **scale,
        )
        field.margins(side / 170)
        field.invert_yaxis()
        if stacked:
            field.set_xticks([])
        whole.locator_params(integer=True, min_n_ticks=1)
        figure.colorbar(dots, ax=field, label="weight")
        whole.grid(False)
        field.grid(False)
    return figure


def _unstacked(places: Floats) -> Floats:
    """x and y, with the sheets at each z set side by side, where they would hide each other."""
    sheet = np.unique(places[:, 2:].sum(axis=1), return_inverse=True)[1]
    shift = 1.7 * (np.ptp(places[:, 0]) or 1.0) * sheet
    return np.column_stack([places[:, 0] + shift, places[:, 1]])


def mappable_trials(task: Task) -> Trials | None:
    """The part of a success test whose starts are a grid with four named axes, if there is one."""
    return next((trials for trials in task.success if len(trials.axes) == 4), None)


def starts(
    champion: Agent | PathLike,
    env: EnvLike | None = None,
    env_args: Mapping[str, Any] | None = None,
) -> Figure:
    """Which of a grid of test starts the champion masters, and how long it lasts from the rest."""
    agent = as_agent(champion)
    with Simulator(EnvFactory.recall(agent.environment, env, env_args)) as simulator:
        agent.check_spaces(simulator.env.observation_space, simulator.env.action_space)
        if (trials := mappable_trials(simulator.info.task)) is None:
            raise InputError(f"{simulator.factory.label} has no grid of test starts to map")
        outcomes = play_trials(simulator.exact, Networks.of(agent.network), agent.scaling, trials)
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

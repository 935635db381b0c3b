"""Plots of a network: its graph, and a substrate's weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from neat_gym._internal.arrays import Floats
from neat_gym._internal.storage import PathLike
from neat_gym.agent.agent import Agent
from neat_gym.agent.loading import as_agent
from neat_gym.errors import InputError
from neat_gym.network.network import Network
from neat_gym.view.diagram import Diagram, Dot, Line, diagram
from neat_gym.view.palette import BLUE, FAINT, GREY, INK, PAPER, RED
from neat_gym.view.panels import Panel, groups_of
from neat_gym.view.style import SIGNED, literal, new_axes, new_figure

Champion = Agent | Network | PathLike
WIDTH, HEIGHT = 640, 380
PIXELS_PER_INCH = 100
LEGEND_INCHES = 0.3
FILLS = {"input": PAPER, "bias": GREY, "hidden": FAINT, "output": INK}


def network(champion: Champion, inputs: Sequence[str] = (), outputs: Sequence[str] = ()) -> Figure:
    """The live nodes and links, from inputs on the left to outputs. Both may be given names."""
    agent = as_agent(champion, or_network=True)
    layout = diagram(agent.network, (WIDTH, HEIGHT), inputs, outputs, groups_of(agent.observations))
    figure = new_figure(WIDTH / PIXELS_PER_INCH, HEIGHT / PIXELS_PER_INCH + LEGEND_INCHES)
    axes = figure.add_subplot(xlim=(0, WIDTH), ylim=(HEIGHT, 0), aspect="equal")
    axes.set_axis_off()
    _draw_links(axes, layout)
    if not layout.crowded:
        _draw_arrowheads(axes, layout)
    for panel in layout.panels:
        _draw_panel(axes, panel, layout.input_strengths)
    _draw_nodes(axes, layout.dots)
    for dot in layout.dots:
        if dot.label:
            _draw_label(axes, dot)
    _draw_legend(figure, layout)
    return figure


def _colour(line: Line) -> tuple[float, float, float, float]:
    if line.is_bundle:
        return to_rgba(GREY, 0.3 + 0.65 * line.strength)
    return to_rgba(BLUE if line.weight > 0 else RED, 0.3 + 0.65 * line.strength)


def _draw_links(axes: Axes, layout: Diagram) -> None:
    thickest = 0.9 if layout.crowded else 2.6
    for delayed in (False, True):
        lines = [line for line in layout.lines if line.delayed == delayed]
        collection = LineCollection(
            [line.points for line in lines],
            colors=[_colour(line) for line in lines],
            linewidths=[0.4 + thickest * line.strength for line in lines],
            linestyles=(0, (2.5, 1.2)) if delayed else "solid",
        )
        axes.add_collection(collection)


def _draw_arrowheads(axes: Axes, layout: Diagram) -> None:
    """Only delayed links get one, because all the others run from left to right."""
    style = {"arrowstyle": "-|>", "shrinkA": 0, "shrinkB": 0, "linewidth": 0}
    for line in layout.lines:
        if line.delayed:
            tail, tip = line.points[-2:]
            axes.annotate("", tuple(tip), tuple(tail), arrowprops={**style, "color": _colour(line)})


def _draw_panel(axes: Axes, panel: Panel, strengths: Floats) -> None:
    """The darker a square, the more the network attends to that input."""
    group, left, top, width, height = panel
    extent = (left, left + width, top + height, top)
    shades = group.picture(strengths).mean(axis=2)
    axes.imshow(shades, cmap="Greys", vmin=0, extent=extent, interpolation="nearest", zorder=2)
    axes.add_patch(Rectangle((left, top), width, height, fill=False, edgecolor=GREY, linewidth=0.6))
    label = literal(group.label)
    axes.text(left + width / 2, top + height + 4, label, ha="center", va="top", fontsize=8)


def _draw_nodes(axes: Axes, dots: list[Dot]) -> None:
    places = np.array([dot.place for dot in dots])
    radii = np.array([dot.radius for dot in dots])
    axes.scatter(
        places[:, 0],
        places[:, 1],
        s=(1.4 * radii) ** 2,
        c=[FILLS[dot.role] for dot in dots],
        edgecolors=INK,
        linewidths=(radii / 10).tolist(),
        zorder=3,
    )


def _draw_label(axes: Axes, dot: Dot) -> None:
    """Below a hidden node, to the right of an output, and to the left of an input."""
    x, y = dot.place
    text = literal(dot.label)
    if dot.role == "hidden":
        box = {"facecolor": PAPER, "alpha": 0.8, "linewidth": 0, "pad": 0.5}
        axes.text(x, y + dot.radius + 3, text, ha="center", va="top", fontsize=7, bbox=box)
    elif dot.role == "output":
        axes.text(x + (dot.radius + 5), y, text, ha="left", va="center", fontsize=8, color=INK)
    else:
        axes.text(x - (dot.radius + 5), y, text, ha="right", va="center", fontsize=8, color=INK)


def _draw_legend(figure: Figure, layout: Diagram) -> None:
    keys = [
        Line2D([], [], color=BLUE, label="positive"),
        Line2D([], [], color=RED, label="negative"),
    ]
    if any(line.delayed for line in layout.lines):
        keys.append(Line2D([], [], color=GREY, linestyle="--", label="delayed a step"))
    if layout.caption:
        keys.append(Line2D([], [], linestyle="", label=layout.caption))
    figure.legend(
        handles=keys, loc="outside lower center", ncols=len(keys), frameon=False, fontsize=8
    )


def weights(champion: Champion) -> Figure:
    """A substrate's weights: each layer as a matrix, and as they reach its most central node."""
    painted = as_agent(champion, or_network=True).network
    substrate = painted.encoding.substrate
    if substrate is None:
        raise InputError("only the encodings 'hyperneat' and 'fixed' have painted weights")
    n_layers = len(painted.matrices)
    figure = new_figure(8.4, 3.5 * n_layers)
    for layer, matrix in enumerate(painted.matrices):
        sources, targets = substrate.layers[layer : layer + 2]
        limit = float(np.abs(matrix).max()) or 1.0
        scale: dict[str, Any] = {"cmap": SIGNED, "vmin": -limit, "vmax": limit}
        without_biases = matrix[: len(sources)]

        title = f"Weights into layer {layer + 1}"
        left = new_axes(figure, title, "target node", "source node", (n_layers, 2, 2 * layer + 1))
        left.imshow(without_biases, aspect="auto", **scale)
        left.locator_params(integer=True, min_n_ticks=1)
        left.grid(False)

        central = int(np.square(targets).sum(axis=1).argmin())
        title = f"Into its node {central}, by place"
        right = new_axes(figure, title, "x", "y", (n_layers, 2, 2 * layer + 2))
        _draw_by_place(right, sources, without_biases[:, central], scale)
        figure.colorbar(right.collections[0], ax=right, label="weight")
    return figure


def _draw_by_place(axes: Axes, places: Floats, values: Floats, scale: dict[str, Any]) -> None:
    """A square for each node, at its place in the substrate and coloured by its value."""
    x = _x_with_sheets_side_by_side(places)
    y = places[:, 1]
    side = 150 / (max(len(np.unique(x)), len(np.unique(y))) + 1)
    axes.scatter(x, y, s=side**2, c=values, marker="s", edgecolors=FAINT, linewidths=0.3, **scale)
    axes.margins(side / 170)
    axes.invert_yaxis()
    axes.grid(False)
    if not np.array_equal(x, places[:, 0]):
        axes.set_xlabel("x, a sheet for each z")
        axes.set_xticks([])


def _x_with_sheets_side_by_side(places: Floats) -> Floats:
    """Nodes at different z would otherwise hide each other."""
    x = places[:, 0]
    if places.shape[1] == 2:
        return x
    _, sheet = np.unique(places[:, 2], return_inverse=True)
    return np.asarray(x + 1.7 * (np.ptp(x) or 1.0) * sheet)

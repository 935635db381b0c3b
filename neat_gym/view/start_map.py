"""A map of a grid of test starts, which shows where a policy passes and how soon it fails.

The first axis of the grid runs across and the second upward. With more axes, each place is a block
of cells, in which the third runs across and the fourth upward.
"""

import math
from typing import NamedTuple

import numpy as np
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure

from neat_gym._internal.arrays import Floats, Ints
from neat_gym.task import Outcomes, Trials, survived
from neat_gym.view.palette import ORANGE, PAPER
from neat_gym.view.style import SIGNED, literal, new_axes, new_figure

MAX_AXES = 4
MAX_TICKS = 8
STEPS_COLOURS = LinearSegmentedColormap.from_list("steps", [PAPER, ORANGE])


class Direction(NamedTuple):
    """Where the starts lie along the map's width, or along its height.

    `start_map` makes one for each of the two.
    """

    cells: Ints
    """The column, or the row, of each start."""
    tick_places: Floats
    tick_values: Floats


def can_be_mapped(trials: Trials) -> bool:
    """Whether the starts are given as rows, and one to four of their numbers are named as axes."""
    shape = np.shape(trials.starts)
    return len(shape) == 2 and 1 <= len(trials.axes) <= min(MAX_AXES, shape[1])


def start_map(trials: Trials, outcomes: Outcomes) -> Figure:
    """Starts that share a cell, because they differ only in unnamed numbers, show their worst."""
    n_axes = len(trials.axes)
    coordinates = np.zeros((MAX_AXES, trials.count))
    coordinates[:n_axes] = np.asarray(trials.starts).T[:n_axes]
    has_blocks = n_axes > 2
    across = _direction(coordinates[0], coordinates[2], has_blocks)
    upward = _direction(coordinates[1], coordinates[3], has_blocks)

    def least_in_each_cell(values: Floats) -> Floats:
        cells = np.full((upward.cells.max() + 1, across.cells.max() + 1), math.nan)
        np.fmin.at(cells, (upward.cells, across.cells), values)
        return cells

    passed = trials.passes(outcomes)[0]
    steps = least_in_each_cell(outcomes.steps[0].astype(float))
    all_passed = np.where(least_in_each_cell(passed.astype(float)) == 1, 1.0, math.nan)

    result = f"held for {trials.steps:,} steps" if trials.passes is survived else "passed"
    title = f"{passed.sum()} of {len(passed)} starts {result} (blue)"
    figure = new_figure(6.4, 5.4 if n_axes > 1 else 2.4)
    y_label = trials.axes[1] if n_axes > 1 else ""
    axes = new_axes(figure, title, literal(_x_label(trials.axes)), literal(y_label))
    scale = LogNorm(1, max(trials.steps, 2))
    mesh = axes.pcolormesh(steps, cmap=STEPS_COLOURS, norm=scale, edgecolors="face")
    axes.pcolormesh(all_passed, cmap=SIGNED, vmin=-1, vmax=1)
    _set_ticks(axes.xaxis, across)
    if n_axes > 1:
        _set_ticks(axes.yaxis, upward)
    else:
        axes.set_yticks([])
    if steps.shape[0] == steps.shape[1]:
        axes.set_aspect("equal")
    axes.grid(False)
    figure.colorbar(mesh, label="steps before failing", shrink=0.8)
    return figure


def _direction(outer: Floats, inner: Floats, has_blocks: bool) -> Direction:
    """`outer` chooses each start's block and `inner` its cell there. A gap separates blocks."""
    outer_values, block = np.unique(outer, return_inverse=True)
    inner_values, cell_in_block = np.unique(inner, return_inverse=True)
    block_size = len(inner_values)
    pitch = block_size + 1 if has_blocks else block_size
    block_centres = np.arange(len(outer_values), dtype=float) * pitch + block_size / 2
    return Direction(block * pitch + cell_in_block, block_centres, outer_values)


def _x_label(names: tuple[str, ...]) -> str:
    if len(names) <= 2:
        return names[0]
    label = f"{names[0]}\neach block: {names[2]} across"
    return label if len(names) == 3 else f"{label}, {names[3]} upward"


def _set_ticks(axis: Axis, direction: Direction) -> None:
    stride = math.ceil(len(direction.tick_values) / MAX_TICKS)
    values = direction.tick_values[::stride]
    labels = [f"{value:.2f}" for value in values]
    if len(set(map(float, labels))) < len(labels):  # two decimals do not tell them apart
        labels = [f"{value:.4g}" for value in values]
    axis.set_ticks(direction.tick_places[::stride], labels)

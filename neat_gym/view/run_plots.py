"""A run through its generations. Each function takes a `Result` or a run folder."""

import math
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from neat_gym._internal.storage import PathLike
from neat_gym.errors import InputError
from neat_gym.training.folder import existing_run, read_history
from neat_gym.training.result import HistoryEntry, Result
from neat_gym.view.palette import BLUE, GREY, ORANGE, SERIES
from neat_gym.view.style import new_axes, new_figure

RunLike = Result | PathLike | list[HistoryEntry]
SPECIES_PIXELS = (1200, 500)
MOST_BANDS = 80
LOG_SCALE_RATIO = 300


def _generations(run: RunLike) -> list[HistoryEntry]:
    if isinstance(run, Result):
        run = list(zip(run.history, run.species_history, strict=True))
    generations = run if isinstance(run, list) else read_history(existing_run(run))
    if not generations:
        raise InputError("the run has not finished a generation yet")
    return generations


def _curves(run: RunLike, title: str, unit: str, curves: dict[str, tuple[str, str]]) -> Figure:
    records, figure = [record for record, _ in _generations(run)], new_figure()
    axes = new_axes(figure, title, "generation", unit)
    values = np.array([[record[key] for record in records] for key in curves], float)
    for row, (label, colour) in zip(values, curves.values(), strict=True):
        axes.plot(
            [record["generation"] for record in records],
            row,
            label=label,
            color=colour,
            linewidth=1.6 if len(row) < 300 else 0.8,
            marker="o" if len(row) < 12 else "",
            linestyle="--" if label == "champion" else "-",  # it often lies on the best
        )
    known = values[np.isfinite(values)]
    if len(known) and 0 < LOG_SCALE_RATIO * known.min() < known.max():
        axes.set_yscale("log")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.legend(
        frameon=False,
        ncols=len(curves),
        loc="lower right",
        bbox_to_anchor=(1, 1),
        borderaxespad=0,
        fontsize=9,
    )
    return figure


def fitness(run: RunLike) -> Figure:
    """Each generation's mean and best fitness, and the champion's validation return."""
    return _curves(
        run,
        "Fitness",
        "return",
        {"mean": ("mean", GREY), "best": ("best", BLUE), "champion": ("champion", ORANGE)},
    )


def growth(run: RunLike) -> Figure:
    """The size of each generation's fittest genome."""
    figure = _curves(
        run,
        "Size of the fittest genome",
        "count",
        {"links": ("links", BLUE), "hidden": ("hidden nodes", ORANGE)},
    )
    figure.axes[0].set_yscale("linear")
    figure.axes[0].yaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def species(run: RunLike) -> Figure:
    """Species stacked by size, the oldest lowest, as in figure 7 of the 2002 paper."""
    generations, (width, height) = _generations(run), SPECIES_PIXELS
    born: dict[int, int] = {}
    for record, census in reversed(generations):
        born |= dict.fromkeys(census, int(record["generation"]))
    most = max(sum(census.values()) for _, census in generations)
    # An image, since a long run has thousands of species and a shape for each would take minutes.
    image = np.full((height, width), -1)
    for column, moment in enumerate(np.linspace(0, len(generations) - 1, width)):
        before, after = generations[math.floor(moment)][1], generations[math.ceil(moment)][1]
        ids = sorted(before.keys() | after.keys())
        sizes = np.array([[census.get(one, 0) for one in ids] for census in (before, after)])
        tops = (np.array([1 - moment % 1, moment % 1]) @ sizes).cumsum()
        image[:, column] = np.array([*ids, -1])[
            tops.searchsorted((np.arange(height) + 0.5) * most / height)
        ]

    figure = new_figure()
    axes = new_axes(figure, "Species", "generation", "genomes")
    first, last = generations[0][0]["generation"], generations[-1][0]["generation"]
    frame: dict[str, Any] = {
        "origin": "lower",
        "aspect": "auto",
        "extent": (first, max(last, first + 1), 0, most),
    }
    if max(len(census) for _, census in generations) <= MOST_BANDS:
        colours = np.array([to_rgb(colour) for colour in SERIES[:6]])
        colours = np.concatenate([colours, 0.45 + 0.55 * colours])
        axes.imshow(np.where(image[..., None] < 0, 1.0, colours[image % len(colours)]), **frame)
    else:  # too thin to tell apart, so show their ages
        present, where = np.unique(image, return_inverse=True)
        births = np.array([born.get(one, math.nan) for one in present.tolist()])[where]
        figure.colorbar(axes.imshow(births, **frame), label="generation of the species' birth")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.grid(False)
    return figure

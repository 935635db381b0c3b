"""A run through its generations. Each function takes a `Result` or a run folder."""

import math
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from neat_gym._internal.arrays import Floats, Ints
from neat_gym._internal.storage import PathLike
from neat_gym.errors import InputError
from neat_gym.training.folder import existing_run, read_history
from neat_gym.training.result import HistoryEntry, Result
from neat_gym.view.palette import BLUE, GREY, ORANGE, SERIES
from neat_gym.view.style import new_axes, new_figure

RunLike = Result | PathLike | list[HistoryEntry]
SPECIES_IMAGE_WIDTH, SPECIES_IMAGE_HEIGHT = 1200, 500
NO_SPECIES = -1
MAX_BANDS = 80
"""With more species than this at once, their bands are too thin to tell apart by colour."""
LOG_SCALE_RATIO = 300
"""Positive values that span more than this factor get a logarithmic axis."""


def _generations(run: RunLike) -> list[HistoryEntry]:
    if isinstance(run, Result):
        generations = list(zip(run.history, run.species_history, strict=True))
    elif isinstance(run, list):
        generations = run
    else:
        generations = read_history(existing_run(run))
    if not generations:
        raise InputError("the run has not finished a generation yet")
    return generations


def _curves(run: RunLike, title: str, unit: str, curves: dict[str, tuple[str, str]]) -> Figure:
    """`curves` gives a label and a colour for each key of the records that is to be drawn."""
    records = [record for record, _ in _generations(run)]
    figure = new_figure()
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
            linestyle="--" if label == "champion" else "-",  # it often covers the best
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
    generations = _generations(run)
    largest_population = max(sum(sizes.values()) for _, sizes in generations)
    image = _species_image(generations, largest_population)
    first = generations[0][0]["generation"]
    last = generations[-1][0]["generation"]
    placement: dict[str, Any] = {
        "origin": "lower",
        "aspect": "auto",
        "extent": (first, max(last, first + 1), 0, largest_population),
    }

    figure = new_figure()
    axes = new_axes(figure, "Species", "generation", "genomes")
    if max(len(sizes) for _, sizes in generations) <= MAX_BANDS:
        axes.imshow(_band_colours(image), **placement)
    else:
        births = axes.imshow(_birth_generations(image, generations), **placement)
        figure.colorbar(births, label="generation of the species' birth")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.grid(False)
    return figure


def _species_image(generations: list[HistoryEntry], largest_population: int) -> Ints:
    """The id of the species at each pixel, with sizes interpolated between generations.

    A long run has thousands of species, and drawing a shape for each would take minutes.
    """
    width, height = SPECIES_IMAGE_WIDTH, SPECIES_IMAGE_HEIGHT
    image = np.full((height, width), NO_SPECIES)
    genomes_below = (np.arange(height) + 0.5) * largest_population / height
    for column, moment in enumerate(np.linspace(0, len(generations) - 1, width)):
        _, before = generations[math.floor(moment)]
        _, after = generations[math.ceil(moment)]
        ids = sorted(before.keys() | after.keys())
        sizes = np.array([[by_id.get(one, 0) for one in ids] for by_id in (before, after)])
        fraction = moment % 1
        band_tops = (np.array([1 - fraction, fraction]) @ sizes).cumsum()
        image[:, column] = np.array([*ids, NO_SPECIES])[band_tops.searchsorted(genomes_below)]
    return image


def _band_colours(image: Ints) -> Floats:
    """Species take turns through six colours and six paler ones. The background is white."""
    strong = np.array([to_rgb(colour) for colour in SERIES[:6]])
    colours = np.concatenate([strong, 0.45 + 0.55 * strong])
    return np.where(image[..., None] == NO_SPECIES, 1.0, colours[image % len(colours)])


def _birth_generations(image: Ints, generations: list[HistoryEntry]) -> Floats:
    """For each pixel, the generation in which its species first appeared."""
    born: dict[int, int] = {}
    for record, sizes in generations:
        for species_id in sizes:
            born.setdefault(species_id, int(record["generation"]))
    ids, index = np.unique(image, return_inverse=True)
    return np.array([born.get(one, math.nan) for one in ids.tolist()])[index]

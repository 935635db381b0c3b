"""A study's figure: how soon runs are solved, and its curves by generation."""

import itertools
import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from neat_gym.studies.study import Row, Study
from neat_gym.view.palette import SERIES
from neat_gym.view.style import literal, new_axes, new_figure

MIN_SHARE_OF_RUNS = 0.25
"""A curve ends when a smaller share of its runs than this is still going."""
Runs = dict[str, list[Row]]
"""Each condition's rows, by its name."""
Styles = dict[str, dict[str, Any]]
"""Each condition's colour and dashes, by its name."""


def study_figure(study: Study, rows: Runs) -> Figure:
    every_row = itertools.chain.from_iterable(rows.values())
    has_goal = any("solved" in row and "evaluations" in row for row in every_row)
    n_panels = max(has_goal + len(study.curves), 1)
    n_columns = min(n_panels, 2)
    n_rows = math.ceil(n_panels / n_columns)
    figure = new_figure(5.2 * n_columns + 2.8, 3.6 * n_rows)
    places = ((n_rows, n_columns, index) for index in itertools.count(1))
    styles = _styles(rows)

    if has_goal:
        axes = new_axes(figure, "Runs solved", "evaluations", "share of runs", next(places))
        _draw_share_solved(axes, rows, styles)
    elif not study.curves:
        axes = new_axes(figure, "Scores", "runs, from the worst", "score", next(places))
        _draw_scores(axes, rows, styles)
    for key, title in study.curves.items():
        axes = new_axes(figure, title, "generation", "median of the runs still going", next(places))
        _draw_median_curves(axes, rows, styles, key)
    figure.legend(
        [Line2D([], [], **style) for style in styles.values()],
        [literal(name) for name in styles],
        loc="outside right upper",
        frameon=False,
        fontsize=9,
    )
    return figure


def _styles(rows: Runs) -> Styles:
    """The dashes change each time that the colours run out."""
    combinations = itertools.cycle(itertools.product(("-", "--", ":"), SERIES))
    return {
        name: {"color": colour, "linestyle": dashes}
        for name, (dashes, colour) in zip(rows, combinations, strict=False)
    }


def _draw_share_solved(axes: Axes, rows: Runs, styles: Styles) -> None:
    axes.set(xscale="log", ylim=(0, 1.03))
    for name, runs in rows.items():
        solved_at = sorted(
            row["evaluations"] for row in runs if row.get("solved") and "evaluations" in row
        )
        if solved_at:
            shares = np.arange(len(solved_at) + 1) / len(runs)
            axes.step([solved_at[0], *solved_at], shares, where="post", **styles[name])


def _draw_scores(axes: Axes, rows: Runs, styles: Styles) -> None:
    for name, runs in rows.items():
        scores = sorted(row["score"] for row in runs if "score" in row)
        axes.plot(range(1, len(scores) + 1), scores, marker="o", **styles[name])


def _draw_median_curves(axes: Axes, rows: Runs, styles: Styles, key: str) -> None:
    for name, runs in rows.items():
        curves = [row[key] for row in runs if key in row]
        if curves:
            by_generation = np.array(list(itertools.zip_longest(*curves, fillvalue=np.nan)), float)
            shown = np.flatnonzero(np.isfinite(by_generation).mean(axis=1) >= MIN_SHARE_OF_RUNS)
            axes.plot(shown + 1, np.nanmedian(by_generation[shown], axis=1), **styles[name])

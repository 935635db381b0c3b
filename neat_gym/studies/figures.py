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

FEWEST_RUNS_SHARE = 0.25
"""A curve ends when fewer of its runs than this are still going."""


def study_figure(study: Study, rows: dict[str, list[Row]]) -> Figure:
    has_goal = any("solved" in row and "evaluations" in row for own in rows.values() for row in own)
    n_panels = max(has_goal + len(study.curves), 1)
    across = min(n_panels, 2)
    down = math.ceil(n_panels / across)
    figure = new_figure(5.2 * across + 2.8, 3.6 * down)
    places = ((down, across, index) for index in itertools.count(1))
    looks = (
        {"color": colour, "linestyle": dashes}
        for dashes in itertools.cycle(("-", "--", ":"))
        for colour in SERIES
    )
    styles: dict[str, Any] = dict(zip(rows, looks, strict=False))
    if has_goal:
        axes = new_axes(figure, "Runs solved", "evaluations", "share of runs", next(places))
        axes.set(xscale="log", ylim=(0, 1.03))
        for name, own in rows.items():
            solved = sorted(
                row["evaluations"] for row in own if row.get("solved") and "evaluations" in row
            )
            if solved:
                axes.step(
                    [solved[0], *solved],
                    np.arange(len(solved) + 1) / len(own),
                    where="post",
                    **styles[name],
                )
    elif not study.curves:
        axes = new_axes(figure, "Scores", "runs, from the worst", "score", next(places))
        for name, own in rows.items():
            scores = sorted(row["score"] for row in own if "score" in row)
            axes.plot(range(1, len(scores) + 1), scores, marker="o", **styles[name])
    for key, title in study.curves.items():
        axes = new_axes(figure, title, "generation", "median of the runs still going", next(places))
        for name, own in rows.items():
            _draw_curves(axes, [row[key] for row in own if key in row], styles[name])
    figure.legend(
        [Line2D([], [], **style) for style in styles.values()],
        [literal(name) for name in styles],
        loc="outside right upper",
        frameon=False,
        fontsize=9,
    )
    return figure


def _draw_curves(axes: Axes, curves: list[list[float]], style: dict[str, Any]) -> None:
    if curves:
        values = np.array(list(itertools.zip_longest(*curves, fillvalue=np.nan)), float)
        shown = np.flatnonzero(np.isfinite(values).mean(axis=1) >= FEWEST_RUNS_SHARE)
        axes.plot(shown + 1, np.nanmedian(values[shown], axis=1), **style)

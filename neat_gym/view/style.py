"""The look that every figure shares. Figures are made without pyplot, so they need no display."""

import io
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from neat_gym.view.palette import GREY, INK


class InlineFigure(Figure):
    """Shows in a notebook whether or not matplotlib's inline backend has been switched on."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=110)
        return image.getvalue()


def new_figure(width: float = 6.4, height: float = 3.6) -> Figure:
    return InlineFigure(figsize=(width, height), layout="constrained")


def new_axes(
    figure: Figure, title: str, x: str, y: str, place: tuple[int, int, int] = (1, 1, 1)
) -> Axes:
    axes = figure.add_subplot(*place)
    axes.set_title(literal(title), loc="left", fontsize=11, color=INK)
    axes.set(xlabel=x, ylabel=y, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)
    axes.grid(alpha=0.25, linewidth=0.6)
    return axes


def literal(text: Any) -> str:
    """Users' text, safe from being read as mathematics."""
    return str(text).replace("$", r"\$")

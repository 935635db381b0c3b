"""The look that every figure shares. Figures are made without pyplot, so they need no display."""

import io
from typing import Any

from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from neat_gym.view.palette import BLUE, GREY, INK, PAPER, RED

SIGNED = LinearSegmentedColormap.from_list("signed", [RED, PAPER, BLUE])


class InlineFigure(Figure):
    """A figure that shows in a notebook even if matplotlib's inline backend is off.

    `new_figure` makes one for every plot.
    """

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=110)
        return image.getvalue()


def new_figure(width: float = 6.4, height: float = 3.6) -> Figure:
    return InlineFigure(figsize=(width, height), layout="constrained")


def new_axes(
    figure: Figure, title: str, x: str, y: str, place: tuple[int, int, int] = (1, 1, 1)
) -> Axes:
    """`x` and `y` are labels. `place` is rows, columns and index, as for `add_subplot`."""
    axes = figure.add_subplot(*place)
    axes.set_title(literal(title), loc="left", fontsize=11, color=INK)
    axes.set(xlabel=x, ylabel=y, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)
    axes.grid(alpha=0.25, linewidth=0.6)
    return axes


def literal(text: Any) -> str:
    """A user's text, escaped so that matplotlib does not read it as mathematics."""
    return str(text).replace("$", r"\$")

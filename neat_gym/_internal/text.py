"""Formatting numbers for messages and tables."""

import math


def number(value: float) -> str:
    """Three significant figures, or a whole number from 100 up. NaN is shown as a dash."""
    if math.isnan(value):
        return "-"
    if 100 <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value:.3g}"


def counted(count: int, noun: str) -> str:
    """The count and its noun, as in "1 run" and "2,000 runs"."""
    ending = "" if count == 1 else "s"
    return f"{count:,} {noun}{ending}"

"""Numbers as people read them."""


def number(value: float) -> str:
    """Three significant figures, and whole numbers from 100 on."""
    if value != value:
        return "-"
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

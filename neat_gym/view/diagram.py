"""Where a network's nodes and links go on a page. The plots and the live view both draw this."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neat_gym._internal.arrays import Floats
from neat_gym.genome.genome import Link
from neat_gym.network.network import Network

MOST_LINKS, MOST_PAINTED_LINKS, MOST_LABELS = 200, 80, 24
LABEL_CHARACTERS, CHARACTER_WIDTH = 18, 6.8
MARGIN, LARGEST_RADIUS = 26, 10
CURVE = np.linspace(0, 1, 17)[:, None]


class Dot(NamedTuple):
    place: Floats
    radius: float
    role: str
    """input, bias, hidden or output."""
    label: str
    row: int
    """Where an agent's cells hold its value."""


class Line(NamedTuple):
    points: Floats
    weight: float
    strength: float
    """From 0 to 1."""
    delayed: bool


class Diagram(NamedTuple):
    """In pixels from the top left. Lines are weakest first, and end at the rim of their target."""

    dots: list[Dot]
    lines: list[Line]
    caption: str


Edge = tuple[int, int, float, bool]


def diagram(
    network: Network, size: tuple[int, int], inputs: Sequence[str] = (), outputs: Sequence[str] = ()
) -> Diagram:
    n_inputs, n_outputs = network.n_inputs, network.n_outputs
    labels = {n_inputs: "bias"}
    for first, count, names, letter in (
        (0, n_inputs, inputs, "in"),
        (n_inputs + 1, n_outputs, outputs, "out"),
    ):
        names = names if len(names) == count else [f"{letter} {index}" for index in range(count)]
        labels |= {
            first + index: _short(name) if count <= MOST_LABELS else ""
            for index, name in enumerate(names)
        }
    functions = (
        {} if network.matrices else {node.id: node.activation for node in network.genome.nodes}
    )
    if len(set(functions.values())) > 1 and len(functions) <= MOST_LABELS:
        labels = functions | labels
    columns, edges, rows, n_links = _sheets(network) if network.matrices else _graph(network)
    left, right = (
        MARGIN + CHARACTER_WIDTH * max(len(labels.get(node, "")) for node in columns[end])
        for end in (0, -1)
    )

    dots: dict[int, Dot] = {}
    step, height = (size[0] - left - right - 16) / (len(columns) - 1), size[1] - 2 * MARGIN
    for depth, column in enumerate(columns):
        if 0 < depth < len(columns) - 1 and not network.matrices:
            column = sorted(column, key=lambda node: _pull(network.genome.incoming[node], dots))
        stagger = 0.0 if depth in (0, len(columns) - 1) else 0.22 * (-1) ** depth
        places, radius = _column(len(column), step, height, stagger)
        inward = places[:, 0].max() * ((depth == 0) - (depth == len(columns) - 1))
        for node, place in zip(
            column, places + np.array([left + 8 + depth * step + inward, MARGIN]), strict=True
        ):
            role = (
                "bias"
                if node == n_inputs
                else "input"
                if depth == 0
                else "output"
                if depth == len(columns) - 1
                else "hidden"
            )
            dots[node] = Dot(
                place, radius, role, labels.get(node, "") if radius > 3 else "", rows[node]
            )

    shown = sorted(edges, key=lambda edge: abs(edge[2]))[-MOST_LINKS:]
    strongest = max((abs(edge[2]) for edge in shown), default=0.0) or 1.0
    lines = [
        Line(
            _path(dots[source], dots[target], delayed),
            weight,
            (abs(weight) / strongest) ** 0.7,
            delayed,
        )
        for source, target, weight, delayed in shown
    ]
    return Diagram(
        list(dots.values()),
        lines,
        f"the strongest {len(shown)} of {n_links:,} links" if len(shown) < n_links else "",
    )


Parts = tuple[list[list[int]], list[Edge], dict[int, int], int]
"""Node ids by column, links, each node's row in the cells, and the full number of links."""


def _graph(network: Network) -> Parts:
    genome = network.genome
    first_hidden = genome.n_inputs + 1 + genome.n_outputs
    edges = [(link.source, link.target, link.weight, link.delayed) for link in genome.links]
    hidden = [node.id for node in genome.nodes if node.id >= first_hidden]
    middle: list[list[int]] = [
        [] for _ in range(max((genome.depths[node] for node in hidden), default=0))
    ]
    for node in hidden:
        middle[genome.depths[node] - 1].append(node)
    has_bias = any(edge[0] == genome.n_inputs for edge in edges)
    columns = [
        list(range(genome.n_inputs + has_bias)),
        *middle,
        list(range(genome.n_inputs + 1, first_hidden)),
    ]
    return (
        columns,
        edges,
        {node: 2 * cell for cell, node in enumerate([*range(first_hidden), *hidden])},
        len(edges),
    )


def _sheets(network: Network) -> Parts:
    n_inputs, n_outputs = network.n_inputs, network.n_outputs
    columns, edges, rows = [list(range(n_inputs))], [], {node: 2 * node for node in range(n_inputs)}
    next_hidden, matrices, n_links = n_inputs + 1 + n_outputs, network.matrices, 0
    for layer, matrix in enumerate(matrices, 1):
        last = layer == len(matrices)
        first = n_inputs + 1 if last else next_hidden
        sources, targets = columns[-1], list(range(first, first + matrix.shape[1]))
        rows |= {
            node: node - first - n_outputs if last else 2 * (node - 1 - n_outputs)
            for node in targets
        }
        strengths = np.abs(matrix[: len(sources)]).ravel()
        n_links += (present := int(np.count_nonzero(strengths)))
        count = min(MOST_PAINTED_LINKS // len(matrices), present)
        for source, target in zip(
            *np.divmod(np.argpartition(-strengths, count - 1)[:count], len(targets)), strict=True
        ):
            edges.append((sources[source], targets[target], float(matrix[source, target]), False))
        columns.append(targets)
        next_hidden += len(targets)
    return columns, edges, rows, n_links


def _short(name: str) -> str:
    name = "".join(character if character.isprintable() else " " for character in str(name))
    return name if len(name) <= LABEL_CHARACTERS else name[: LABEL_CHARACTERS - 1] + "…"


def _pull(incoming: list[Link], placed: dict[int, Dot]) -> float:
    """The mean height of what feeds a node. Ordering by it uncrosses many links."""
    heights = [placed[link.source].place[1] for link in incoming if link.source in placed]
    return float(np.mean(heights)) if heights else 0.0


def _column(count: int, step: float, height: float, stagger: float) -> tuple[Floats, float]:
    """Places about x = 0, and a radius. Too many nodes for one file make a square block."""
    if count <= 48:
        gap = height / count
        radius = min(LARGEST_RADIUS, 0.4 * gap, 0.3 * step)
        return np.column_stack([np.zeros(count), (np.arange(count) + 0.5 + stagger) * gap]), max(
            radius, 1.5
        )
    across = int(np.ceil(np.sqrt(count)))
    gap = min(0.36 * step, height) / across
    down, along = np.divmod(np.arange(count), across)
    return np.column_stack(
        [(along - (across - 1) / 2) * gap, height / 2 + (down - down.max() / 2) * gap]
    ), max(0.42 * gap, 0.8)


def _path(source: Dot, target: Dot, delayed: bool) -> Floats:
    start, end = source.place, target.place
    if source is target:
        turn = 2 * np.pi * (0.13 + 0.74 * CURVE)
        return np.asarray(
            start + source.radius * (np.hstack([np.sin(turn), np.cos(turn)]) * 0.95 - [0, 1.35])
        )
    span = end - start
    length = float(np.hypot(*span))
    # A delayed link bows, so that it does not hide under a forward one between the same nodes.
    bow = np.array([span[1], -span[0]]) * (min(0.16, 36 / length) if delayed else 0.0)
    points = (
        (1 - CURVE) ** 2 * start
        + 2 * CURVE * (1 - CURVE) * (start + span / 2 + bow)
        + CURVE**2 * end
    )
    points = points[np.hypot(*(points - end).T) > target.radius]
    if not len(points):
        return np.array([start, end])
    last = end - points[-1]
    return np.vstack([points, end - last * target.radius / np.hypot(*last)])

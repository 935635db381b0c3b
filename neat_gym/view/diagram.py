"""Where a network's nodes and links go on a page. The plots and the live view both draw this."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neat_gym._internal.arrays import Floats, Ints
from neat_gym.genome.genome import Link
from neat_gym.network.network import Network
from neat_gym.view.panels import LABEL_HEIGHT, PANEL_WIDTH, Group, Panel, shortened, stacked

MAX_LINKS = 200
MAX_SUBSTRATE_LINKS = 80
MAX_BUNDLES = 40
MAX_LABELS = 24
MAX_LABEL_LENGTH = 18
MAX_NODES_IN_A_COLUMN = 48
CROWDED_LINKS = 60
"""From this many links on, they are drawn thinner."""

# In pixels.
CHARACTER_WIDTH = 6.8
MARGIN = 26
PADDING = 8
MAX_RADIUS = 10

CURVE = np.linspace(0, 1, 17)[:, None]
"""The fractions of the way along a link at which its points lie."""


class Dot(NamedTuple):
    """A node's circle on the page.

    The live view colours it by the value that it finds in `row` of the agent's cells.
    """

    place: Floats
    radius: float
    role: str
    """input, bias, hidden or output."""
    label: str
    row: int


class Line(NamedTuple):
    """A link's path on the page, which ends at the rim of its target.

    The plots and the live view choose its colour and width from `weight` and `strength`.
    """

    points: Floats
    weight: float
    strength: float
    """From 0 to 1, where 1 is the strongest link shown."""
    delayed: bool
    is_bundle: bool = False
    """Whether it stands for all the links from a panel to its target, and so has no sign."""


class Diagram(NamedTuple):
    """A network laid out in pixels from the top left, with the weakest lines first.

    `diagram` makes one for `plots.network` and for `Scene`.
    """

    dots: list[Dot]
    lines: list[Line]
    caption: str
    panels: list[Panel]
    input_strengths: Floats
    """For each input, the length of the vector of its links' weights."""

    @property
    def crowded(self) -> bool:
        return len(self.lines) >= CROWDED_LINKS


class Edge(NamedTuple):
    """A link between two node ids, from a genome or from a substrate's weights.

    `diagram` turns the strongest into lines.
    """

    source: int
    target: int
    weight: float
    delayed: bool


class Graph(NamedTuple):
    """A network's nodes and links before they have places.

    It lets `diagram` treat a genome and a substrate alike.
    """

    columns: list[list[int]]
    """Node ids, from the inputs to the outputs."""
    edges: list[Edge]
    rows: dict[int, int]
    """For each node id, the row of an agent's cells that holds its value."""
    n_links: int
    """All the network's links, of which `edges` may be only the strongest."""
    input_links: InputLinks


class InputLinks(NamedTuple):
    """All the links that leave an input, as arrays of the same length."""

    sources: Ints
    targets: Ints
    weights: Floats


def diagram(
    network: Network,
    size: tuple[int, int],
    inputs: Sequence[str] = (),
    outputs: Sequence[str] = (),
    groups: Sequence[Group] = (),
) -> Diagram:
    """Lay the network out on a page of `size` pixels. `inputs` and `outputs` are names.

    With `groups`, the inputs are drawn as panels, and their links as bundles.
    """
    graph = _substrate_graph(network) if network.matrices else _genome_graph(network)
    sources, _, weights = graph.input_links
    strengths = np.sqrt(np.bincount(sources, weights**2, network.n_inputs))
    above_bias = size[1] - 2 * MARGIN - LABEL_HEIGHT
    panels = stacked(list(groups), PADDING, MARGIN, above_bias) if groups else []
    dots = _dots(network, graph, _labels(network, inputs, outputs), size, panels)

    edges = [edge for edge in graph.edges if edge.source in dots]
    shown = sorted(edges, key=lambda edge: abs(edge.weight))[-MAX_LINKS:]
    lines = _bundles(graph.input_links, panels, dots)
    for edge, strength in zip(shown, _strengths([edge.weight for edge in shown]), strict=True):
        points = _path(dots[edge.source], dots[edge.target], edge.delayed)
        lines.append(Line(points, edge.weight, strength, edge.delayed))
    caption = ""
    if panels:
        caption = f"{graph.n_links:,} links; those from inputs are bundled"
    elif len(shown) < graph.n_links:
        caption = f"the strongest {len(shown)} of {graph.n_links:,} links"
    return Diagram(list(dots.values()), lines, caption, panels, strengths)


def _strengths(weights: list[float]) -> list[float]:
    strongest = max(map(abs, weights), default=0.0) or 1.0
    return [(abs(weight) / strongest) ** 0.7 for weight in weights]


def _bundles(links: InputLinks, panels: list[Panel], dots: dict[int, Dot]) -> list[Line]:
    """One line from each panel to each node that reads it, or the strongest of those."""
    bundles = []
    for panel in panels:
        inputs = panel.group.inputs
        own = (inputs.start <= links.sources) & (links.sources < inputs.stop)
        targets, places = np.unique(links.targets[own], return_inverse=True)
        lengths = np.sqrt(np.bincount(places, links.weights[own] ** 2))
        edge = np.array([panel.left + panel.width, panel.top + panel.height / 2])
        start = Dot(edge, 0.0, "input", "", 0)
        bundles += [
            (length, start, dots[target])
            for length, target in zip(lengths.tolist(), targets.tolist(), strict=True)
        ]
    shown = sorted(bundles, key=lambda bundle: bundle[0])[-MAX_BUNDLES:]
    strengths = _strengths([length for length, _, _ in shown])
    return [
        Line(_path(start, end, delayed=False), length, strength, delayed=False, is_bundle=True)
        for (length, start, end), strength in zip(shown, strengths, strict=True)
    ]


def _genome_graph(network: Network) -> Graph:
    """Each hidden node goes in the column of its depth."""
    genome = network.genome
    bias = genome.n_inputs
    first_hidden = bias + 1 + genome.n_outputs
    edges = [Edge(link.source, link.target, link.weight, link.delayed) for link in genome.links]

    inputs = list(range(genome.n_inputs))
    if any(edge.source == bias for edge in edges):
        inputs.append(bias)
    hidden = [node.id for node in genome.nodes if node.id >= first_hidden]
    deepest = max((genome.depths[node] for node in hidden), default=0)
    hidden_columns: list[list[int]] = [[] for _ in range(deepest)]
    for node in hidden:
        hidden_columns[genome.depths[node] - 1].append(node)
    outputs = list(range(bias + 1, first_hidden))

    rows = {node: 2 * cell for cell, node in enumerate([*range(first_hidden), *hidden])}
    table = np.array([edge[:3] for edge in edges if edge.source < bias]).reshape(-1, 3)
    from_inputs = InputLinks(table[:, 0].astype(int), table[:, 1].astype(int), table[:, 2])
    return Graph([inputs, *hidden_columns, outputs], edges, rows, len(edges), from_inputs)


def _substrate_graph(network: Network) -> Graph:
    """A column for each layer, with the nodes numbered as a genome's would be."""
    matrices = network.matrices
    n_outputs = network.n_outputs
    first_output = network.n_inputs + 1
    next_hidden = first_output + n_outputs
    columns = [list(range(network.n_inputs))]
    rows = {node: 2 * node for node in columns[0]}
    edges = []
    n_links = 0
    for layer, matrix in enumerate(matrices, 1):
        sources = columns[-1]
        if layer == len(matrices):
            targets = list(range(first_output, first_output + n_outputs))
            rows.update(zip(targets, range(-n_outputs, 0), strict=True))
        else:
            targets = list(range(next_hidden, next_hidden + matrix.shape[1]))
            # A substrate's hidden nodes have the cells that come straight after the inputs.
            rows.update({node: 2 * (node - 1 - n_outputs) for node in targets})
            next_hidden += len(targets)
        columns.append(targets)

        strengths = np.abs(matrix[: len(sources)]).ravel()
        n_present = int(np.count_nonzero(strengths))
        n_links += n_present
        n_shown = min(MAX_SUBSTRATE_LINKS // len(matrices), n_present)
        for index in np.argpartition(-strengths, n_shown - 1)[:n_shown].tolist():
            source, target = divmod(index, len(targets))
            weight = float(matrix[source, target])
            edges.append(Edge(sources[source], targets[target], weight, delayed=False))
    first = matrices[0][: network.n_inputs]
    source_ids, places = first.nonzero()
    from_inputs = InputLinks(source_ids, columns[1][0] + places, first[source_ids, places])
    return Graph(columns, edges, rows, n_links, from_inputs)


def _labels(network: Network, inputs: Sequence[str], outputs: Sequence[str]) -> dict[int, str]:
    """By node id. Hidden nodes show their activation functions, if there are several."""
    labels: dict[int, str] = {}
    if not network.matrices:
        activations = {node.id: node.activation for node in network.genome.nodes}
        if len(set(activations.values())) > 1 and len(activations) <= MAX_LABELS:
            labels.update(activations)
    bias = network.n_inputs
    labels[bias] = "bias"
    labels.update(enumerate(_names(inputs, network.n_inputs, "in")))
    labels.update(enumerate(_names(outputs, network.n_outputs, "out"), bias + 1))
    return labels


def _names(given: Sequence[str], count: int, prefix: str) -> list[str]:
    if count > MAX_LABELS:
        return [""] * count
    if len(given) != count:
        return [f"{prefix} {index}" for index in range(count)]
    return [shortened(name, MAX_LABEL_LENGTH) for name in given]


def _dots(
    network: Network,
    graph: Graph,
    labels: dict[int, str],
    size: tuple[int, int],
    panels: list[Panel],
) -> dict[int, Dot]:
    """By node id. The columns are evenly spaced between the labels on either side."""

    def margin_beside(column: list[int]) -> float:
        return MARGIN + CHARACTER_WIDTH * max(len(labels.get(node, "")) for node in column)

    left = PANEL_WIDTH if panels else margin_beside(graph.columns[0])
    right = margin_beside(graph.columns[-1])
    last_depth = len(graph.columns) - 1
    spacing = (size[0] - left - right - 2 * PADDING) / last_depth
    height = size[1] - 2 * MARGIN

    dots: dict[int, Dot] = {}
    for depth, column in enumerate(graph.columns):
        if depth == 0 and panels:
            bias = network.n_inputs
            if bias in column:
                below = np.array(
                    [left, panels[-1].top + panels[-1].height + LABEL_HEIGHT + PADDING]
                )
                dots[bias] = Dot(below, MAX_RADIUS / 2, "bias", labels[bias], graph.rows[bias])
            continue
        is_hidden = 0 < depth < last_depth
        if is_hidden and not network.matrices:
            incoming = network.genome.incoming
            column = sorted(column, key=lambda node: _mean_source_height(incoming[node], dots))
        # Hidden columns are staggered, so that a long link does not run through a node.
        stagger = 0.22 * (-1) ** depth if is_hidden else 0.0
        places, radius = _column(len(column), spacing, height, stagger)

        # A block of inputs or outputs is moved inward, to keep it on the page.
        x = left + PADDING + depth * spacing
        role = "hidden"
        if depth == 0:
            role = "input"
            x += places[:, 0].max()
        elif depth == last_depth:
            role = "output"
            x -= places[:, 0].max()

        for node, place in zip(column, places + np.array([x, MARGIN]), strict=True):
            own_role = "bias" if node == network.n_inputs else role
            label = labels.get(node, "") if radius > 3 else ""
            dots[node] = Dot(place, radius, own_role, label, graph.rows[node])
    return dots


def _mean_source_height(incoming: list[Link], placed: dict[int, Dot]) -> float:
    """Sorting a column's nodes by this uncrosses many links."""
    heights = [placed[link.source].place[1] for link in incoming if link.source in placed]
    return float(np.mean(heights)) if heights else 0.0


def _column(count: int, spacing: float, height: float, stagger: float) -> tuple[Floats, float]:
    """Places centred on x = 0, and a radius. Too many nodes for a column make a square block."""
    if count <= MAX_NODES_IN_A_COLUMN:
        gap = height / count
        x = np.zeros(count)
        y = (np.arange(count) + 0.5 + stagger) * gap
        radius = max(min(MAX_RADIUS, 0.4 * gap, 0.3 * spacing), 1.5)
    else:
        side = int(np.ceil(np.sqrt(count)))
        gap = min(0.36 * spacing, height) / side
        row, column = np.divmod(np.arange(count), side)
        x = (column - (side - 1) / 2) * gap
        y = height / 2 + (row - row.max() / 2) * gap
        radius = max(0.42 * gap, 0.8)
    return np.column_stack([x, y]), radius


def _path(source: Dot, target: Dot, delayed: bool) -> Floats:
    if source is target:
        return _loop(source)
    start, end = source.place, target.place
    span = end - start
    # A delayed link curves, so that it does not hide under a forward one between the same nodes.
    bend = min(0.16, 36 / float(np.hypot(*span))) if delayed else 0.0
    control = start + span / 2 + np.array([span[1], -span[0]]) * bend
    bezier = (1 - CURVE) ** 2 * start + 2 * CURVE * (1 - CURVE) * control + CURVE**2 * end
    outside_target = bezier[np.hypot(*(bezier - end).T) > target.radius]
    if not len(outside_target):
        return np.array([start, end])
    last_stretch = end - outside_target[-1]
    rim = end - last_stretch * target.radius / np.hypot(*last_stretch)
    return np.vstack([outside_target, rim])


def _loop(dot: Dot) -> Floats:
    """Most of a circle above the node, for a link from it to itself."""
    angle = 2 * np.pi * (0.13 + 0.74 * CURVE)
    circle = np.hstack([np.sin(angle), np.cos(angle)]) * 0.95
    return np.asarray(dot.place + dot.radius * (circle - [0, 1.35]))

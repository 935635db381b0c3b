"""One genome as users see it and as files hold it."""

import functools
import graphlib
from typing import Annotated, Self

import numpy as np
import pydantic
from pydantic import Field
from pydantic.dataclasses import dataclass

from neat_gym._internal.limits import MAX_INNOVATION, MAX_INPUTS, MAX_OUTPUTS, MAX_WEIGHT
from neat_gym._internal.storage import Schema
from neat_gym.activations import NAMES, Activation
from neat_gym.genome.genes import (
    DELAYED,
    FORWARD,
    GENE,
    NODE,
    Genomes,
    alone,
    restore_genomes,
)
from neat_gym.genome.wiring import Wiring, decode, decode_with_order

Number = Annotated[int, Field(ge=0, le=MAX_INNOVATION)]


@dataclass(frozen=True, config=Schema.model_config)
class Node:
    """An output or hidden node. Ids run: inputs, the bias, outputs, then hidden nodes."""

    id: Number
    activation: Activation


@dataclass(frozen=True, config=Schema.model_config)
class Link:
    """A weighted link. A delayed one reads the value that its source had a step earlier."""

    innovation: Number
    source: Number
    target: Number
    weight: Annotated[float, Field(ge=-MAX_WEIGHT, le=MAX_WEIGHT)]
    delayed: bool
    enabled: bool


class Genome:
    """A read-only genome. `nodes`, `links` and their counts cover what can affect an output."""

    def __init__(self, packed: Genomes) -> None:
        self.packed = packed
        self.n_inputs, self.n_outputs = packed.n_inputs, packed.n_outputs

    @functools.cached_property
    def wiring(self) -> Wiring:
        return decode(self.packed)

    @property
    def n_hidden(self) -> int:
        return self.wiring.most_hidden

    @property
    def n_links(self) -> int:
        return int(self.wiring.networks["n_links"][0])

    @property
    def recurrent(self) -> bool:
        return bool(self.wiring.networks["recurrent"][0])

    @functools.cached_property
    def nodes(self) -> tuple[Node, ...]:
        """The live output and hidden nodes, in the order they are evaluated."""
        order = decode_with_order(self.packed)[1][: self.n_hidden + self.n_outputs]
        return _nodes(self.packed.genes[order])

    @functools.cached_property
    def links(self) -> tuple[Link, ...]:
        """The live links, in the order they are summed."""
        return _links(self.packed.genes[self.wiring.links["gene"][: self.n_links]])

    @functools.cached_property
    def incoming(self) -> dict[int, list[Link]]:
        """The links into each of `nodes`, by its id."""
        incoming: dict[int, list[Link]] = {node.id: [] for node in self.nodes}
        for link in self.links:
            incoming[link.target].append(link)
        return incoming

    @functools.cached_property
    def depths(self) -> dict[int, int]:
        """For each of `nodes`, one more than the deepest node with a forward link into it."""
        depths: dict[int, int] = {}
        for node, links in self.incoming.items():
            depths[node] = 1 + max(
                (depths.get(link.source, 0) for link in links if not link.delayed), default=0
            )
        return depths

    @functools.cached_property
    def remembered(self) -> tuple[int, ...]:
        """The inputs and nodes whose values a delayed link reads."""
        return tuple(sorted({link.source for link in self.links if link.delayed}))

    def is_output(self, node: int) -> bool:
        return self.n_inputs < node <= self.n_inputs + self.n_outputs

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Genome) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def _identity(self) -> tuple[int, int, bytes]:
        return self.n_inputs, self.n_outputs, self.packed.genes.tobytes()

    def __repr__(self) -> str:
        return (
            f"<Genome: {self.n_inputs} inputs, {self.n_outputs} outputs, "
            f"{self.n_hidden} hidden nodes, {self.n_links} links>"
        )


def _nodes(genes: np.ndarray) -> tuple[Node, ...]:
    rows = genes[["innovation", "activation"]].tolist()
    return tuple(Node(node, NAMES[code]) for node, code in rows)


def _links(genes: np.ndarray) -> tuple[Link, ...]:
    return tuple(
        Link(innovation, source, target, weight, kind == DELAYED, enabled)
        for weight, innovation, source, target, kind, enabled, _ in genes.tolist()
    )


class StoredGenome(Schema):
    """Every gene, the dormant ones too, so that a later run can go on from it."""

    n_inputs: Annotated[int, Field(ge=1, le=MAX_INPUTS)]
    n_outputs: Annotated[int, Field(ge=1, le=MAX_OUTPUTS)]
    nodes: Annotated[tuple[Node, ...], Field(fail_fast=True)]
    links: Annotated[tuple[Link, ...], Field(fail_fast=True)]

    @classmethod
    def of(cls, genome: Genome) -> Self:
        genes = genome.packed.genes
        is_node = genes["kind"] == NODE
        return cls.model_construct(  # a genome in memory is sound
            n_inputs=genome.n_inputs,
            n_outputs=genome.n_outputs,
            nodes=_nodes(genes[is_node]),
            links=_links(genes[~is_node]),
        )

    def genome(self) -> Genome:
        rows = [(0.0, n.id, 0, 0, NODE, True, NAMES.index(n.activation)) for n in self.nodes]
        for link in self.links:
            kind = DELAYED if link.delayed else FORWARD
            rows.append(
                (link.weight, link.innovation, link.source, link.target, kind, link.enabled, 0)
            )
        genes = np.array(sorted(rows, key=lambda row: row[1]), GENE)
        return Genome(restore_genomes(alone(genes, self.n_inputs, self.n_outputs).state()))

    @pydantic.model_validator(mode="after")
    def _is_a_network(self) -> Self:
        self.genome()
        if len({(link.source, link.target, link.delayed) for link in self.links}) < len(self.links):
            raise ValueError("two links join the same nodes")
        order: graphlib.TopologicalSorter[int] = graphlib.TopologicalSorter()
        for link in self.links:
            if not link.delayed:
                if 0 < link.source - self.n_inputs <= self.n_outputs:
                    raise ValueError(
                        f"link {link.innovation} leaves an output, so it must be delayed"
                    )
                order.add(link.target, link.source)
        try:
            order.prepare()
        except graphlib.CycleError as error:
            raise ValueError(f"forward links form a cycle through nodes {error.args[1]}") from None
        return self

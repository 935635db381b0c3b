"""One genome as users see it and as files hold it."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
import pydantic
from pydantic import Field
from pydantic.dataclasses import dataclass

from neat_gym._internal.arrays import Records
from neat_gym._internal.limits import MAX_INNOVATION, MAX_INPUTS, MAX_OUTPUTS, MAX_WEIGHT
from neat_gym._internal.storage import Schema
from neat_gym.activations import CODES, NAMES, Activation
from neat_gym.errors import InputError
from neat_gym.genome.genes import (
    DELAYED,
    FORWARD,
    GENE,
    NODE,
    Genomes,
    alone,
    restore_genomes,
)
from neat_gym.genome.link_table import LINK_ROW, ROW_BYTES, as_table
from neat_gym.genome.soundness import check_links
from neat_gym.genome.wiring import Wiring, decode, decode_with_order

if TYPE_CHECKING:
    from neat_gym.genome.editing import GenomeEditor

Number = Annotated[int, Field(ge=0, le=MAX_INNOVATION)]
SHARED_FIELDS = ("innovation", "source", "target", "weight", "enabled")
"""Those that a gene and a stored link both have."""


@dataclass(frozen=True, config=Schema.model_config)
class Node:
    """An output or hidden node, as `Genome.nodes` lists it.

    Ids run through the inputs, the bias, the outputs and then the hidden nodes.
    """

    id: Number
    activation: Activation


@dataclass(frozen=True, config=Schema.model_config)
class Link:
    """A weighted link, as `Genome.links` lists it.

    A delayed link reads the value that its source had a step earlier.
    """

    innovation: Number
    source: Number
    target: Number
    weight: Annotated[float, Field(ge=-MAX_WEIGHT, le=MAX_WEIGHT)]
    delayed: bool
    enabled: bool


class Genome:
    """A read-only genome, from `network.genome` or `Genome.build`. `Network(genome)` runs it.

    `nodes`, `links` and their counts cover only the live genes: those that can affect an output.
    """

    def __init__(self, packed: Genomes, names: Mapping[int, str] | None = None) -> None:
        self.packed = packed
        self.n_inputs = packed.n_inputs
        self.n_outputs = packed.n_outputs
        self.names = names or {}
        """Those that a user gave to hidden nodes, by id. Files and searches do not keep them."""

    @staticmethod
    def build(
        n_inputs: int,
        n_outputs: int,
        links: Iterable[Sequence[Any]] = (),
        activations: Mapping[str, str] | None = None,
    ) -> Genome:
        """A genome of links (source, target, weight), or (source, target, weight, "delayed").

        The nodes are in0, in1 and so on, bias, and out0 and so on. Any other name is a hidden
        node's. A node's activation is tanh, unless `activations` gives another for its name.
        """
        from neat_gym.genome.editing import built  # which imports this module

        return built(n_inputs, n_outputs, links, activations or {})

    def edit(self) -> GenomeEditor:
        """A copy to change, whose `build` gives the new genome."""
        from neat_gym.genome.editing import GenomeEditor

        return GenomeEditor(self)

    def name_of(self, node: int) -> str:
        """What `edit` and formulas call the node with this id."""
        if node <= self.n_inputs:
            return "bias" if node == self.n_inputs else f"in{node}"
        if self.is_output(node):
            return f"out{node - self.n_inputs - 1}"
        return self.names.get(node, f"h{node}")

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the wiring, whose addresses mean nothing in another process."""
        return Genome, (self.packed, self.names)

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
        _, order = decode_with_order(self.packed)
        return _nodes(self.packed.genes[order[: self.n_hidden + self.n_outputs]])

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
            sources = [link.source for link in links if not link.delayed]
            depths[node] = 1 + max((depths.get(source, 0) for source in sources), default=0)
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


def _nodes(genes: Records) -> tuple[Node, ...]:
    rows = genes[["innovation", "activation"]].tolist()
    return tuple(Node(node, NAMES[code]) for node, code in rows)


def _links(genes: Records) -> tuple[Link, ...]:
    return tuple(
        Link(innovation, source, target, weight, kind == DELAYED, enabled)
        for weight, innovation, source, target, kind, enabled, _ in genes.tolist()
    )


def _as_row(link: Any, validate: pydantic.ValidatorFunctionWrapHandler) -> bytes:
    """Bytes are a link that `pack_link` has already checked."""
    return link if isinstance(link, bytes) else ROW_BYTES.pack(*astuple(validate(link)))


LinkTable = Annotated[
    Records,
    pydantic.GetPydanticSchema(
        lambda _, schema_of: schema_of(
            Annotated[list[Annotated[Link, pydantic.WrapValidator(_as_row)]], Field(fail_fast=True)]
        )
    ),
    pydantic.AfterValidator(as_table),
    pydantic.PlainSerializer(lambda table: table, Any),
]
"""In a file, a list of links. In memory, an array of `LINK_ROW`."""


class StoredGenome(Schema):
    """Every gene, live or not, so that a later run can go on from this genome.

    This is the part of a champion file or network file under the key `genome`.
    """

    n_inputs: Annotated[int, Field(ge=1, le=MAX_INPUTS)]
    n_outputs: Annotated[int, Field(ge=1, le=MAX_OUTPUTS)]
    nodes: Annotated[tuple[Node, ...], Field(fail_fast=True)]
    links: LinkTable

    @classmethod
    def of(cls, genome: Genome) -> Self:
        genes = genome.packed.genes
        # The searches keep a genome's structure valid, so only its numbers need checking.
        if not np.abs(genes["weight"]).max() <= MAX_WEIGHT:
            raise InputError(f"cannot save a weight that is NaN or beyond {MAX_WEIGHT:g}")
        if genes["innovation"].max() > MAX_INNOVATION:
            raise InputError(f"cannot save an innovation number above {MAX_INNOVATION:,}")
        is_link = genes["kind"] != NODE
        links = np.empty(np.count_nonzero(is_link), LINK_ROW)
        for field in SHARED_FIELDS:
            links[field] = genes[field][is_link]
        links["delayed"] = genes["kind"][is_link] == DELAYED
        return cls.model_construct(
            n_inputs=genome.n_inputs,
            n_outputs=genome.n_outputs,
            nodes=_nodes(genes[~is_link]),
            links=links.view(np.recarray),
        )

    def genome(self) -> Genome:
        """Raises ValueError if a node is missing or a number is used twice."""
        genes = np.zeros(len(self.nodes) + len(self.links), GENE)
        nodes = genes[: len(self.nodes)]
        links = genes[len(self.nodes) :]
        nodes["innovation"] = [node.id for node in self.nodes]
        nodes["activation"] = [CODES[node.activation] for node in self.nodes]
        nodes["kind"] = NODE
        nodes["enabled"] = True
        for field in SHARED_FIELDS:
            links[field] = self.links[field]
        links["kind"] = np.where(self.links["delayed"], DELAYED, FORWARD)
        genes = genes[genes["innovation"].argsort(kind="stable")]
        return Genome(restore_genomes(alone(genes, self.n_inputs, self.n_outputs).state()))

    @pydantic.model_validator(mode="after")
    def _is_a_network(self) -> Self:
        check_links(self.genome().packed)
        return self

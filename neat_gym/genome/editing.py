"""Making and changing a genome by the names of its nodes."""

import itertools
import numbers
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from neat_gym._internal.limits import MAX_INPUTS, MAX_OUTPUTS
from neat_gym.activations import CODES, NAMES, TANH, known
from neat_gym.errors import InputError, nearest, whole_number
from neat_gym.genome.genes import DELAYED, FORWARD, GENE, NODE, alone
from neat_gym.genome.genome import Genome
from neat_gym.genome.soundness import check_links
from neat_gym.genome.starters import wired

RESERVED_NAME = re.compile(r"(in|out)\d+|bias")
NUMBERED_NAME = re.compile(r"h([1-9]\d{0,7})")
"""An evolved hidden node's name holds its id."""


@dataclass(slots=True)
class EditableLink:
    """A link in a `GenomeEditor`. Any of its fields may be changed."""

    source: str
    target: str
    weight: float
    delayed: bool = False
    enabled: bool = True


class GenomeEditor:
    """A copy of a genome that can be changed. `Genome.edit` gives one, and `build` ends the work.

    `nodes` maps the name of each output and hidden node to its activation, and `links` lists the
    links. Both have the dead and disabled genes too, and both may be changed directly.
    """

    def __init__(self, genome: Genome) -> None:
        genes = genome.packed.genes
        is_node = genes["kind"] == NODE
        n_sensors = genome.n_inputs + 1
        node_ids = [*range(n_sensors), *genes["innovation"][is_node].tolist()]
        names = {node: genome.name_of(node) for node in node_ids}
        self._ids = {name: node for node, name in names.items()}
        self.inputs = tuple(names[node] for node in range(genome.n_inputs))
        self.outputs = tuple(names[n_sensors + output] for output in range(genome.n_outputs))
        self.nodes = {
            names[node]: NAMES[code]
            for node, code in genes[["innovation", "activation"]][is_node].tolist()
        }
        self.links: list[EditableLink] = []
        self._link_numbers: dict[tuple[str, str, bool], int] = {}
        for weight, number, source, target, kind, enabled, _ in genes[~is_node].tolist():
            link = EditableLink(names[source], names[target], weight, kind == DELAYED, enabled)
            self.links.append(link)
            self._link_numbers[link.source, link.target, link.delayed] = number
        self._next_number = int(genes["innovation"][-1]) + 1

    @property
    def hidden(self) -> list[str]:
        outputs = set(self.outputs)
        return [name for name in self.nodes if name not in outputs]

    def add_node(self, name: str | None = None, activation: str = "tanh") -> str:
        """Add a hidden node with no links, and return its name."""
        if name is None:
            unused = (f"h{number}" for number in itertools.count(self._next_number))
            name = next(one for one in unused if one not in self.nodes)
        if name in self.nodes:
            raise InputError(f"there is already a node {name!r}")
        self._check_hidden_name(name)
        self.nodes[name] = known(activation)
        return name

    def remove_node(self, name: str) -> None:
        """Remove a hidden node, and its links."""
        if name not in self.hidden:
            raise InputError(f"there is no hidden node {name!r}{nearest(str(name), self.hidden)}")
        del self.nodes[name]
        self.links[:] = [link for link in self.links if name not in (link.source, link.target)]

    def add_link(
        self, source: str, target: str, weight: float, delayed: bool = False
    ) -> EditableLink:
        link = EditableLink(source, target, weight, delayed)
        self._check_link(link)
        self.links.append(link)
        return link

    def link(self, source: str, target: str, delayed: bool = False) -> EditableLink:
        for link in self.links:
            if (link.source, link.target, link.delayed) == (source, target, delayed):
                return link
        raise InputError(f"there is no {'delayed ' * delayed}link from {source!r} to {target!r}")

    def remove_link(self, source: str, target: str, delayed: bool = False) -> None:
        self.links.remove(self.link(source, target, delayed))

    def split(self, link: EditableLink, activation: str = "tanh") -> str:
        """NEAT's way to add a node: the link is disabled, and a path through the node replaces it.

        Returns the node's name.
        """
        name = self.add_node(activation=activation)
        link.enabled = False
        self.add_link(link.source, name, 1.0, link.delayed)
        self.add_link(name, link.target, link.weight)
        return name

    def build(self) -> Genome:
        """The genome as it stands. Genes that it had before keep their innovation numbers."""
        for output in self.outputs:
            if output not in self.nodes:
                raise InputError(f"the output {output!r} cannot be removed")
        ids = self._node_ids()
        unused = itertools.count(max(self._next_number, max(ids.values()) + 1))
        rows: list[tuple[Any, ...]] = [
            (0.0, ids[name], 0, 0, NODE, True, CODES[known(activation)])
            for name, activation in self.nodes.items()
        ]
        for link in self.links:
            self._check_link(link)
            number = self._link_numbers.get((link.source, link.target, link.delayed))
            kind = DELAYED if link.delayed else FORWARD
            ends = ids[link.source], ids[link.target]
            rows.append((link.weight, number or next(unused), *ends, kind, link.enabled, 0))
        rows.sort(key=lambda row: row[1])
        genes = np.zeros(len(rows), GENE)
        genes[:] = rows
        packed = alone(genes, len(self.inputs), len(self.outputs))
        genome = Genome(packed, {ids[name]: name for name in self.hidden})
        try:
            check_links(packed, genome.name_of)
        except ValueError as error:
            raise InputError(str(error)) from None
        return genome

    def _node_ids(self) -> dict[str, int]:
        """A new node that is named like one of another genome's gets its id, so the two align."""
        ids = dict(self._ids)
        new = [name for name in self.nodes if name not in ids]
        taken = {*ids.values(), *self._link_numbers.values()}
        for name in new:
            self._check_hidden_name(name)
            match = NUMBERED_NAME.fullmatch(name)
            if match and int(match[1]) not in taken:
                ids[name] = int(match[1])
        unused = itertools.count(max(self._next_number, max(ids.values()) + 1))
        return ids | {name: next(unused) for name in new if name not in ids}

    def _check_hidden_name(self, name: object) -> None:
        if not isinstance(name, str):
            raise InputError(f"a node's name must be text, such as 'in0' or 'h', got {name!r}")
        if RESERVED_NAME.fullmatch(name):
            raise InputError(
                f"{name!r} cannot be a hidden node. The inputs are in0 to {self.inputs[-1]}, "
                f"and the outputs out0 to {self.outputs[-1]}"
            )

    def _is_sensor(self, name: str) -> bool:
        return name in self._ids and self._ids[name] <= len(self.inputs)

    def _check_link(self, link: EditableLink) -> None:
        for name in (link.source, link.target):
            if not isinstance(name, str) or not (name in self.nodes or self._is_sensor(name)):
                hint = nearest(str(name), [*self.inputs[:1000], "bias", *self.nodes])
                raise InputError(f"there is no node {name!r}{hint}")
        if link.target not in self.nodes:
            raise InputError(f"no link can lead into {link.target!r}, as from {link.source!r}")
        if not isinstance(link.weight, numbers.Real):
            raise InputError(
                f"the link from {link.source!r} to {link.target!r} needs a number as its weight, "
                f"got {link.weight!r}"
            )


def built(
    n_inputs: int, n_outputs: int, links: Iterable[Sequence[Any]], activations: Mapping[str, str]
) -> Genome:
    """The work of `Genome.build`."""
    n_inputs = whole_number("n_inputs", n_inputs, 1, MAX_INPUTS)
    n_outputs = whole_number("n_outputs", n_outputs, 1, MAX_OUTPUTS)
    no_links = np.empty(0, np.int64)
    outputs = wired(range(n_inputs + 1, n_inputs + 1 + n_outputs), TANH, no_links, no_links)
    editor = GenomeEditor(Genome(alone(outputs, n_inputs, n_outputs)))
    editor.links = list(map(_parsed, links))

    # Only a link into it makes a hidden node, so a misspelt source is an error.
    sensors = {*editor.inputs, "bias"}
    for link in editor.links:
        if link.target not in editor.nodes and link.target not in sensors:
            editor.add_node(link.target)
    sources = {link.source for link in editor.links} - sensors
    for name, activation in activations.items():
        if name in editor.nodes:
            editor.nodes[name] = activation
        elif name in sources:
            editor.add_node(name, activation)
        else:
            raise InputError(
                f"{name!r} is no output or hidden node, so it can have no activation"
                f"{nearest(str(name), editor.nodes)}"
            )
    return editor.build()


def _parsed(link: Sequence[Any]) -> EditableLink:
    match link:
        case [str(source), str(target), weight]:
            return EditableLink(source, target, weight)
        case [str(source), str(target), weight, "delayed"]:
            return EditableLink(source, target, weight, delayed=True)
    raise InputError(
        f"a link is ('in0', 'out0', weight), or that with 'delayed' at the end, got {link!r}"
    )

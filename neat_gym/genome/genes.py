"""Genes, and whole populations of them as flat arrays.

Node genes and link genes share one list, sorted by innovation number, so one alignment serves
both. A node's id is its innovation number. Ids start with the inputs and the bias, which have
no genes, and go on with the outputs, which are therefore a genome's first genes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neat_gym import activations
from neat_gym._internal.arrays import Ints, Records, joined
from neat_gym._internal.jit import helper, kernel, view
from neat_gym._internal.limits import MAX_INNOVATION
from neat_gym._internal.storage import State

NODE, FORWARD, DELAYED = range(3)

GENE = np.dtype(
    [
        ("weight", "f8"),
        ("innovation", "u4"),
        ("source", "u4"),
        ("target", "u4"),
        ("kind", "u1"),
        ("enabled", "?"),
        ("activation", "u2"),
    ],
    align=True,
)


class Genomes(NamedTuple):
    """Genome `i` is `genes[offsets[i]:offsets[i + 1]]`. Never changed once built."""

    genes: Records
    offsets: Ints
    n_inputs: int
    n_outputs: int

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    def one(self, index: int) -> "Genomes":
        genes = joined([self.genes[self.offsets[index] : self.offsets[index + 1]]], GENE)
        return alone(genes, self.n_inputs, self.n_outputs)

    def take(self, indices: ArrayLike) -> "Genomes":
        chosen = np.asarray(indices, np.int64)
        offsets = np.empty(len(chosen) + 1, np.int64)
        genes = np.empty(_gather_offsets(self.offsets, chosen, offsets), GENE)
        taken = Genomes(genes, offsets, self.n_inputs, self.n_outputs)
        _gather_genes(self, chosen, taken)
        return taken

    def state(self) -> State:
        return self._asdict()


def alone(genes: Records, n_inputs: int, n_outputs: int) -> Genomes:
    return Genomes(genes, np.array((0, len(genes))), n_inputs, n_outputs)


def pack(gene_lists: Sequence[Records], n_inputs: int, n_outputs: int) -> Genomes:
    offsets = np.cumsum([0, *map(len, gene_lists)], dtype=np.int64)
    return Genomes(joined(gene_lists, GENE), offsets, n_inputs, n_outputs)


def restore_genomes(state: State) -> Genomes:
    """Genomes from a file, checked: kernels index with these numbers and trust them."""
    # A file does not keep the dtype's alignment flag, and to Numba that makes it another type.
    genes, offsets = state["genes"].astype(GENE, casting="equiv"), state["offsets"].astype(np.int64)
    genomes = Genomes(genes, offsets, int(state["n_inputs"]), int(state["n_outputs"]))
    first_output, n_outputs = genomes.n_inputs + 1, genomes.n_outputs
    if min(genomes.n_inputs, n_outputs) < 1 or offsets[0] != 0 or offsets[-1] != len(genes):
        raise ValueError("the genomes' sizes do not add up")
    if (genomes.lengths < n_outputs).any():
        raise ValueError("a genome lacks an output node")
    outputs = genes[offsets[:-1, None] + np.arange(n_outputs)]
    if (outputs["innovation"] != first_output + np.arange(n_outputs)).any() or outputs[
        "kind"
    ].any():
        raise ValueError("a genome lacks an output node")
    if (genes["kind"] > DELAYED).any() or (genes["activation"] >= len(activations.NAMES)).any():
        raise ValueError("a gene is of an unknown kind")

    owner = np.repeat(np.arange(genomes.size) << 32, genomes.lengths)
    numbers = owner + genes["innovation"]
    if (np.diff(numbers) <= 0).any() or (genes["innovation"] > MAX_INNOVATION).any():
        raise ValueError("innovation numbers are repeated, unsorted or too large")
    is_node = genes["kind"] == NODE
    has_source = np.isin(owner + genes["source"], numbers[is_node]) | (
        genes["source"] < first_output
    )
    has_target = np.isin(owner + genes["target"], numbers[is_node])
    for end, present in (("source", has_source), ("target", has_target)):
        if len(broken := genes[~is_node & ~present]):
            raise ValueError(
                f"link {broken[0]['innovation']} has a missing node, {broken[0][end]}, as its {end}"
            )
    return genomes


@view
def genes_of(genomes: Genomes, index: int) -> Records:
    return genomes.genes[genomes.offsets[index] : genomes.offsets[index + 1]]


@helper
def copy_genes(genes: Records, into: Records) -> int:
    for position in range(len(genes)):
        into[position] = genes[position]
    return len(genes)


@kernel
def _gather_offsets(offsets: Ints, chosen: Ints, gathered: Ints) -> int:
    gathered[0] = 0
    for place, index in enumerate(chosen):
        gathered[place + 1] = gathered[place] + offsets[index + 1] - offsets[index]
    return int(gathered[-1])


@kernel
def _gather_genes(genomes: Genomes, chosen: Ints, gathered: Genomes) -> None:
    for place, index in enumerate(chosen):
        copy_genes(genes_of(genomes, index), genes_of(gathered, place))

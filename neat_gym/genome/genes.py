"""Genes, and whole populations of them as flat arrays.

Node genes and link genes share one list, sorted by innovation number, so that one pass over two
genomes aligns both kinds. A node's id is its innovation number. The lowest ids belong to the
inputs and the bias, which have no genes. The outputs come next, so they are a genome's first genes.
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
"""A gene's kind: a node, a link read in the same step, or a link read one step later."""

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
    """Many genomes in one array: genome `i` is `genes[offsets[i]:offsets[i + 1]]`.

    Searches build them and networks are decoded from them. They are never changed once built.
    """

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

    def one(self, index: int) -> Genomes:
        """A copy of one genome, which does not keep the whole array alive."""
        genes = joined([self.genes[self.offsets[index] : self.offsets[index + 1]]], GENE)
        return alone(genes, self.n_inputs, self.n_outputs)

    def take(self, indices: ArrayLike) -> Genomes:
        """Copies of the genomes at `indices`, which must be in range."""
        chosen = np.asarray(indices, np.int64)
        offsets = np.empty(len(chosen) + 1, np.int64)
        genes = np.empty(_gather_offsets(self.offsets, chosen, offsets), GENE)
        taken = Genomes(genes, offsets, self.n_inputs, self.n_outputs)
        _gather_genes(self, chosen, taken)
        return taken

    def state(self) -> State:
        return self._asdict()


def alone(genes: Records, n_inputs: int, n_outputs: int) -> Genomes:
    """One genome's genes as a `Genomes`, without copying them."""
    return Genomes(genes, np.array((0, len(genes))), n_inputs, n_outputs)


def pack(gene_lists: Sequence[Records], n_inputs: int, n_outputs: int) -> Genomes:
    """Several genomes' genes, copied into one `Genomes`."""
    offsets = np.cumsum([0, *map(len, gene_lists)], dtype=np.int64)
    return Genomes(joined(gene_lists, GENE), offsets, n_inputs, n_outputs)


def restore_genomes(state: State) -> Genomes:
    """Genomes from a file. Raises ValueError if they are unsound, because kernels trust them."""
    # A file drops the dtype's alignment flag. Numba takes the two dtypes for different types, and
    # cannot compile a kernel that copies a gene from one to the other.
    genes = state["genes"].astype(GENE, casting="equiv")
    offsets = state["offsets"].astype(np.int64)
    genomes = Genomes(genes, offsets, int(state["n_inputs"]), int(state["n_outputs"]))
    if min(genomes.n_inputs, genomes.n_outputs) < 1 or offsets[0] != 0 or offsets[-1] != len(genes):
        raise ValueError("the genomes' sizes do not add up")
    if not _begin_with_outputs(genomes):
        raise ValueError("a genome lacks an output node")
    if (genes["kind"] > DELAYED).any():
        raise ValueError("a gene is of an unknown kind")
    codes = genes["activation"]
    for code in set(codes[codes >= len(activations.BUILT_IN)].tolist()):
        activations.require_code(code)
    _check_numbering(genomes)
    return genomes


def restore_one(state: State, n_inputs: int, n_outputs: int) -> Genomes:
    """As `restore_genomes`, where there must be a single genome of this shape."""
    genomes = restore_genomes(state)
    if (genomes.size, genomes.n_inputs, genomes.n_outputs) != (1, n_inputs, n_outputs):
        raise ValueError("a genome does not fit the population")
    return genomes


def _begin_with_outputs(genomes: Genomes) -> bool:
    """Whether every genome's first genes are its output nodes, in order."""
    if (genomes.lengths < genomes.n_outputs).any():
        return False
    positions = np.arange(genomes.n_outputs)
    first_genes = genomes.genes[genomes.offsets[:-1, None] + positions]
    is_output = first_genes["innovation"] == genomes.n_inputs + 1 + positions
    return bool((is_output & (first_genes["kind"] == NODE)).all())


def _check_numbering(genomes: Genomes) -> None:
    """Each genome's innovation numbers must rise, and its links must join nodes that it has."""
    genes = genomes.genes
    # With the genome's index in the high bits, one array operation checks all genomes at once.
    genome_bits = np.repeat(np.arange(genomes.size) << 32, genomes.lengths)
    numbers = genome_bits + genes["innovation"]
    if (np.diff(numbers) <= 0).any() or (genes["innovation"] > MAX_INNOVATION).any():
        raise ValueError("innovation numbers are repeated, unsorted or too large")

    is_node = genes["kind"] == NODE
    nodes = numbers[is_node]
    from_input_or_bias = genes["source"] <= genomes.n_inputs
    has_source = from_input_or_bias | np.isin(genome_bits + genes["source"], nodes)
    has_target = np.isin(genome_bits + genes["target"], nodes)
    for end, present in (("source", has_source), ("target", has_target)):
        broken = genes[~is_node & ~present]
        if len(broken):
            raise ValueError(
                f"link {broken[0]['innovation']} has a missing node, {broken[0][end]}, as its {end}"
            )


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
    """Write the offsets of the chosen genomes laid end to end, and return their total length."""
    gathered[0] = 0
    for place, index in enumerate(chosen):
        gathered[place + 1] = gathered[place] + offsets[index + 1] - offsets[index]
    return int(gathered[-1])


@kernel
def _gather_genes(genomes: Genomes, chosen: Ints, gathered: Genomes) -> None:
    for place, index in enumerate(chosen):
        copy_genes(genes_of(genomes, index), genes_of(gathered, place))

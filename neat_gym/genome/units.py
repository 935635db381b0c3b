"""Converting genomes between a user's units and those of about unit size that a search needs.

A scale and an offset can be folded into weights and biases. So the networks that users get are
ordinary ones, which read raw columns and give raw targets.
"""

from typing import NamedTuple

import numpy as np

from neat_gym._internal.arrays import Floats, shaped
from neat_gym._internal.storage import State
from neat_gym.genome.genes import FORWARD, GENE, NODE, Genomes

SMALLEST_USUAL_SIZE = 0.1
LARGEST_USUAL_SIZE = 2.0
"""An input whose root mean square is between these two is left as it is, unless it hardly moves."""
LARGEST_READING = 1e30


class Units(NamedTuple):
    """The search sees a value as (raw - centre) * factor. `Population` has one, if it needs one.

    Both arrays are by node id: the inputs, the bias, then the outputs. Outputs can be converted
    only if their activation is the identity.
    """

    centres: Floats
    factors: Floats

    @staticmethod
    def none(n_inputs: int, n_outputs: int) -> Units:
        return Units(np.zeros(n_inputs + 1 + n_outputs), np.ones(n_inputs + 1 + n_outputs))

    @property
    def changes_nothing(self) -> bool:
        return not self.centres.any() and bool((self.factors == 1).all())

    def to_raw(self, genomes: Genomes) -> Genomes:
        """Genomes that do in raw units what these do in the search's."""
        genes = genomes.genes.copy()
        is_link = genes["kind"] != NODE
        # Hidden nodes get the bias's entry, which changes nothing.
        sources, targets = (
            np.where(is_link & (genes[end] < len(self.centres)), genes[end], genomes.n_inputs)
            for end in ("source", "target")
        )
        weights = genes["weight"] * self.factors[sources] / self.factors[targets]
        genes["weight"] = weights

        # With a genome's index in the high bits, one sorted array finds a gene in any of them.
        genome_bits = np.repeat(np.arange(genomes.size) << 32, genomes.lengths)
        target_genes = (genome_bits + genes["innovation"]).searchsorted(
            genome_bits + genes["target"]
        )
        offsets = -weights * self.centres[sources] * (is_link & genes["enabled"])
        shifts = np.bincount(target_genes, offsets, len(genes))
        outputs = genomes.offsets[:-1, None] + np.arange(genomes.n_outputs)
        shifts[outputs] += self.centres[genomes.n_inputs + 1 :]

        is_bias = (genes["kind"] == FORWARD) & (genes["source"] == genomes.n_inputs)
        shifted = np.flatnonzero(is_bias & (shifts[target_genes] != 0))
        nodes = target_genes[shifted]
        genes["weight"][shifted] = weights[shifted] * genes["enabled"][shifted] + shifts[nodes]
        genes["enabled"][shifted] = True
        shifts[nodes] = 0.0
        return _with_new_biases(genomes._replace(genes=genes), shifts)

    def to_search(self, genomes: Genomes) -> Genomes:
        return Units(-self.centres * self.factors, 1 / self.factors).to_raw(genomes)

    def state(self) -> State:
        return self._asdict()

    @staticmethod
    def from_state(state: State, genomes: Genomes) -> Units:
        size = genomes.n_inputs + 1 + genomes.n_outputs
        return Units(shaped(state["centres"], size), shaped(state["factors"], size))


def _with_new_biases(genomes: Genomes, weights: Floats) -> Genomes:
    """Give a link from the bias to each node gene that has a weight here, at its genome's end."""
    nodes = np.flatnonzero(weights)
    if not len(nodes):
        return genomes
    owners = genomes.offsets.searchsorted(nodes, "right") - 1
    ends = genomes.offsets[owners + 1]
    earlier_in_genome = np.arange(len(nodes)) - owners.searchsorted(owners)
    links = np.zeros(len(nodes), GENE)
    links["weight"] = weights[nodes]
    links["innovation"] = genomes.genes["innovation"][ends - 1] + 1 + earlier_in_genome
    links["source"] = genomes.n_inputs
    links["target"] = genomes.genes["innovation"][nodes]
    links["kind"] = FORWARD
    links["enabled"] = True
    # As plain bytes, since NumPy copies a structured array field by field.
    as_bytes = np.dtype((np.void, GENE.itemsize))
    genes = np.insert(genomes.genes.view(as_bytes), ends, links.view(as_bytes)).view(GENE)
    offsets = genomes.offsets + owners.searchsorted(np.arange(genomes.size + 1))
    return genomes._replace(genes=genes, offsets=offsets)


def input_units(rows: Floats, size: float) -> tuple[Floats, Floats]:
    """Centres and factors that bring columns to a root mean square of `size`.

    Zero usually means something, such as upright, so a column of both signs is not centred.
    """
    is_number = np.abs(rows) < LARGEST_READING
    counts = is_number.sum(axis=0).clip(min=1)
    values = np.where(is_number, rows, 0.0)
    means = values.sum(axis=0) / counts
    deviations = np.sqrt((is_number * (values - means) ** 2).sum(axis=0) / counts)
    sizes = np.hypot(means, deviations)
    varies = deviations > 1e-9 * sizes
    spreads = np.where(varies, deviations, sizes)
    is_usual = (spreads >= SMALLEST_USUAL_SIZE) & (sizes <= LARGEST_USUAL_SIZE)
    is_left = is_usual | (sizes < 1 / LARGEST_READING)

    has_both_signs = (values < 0).any(axis=0) & (values > 0).any(axis=0)
    keeps_zero = has_both_signs & (np.abs(means) < deviations)
    centres = np.where(is_left | keeps_zero, 0.0, means)
    factors = np.ones(len(means))
    np.divide(size, np.where(keeps_zero, sizes, spreads), out=factors, where=~is_left)
    return centres, factors

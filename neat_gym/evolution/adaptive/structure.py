"""A species' network without its weights, and what follows from that alone."""

import functools
import math

import numpy as np

from neat_gym._internal.arrays import Bools, Floats, Ints, Records
from neat_gym._internal.jit import kernel
from neat_gym._internal.storage import State
from neat_gym.activations import IDENTITY
from neat_gym.genome.genes import DELAYED, FORWARD, GENE, NODE, Genomes, alone, restore_one

# A gain is the typical length of a node's vector of weights.
OUTPUT_GAIN = 4.0
"""For a single output. It is large because such tasks often need a controller that saturates.
The more outputs there are, the less likely that a good policy saturates them all."""
MIN_OUTPUT_GAIN = 0.5
IDENTITY_GAIN = 1.0
"""Such an output never saturates, and its targets lie within about one."""
HIDDEN_GAIN = 4.0
HIDDEN_GAIN_INPUTS = 3
"""With more inputs than this the gain falls, since a sharp random feature of many is of no use."""
MIN_HIDDEN_GAIN = 1.0
MEMORY_GAIN = 0.25
"""A hidden node with a self-loop sums its inputs over time, so it would saturate on more."""
MEMORY_READOUT = 3.0
"""Such a node's values are small, so the links from it to the outputs are this much larger."""
FEW_INPUTS = 10
NO_BIAS = -1


class Structure:
    """The genes of a species, whose weights are not used. A vector of weights has one entry for
    each link, in the order of the genes.

    Each species has one.
    """

    def __init__(self, genes: Records, n_inputs: int, n_outputs: int) -> None:
        self.genes = genes
        self.n_inputs = n_inputs
        self.n_outputs = n_outputs
        is_node = genes["kind"] == NODE
        self.links = genes[~is_node]
        self.n_weights = len(self.links)
        self.n_hidden = len(genes) - self.n_weights - n_outputs
        # Each link's target, counted from zero among the nodes. The outputs come first.
        self._targets = genes["innovation"][is_node].searchsorted(self.links["target"])

    @property
    def is_small(self) -> bool:
        """Such a network is tuned in a few generations. Short episodes would save it little, and
        might mislead it."""
        return self.n_inputs < FEW_INPUTS and not self.n_hidden

    def with_genes(self, genes: Records) -> Structure:
        return Structure(genes, self.n_inputs, self.n_outputs)

    @functools.cached_property
    def from_bias(self) -> Bools:
        return np.asarray(self.links["source"] == self.n_inputs)

    @functools.cached_property
    def into_hidden(self) -> Bools:
        return np.asarray(self._targets >= self.n_outputs)

    @functools.cached_property
    def hidden_loops(self) -> Bools:
        return np.asarray(self.into_hidden & (self.links["source"] == self.links["target"]))

    @functools.cached_property
    def latch_loops(self) -> Bools:
        """The self-loops of hidden nodes that have no other delayed link."""
        is_other = (self.links["kind"] == DELAYED) & ~self.hidden_loops
        return np.asarray(self.hidden_loops & ~np.isin(self._targets, self._targets[is_other]))

    @functools.cached_property
    def weight_scales(self) -> Floats:
        """For each link, the size of a typical weight: a gain over the root of the fan-in."""
        hidden_gain = HIDDEN_GAIN * min(math.sqrt(HIDDEN_GAIN_INPUTS / self.n_inputs), 1.0)
        gains = np.full(self.n_outputs + self.n_hidden, max(hidden_gain, MIN_HIDDEN_GAIN))
        gains[: self.n_outputs] = max(OUTPUT_GAIN / self.n_outputs, MIN_OUTPUT_GAIN)
        is_identity = self.genes["activation"][: self.n_outputs] == IDENTITY
        gains[: self.n_outputs][is_identity] = IDENTITY_GAIN
        gains[self._targets[self.hidden_loops]] = MEMORY_GAIN
        fan_in = np.bincount(self._targets)
        scales: Floats = gains[self._targets] / np.sqrt(fan_in[self._targets])
        if self.hidden_loops.any():
            from_memory = np.isin(self.links["source"], self.links["source"][self.hidden_loops])
            scales[from_memory & ~self.into_hidden] *= MEMORY_READOUT
        return scales

    @functools.cached_property
    def typical_weight(self) -> float:
        return math.sqrt(np.mean(self.weight_scales**2))

    @functools.cached_property
    def input_links(self) -> Ints:
        """A row for each node that reads all the inputs, and another if it reads all their last
        values too. It holds the position of the link from each input, then that of the node's
        link from the bias, or NO_BIAS."""
        n_nodes = self.n_outputs + self.n_hidden
        table = np.full((2, n_nodes, self.n_inputs + 1), NO_BIAS)
        positions = (self.links["source"] <= self.n_inputs).nonzero()[0]
        links = self.links[positions]
        table[links["kind"] - FORWARD, self._targets[positions], links["source"]] = positions
        table[1, :, -1] = table[0, :, -1]
        return np.asarray(table[(table[:, :, :-1] >= 0).all(axis=2)])

    def state(self) -> State:
        return alone(self.genes, self.n_inputs, self.n_outputs).state()

    @staticmethod
    def from_state(state: State, n_inputs: int, n_outputs: int) -> Structure:
        return Structure(restore_one(state, n_inputs, n_outputs).genes, n_inputs, n_outputs)

    def genome(self, weights: Floats) -> Genomes:
        genes = np.empty(len(self.genes), GENE)
        self.write_genomes(weights[None], genes)
        return alone(genes, self.n_inputs, self.n_outputs)

    def write_genomes(self, weights: Floats, into: Records) -> None:
        """Write the genes of one genome for each row of `weights`, one after another."""
        _write_genomes(self.genes, weights, into)


@kernel
def _write_genomes(genes: Records, weights: Floats, into: Records) -> None:
    position = 0
    for candidate in range(len(weights)):
        link = 0
        for gene in genes:
            into[position] = gene
            if gene.kind != NODE:
                into[position].weight = weights[candidate, link]
                link += 1
            position += 1

"""The adaptive search's structural mutations. None of them changes what a network does."""

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from neat_gym._internal.arrays import Ints, Records, joined
from neat_gym._internal.jit import as_int, kernel
from neat_gym.genome.genes import DELAYED, FORWARD, GENE, NODE
from neat_gym.genome.innovations import Innovations
from neat_gym.genome.mutation import unused_node
from neat_gym.genome.starters import number_links, wired

CASCADE_RATE = 0.5
"""How many of the older hidden nodes feed a new one, on average."""
INTEGRATORS = 3
LATCHES = 3


class Grower:
    """Adds nodes, and links of weight zero, to a genome. It keeps the run's innovation table.

    `Succession` calls it for a new species' structure. The genes passed in are never changed.
    """

    def __init__(
        self, n_inputs: int, n_outputs: int, table: Innovations, activations: Ints, rng: Generator
    ) -> None:
        self.bias = n_inputs  # node ids: the inputs, the bias, then the outputs
        self.outputs = np.arange(n_outputs) + n_inputs + 1
        self.table = table
        self.activations = activations
        self.rng = rng

    def with_biases(self, genes: Records) -> Records:
        return self._with_links(genes, self.bias, _nodes(genes), FORWARD)

    def with_ends_linked(self, genes: Records) -> Records:
        """Link each input and output that has no link, or its weights could never be learned."""
        links = genes[genes["kind"] != NODE]
        unread = np.setdiff1d(np.arange(self.bias), links["source"])
        unfed = np.setdiff1d(self.outputs, links["target"])
        genes = self._with_links(genes, unread, self.outputs[:, None], FORWARD)
        return self._with_links(genes, np.arange(self.bias + 1), unfed[:, None], FORWARD)

    def with_self_loops(self, genes: Records) -> Records:
        return self._with_links(genes, self.outputs, self.outputs, DELAYED)

    def with_delayed_links(self, genes: Records) -> Records:
        """Let each output read its own and the inputs' last values, and so see rates of change."""
        genes = self.with_self_loops(genes)
        return self._with_links(genes, np.arange(self.bias), self.outputs[:, None], DELAYED)

    def with_nodes(self, genes: Records, count: int) -> Records:
        """Add hidden nodes that read the inputs and the bias, and sometimes older hidden nodes."""
        older = _nodes(genes)[len(self.outputs) :]
        genes, new = self._with_bare_nodes(genes, count)
        is_linked = self.rng.random((len(older), count)) * len(older) < CASCADE_RATE
        sources, targets = is_linked.nonzero()
        return self._with_links(genes, older[sources], new[targets], FORWARD)

    def with_memory_nodes(self, genes: Records) -> Records:
        """Add hidden nodes with self-loops, of two kinds.

        Integrators also read each other's and the outputs' last values, so together they can
        filter a noisy input. Latches read no other past, and hold on to what they saw first.
        """
        genes, new = self._with_bare_nodes(genes, INTEGRATORS + LATCHES)
        genes = self._with_links(genes, new, new, DELAYED)
        integrators = new[:INTEGRATORS]
        sources = np.concatenate([self.outputs, integrators])
        return self._with_links(genes, sources, integrators[:, None], DELAYED)

    def _with_bare_nodes(self, genes: Records, count: int) -> tuple[Records, Ints]:
        """Add nodes between the inputs, with the bias, and the outputs. Also returns their ids."""
        genes = self.with_biases(genes)
        self.table = self.table.with_room(count)
        new = np.empty(count, np.int64)
        no_links = np.empty(0, np.int64)
        for index, activation in enumerate(self.rng.choice(self.activations, count)):
            new[index] = node = _new_node(genes, self.table)
            genes = _merged(genes, wired(range(node, node + 1), activation, no_links, no_links))
        genes = self._with_links(genes, np.arange(self.bias + 1), new[:, None], FORWARD)
        return self._with_links(genes, new[:, None], self.outputs, FORWARD), new

    def _with_links(
        self, genes: Records, sources: ArrayLike, targets: ArrayLike, kind: int
    ) -> Records:
        """Add the links that `genes` lacks. `sources` and `targets` are broadcast together."""
        all_sources, all_targets = np.broadcast_arrays(sources, targets)
        links = wired(range(0), 0, all_sources.ravel(), all_targets.ravel())
        links["kind"] = kind
        self.table = self.table.with_room(len(links))
        number_links(links, self.table)
        return _merged(genes, links)


def _nodes(genes: Records) -> Ints:
    return np.array(genes["innovation"][genes["kind"] == NODE], np.int64)


def _merged(genes: Records, more: Records) -> Records:
    """Both lists, sorted by innovation number. A gene that is in both comes from `genes`."""
    both = joined([genes, more], GENE)
    return both.take(np.unique(both["innovation"], return_index=True)[1])


@kernel
def _new_node(genes: Records, table: Innovations) -> int:
    """The id for a new node. It splits no link, so the first output's id stands in for one."""
    return unused_node(genes, as_int(genes[0].innovation), table)

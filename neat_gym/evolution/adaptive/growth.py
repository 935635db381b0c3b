"""The adaptive search's structural mutations. None of them changes what a network does at first."""

import math

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from neat_gym._internal.arrays import Floats, Ints, Records, joined
from neat_gym._internal.jit import as_int, kernel
from neat_gym.genome.genes import DELAYED, FORWARD, GENE, NODE
from neat_gym.genome.innovations import Innovations
from neat_gym.genome.mutation import unused_node
from neat_gym.genome.starters import number_links, wired

GAIN = 4.0
"""The length of a new node's weight vector, if there is one output. It is large because such
tasks are often best solved by a controller that saturates."""
MIN_GAIN = 1.0
CASCADE_RATE = 0.5
"""How many of the older hidden nodes feed a new one, on average."""


class Grower:
    """Adds nodes and links to a genome, and keeps the run's innovation table.

    `AdaptiveSearch` calls it for a new species' structure. The genes passed in are never changed.
    """

    def __init__(
        self, n_inputs: int, n_outputs: int, table: Innovations, activations: Ints, rng: Generator
    ) -> None:
        self.bias = n_inputs  # node ids: the inputs, the bias, then the outputs
        self.outputs = np.arange(n_outputs) + n_inputs + 1
        self.table = table
        self.activations = activations
        self.rng = rng
        # The more outputs there are, the less likely that a good policy saturates them all.
        self.gain = max(GAIN / n_outputs, MIN_GAIN)

    def weight_scales(self, genes: Records) -> Floats:
        """For each link, the size of a typical weight: the gain over the root of the fan-in."""
        targets = _nodes(genes).searchsorted(genes["target"][genes["kind"] != NODE])
        fan_in = np.bincount(targets)[targets]
        return np.asarray(self.gain / np.sqrt(fan_in))

    def with_biases(self, genes: Records) -> Records:
        return self._with_links(genes, self.bias, _nodes(genes), FORWARD)

    def with_self_loops(self, genes: Records) -> Records:
        return self._with_links(genes, _nodes(genes), _nodes(genes), DELAYED)

    def with_memory(self, genes: Records) -> Records:
        """Add self-loops, and delayed links from the inputs to the outputs.

        With an input's last value as well as its present one, an output can see its rate of change.
        """
        return self._with_links(
            self.with_self_loops(genes), np.arange(self.bias), self.outputs[:, None], DELAYED
        )

    def with_node(self, genes: Records) -> Records:
        """Add a hidden node with random weights in, and weights of zero to the outputs.

        It reads the inputs and the bias, and sometimes older hidden nodes too.
        """
        self.table = self.table.with_room(1)
        node = _new_node(genes, self.table)
        hidden = _nodes(genes)[len(self.outputs) :]
        older = hidden[self.rng.random(len(hidden)) * len(hidden) < CASCADE_RATE]
        sources = np.concatenate([np.arange(self.bias + 1), older])
        activation = self.rng.choice(self.activations)
        no_links = np.empty(0, np.int64)
        genes = _merged(genes, wired(range(node, node + 1), activation, no_links, no_links))
        genes = self._with_links(genes, sources, node, FORWARD, self.gain / math.sqrt(len(sources)))
        return self._with_links(genes, node, self.outputs, FORWARD)

    def _with_links(
        self,
        genes: Records,
        sources: ArrayLike,
        targets: ArrayLike,
        kind: int,
        deviation: float = 0.0,
    ) -> Records:
        """Add the links that `genes` lacks. `sources` and `targets` are broadcast together."""
        all_sources, all_targets = np.broadcast_arrays(sources, targets)
        links = wired(range(0), 0, all_sources.ravel(), all_targets.ravel())
        links["kind"] = kind
        links["weight"] = deviation * self.rng.standard_normal(len(links))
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

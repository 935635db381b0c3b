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
"""The length of a new node's weight vector. With one output, steep controllers are often best."""
LEAST_GAIN = 1.0
CASCADE_RATE = 0.5


class Grower:
    """Works on one genome's genes, and returns new ones."""

    def __init__(
        self, n_inputs: int, n_outputs: int, table: Innovations, activations: Ints, rng: Generator
    ) -> None:
        self.bias, self.outputs = n_inputs, np.arange(n_outputs) + n_inputs + 1
        self.table, self.activations, self.rng = table, activations, rng
        # The more outputs there are, the less likely that a good policy saturates them all.
        self.gain = max(GAIN / n_outputs, LEAST_GAIN)

    def spreads(self, genes: Records) -> Floats:
        """For each link, a typical weight."""
        targets = _places_of_targets(genes)
        return np.asarray(self.gain / np.sqrt(np.bincount(targets)[targets]))

    def with_biases(self, genes: Records) -> Records:
        return self._with_links(genes, self.bias, _nodes(genes), FORWARD)

    def with_self_loops(self, genes: Records) -> Records:
        return self._with_links(genes, _nodes(genes), _nodes(genes), DELAYED)

    def with_memory(self, genes: Records) -> Records:
        """Self-loops, and each input a step ago, from which an output can take a rate of change."""
        return self._with_links(
            self.with_self_loops(genes), np.arange(self.bias), self.outputs[:, None], DELAYED
        )

    def with_node(self, genes: Records) -> Records:
        """A random feature of the inputs, at times of an older node too, that no output heeds."""
        self.table = self.table.with_room(1)
        node, hidden = _new_node(genes, self.table), _nodes(genes)[len(self.outputs) :]
        older = hidden[self.rng.random(len(hidden)) * len(hidden) < CASCADE_RATE]
        sources, none = np.concatenate([np.arange(self.bias + 1), older]), np.empty(0, np.int64)
        genes = _merged(
            genes, wired(range(node, node + 1), self.rng.choice(self.activations), none, none)
        )
        genes = self._with_links(genes, sources, node, FORWARD, self.gain / math.sqrt(len(sources)))
        return self._with_links(genes, node, self.outputs, FORWARD)

    def _with_links(
        self, genes: Records, sources: ArrayLike, targets: ArrayLike, kind: int, spread: float = 0.0
    ) -> Records:
        """`genes`, with those of the links that it lacks."""
        ends = np.broadcast_arrays(sources, targets)
        links = wired(range(0), 0, ends[0].ravel(), ends[1].ravel())
        links["kind"], links["weight"] = kind, spread * self.rng.standard_normal(len(links))
        self.table = self.table.with_room(len(links))
        number_links(links, self.table)
        return _merged(genes, links)


def _nodes(genes: Records) -> Ints:
    return np.array(genes["innovation"][genes["kind"] == NODE], np.int64)


def _places_of_targets(genes: Records) -> Ints:
    return np.asarray(_nodes(genes).searchsorted(genes["target"][genes["kind"] != NODE]))


def _merged(genes: Records, more: Records) -> Records:
    both = joined([genes, more], GENE)
    return both.take(np.unique(both["innovation"], return_index=True)[1])


@kernel
def _new_node(genes: Records, table: Innovations) -> int:
    """Such a node splits no link, so it is numbered as if it had split the first output."""
    return unused_node(genes, as_int(genes[0].innovation), table)

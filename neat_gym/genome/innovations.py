"""Innovation numbers: a structural change gets the number that it got before, if that is known."""

from typing import NamedTuple

import numpy as np

from neat_gym._internal.arrays import Ints
from neat_gym._internal.jit import helper, inline, kernel
from neat_gym.genome.genes import DELAYED, Genomes

STARTING_NODE = np.iinfo(np.int64).min
"""The key of node 0. The other nodes that a run starts with count up from it."""
EMPTY = -1


class Innovations(NamedTuple):
    """A run's innovation numbers, as a hash table that kernels can add to.

    Each search owns one, and its structural mutations look up their numbers in it.
    """

    keys: Ints
    """`keys[n]` encodes the structural change that got number `n`."""
    buckets: Ints
    """Innovation numbers, placed by the hash of their key, or EMPTY."""
    used: Ints
    """One element: how many numbers have been given out."""
    forgotten: Ints
    """One element: the numbers below it are not given out again."""
    marks: Ints
    """Scratch space, indexed by node id, for walking a genome's graph."""

    @property
    def history(self) -> Ints:
        """The keys so far, from which `from_history` rebuilds the table. They never change."""
        return self.keys[: self.used[0]]

    @staticmethod
    def from_history(history: Ints, room: int = 0) -> Innovations:
        capacity = 1 << (len(history) + room).bit_length()
        keys = np.empty(capacity, np.int64)
        keys[: len(history)] = history
        table = Innovations(
            keys=keys,
            buckets=np.full(2 * capacity, EMPTY),
            used=np.array([len(history)]),
            forgotten=np.zeros(1, np.int64),
            marks=np.empty(capacity, np.int64),
        )
        _fill_buckets(table)
        return table

    @staticmethod
    def starting_with(n_nodes: int) -> Innovations:
        """A table whose first numbers belong to the nodes that a run starts with."""
        return Innovations.from_history(STARTING_NODE + np.arange(n_nodes))

    def with_room(self, additions: int) -> Innovations:
        """This table if `additions` more fit, or else a larger copy. Kernels cannot grow one."""
        if self.used[0] + additions <= len(self.keys):
            return self
        return Innovations.from_history(self.history, additions)._replace(forgotten=self.forgotten)

    def forget(self) -> None:
        """From now on, a change that was made before gets a new number."""
        self.forgotten[0] = self.used[0]


def restore_innovations(history: Ints, genomes: Genomes) -> Innovations:
    """The table from a file, checked against the genomes that it numbered."""
    if genomes.genes["innovation"].max() >= len(history):
        raise ValueError("a gene is missing from the innovation history")
    return Innovations.from_history(history)


@inline
def _bucket(table: Innovations, key: int) -> int:
    """The bucket that holds `key`, or else the empty one where it belongs."""
    mask = len(table.buckets) - 1
    bucket = (((key ^ (key >> 29)) * 0x2545F4914F6CDD1D) >> 32) & mask
    while table.buckets[bucket] != EMPTY and table.keys[table.buckets[bucket]] != key:
        bucket = (bucket + 1) & mask
    return bucket


@kernel
def _fill_buckets(table: Innovations) -> None:
    for number in range(table.used[0]):
        table.buckets[_bucket(table, table.keys[number])] = number


@helper
def _number(table: Innovations, key: int) -> int:
    """The number of `key`. A key that is new or forgotten gets the next number."""
    bucket = _bucket(table, key)
    if table.buckets[bucket] < table.forgotten[0]:  # EMPTY is below every number
        table.buckets[bucket] = table.used[0]
        table.keys[table.used[0]] = key
        table.used[0] += 1
    return int(table.buckets[bucket])


@inline
def link_number(table: Innovations, source: int, target: int, kind: int) -> int:
    """The innovation number of a link."""
    return _number(table, source << 32 | target << 1 | (kind == DELAYED))


@inline
def node_number(table: Innovations, split_link: int, earlier_splits: int) -> int:
    """The id of the node that splits a link.

    A link that is enabled again can be split again. Counting its splits gives each a new node.
    """
    return _number(table, -1 - (split_link << 24 | earlier_splits))

"""A whole generation of networks, decoded together."""

import functools
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from neat_gym._internal.arrays import Bools, Floats, Ints
from neat_gym._internal.jit import entry_point
from neat_gym.genome.genes import Genomes
from neat_gym.genome.genome import Genome
from neat_gym.genome.wiring import Wiring
from neat_gym.network.encodings import DIRECT, Encoding
from neat_gym.network.evaluator import activate_one, activate_rows
from neat_gym.network.mapping import checked_rows, map_rows
from neat_gym.network.network import Network, checked_inputs


class Networks(Sequence[Network]):
    """A generation's networks, as `Population.ask` returns them and the players run them.

    `networks(xs)` steps them all, each on its own row of inputs. It keeps its own recurrent state,
    separate from that of `networks[i]`.
    """

    def __init__(self, genomes: Genomes, encoding: Encoding = DIRECT) -> None:
        self.genomes = genomes
        self.encoding = encoding
        self._size = genomes.size
        self._cells: Floats | None = None
        self._lock = threading.Lock()
        self._members: dict[int, _Member] = {}

    @staticmethod
    def of(network: Network) -> Networks:
        """A batch of one network, which is not decoded again."""
        batch = Networks(network.genome.packed, network.encoding)
        batch.wiring = network.wiring
        return batch

    @functools.cached_property
    def wiring(self) -> Wiring:
        return self.encoding.decode(self.genomes)

    def take(self, indices: Sequence[int] | Ints | Bools) -> Networks:
        """A new batch of the networks at these indices, or where a mask is true."""
        chosen = np.asarray(indices) if len(indices) else np.empty(0, np.int64)
        # Indexing with NumPy checks the range, which the kernel behind `Genomes.take` does not.
        checked = np.arange(len(self))[chosen]
        if checked.ndim != 1:
            raise IndexError(f"networks are indexed by one flat list, got shape {chosen.shape}")
        return self.with_genomes(self.genomes.take(checked))

    def with_genomes(self, genomes: Genomes) -> Networks:
        """Other genomes, made into networks in the same way."""
        return Networks(genomes, self.encoding)

    def hidden_share(self) -> float:
        """The share of genomes with a live hidden node."""
        table = self.wiring.networks
        n_live = table["end_node"] - table["first_node"]
        return int(np.count_nonzero(n_live > self.genomes.n_outputs)) / len(table)

    def size_of(self, index: int) -> tuple[int, int]:
        """The numbers of a genome's live hidden nodes and live links."""
        first_node, end_node, n_links, _ = self.wiring.networks[index].item()
        return end_node - first_node - self.genomes.n_outputs, n_links

    def __len__(self) -> int:
        return self._size

    @overload
    def __getitem__(self, index: int) -> Network: ...
    @overload
    def __getitem__(self, index: slice | list[int] | Ints | Bools) -> Self: ...
    def __getitem__(self, index: Any) -> Network | Networks:
        if isinstance(index, list | range) or (isinstance(index, np.ndarray) and index.ndim):
            return self.take(index)
        try:
            place = range(len(self))[index]
        except IndexError:
            raise IndexError(f"there is no network {index} among {len(self)}") from None
        if isinstance(place, range):
            return self.take(place)
        return self._member(place)

    def __iter__(self) -> Iterator[Network]:
        return map(self._member, range(len(self)))

    def _member(self, index: int) -> _Member:
        member = self._members.get(index)
        if member is None:
            member = _Member(self._shared, index)
            self._members[index] = member
        return member

    @functools.cached_property
    def _shared(self) -> _Shared:
        finalizer = weakref.finalize(self, _detach_all, self._members)
        finalizer.atexit = False
        step = entry_point(activate_one, self.wiring, 0, np.zeros(1))
        return _Shared(self.genomes, self.encoding, self.wiring, self.wiring.n_rows, step)

    def __reduce__(self) -> tuple[Any, ...]:
        return Networks, (self.genomes, self.encoding), {"_cells": self._cells}

    def __call__(self, inputs: ArrayLike) -> Floats:
        rows = checked_inputs(inputs, (len(self), self.wiring.n_inputs))
        with self._lock:
            cells = self._own_cells()
            activate_rows(self.wiring, rows, cells)
            return cells[:, -self.wiring.n_outputs :].copy()

    def map(self, rows: ArrayLike) -> Floats:
        """Every network's outputs on every row, of shape (networks, rows, outputs).

        They are exactly those of calls on each row in turn, memory included.
        """
        table = checked_rows(rows, self.wiring.n_inputs)
        with self._lock:
            return map_rows(self.wiring, table, self._own_cells())

    def _own_cells(self) -> Floats:
        if self._cells is None:
            self._cells = np.zeros((len(self), self.wiring.n_rows))
        return self._cells

    def reset(self) -> None:
        """Clear the recurrent state of the batch, and of each network taken from it."""
        with self._lock:
            self._cells = None
        for network in self._members.values():
            network.reset()


class _Shared(NamedTuple):
    """What all the members of a batch need, worked out once by `Networks`.

    It has no reference to the batch, so a member does not keep the batch alive.
    """

    genomes: Genomes
    encoding: Encoding
    wiring: Wiring
    n_rows: int
    step: Callable[[Wiring, int, Floats], None]


class _Member(Network):
    """A network taken from `Networks` by indexing or iterating.

    It runs on the batch's arrays, because decoding it alone would take as long as 30 steps.
    """

    def __init__(self, shared: _Shared, index: int) -> None:
        wiring = shared.wiring
        self.encoding = shared.encoding
        self._genomes = shared.genomes
        self._index = index
        self._make_cells(wiring.n_inputs, wiring.n_outputs, shared.n_rows)
        self._step = functools.partial(shared.step, wiring, index, self._cells)

    @functools.cached_property
    def genome(self) -> Genome:  # type: ignore[override]
        return Genome(self._genomes.one(self._index))

    def detach(self) -> None:
        """Drop the batch's arrays. The next step decodes this network's own genome."""
        self._genomes = self.genome.packed
        self._index = 0
        del self._step


def _detach_all(members: dict[int, _Member]) -> None:
    """Runs when a batch is freed, so that a network the user keeps does not hold all its arrays."""
    references = [weakref.ref(member) for member in members.values()]
    members.clear()
    for reference in references:
        kept = reference()
        if kept is not None:
            kept.detach()

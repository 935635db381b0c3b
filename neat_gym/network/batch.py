"""A whole generation of networks, decoded together."""

import functools
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from neat_gym._internal.arrays import Floats, Ints
from neat_gym._internal.jit import entry_point
from neat_gym.genome.genes import Genomes
from neat_gym.genome.genome import Genome
from neat_gym.genome.wiring import Wiring
from neat_gym.network.encodings import DIRECT, Encoding
from neat_gym.network.evaluator import activate_one, activate_rows
from neat_gym.network.network import Network, checked_inputs


class Networks(Sequence[Network]):
    """A generation's networks. Calling it steps them all, each on its own row of inputs.

    The batch and each network taken from it have separate memories.
    """

    def __init__(self, genomes: Genomes, encoding: Encoding = DIRECT) -> None:
        self.genomes, self.encoding = genomes, encoding
        self._size = genomes.size
        self._cells: Floats | None = None
        self._busy = threading.Lock()
        self._taken: dict[int, _Member] = {}

    @staticmethod
    def of(network: Network) -> "Networks":
        batch = Networks(network.genome.packed, network.encoding)
        batch.wiring = network.wiring
        return batch

    @functools.cached_property
    def wiring(self) -> Wiring:
        return self.encoding.decode(self.genomes)

    def take(self, indices: Sequence[int] | Ints) -> "Networks":
        return self.like(self.genomes.take(np.arange(len(self))[np.asarray(indices, np.int64)]))

    def like(self, genomes: Genomes) -> "Networks":
        """Other genomes, made into networks in the same way."""
        return Networks(genomes, self.encoding)

    def hidden_share(self) -> float:
        """The share of genomes with a live hidden node."""
        table = self.wiring.networks
        return int(
            np.count_nonzero(table["end_node"] - table["first_node"] > self.genomes.n_outputs)
        ) / len(table)

    def size_of(self, index: int) -> tuple[int, int]:
        """A genome's live hidden nodes and links."""
        first_node, end_node, n_links, _ = self.wiring.networks[index].item()
        return end_node - first_node - self.genomes.n_outputs, n_links

    def __len__(self) -> int:
        return self._size

    @overload
    def __getitem__(self, index: int) -> Network: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> "Network | Networks":
        try:
            place = range(len(self))[index]
        except IndexError:
            raise IndexError(f"there is no network {index} among {len(self)}") from None
        if isinstance(place, range):
            return self.take(place)
        return self._member(place)

    def __iter__(self) -> Iterator[Network]:
        return map(self._member, range(len(self)))

    def _member(self, index: int) -> "_Member":
        member = self._taken.get(index)
        if member is None:
            member = self._taken[index] = _Member(self._shared, index)
        return member

    @functools.cached_property
    def _shared(self) -> "_Shared":
        weakref.finalize(self, _disband, self._taken).atexit = False
        step = entry_point(activate_one, self.wiring, 0, np.zeros(1))
        return _Shared(self.genomes, self.encoding, self.wiring, self.wiring.n_rows, step)

    def __reduce__(self) -> tuple[Any, ...]:
        return Networks, (self.genomes, self.encoding), {"_cells": self._cells}

    def __call__(self, inputs: ArrayLike) -> Floats:
        rows = checked_inputs(inputs, (len(self), self.wiring.n_inputs))
        with self._busy:
            if self._cells is None:
                self._cells = np.zeros((len(self), self.wiring.n_rows))
            activate_rows(self.wiring, rows, self._cells)
            return self._cells[:, -self.wiring.n_outputs :].copy()

    def reset(self) -> None:
        """Clear every memory."""
        self._cells = None
        for network in self._taken.values():
            network.reset()


class _Shared(NamedTuple):
    genomes: Genomes
    encoding: Encoding
    wiring: Wiring
    n_rows: int
    step: Callable[[Wiring, int, Floats], None]


class _Member(Network):
    """A network that runs on its batch's arrays: decoding it alone takes as long as 30 steps."""

    def __init__(self, shared: _Shared, index: int) -> None:
        self._genomes, self.encoding, wiring, n_rows, step = shared
        self._index = index
        self._make_cells(wiring.n_inputs, wiring.n_outputs, n_rows)
        self._step = functools.partial(step, wiring.unshared(), index, self._cells)

    @functools.cached_property
    def genome(self) -> Genome:  # type: ignore[override]
        return Genome(self._genomes.one(self._index))

    def let_go(self) -> None:
        self._genomes, self._index = self.genome.packed, 0
        del self._step


def _disband(taken: dict[int, _Member]) -> None:
    """A network that the user keeps must not keep its whole generation in memory."""
    references = list(map(weakref.ref, taken.values()))
    taken.clear()
    for reference in references:
        if (kept := reference()) is not None:
            kept.let_go()

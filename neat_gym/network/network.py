"""Callable networks: one at a time, or a whole generation at once."""

import functools
from collections.abc import Sequence
from typing import Self, overload

import numpy as np
from numpy.typing import ArrayLike

from neat_gym.arrays import Floats
from neat_gym.errors import InputError
from neat_gym.genome.genes import Genomes
from neat_gym.network.evaluator import activate_rows
from neat_gym.network.genome import Genome, StoredGenome
from neat_gym.network.wiring import Wiring, decode
from neat_gym.storage import PathLike, Schema, read_json, write_json


class StoredNetwork(Schema):
    genome: StoredGenome

    @property
    def shape(self) -> tuple[int, int]:
        return self.genome.n_inputs, self.genome.n_outputs

    def network(self) -> "Network":
        return Network(self.genome.genome())


class Network:
    """Maps `n_inputs` numbers to `n_outputs` in [-1, 1]. Delayed links remember between calls."""

    def __init__(self, genome: Genome) -> None:
        self.genome = genome
        self.wiring = genome.wiring
        self.n_inputs, self.n_outputs = self.wiring.n_inputs, self.wiring.n_outputs
        self._cells = np.zeros((1, self.wiring.n_rows))

    def __call__(self, inputs: ArrayLike) -> Floats:
        row = _numbers(inputs, (self.n_inputs,))[None]
        return _step(self.wiring, row, self._cells).ravel()

    def reset(self) -> None:
        """Clear the memory."""
        self._cells.fill(0.0)

    def as_batch(self) -> "Networks":
        return Networks(self.genome.packed)

    def stored(self) -> StoredNetwork:
        return StoredNetwork(genome=StoredGenome.of(self.genome))

    def save(self, path: PathLike) -> None:
        write_json(path, "network", self.stored())

    @staticmethod
    def load(path: PathLike) -> "Network":
        return read_json(path, "network", StoredNetwork).network()

    def __repr__(self) -> str:
        return f"<Network of {self.genome!r}>"


class Networks(Sequence[Network]):
    """A generation's networks. Calling it steps them all, each on its own row of inputs.

    The batch and each network taken from it have separate memories.
    """

    def __init__(self, genomes: Genomes) -> None:
        self.genomes = genomes
        self._cells: Floats | None = None
        self._taken: dict[int, Network] = {}

    @functools.cached_property
    def wiring(self) -> Wiring:
        return decode(self.genomes)

    def take(self, indices: ArrayLike) -> "Networks":
        return self.like(self.genomes.take(indices))

    def like(self, genomes: Genomes) -> "Networks":
        """Other genomes, made into networks in the same way."""
        return Networks(genomes)

    def hidden_share(self) -> float:
        """The share of genomes with a live hidden node."""
        table = self.wiring.networks
        return int(
            np.count_nonzero(table["end_node"] - table["first_node"] > self.wiring.n_outputs)
        ) / len(table)

    def size_of(self, index: int) -> tuple[int, int]:
        """A genome's live hidden nodes and links."""
        first_node, end_node, n_links, _ = self.wiring.networks[index].item()
        return end_node - first_node - self.wiring.n_outputs, n_links

    def __len__(self) -> int:
        return self.genomes.size

    @overload
    def __getitem__(self, index: int) -> Network: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> "Network | Networks":
        place = range(len(self))[index]
        if isinstance(place, range):
            return self.take(place)
        if place not in self._taken:
            self._taken[place] = Network(Genome(self.genomes.take([place])))
        return self._taken[place]

    def __call__(self, inputs: ArrayLike) -> Floats:
        rows = _numbers(inputs, (len(self), self.wiring.n_inputs))
        if self._cells is None:
            self._cells = np.zeros((len(self), self.wiring.n_rows))
        return _step(self.wiring, rows, self._cells)

    def reset(self) -> None:
        """Clear every memory."""
        self._cells = None
        for network in self._taken.values():
            network.reset()


def _numbers(inputs: ArrayLike, shape: tuple[int, ...]) -> Floats:
    try:
        array = np.array(inputs, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"inputs must be numbers of shape {shape}: {error}") from None
    if array.shape != shape:
        raise InputError(f"expected inputs of shape {shape}, got {array.shape}")
    return array


def _step(wiring: Wiring, inputs: Floats, cells: Floats) -> Floats:
    activate_rows(wiring, inputs, cells)
    return cells[:, -wiring.n_outputs :].copy()

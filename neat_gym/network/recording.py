"""Networks that keep a sample of the inputs that they are given."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neat_gym._internal.arrays import Floats
from neat_gym.genome.genes import Genomes
from neat_gym.genome.genome import Genome
from neat_gym.network.batch import Networks
from neat_gym.network.network import Network

MOST_VALUES = 2**20
FEWEST_ROWS = 32


class InputSample:
    """An even sample of all the rows that it is shown. When it is full, it drops every other."""

    def __init__(self, n_inputs: int) -> None:
        self._n_inputs = n_inputs
        self._room = max(MOST_VALUES // n_inputs, FEWEST_ROWS)
        self._rows: list[Floats] = []
        self._spacing = 1
        self._n_seen = 0

    def add(self, rows: ArrayLike) -> None:
        table = np.asarray(rows).reshape(-1, self._n_inputs)
        while len(self._rows) + math.ceil(len(table) / self._spacing) > self._room:
            self._rows = self._rows[::2]
            self._spacing *= 2
        due = table[-self._n_seen % self._spacing :: self._spacing]
        self._rows.extend(due.astype(np.float64))
        self._n_seen += len(table)

    def rows(self) -> Floats:
        return np.reshape(self._rows, (-1, self._n_inputs))


class _Recording:
    """Goes before a `Network` or `Networks` among a class's bases."""

    _sample: InputSample

    def __call__(self, inputs: ArrayLike) -> Floats:
        outputs: Floats = super().__call__(inputs)  # type: ignore[misc]
        self._sample.add(inputs)
        return outputs

    def map(self, rows: ArrayLike) -> Floats:
        outputs: Floats = super().map(rows)  # type: ignore[misc]
        self._sample.add(rows)
        return outputs


class RecordingNetwork(_Recording, Network):
    """A member of `RecordingNetworks`."""

    def __init__(self, genome: Genome, sample: InputSample) -> None:
        super().__init__(genome)
        self._sample = sample


class RecordingNetworks(_Recording, Networks):
    """`evolve` shows a few of these to a fitness function, to learn how large its inputs are."""

    def __init__(self, genomes: Genomes, sample: InputSample) -> None:
        super().__init__(genomes)
        self._sample = sample
        self._recording = [
            RecordingNetwork(Genome(genomes.one(index)), sample) for index in range(genomes.size)
        ]

    def with_genomes(self, genomes: Genomes) -> Networks:
        return RecordingNetworks(genomes, self._sample)

    def _member(self, index: int) -> Any:
        return self._recording[index]

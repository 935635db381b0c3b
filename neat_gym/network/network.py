"""Callable networks: one at a time, or a whole generation at once."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np
from numpy.typing import ArrayLike

import neat_gym
from neat_gym.arrays import Floats
from neat_gym.errors import InputError
from neat_gym.genome.genes import Genomes
from neat_gym.jit import bound
from neat_gym.network.encodings import DIRECT, Encoding, StoredEncoding
from neat_gym.network.evaluator import activate_rows
from neat_gym.network.genome import Genome, StoredGenome
from neat_gym.network.wiring import Wiring
from neat_gym.storage import PathLike, Schema, read_json, write_json

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class StoredNetwork(Schema):
    genome: StoredGenome

    encoding: StoredEncoding | None = None
    """None is the direct encoding."""

    @property
    def shape(self) -> tuple[int, int]:
        if self.encoding is not None and self.encoding.layers:
            return len(self.encoding.layers[0]), len(self.encoding.layers[-1])
        return self.genome.n_inputs, self.genome.n_outputs

    def network(self) -> "Network":
        return Network(self.genome.genome(), self.encoding.encoding() if self.encoding else DIRECT)


class Network:
    """Maps `n_inputs` numbers to `n_outputs` in [-1, 1]. Delayed links remember between calls."""

    def __init__(self, genome: Genome, encoding: Encoding = DIRECT) -> None:
        self.genome, self.encoding = genome, encoding
        self.wiring = (
            genome.wiring if encoding.substrate is None else encoding.decode(genome.packed)
        )
        self.n_inputs, self.n_outputs = self.wiring.n_inputs, self.wiring.n_outputs
        self._inputs, self._cells = np.zeros((1, self.n_inputs)), np.zeros((1, self.wiring.n_rows))
        self._outputs = self._cells[0, -self.n_outputs :]
        self._step: Callable[[], None] | None = None

    def __call__(self, inputs: ArrayLike) -> Floats:
        self._inputs[0] = _numbers(inputs, (self.n_inputs,))
        if self._step is None:
            self._step = bound(activate_rows, self.wiring, self._inputs, self._cells)
        self._step()
        return self._outputs.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        """The buffers are views of each other, which copying them one by one would undo."""
        return Network, (self.genome, self.encoding), self._cells

    def __setstate__(self, cells: Floats) -> None:
        self._cells[:] = cells

    def reset(self) -> None:
        """Clear the memory."""
        self._cells.fill(0.0)

    @property
    def matrices(self) -> list[Floats]:
        """With a substrate, each layer's weights: a row for each source, then one of biases."""
        substrate, sheets = self.encoding.substrate, self.wiring.sheets
        return substrate.matrices(sheets.weights[0]) if substrate and sheets else []

    def as_batch(self) -> "Networks":
        batch = Networks(self.genome.packed, self.encoding)
        batch.wiring = self.wiring
        return batch

    def stored(self) -> StoredNetwork:
        return StoredNetwork(
            genome=StoredGenome.of(self.genome), encoding=StoredEncoding.of(self.encoding)
        )

    def save(self, path: PathLike) -> None:
        write_json(path, "network", self.stored())

    @staticmethod
    def load(path: PathLike) -> "Network":
        return read_json(path, "network", StoredNetwork).network()

    def plot(self) -> "Figure":
        """Short for `neat_gym.plots.network(self)`."""
        return neat_gym.plots.network(self)

    def export(self, path: PathLike) -> None:
        """Short for `neat_gym.export(self, path)`."""
        neat_gym.export(self, path)

    def __repr__(self) -> str:
        return f"<Network of {self.genome!r}>"


class Networks(Sequence[Network]):
    """A generation's networks. Calling it steps them all, each on its own row of inputs.

    The batch and each network taken from it have separate memories.
    """

    def __init__(self, genomes: Genomes, encoding: Encoding = DIRECT) -> None:
        self.genomes, self.encoding = genomes, encoding
        self._size = genomes.size
        self._cells: Floats | None = None
        self._taken: dict[int, Network] = {}

    @functools.cached_property
    def wiring(self) -> Wiring:
        return self.encoding.decode(self.genomes)

    def take(self, indices: ArrayLike) -> "Networks":
        return self.like(self.genomes.take(indices))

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
        place = range(len(self))[index]
        if isinstance(place, range):
            return self.take(place)
        if place not in self._taken:
            self._taken[place] = Network(Genome(self.genomes.one(place)), self.encoding)
        return self._taken[place]

    def __call__(self, inputs: ArrayLike) -> Floats:
        rows = _numbers(inputs, (len(self), self.wiring.n_inputs))
        if self._cells is None:
            self._cells = np.zeros((len(self), self.wiring.n_rows))
        activate_rows(self.wiring, rows, self._cells)
        return self._cells[:, -self.wiring.n_outputs :].copy()

    def reset(self) -> None:
        """Clear every memory."""
        self._cells = None
        for network in self._taken.values():
            network.reset()


def _numbers(inputs: ArrayLike, shape: tuple[int, ...]) -> Floats:
    try:
        array = np.asarray(inputs, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"inputs must be numbers of shape {shape}: {error}") from None
    if array.shape != shape:
        raise InputError(f"expected inputs of shape {shape}, got {array.shape}")
    return array

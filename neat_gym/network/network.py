"""One callable network, and its file."""

import functools
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from neat_gym._internal.arrays import Floats
from neat_gym._internal.jit import bound
from neat_gym._internal.storage import PathLike, Schema, read_json, write_json
from neat_gym.errors import InputError
from neat_gym.genome.genome import Genome, StoredGenome
from neat_gym.genome.link_table import pack_link
from neat_gym.genome.wiring import Wiring
from neat_gym.network import shortcuts
from neat_gym.network.encodings import DIRECT, Encoding, StoredEncoding
from neat_gym.network.evaluator import activate_one
from neat_gym.network.formula import Formula, checked_names
from neat_gym.network.mapping import checked_rows, map_rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class StoredNetwork(Schema):
    """A network file, or the part of a champion file under the key `network`.

    `Network.stored` makes one, and `Network.load` and `Agent.load` read one.
    """

    genome: StoredGenome
    encoding: StoredEncoding | None = None
    """None is the direct encoding."""

    @property
    def shape(self) -> tuple[int, int]:
        if self.encoding is not None and self.encoding.layers:
            return len(self.encoding.layers[0]), len(self.encoding.layers[-1])
        return self.genome.n_inputs, self.genome.n_outputs

    def network(self) -> Network:
        encoding = DIRECT if self.encoding is None else self.encoding.encoding()
        return Network(self.genome.genome(), encoding)


class Network:
    """One network: a callable from `n_inputs` numbers to `n_outputs` numbers.

    Users get one from a run, a population, a file or a genome, and `Agent` wraps one. Its delayed
    links keep their values from one call to the next. Outputs are in [-1, 1], unless their
    activation has no such bound.
    """

    input_names: Sequence[str] = ()
    output_names: Sequence[str] = ()
    """For `formula`. A run's champion has those of its task."""

    def __init__(self, genome: Genome, encoding: Encoding = DIRECT) -> None:
        if not isinstance(genome, Genome):
            hint = ": call its build()" if hasattr(genome, "build") else ""
            raise InputError(f"a network needs a Genome, got a {type(genome).__name__}{hint}")
        self.genome = genome
        self.encoding = encoding
        self._make_cells(self.wiring.n_inputs, self.wiring.n_outputs, self.wiring.n_rows)

    def _make_cells(self, n_inputs: int, n_outputs: int, n_rows: int) -> None:
        self.n_inputs = n_inputs
        self.n_outputs = n_outputs
        self._cells = np.zeros(n_rows)
        self._inputs = self._cells[: 2 * n_inputs : 2]
        self._outputs = self._cells[-n_outputs:]
        self._lock = threading.Lock()

    @functools.cached_property
    def wiring(self) -> Wiring:
        if self.encoding.substrate is None:
            return self.genome.wiring
        return self.encoding.decode(self.genome.packed)

    @functools.cached_property
    def _step(self) -> Callable[[], None]:
        return bound(activate_one, self.wiring, 0, self._cells)

    def __call__(self, inputs: ArrayLike) -> Floats:
        with self._lock:
            # `checked_inputs` takes as long as a small network, so it runs only if this fails.
            try:
                if len(inputs) != self.n_inputs or type(inputs) is str:  # type: ignore[arg-type]
                    raise ValueError
                self._inputs[...] = inputs
            except TypeError, ValueError:
                self._inputs[...] = checked_inputs(inputs, (self.n_inputs,))
            self._step()
            return self._outputs.copy()

    def map(self, rows: ArrayLike) -> Floats:
        """A row of outputs for each row of inputs: exactly those of a call on each in turn."""
        table = checked_rows(rows, self.n_inputs)
        with self._lock:
            return map_rows(self.wiring, table, self._cells[None])[0]  # type: ignore[no-any-return]

    def formula(
        self,
        inputs: Sequence[str] | None = None,
        outputs: Sequence[str] | None = None,
        *,
        digits: int = 6,
        scaling: Floats | None = None,
    ) -> str:
        """The live nodes as lines of Python, with weights to this many significant digits.

        `inputs` and `outputs` are their names. `scaling` is an agent's, which comes first.
        """
        formula = Formula(
            checked_names("in", self.input_names if inputs is None else inputs, self.n_inputs),
            checked_names("out", self.output_names if outputs is None else outputs, self.n_outputs),
            digits,
        )
        if scaling is not None:
            formula.scale_inputs(*scaling[:2])
        matrices = self.matrices
        return formula.of_layers(matrices) if matrices else formula.of_graph(self.genome)

    def __reduce__(self) -> tuple[Any, ...]:
        """Rebuild on unpickling: the inputs and outputs must stay views of the cells."""
        return Network, (self.genome, self.encoding), self._cells

    def __setstate__(self, cells: Floats) -> None:
        self._cells[:] = cells[: len(self._cells)]  # a network from a batch has extra rows

    def reset(self) -> None:
        """Clear the recurrent state."""
        self._cells.fill(0.0)

    @property
    def matrices(self) -> list[Floats]:
        """With a substrate, each layer's weights: a row for each source, then one of biases."""
        substrate = self.encoding.substrate
        sheets = self.wiring.sheets
        if substrate is None or sheets is None:
            return []
        return substrate.matrices(sheets.weights[0])

    def stored(self) -> StoredNetwork:
        return StoredNetwork.model_construct(
            genome=StoredGenome.of(self.genome), encoding=StoredEncoding.of(self.encoding)
        )

    def save(self, path: PathLike) -> None:
        write_json(path, "network", self.stored())

    @staticmethod
    def load(path: PathLike) -> Network:
        return read_json(path, "network", StoredNetwork, pack_link).network()

    def plot(self) -> Figure:
        """Short for `neat_gym.plots.network(self)`."""
        return shortcuts.plot(self)

    def export(self, path: PathLike) -> None:
        """Short for `neat_gym.export(self, path)`."""
        shortcuts.export(self, path)

    def __repr__(self) -> str:
        return f"<Network of {self.genome!r}>"


def checked_inputs(inputs: ArrayLike, shape: tuple[int, ...]) -> Floats:
    try:
        array = np.asarray(inputs, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"inputs must be numbers of shape {shape}: {error}") from None
    if array.shape != shape:
        raise InputError(f"expected inputs of shape {shape}, got {array.shape}")
    return array

"""How a genome becomes a network: directly, or by way of a substrate."""

import itertools
from typing import Annotated, Literal, NamedTuple, Self, get_args

import numpy as np
import pydantic

from neat_gym._internal.arrays import Floats, Records
from neat_gym._internal.storage import Schema
from neat_gym.activations import SOFTSIGN
from neat_gym.config import Config
from neat_gym.errors import InputError
from neat_gym.genome.genes import Genomes
from neat_gym.genome.starters import wired
from neat_gym.genome.wiring import Sheets, Wiring, decode
from neat_gym.network.painting import cppn_shape, paint
from neat_gym.substrate import Substrate

Kind = Literal["direct", "hyperneat", "fixed"]
CPPN = Config(activations=("tanh", "sine", "gaussian", "linear", "abs"))
FIXED = Config(growth=False, activations=("softsign",))


class Encoding(NamedTuple):
    """The rule that turns genomes into networks. Each `Population` and `Network` has one.

    `direct`: the genome is the network.
    `hyperneat`: the genome is a CPPN that paints the substrate's weights.
    `fixed`: the genome is the substrate itself, link for link, and only its weights evolve.
    """

    kind: Kind = "direct"
    substrate: Substrate | None = None

    @staticmethod
    def checked(kind: str, substrate: Substrate | None, n_inputs: int, n_outputs: int) -> Encoding:
        """An encoding from a user's arguments, for networks of this many inputs and outputs."""
        if kind not in get_args(Kind):
            raise InputError(f"unknown encoding {kind!r}: give one of {get_args(Kind)}")
        if kind == "direct" and substrate is not None:
            raise InputError("a substrate needs the encoding 'hyperneat' or 'fixed'")
        if kind != "direct" and not isinstance(substrate, Substrate):
            raise InputError(
                f"the encoding {kind!r} needs substrate= to be a Substrate, got {substrate!r}"
            )
        if substrate and (substrate.sizes[0], substrate.sizes[-1]) != (n_inputs, n_outputs):
            raise InputError(
                f"{substrate!r} must begin with {n_inputs} nodes and end with {n_outputs}"
            )
        return Encoding(kind, substrate)  # type: ignore[arg-type]

    def settings(self, preset: str | None, config: Config) -> Config:
        """`config`, plus the settings that this encoding needs."""
        if self.substrate is None:
            return config
        if config.has_memory:
            asked = "recurrent" if config.recurrent else "synchronous"
            raise InputError(f"the encoding {self.kind!r} has no memory, so it cannot be {asked}")
        if self.kind == "hyperneat":
            return CPPN | config
        for key in FIXED.model_fields_set & config.model_fields_set:
            if getattr(config, key) != getattr(FIXED, key):
                raise InputError(f"the encoding 'fixed' evolves only weights: {key} cannot be set")
        if preset:  # the 2002 algorithm has settings of its own that would change the structure
            return config | FIXED | Config(disable_rate=0.0, start="minimal")
        return config | FIXED

    def genome_shape(self, n_inputs: int, n_outputs: int) -> tuple[int, int]:
        """A genome's numbers of inputs and outputs, given those of its network."""
        if self.substrate and self.kind == "hyperneat":
            return cppn_shape(self.substrate)
        return n_inputs, n_outputs

    def structure(self) -> Records | None:
        """For `fixed`, the genes that every genome has, in the order of the substrate's weights."""
        if self.substrate is None or self.kind != "fixed":
            return None
        n_inputs, *hidden_sizes, n_outputs = self.substrate.sizes
        # Node ids run: the inputs, the bias, the outputs, then the hidden layers.
        bias = [n_inputs] if self.substrate.bias else []
        nodes = range(n_inputs + 1, n_inputs + 1 + n_outputs + sum(hidden_sizes))
        outputs, *hidden = np.split(np.array(nodes), np.cumsum([n_outputs, *hidden_sizes])[:-1])
        sources = []
        targets = []
        for below, above in itertools.pairwise([np.arange(n_inputs), *hidden, outputs]):
            source_grid, target_grid = np.meshgrid([*below, *bias], above, indexing="ij")
            sources.append(source_grid.ravel())
            targets.append(target_grid.ravel())
        return wired(nodes, SOFTSIGN, np.concatenate(sources), np.concatenate(targets))

    def decode(self, genomes: Genomes) -> Wiring:
        """The genomes' networks. With a substrate, the graph arrays only tell a genome's size."""
        substrate = self.substrate
        if substrate is None:
            return decode(genomes)
        substrate.check_room(genomes.size)
        if self.kind == "hyperneat":
            graph, weights = _decode_cppns(genomes, substrate)
        else:
            graph, weights = _decode_fixed(genomes, substrate)
        sizes = substrate.sizes
        return graph._replace(
            n_inputs=sizes[0],
            n_outputs=sizes[-1],
            most_hidden=sum(sizes[1:-1]),
            all_squashed=False,
            sheets=Sheets(weights, np.array(sizes), substrate.bias),
        )


def _decode_cppns(genomes: Genomes, substrate: Substrate) -> tuple[Wiring, Floats]:
    """The CPPNs, and the weights that each one paints."""
    graph = decode(genomes)
    shape = cppn_shape(substrate)
    if (genomes.n_inputs, genomes.n_outputs) != shape or graph.networks["recurrent"].any():
        raise InputError(f"{substrate!r} needs a feed-forward CPPN with {shape} inputs and outputs")
    return graph, paint(graph, substrate)


def _decode_fixed(genomes: Genomes, substrate: Substrate) -> tuple[Wiring, Floats]:
    """The graph that all the genomes share, and each one's weights."""
    n_nodes = sum(substrate.sizes[1:])
    if (genomes.lengths != n_nodes + substrate.n_weights).any():
        raise InputError(f"the genome does not have the nodes and links of {substrate!r}")
    graph = decode(genomes.one(0))
    graph = graph._replace(networks=graph.networks.repeat(genomes.size))
    weights = genomes.genes["weight"].reshape(genomes.size, -1)[:, n_nodes:].copy()
    return graph, weights


class StoredEncoding(Schema):
    """An encoding and its substrate, as files hold them.

    Saved networks and populations include one, unless their encoding is direct.
    """

    kind: Literal["hyperneat", "fixed"]
    layers: list[list[Annotated[list[float], pydantic.Field(max_length=3)]]]
    bias: bool
    threshold: float
    max_weight: float

    @classmethod
    def of(cls, encoding: Encoding) -> Self | None:
        substrate = encoding.substrate
        if substrate is None or encoding.kind == "direct":
            return None
        layers = [layer.tolist() for layer in substrate.layers]
        return cls(
            kind=encoding.kind,
            layers=layers,
            bias=substrate.bias,
            threshold=substrate.threshold,
            max_weight=substrate.max_weight,
        )

    def encoding(self) -> Encoding:
        substrate = Substrate(
            self.layers, bias=self.bias, threshold=self.threshold, max_weight=self.max_weight
        )
        return Encoding(self.kind, substrate)


DIRECT = Encoding()

"""How a genome becomes a network: directly, or by way of a substrate."""

import itertools
from typing import Annotated, Literal, NamedTuple, Self, get_args

import numpy as np
import pydantic

from neat_gym._internal.arrays import Records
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
    """`hyperneat`: the genome is a CPPN that paints the substrate's weights.

    `fixed`: the genome is the substrate itself, link for link, and only its weights evolve.
    """

    kind: Kind = "direct"
    substrate: Substrate | None = None

    @staticmethod
    def checked(
        kind: str, substrate: Substrate | None, n_inputs: int, n_outputs: int
    ) -> "Encoding":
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
        """`config`, with what this encoding needs."""
        if self.substrate is None:
            return config
        if config.recurrent:
            raise InputError(f"the encoding {self.kind!r} has no memory, so it cannot be recurrent")
        if self.kind == "hyperneat":
            return CPPN | config
        for key in FIXED.model_fields_set & config.model_fields_set:
            if getattr(config, key) != getattr(FIXED, key):
                raise InputError(f"the encoding 'fixed' evolves only weights: {key} cannot be set")
        return config | FIXED | (Config(disable_rate=0.0, start="minimal") if preset else Config())

    def genome_shape(self, n_inputs: int, n_outputs: int) -> tuple[int, int]:
        return (
            cppn_shape(self.substrate)
            if self.substrate and self.kind == "hyperneat"
            else (n_inputs, n_outputs)
        )

    def structure(self) -> Records | None:
        """For `fixed`, the genes that every genome has, in the order of the substrate's weights."""
        if self.substrate is None or self.kind != "fixed":
            return None
        n_inputs, *hidden, n_outputs = self.substrate.sizes
        nodes = range(n_inputs + 1, n_inputs + 1 + n_outputs + sum(hidden))
        outputs, *between = np.split(np.array(nodes), np.cumsum([n_outputs, *hidden])[:-1])
        layers, bias = [np.arange(n_inputs), *between, outputs], [n_inputs] * self.substrate.bias
        ends = [
            np.meshgrid([*below, *bias], above, indexing="ij")
            for below, above in itertools.pairwise(layers)
        ]
        sources, targets = (
            np.concatenate([pair[end].ravel() for pair in ends]) for end in range(2)
        )
        return wired(nodes, SOFTSIGN, sources, targets)

    def decode(self, genomes: Genomes) -> Wiring:
        """With a substrate, the graph arrays serve only to tell each genome's size."""
        substrate = self.substrate
        if substrate is None:
            return decode(genomes)
        substrate.check_room(genomes.size)
        if self.kind == "hyperneat":
            graph, shape = decode(genomes), (genomes.n_inputs, genomes.n_outputs)
            if shape != cppn_shape(substrate) or graph.networks["recurrent"].any():
                raise InputError(
                    f"{substrate!r} needs a feed-forward CPPN with "
                    f"{cppn_shape(substrate)} inputs and outputs"
                )
            weights = paint(graph, substrate)
        else:
            n_nodes = sum(substrate.sizes[1:])
            if (genomes.lengths != n_nodes + substrate.n_weights).any():
                raise InputError(f"the genome does not have the nodes and links of {substrate!r}")
            graph = decode(genomes.one(0))
            graph = graph._replace(networks=graph.networks.repeat(genomes.size))
            weights = genomes.genes["weight"].reshape(genomes.size, -1)[:, n_nodes:].copy()
        sizes = substrate.sizes
        sheets = Sheets(weights, np.array(sizes), substrate.bias, np.empty(max(sizes[1:])))
        return graph._replace(
            n_inputs=sizes[0],
            n_outputs=sizes[-1],
            most_hidden=sum(sizes[1:-1]),
            all_squashed=False,
            sheets=sheets,
        )


class StoredEncoding(Schema):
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
        return Encoding(
            self.kind,
            Substrate(
                self.layers, bias=self.bias, threshold=self.threshold, max_weight=self.max_weight
            ),
        )


DIRECT = Encoding()

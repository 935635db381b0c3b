"""What a new population starts from: its units, and perhaps a user's genome."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from neat_gym.activations import IDENTITY
from neat_gym.config import Config
from neat_gym.errors import InputError
from neat_gym.evolution.search import INPUT_SIZE, MAX_FIRST_SIZE
from neat_gym.genome import starters
from neat_gym.genome.adoption import sound_genes
from neat_gym.genome.genes import alone
from neat_gym.genome.genome import Genome
from neat_gym.genome.units import Units, input_units
from neat_gym.genome.widening import old_places, widened
from neat_gym.network.encodings import Encoding
from neat_gym.network.mapping import checked_rows
from neat_gym.network.network import Network


def units_for(
    shape: tuple[int, int], inputs_like: ArrayLike | None, config: Config, encoding: Encoding
) -> Units | None:
    """None if the search can work in the user's own."""
    if inputs_like is None and config.output_range is None:
        return None
    if encoding.substrate is not None:
        asked = "inputs_like" if config.output_range is None else "output_range"
        raise InputError(f"{asked} needs the encoding 'direct', not {encoding.kind!r}")
    n_inputs, n_outputs = shape
    units = Units.none(n_inputs, n_outputs)
    if inputs_like is not None:
        rows = checked_rows(inputs_like, n_inputs).astype(np.float64)
        units.centres[:n_inputs], units.factors[:n_inputs] = input_units(rows, INPUT_SIZE)
    if config.output_range is not None:
        low, high = np.array(config.output_range)
        if len(low) not in (1, n_outputs):
            raise InputError(f"output_range has bounds for {len(low)} outputs, not {n_outputs}")
        units.centres[n_inputs + 1 :] = (low + high) / 2
        units.factors[n_inputs + 1 :] = 2 / (high - low)
    return None if units.changes_nothing else units


def fitted_genome(
    start_from: Network | Genome,
    encoding: Encoding,
    shape: tuple[int, int],
    new_inputs: Sequence[int] | None = None,
    new_outputs: Sequence[int] | None = None,
) -> Genome:
    """Its genome, with any inputs and outputs that it lacks. Refuses one that does not fit."""
    genome = start_from.genome if isinstance(start_from, Network) else start_from
    if not isinstance(genome, Genome):
        raise InputError(f"start_from must be a network or a genome, got {type(genome).__name__}")
    if isinstance(start_from, Network) and start_from.encoding.kind != encoding.kind:
        raise InputError(f"start_from is {start_from.encoding.kind!r}, not {encoding.kind!r}")
    old_shape = genome.n_inputs, genome.n_outputs
    n_inputs, n_outputs = encoding.genome_shape(*shape)
    has_lost = n_inputs < genome.n_inputs or n_outputs < genome.n_outputs
    if has_lost or (encoding.substrate and old_shape != (n_inputs, n_outputs)):
        raise InputError(
            f"start_from has {genome.n_inputs} inputs and {genome.n_outputs} outputs, "
            f"not {n_inputs} and {n_outputs}"
        )
    inputs = old_places("inputs", genome.n_inputs, n_inputs, new_inputs)
    outputs = old_places("outputs", genome.n_outputs, n_outputs, new_outputs)
    return widened(genome, (n_inputs, n_outputs), inputs, outputs)


def origin_for(
    shape: tuple[int, int],
    ancestor: Genome | None,
    config: Config,
    encoding: Encoding,
    units: Units | None,
) -> starters.Origin:
    """`ancestor` is a `fitted_genome`."""
    shape = encoding.genome_shape(*shape)
    size = config.population_size or MAX_FIRST_SIZE
    if encoding.substrate and encoding.kind == "fixed":
        starters.check_room(size, encoding.substrate.n_weights)
    if ancestor is None:
        return starters.Origin(*shape, encoding.structure())
    starters.check_room(size, ancestor.n_links)
    packed = alone(sound_genes(ancestor, shape, "start_from"), *shape)
    has_other_outputs = (packed.genes["activation"][: packed.n_outputs] != IDENTITY).any()
    if config.output_range is not None and has_other_outputs:
        raise InputError("with output_range, the outputs of start_from must be 'identity' nodes")
    if units is not None:
        packed = units.to_search(packed)
    return starters.Origin(*shape, starters.renumbered(packed), inherited=True)

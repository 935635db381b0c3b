"""Giving a genome more inputs and outputs, which start with no links."""

from collections.abc import Sequence

import numpy as np

from neat_gym._internal.arrays import Ints, joined
from neat_gym.errors import InputError, whole_number
from neat_gym.genome.genes import GENE, NODE, alone
from neat_gym.genome.genome import Genome
from neat_gym.genome.starters import wired


def old_places(role: str, n_old: int, n_now: int, new: Sequence[int] | None) -> Ints:
    """Where the old inputs or outputs are among today's. With no `new`, the new ones are last."""
    if n_now < n_old:
        raise InputError(f"start_from has {n_old} {role}, but the task has only {n_now}")
    if new is None:
        return np.arange(n_old)
    if np.ndim(new) != 1:
        raise InputError(f"new_{role} must be a list of positions, got {new!r}")
    places = {whole_number(f"each of new_{role}", place, 0, n_now - 1) for place in new}
    if not len(new) == len(places) == n_now - n_old:
        raise InputError(
            f"start_from has {n_old} {role} and the task has {n_now}, so new_{role} must list "
            f"{n_now - n_old} different positions, got {list(new)}"
        )
    return np.delete(np.arange(n_now), list(places))


def widened(genome: Genome, shape: tuple[int, int], inputs: Ints, outputs: Ints) -> Genome:
    """The same network among `shape` inputs and outputs. Its own go to these `old_places`."""
    n_inputs, n_outputs = shape
    if (genome.n_inputs, genome.n_outputs) == shape:
        return genome
    ends = np.concatenate([inputs, [n_inputs], n_inputs + 1 + outputs])
    shift = n_inputs + n_outputs - genome.n_inputs - genome.n_outputs
    genes = genome.packed.genes.copy()
    is_link = genes["kind"] != NODE
    for field, chosen in (("innovation", ...), ("source", is_link), ("target", is_link)):
        old = genes[field][chosen].astype(np.int64)
        genes[field][chosen] = np.where(old < len(ends), ends.take(old, mode="clip"), old + shift)

    no_links = np.empty(0, np.int64)
    output_ids = range(n_inputs + 1, n_inputs + 1 + n_outputs)
    output_genes = wired(output_ids, genes["activation"][0], no_links, no_links)
    output_genes["activation"][outputs] = genes["activation"][: genome.n_outputs]
    genes = joined([output_genes, genes[genome.n_outputs :]], GENE)
    names = {node + shift: name for node, name in genome.names.items()}
    return Genome(alone(genes, n_inputs, n_outputs), names)

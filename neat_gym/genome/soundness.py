"""The rules that a genome from outside must keep, beyond those that `restore_genomes` checks."""

import graphlib
from collections.abc import Callable

import numpy as np

from neat_gym._internal.limits import MAX_WEIGHT
from neat_gym.genome.genes import DELAYED, FORWARD, NODE, Genomes


def check_links(genome: Genomes, name_of: Callable[[int], object] = int) -> None:
    """Raise ValueError unless one genome's links make a network. `name_of` names its nodes."""
    links = genome.genes[genome.genes["kind"] != NODE]

    def ends(position: int) -> str:
        source, target = (name_of(int(links[end][position])) for end in ("source", "target"))
        return f"from {source!r} to {target!r}"

    is_too_large = ~(np.abs(links["weight"]) <= MAX_WEIGHT)
    if is_too_large.any():
        raise ValueError(
            f"the link {ends(is_too_large.argmax())} has a weight that is NaN or beyond "
            f"{MAX_WEIGHT:g}"
        )

    sources = links["source"].astype(np.int64)
    targets = links["target"].astype(np.int64)
    keys = sources << 32 | targets << 1 | (links["kind"] == DELAYED)
    order = keys.argsort()
    is_repeated = np.diff(keys[order]) == 0
    if is_repeated.any():
        raise ValueError(f"two links join the same nodes, {ends(order[is_repeated.argmax()])}")

    # Links from inputs can neither leave an output nor be part of a cycle.
    is_inner = (links["kind"] == FORWARD) & (sources > genome.n_inputs)
    leaves_output = is_inner & (sources <= genome.n_inputs + genome.n_outputs)
    if leaves_output.any():
        raise ValueError(
            f"the link {ends(leaves_output.argmax())} leaves an output, so it must be delayed"
        )
    sorter: graphlib.TopologicalSorter[int] = graphlib.TopologicalSorter()
    for source, target in zip(sources[is_inner].tolist(), targets[is_inner].tolist(), strict=True):
        sorter.add(target, source)
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        cycle = list(map(name_of, error.args[1]))
        raise ValueError(
            f"forward links form a cycle through nodes {cycle}: one of them must be delayed"
        ) from None

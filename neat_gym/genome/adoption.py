"""Taking in a genome that a user's code has made: checking it, and numbering its new genes."""

import numpy as np

from neat_gym._internal.arrays import Records
from neat_gym._internal.jit import kernel
from neat_gym.errors import InputError
from neat_gym.genome.editing import GenomeEditor
from neat_gym.genome.genes import NODE, restore_one
from neat_gym.genome.genome import Genome
from neat_gym.genome.innovations import Innovations, link_number, node_number
from neat_gym.genome.soundness import check_links

_link_number = kernel(link_number)
_node_number = kernel(node_number)


def sound_genes(genome: object, shape: tuple[int, int], maker: str) -> Records:
    """A checked copy of its genes, since kernels trust theirs. Errors name the `maker`."""
    try:
        if isinstance(genome, GenomeEditor):
            genome = genome.build()
        if not isinstance(genome, Genome):
            raise ValueError(f"it is {genome!r}, not a Genome")
        if (genome.n_inputs, genome.n_outputs) != shape:
            raise ValueError(
                f"it has {genome.n_inputs} inputs and {genome.n_outputs} outputs, "
                f"not {shape[0]} and {shape[1]}"
            )
        packed = restore_one(genome.packed.state(), *shape)
        check_links(packed, genome.name_of)
    except (ValueError, TypeError, LookupError) as error:
        raise InputError(f"{maker} gave a broken genome: {error}") from None
    return packed.genes


def adopted(
    genes: Records, parents: list[Records], n_inputs: int, table: Innovations
) -> tuple[Records, Innovations]:
    """The genes with their parents' numbers, and the run's next ones where they are new.

    Also returns the table, which may have been replaced by a larger one.
    """
    old_nodes = set(range(n_inputs + 1))
    old_links: dict[tuple[int, int, int], int] = {}
    for parent in reversed(parents):
        for _, number, source, target, kind, _, _ in parent.tolist():
            if kind == NODE:
                old_nodes.add(number)
            else:
                old_links[source, target, kind] = number

    table = table.with_room(2 * len(genes))
    rows = genes[["innovation", "source", "target", "kind"]].tolist()
    links = [(source, target, kind) for _, source, target, kind in rows if kind != NODE]
    ids = {node: node for node in old_nodes}
    for node, _, _, kind in rows:
        if kind == NODE and node not in old_nodes:
            # A node that splits no link is counted as a split of the first output.
            split = _split_link(node, links, old_links) or n_inputs + 1
            earlier_splits = 0
            while (number := _node_number(table, split, earlier_splits)) in ids.values():
                earlier_splits += 1
            ids[node] = number

    numbered = []
    for number, source, target, kind in rows:
        if kind == NODE:
            numbered.append((ids[number], 0, 0))
        else:
            link = ids[source], ids[target], kind
            numbered.append((old_links.get(link) or _link_number(table, *link), *link[:2]))
    genes = genes.copy()
    genes["innovation"], genes["source"], genes["target"] = np.transpose(numbered)
    return genes.take(genes["innovation"].argsort()), table


def _split_link(
    node: int, links: list[tuple[int, int, int]], old_links: dict[tuple[int, int, int], int]
) -> int | None:
    """The number of the parent's link that a new node stands in, if it does."""
    into = [link for link in links if link[1] == node]
    out_of = [link for link in links if link[0] == node]
    if len(into) != 1 or len(out_of) != 1:
        return None
    source, _, kind = into[0]
    return old_links.get((source, out_of[0][1], kind))

"""The steps of the 2002 algorithm that call a user's `Operators`.

They go genome by genome in Python, and call compiled code for each part that is not replaced.
"""

import functools
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from neat_gym._internal.arrays import Ints, Records
from neat_gym._internal.jit import kernel
from neat_gym.errors import InputError
from neat_gym.evolution.operators import Operators
from neat_gym.evolution.paper import breeding
from neat_gym.evolution.paper.breeding import MAX_NEW_GENES, Parents, Variation
from neat_gym.genome.adoption import adopted, sound_genes
from neat_gym.genome.genes import GENE, Genomes, alone, pack
from neat_gym.genome.genome import Genome
from neat_gym.genome.rng import new_kernel_rng

_draw_pair = kernel(breeding.draw_pair)
_cross = kernel(breeding.cross_pair)
_mutate = kernel(breeding.mutate)


class HookedBreeder:
    """Breeds one generation, as `breed` does. `PaperSearch` makes one where there are operators.

    Afterwards, `variation` holds the innovation table to go on with.
    """

    def __init__(
        self,
        operators: Operators,
        parents: Parents,
        variation: Variation,
        may_grow: bool,
        rng: Generator,
    ) -> None:
        self._operators = operators
        self._parents = parents
        self.variation = variation
        self._may_grow = may_grow
        self._rng = rng
        self._kernel_rng = new_kernel_rng(rng)
        self._shape = parents.genomes.n_inputs, parents.genomes.n_outputs

    def breed(self) -> Genomes:
        parents = self._parents
        pool = parents
        rates = self.variation.rates
        if self._operators.select is not None:
            pool = self._selected()
            rates = rates._replace(parent_share=1.0)
        children = []
        for species, count in enumerate(parents.offspring.tolist()):
            if count and breeding.has_elite(parents, species, rates):
                children.append(self._genes_of(parents.ranking[parents.starts[species]]))
                count -= 1
            for _ in range(count):
                fitter, other = _draw_pair(pool, species, rates, self._kernel_rng)
                genes = self._genes_of(fitter) if fitter == other else self._crossed(fitter, other)
                children.append(self._mutated(genes))
        return pack(children, *self._shape)

    def _selected(self) -> Parents:
        """The parents, with each species' members replaced by those that may breed."""
        parents = self._parents
        pools = []
        for members, count in zip(
            np.split(parents.ranking, parents.starts[1:]), parents.offspring, strict=True
        ):
            positions = [0]  # its champion may still be drawn as another species' mate
            if count:
                genomes = [Genome(parents.genomes.one(member)) for member in members]
                positions = self._operators.selected(genomes, parents.fitness[members], self._rng)
            pools.append(members[sorted(positions)])
        sizes = np.array(list(map(len, pools)))
        starts = sizes.cumsum() - sizes
        return parents._replace(ranking=np.concatenate(pools), starts=starts, sizes=sizes)

    def _genes_of(self, index: int) -> Records:
        return self._parents.genomes.one(index).genes

    def _crossed(self, fitter: int, other: int) -> Records:
        child = self._genes_of(fitter)
        if self._operators.crossover is None:
            genomes = self._parents.genomes
            _cross(genomes, (fitter, other), child, self.variation.rates, self._kernel_rng)
            return child
        return self._child_by("crossover", [child, self._genes_of(other)])

    def _mutated(self, genes: Records) -> Records:
        if self._operators.mutate is not None:
            return self._child_by("mutate", [genes])
        table = self.variation.table.with_room(MAX_NEW_GENES)
        self.variation = self.variation._replace(table=table)
        child = np.zeros(len(genes) + MAX_NEW_GENES, GENE)
        child[: len(genes)] = genes
        return child[: _mutate(child, len(genes), self._shape, self.variation, self._kernel_rng)]

    def _child_by(self, operator: str, parents: list[Records]) -> Records:
        copies = [Genome(alone(genes, *self._shape).one(0)) for genes in parents]
        child = getattr(self._operators, operator)(*copies, self._rng)
        genes = sound_genes(child, self._shape, operator)
        genes, table = adopted(genes, parents, self._shape[0], self.variation.table)
        self.variation = self.variation._replace(table=table)
        if not self._may_grow:
            inherited = np.concatenate([parent["innovation"] for parent in parents])
            if not np.isin(genes["innovation"], inherited).all():
                raise InputError(f"{operator} has added a node or a link, but growth is off")
        return genes


def assigner(
    operators: Operators, genomes: Genomes, representatives: Genomes
) -> Callable[[float], Ints]:
    """What `assign` does at a given threshold, by the user's distance."""
    n_old = representatives.size
    everyone = [
        Genome(group.one(index))
        for group in (representatives, genomes)
        for index in range(group.size)
    ]

    @functools.cache  # steering tries several thresholds
    def distance(a: int, b: int) -> float:
        return operators.distance_between(everyone[a], everyone[b])

    def assign(threshold: float) -> Ints:
        founders = list(range(n_old))
        species_of = []
        for genome in range(n_old, len(everyone)):
            near = (
                species
                for species, founder in enumerate(founders)
                if distance(genome, founder) < threshold
            )
            species_of.append(next(near, len(founders)))
            if species_of[-1] == len(founders):
                founders.append(genome)
        return np.array(species_of)

    return assign

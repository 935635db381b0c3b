"""The search of Stanley and Miikkulainen (2002)."""

import numpy as np
from numpy.random import Generator

from neat_gym._internal.arrays import Floats, Ints, Records, joined
from neat_gym._internal.jit import kernel
from neat_gym._internal.storage import State
from neat_gym.config import Config
from neat_gym.evolution.paper.breeding import MAX_NEW_GENES, Parents, Rates, Variation, breed
from neat_gym.evolution.paper.sharing import apportion, may_breed, shared_fitness
from neat_gym.evolution.paper.speciation import speciate
from neat_gym.evolution.search import Candidates, Feedback
from neat_gym.genome import starters
from neat_gym.genome.genes import NODE, Genomes, restore_genomes
from neat_gym.genome.innovations import Innovations, restore_innovations
from neat_gym.genome.rng import new_kernel_rng

SPECIES = np.dtype(
    [
        ("id", "i8"),
        ("born", "i8"),
        ("best", "f8"),
        ("improved", "i8"),  # the generation that set `best`
        ("nominated", "f8"),  # its champion's fitness when last put forward
    ]
)


class PaperSearch:
    """Generational NEAT with explicit fitness sharing."""

    def __init__(self, config: Config, rng: Generator) -> None:
        self.config, self.rng = config, rng
        self.rates, self.activations = Rates.of(config), starters.activation_codes(config)

    def start(self, origin: starters.Origin) -> None:
        self.generation = self.improved = self.n_founded = 0
        self.best, self.threshold = -np.inf, self.config.threshold
        self.species = np.empty(0, SPECIES)
        self.genomes, self.table = self._first_generation(origin)
        self._speciate(representatives=self.genomes.take([]))

    def _first_generation(self, origin: starters.Origin) -> tuple[Genomes, Innovations]:
        config, size = self.config, self.config.population_size or 0
        n_inputs, n_outputs, genes, inherited = origin
        if genes is None:
            n_hidden = 0 if config.start == "minimal" else config.start_hidden
            genes = starters.fully_wired(n_inputs, n_outputs, n_hidden, self.activations[0], size)
        table = starters.begin_history(genes)
        genomes = starters.copies(genes, size, n_inputs, n_outputs)
        noise = self.rng.uniform(-1, 1, (size, len(genes))) * (genes["kind"] != NODE)
        noise[:, genes["source"] == n_inputs] *= config.inner_weight_scale
        if not inherited:
            noise *= config.weight_range
        else:  # the ancestor itself, then ever more distant variants
            noise *= np.linspace(0, config.perturbation, size)[:, None]
        genomes.genes["weight"] += noise.ravel()
        if not inherited and config.start == "random":
            genomes = starters.thinned(genomes, config.start_hidden, self.rng)
        return genomes, table

    def tell(self, feedback: Feedback) -> Candidates:
        fitness = feedback.fitness
        parents, sizes = self.genomes, np.bincount(self.species_of)
        # Earlier states share the old table, so the kernel gets a copy to write in.
        self.species = joined([self.species], SPECIES)
        ranking = np.lexsort((-fitness, self.species_of))
        starts, top = sizes.cumsum() - sizes, np.empty(len(sizes))
        best_species, nominated = _take_stock(
            self.species, fitness, ranking, starts, top, self.generation
        )
        if top[best_species] > self.best:
            self.best, self.improved = float(top[best_species]), self.generation

        offspring = self._allot(shared_fitness(fitness, self.species_of, sizes), top, best_species)
        self.table = self.table.with_room(len(fitness) * MAX_NEW_GENES)
        self.genomes = breed(
            Parents(parents, fitness, ranking, starts, sizes, offspring, best_species),
            Variation(self.rates, self.activations, self.table),
            new_kernel_rng(self.rng),
        )
        self.generation += 1
        members = ranking[starts + (self.rng.random(len(sizes)) * sizes).astype(np.int64)]
        self._speciate(representatives=parents.take(members))
        nominee = parents.one(ranking[starts[nominated]])
        return Candidates(most_promising=nominee, best_guess=nominee)

    def _allot(self, shares: Floats, top: Floats, best_species: int) -> Ints:
        refocus = self.generation - self.improved > self.config.population_stagnation
        allowed = may_breed(self.species, top, self.generation, refocus, self.config)
        if refocus:  # a fresh start for the population and for the two that refill it
            self.improved = self.species["improved"][allowed] = self.generation
        shares *= allowed
        offspring = apportion(
            shares if shares.any() else allowed.astype(np.float64), self.genomes.size
        )
        if offspring[best_species] == 0:  # the best genome needs its place
            offspring[offspring.argmax()] -= 1
            offspring[best_species] = 1
        return offspring

    def _speciate(self, representatives: Genomes) -> None:
        species_of, sizes, self.threshold = speciate(
            self.genomes, representatives, self.threshold, self.config
        )
        old, self.species = self.species, np.empty(np.count_nonzero(sizes), SPECIES)
        _regroup(old, self.species, sizes, species_of, self.n_founded, self.generation)
        self.species_of, self.n_founded = species_of, self.n_founded + len(sizes) - len(old)

    def start_over(self) -> None:
        """The 2002 algorithm has no such rule."""

    def state(self) -> State:
        return {
            "genomes": self.genomes.state(),
            "innovations": self.table.history,
            "species": self.species,
            "species_of": self.species_of,
            "counters": [self.generation, self.improved, self.n_founded],
            "best": self.best,
            "threshold": self.threshold,
        }

    def restore(self, state: State) -> None:
        self.genomes = restore_genomes(state["genomes"])
        self.table = restore_innovations(state["innovations"], self.genomes)
        self.species = state["species"].astype(SPECIES, casting="equiv")
        self.species_of = state["species_of"].astype(np.int64).reshape(self.genomes.size)
        if not np.array_equal(np.unique(self.species_of), np.arange(len(self.species))):
            raise ValueError("the species do not match the genomes")
        self.generation, self.improved, self.n_founded = state["counters"]
        self.best, self.threshold = state["best"], state["threshold"]


@kernel
def _regroup(
    old: Records, living: Records, sizes: Ints, species_of: Ints, next_id: int, generation: int
) -> None:
    """Fill `living` with the species that have members, and renumber genomes. Spoils `sizes`."""
    place = 0
    for index in range(len(sizes)):
        if index >= len(old):
            new = living[place]
            new.id, new.born, new.improved = next_id + index - len(old), generation, generation
            new.best = new.nominated = -np.inf
        elif sizes[index]:
            living[place] = old[index]
        sizes[index], place = place, place + (sizes[index] > 0)
    for genome in range(len(species_of)):
        species_of[genome] = sizes[species_of[genome]]


@kernel
def _take_stock(
    species: Records, fitness: Floats, ranking: Ints, starts: Ints, top: Floats, generation: int
) -> tuple[int, int]:
    """Put each species' best fitness in `top`, and note its progress.

    Returns the best species, and the one to nominate: the best that has improved since it was last
    nominated, or failing that the best.
    """
    best, nominated = 0, -1
    for index in range(len(species)):
        one = species[index]
        top[index] = fitness[ranking[starts[index]]]
        if top[index] > one.best:
            one.best, one.improved = top[index], generation
        best = index if top[index] > top[best] else best
        if top[index] > one.nominated and (nominated < 0 or top[index] > top[nominated]):
            nominated = index
    nominated = best if nominated < 0 else nominated
    species[nominated].nominated = top[nominated]
    return best, nominated

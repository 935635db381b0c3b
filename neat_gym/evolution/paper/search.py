"""The search of Stanley and Miikkulainen (2002)."""

import numpy as np
from numpy.random import Generator

from neat_gym._internal.arrays import Floats, Ints, Records, joined
from neat_gym._internal.jit import kernel
from neat_gym._internal.storage import State
from neat_gym.config import Config
from neat_gym.errors import InputError
from neat_gym.evolution.operators import Operators
from neat_gym.evolution.paper.breeding import MAX_NEW_GENES, Parents, Rates, Variation, breed
from neat_gym.evolution.paper.hooks import HookedBreeder, assigner
from neat_gym.evolution.paper.sharing import apportion, may_breed, shared_fitness
from neat_gym.evolution.paper.speciation import speciate
from neat_gym.evolution.search import SPECIES_ROW, Candidates, Feedback, Request, SpeciesTable
from neat_gym.genome import starters
from neat_gym.genome.genes import NODE, Genomes, restore_genomes
from neat_gym.genome.innovations import Innovations, restore_innovations
from neat_gym.genome.mutation import onward_kind
from neat_gym.genome.rng import new_kernel_rng

SPECIES = np.dtype(
    [
        *SPECIES_ROW.descr,
        ("improved", "i8"),  # the generation from which its stagnation is counted
        ("nominated", "f8"),  # its champion's fitness when that was last a candidate
    ]
)


class PaperSearch:
    """The search of the preset "paper": generational NEAT with explicit fitness sharing.

    `Population` calls it. Each generation it allots offspring, breeds them and speciates them.
    """

    whitens_inputs = False

    def __init__(self, config: Config, rng: Generator, operators: Operators) -> None:
        if operators.distance is not None and not config.speciation:
            raise InputError("with speciation off, there is no use for the operator distance")
        self.config = config
        self.operators = operators
        self.rng = rng
        self.rates = Rates.of(config)
        self.activations = starters.activation_codes(config)
        self.generation = 0
        self.threshold = config.threshold
        self.species = np.empty(0, SPECIES)
        self.n_founded = 0
        """How many species there have been, which is the id of the next."""
        self.best_fitness = -np.inf
        self.last_improved = 0
        """The generation from which the whole population's stagnation is counted."""

    def start(self, origin: starters.Origin) -> None:
        self.genomes, self.table = self._first_generation(origin)
        self._speciate(representatives=self.genomes.take([]), bred_in=None)

    def _first_generation(self, origin: starters.Origin) -> tuple[Genomes, Innovations]:
        config = self.config
        size = config.population_size or 0
        n_inputs, n_outputs, genes, inherited = origin
        if genes is None:
            genes = self._starting_genes(n_inputs, n_outputs, size)
        table = starters.begin_history(genes)
        genomes = starters.copies(genes, size, n_inputs, n_outputs)

        noise = self.rng.uniform(-1, 1, (size, len(genes))) * (genes["kind"] != NODE)
        from_bias = genes["source"] == n_inputs
        noise[:, from_bias] *= config.inner_weight_scale
        if inherited:  # the ancestor itself, then ever more distant variants
            noise *= np.linspace(0, config.perturbation, size)[:, None]
        else:
            noise *= config.weight_range
        genomes.genes["weight"] += noise.ravel()
        if not inherited and config.start == "random":
            genomes = starters.thinned(genomes, config.start_hidden, self.rng)
        return genomes, table

    def _starting_genes(self, n_inputs: int, n_outputs: int, count: int) -> Records:
        config = self.config
        n_hidden = 0 if config.start == "minimal" else config.start_hidden
        genes = starters.first_structure(n_inputs, n_outputs, n_hidden, config, count)
        last_output = n_inputs + n_outputs
        genes["kind"][genes["source"] > last_output] = onward_kind(config.synchronous)
        if n_hidden and not config.start_direct:
            from_input = (genes["kind"] != NODE) & (genes["source"] < n_inputs)
            genes = genes[~(from_input & (genes["target"] <= last_output))]
        return genes

    def request(self) -> Request:
        return Request()

    def tell(self, feedback: Feedback) -> Candidates:
        fitness = feedback.fitness
        parents = self.genomes
        sizes = np.bincount(self.species_of)
        starts = sizes.cumsum() - sizes
        ranking = np.lexsort((-fitness, self.species_of))

        # Earlier states share the species array, so the kernel gets a copy to write in.
        self.species = joined([self.species], SPECIES)
        top_fitness = np.empty(len(sizes))
        best_species, nominated_species = _record_progress(
            self.species, fitness, ranking, starts, top_fitness, self.generation
        )
        if top_fitness[best_species] > self.best_fitness:
            self.best_fitness = float(top_fitness[best_species])
            self.last_improved = self.generation

        shares = shared_fitness(fitness, self.species_of, sizes)
        offspring = self._allot_offspring(shares, top_fitness, best_species)
        self._breed(Parents(parents, fitness, ranking, starts, sizes, offspring, best_species))
        self.generation += 1

        # A random member of each species represents it to the next generation.
        random_ranks = (self.rng.random(len(sizes)) * sizes).astype(np.int64)
        bred_in = np.arange(len(sizes)).repeat(offspring)
        self._speciate(parents.take(ranking[starts + random_ranks]), bred_in)
        nominee = parents.one(ranking[starts[nominated_species]])
        return Candidates(most_promising=nominee, best_guess=nominee)

    def _breed(self, parents: Parents) -> None:
        config = self.config
        operators = self.operators
        self.table = self.table.with_room(parents.genomes.size * MAX_NEW_GENES)
        self.table.forget()  # only changes within one generation share a number
        fixed_outputs = config.output_range is not None
        variation = Variation(
            self.rates, self.activations, config.synchronous, fixed_outputs, self.table
        )
        if operators.select or operators.mutate or operators.crossover:
            breeder = HookedBreeder(operators, parents, variation, config.growth, self.rng)
            self.genomes = breeder.breed()
            self.table = breeder.variation.table
        else:
            self.genomes = breed(parents, variation, new_kernel_rng(self.rng))

    def _allot_offspring(self, shares: Floats, top_fitness: Floats, best_species: int) -> Ints:
        """How many children each species gets."""
        refocus = self.generation - self.last_improved > self.config.population_stagnation
        allowed = may_breed(self.species, top_fitness, self.generation, refocus, self.config)
        if refocus:  # count stagnation anew, for the population and the two species that refill it
            self.last_improved = self.generation
            self.species["improved"][allowed] = self.generation
        shares *= allowed
        if not shares.any():
            shares = allowed.astype(np.float64)
        offspring = apportion(shares, self.genomes.size)
        if offspring[best_species] == 0:  # the best genome always survives
            offspring[offspring.argmax()] -= 1
            offspring[best_species] = 1
        return offspring

    def _speciate(self, representatives: Genomes, bred_in: Ints | None) -> None:
        """Sort `genomes` into species. Those that get no members die out."""
        assign_at = None
        if self.operators.distance is not None:
            assign_at = assigner(self.operators, self.genomes, representatives)
        species_of, sizes, self.threshold = speciate(
            self.genomes, representatives, self.threshold, self.config, bred_in, assign_at
        )
        old = self.species
        self.species = np.empty(np.count_nonzero(sizes), SPECIES)
        _list_living(old, self.species, sizes, species_of, self.n_founded, self.generation)
        self.species_of = species_of
        self.n_founded += len(sizes) - len(old)

    def species_table(self) -> SpeciesTable:
        return SpeciesTable(self.species, self.species_of)

    def start_over(self) -> None:
        """Does nothing: the 2002 algorithm has no such rule."""

    def forget_fitness(self) -> None:
        """Stagnation is counted anew, for the population and for each species."""
        self.best_fitness = -np.inf
        self.last_improved = self.generation
        self.species = self.species.copy()  # earlier states share the array
        self.species["best"] = -np.inf
        self.species["nominated"] = -np.inf
        self.species["improved"] = self.generation

    def state(self) -> State:
        return {
            "genomes": self.genomes.state(),
            "innovations": self.table.history,
            "species": self.species,
            "species_of": self.species_of,
            "threshold": self.threshold,
            "generation": self.generation,
            "n_founded": self.n_founded,
            "best_fitness": self.best_fitness,
            "last_improved": self.last_improved,
        }

    def restore(self, state: State) -> None:
        self.genomes = restore_genomes(state["genomes"])
        self.table = restore_innovations(state["innovations"], self.genomes)
        self.species = state["species"].astype(SPECIES, casting="equiv")
        self.species_of = state["species_of"].astype(np.int64).reshape(self.genomes.size)
        if not np.array_equal(np.unique(self.species_of), np.arange(len(self.species))):
            raise ValueError("the species do not match the genomes")
        self.threshold = state["threshold"]
        self.generation = state["generation"]
        self.n_founded = state["n_founded"]
        self.best_fitness = state["best_fitness"]
        self.last_improved = state["last_improved"]


@kernel
def _list_living(
    old: Records, living: Records, sizes: Ints, species_of: Ints, next_id: int, generation: int
) -> None:
    """Fill `living` with the species that have members, and renumber `species_of` to match.

    A kernel cannot allocate, so `sizes` is overwritten with each species' new position.
    """
    position = 0
    for index in range(len(sizes)):
        if index >= len(old):
            new = living[position]
            new.id = next_id + index - len(old)
            new.born = new.improved = generation
            new.best = new.nominated = -np.inf
        elif sizes[index]:
            living[position] = old[index]
        has_members = sizes[index] > 0
        sizes[index] = position
        position += has_members
    for genome in range(len(species_of)):
        species_of[genome] = sizes[species_of[genome]]


@kernel
def _record_progress(
    species: Records,
    fitness: Floats,
    ranking: Ints,
    starts: Ints,
    top_fitness: Floats,
    generation: int,
) -> tuple[int, int]:
    """Put each species' best fitness of this generation in `top_fitness`, and update its record.

    Returns the best species, and the one whose champion is to be the candidate. That is the best
    one that has improved since it last gave the candidate, or the best of all if none has.
    """
    best = 0
    nominated = -1
    for index in range(len(species)):
        record = species[index]
        top = fitness[ranking[starts[index]]]
        top_fitness[index] = top
        if top > record.best:
            record.best = top
            record.improved = generation
        if top > top_fitness[best]:
            best = index
        if top > record.nominated and (nominated < 0 or top > top_fitness[nominated]):
            nominated = index
    if nominated < 0:
        nominated = best
    species[nominated].nominated = top_fitness[nominated]
    return best, nominated

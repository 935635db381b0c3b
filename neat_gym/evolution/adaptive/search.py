"""The default search: NEAT whose species learn how to mutate their weights.

A species is evaluated for as long as it improves. When it stalls it goes dormant, and a new one
takes its place. That one either grows from the leader, which is the best dormant species, or makes
a fresh start. docs/algorithm.md has the reasons and the measurements.
"""

import math

import numpy as np
from numpy.random import Generator

from neat_gym._internal.arrays import Floats, Records
from neat_gym._internal.storage import State
from neat_gym.config import Config
from neat_gym.evolution.adaptive.founding import Founder
from neat_gym.evolution.adaptive.gaussian import Sample, restore_sample, sample
from neat_gym.evolution.adaptive.growth import Grower
from neat_gym.evolution.adaptive.species import SpeciesState, quantile
from neat_gym.evolution.assignment import assign
from neat_gym.evolution.search import (
    MAX_FIRST_SIZE,
    SPECIES_ROW,
    Candidates,
    Feedback,
    SpeciesTable,
)
from neat_gym.genome import starters
from neat_gym.genome.crossover import crossed
from neat_gym.genome.distance import Metric
from neat_gym.genome.genes import GENE, NODE, Genomes, alone, pack, restore_genomes
from neat_gym.genome.innovations import Innovations, restore_innovations
from neat_gym.genome.rng import new_kernel_rng

MIN_INPUTS_FOR_A_BIAS = 10
"""With fewer inputs, a bias slows a symmetric task severalfold, so it is left for growth to add."""
GENOMES_PER_SPECIES = 50
"""A `population_size` that the user sets is split into species of at least this size."""
MAX_ACTIVE = 4
MAX_DORMANT = 8
LEAD_MARGIN = 2.0
"""Taking the lead needs this many times the improvement that keeps a species active."""
FAILURES_PER_NODE = 6
"""After this many species in a row fail to take the lead, growth may add one more node at once."""
MAX_NEW_NODES = 4
CROSSOVER_RATE = 0.2
"""The chance that a renewed attempt to grow the leader first crosses it with another species."""
FIRST_STRUCTURE_RATE = 0.12
"""The chance that a fresh start has the run's first structure, in case growth took a wrong turn."""
MEMORY_RATE = 0.5
"""The chance that growth adds delayed links instead of nodes, where they are allowed."""


class AdaptiveSearch:
    """The default `Search`: each species is one structure, whose weights CMA-ES adapts.

    `Population` calls it. It decides which species are evaluated, and what follows one that stalls.
    """

    def __init__(self, config: Config, rng: Generator) -> None:
        self.config = config
        self.rng = rng
        self.generation = 0
        self.active: list[SpeciesState] = []
        """The species that are being evaluated, oldest first."""
        self.samples: list[Sample] = []
        """For each active species, the samples that its part of `genomes` was made from."""
        self.dormant: list[SpeciesState] = []
        """Stalled species, the leader first. No two are within the compatibility threshold."""
        self.failures = 0
        """How many species in a row have stalled without taking the lead."""
        self.baseline = math.nan
        """A poor fitness from early in the run, from which progress is measured."""

    def start(self, origin: starters.Origin) -> None:
        genes = self._minimal_genes(origin) if origin.genes is None else origin.genes
        genes = genes[genes["enabled"]]
        self._set_up(origin.n_inputs, origin.n_outputs, starters.begin_history(genes))
        if self.config.recurrent is True:
            genes = self.grower.with_self_loops(genes)
        if (genes["kind"] == NODE).all():  # a Gaussian needs at least one weight
            genes = self.grower.with_biases(genes)
        self.first_structure = genes

        found = self.founder.from_ancestor if origin.inherited else self.founder.fresh
        self.active = [found(genes, size, self.generation) for size in self._first_sizes()]
        self._draw_samples()
        if origin.inherited:  # make the first genome the ancestor itself
            self.samples[0].draws[0] = 0.0
            self.samples[0].moves[0] = 0.0
        self._build_genomes()

    def _set_up(self, n_inputs: int, n_outputs: int, table: Innovations) -> None:
        self.shape = (n_inputs, n_outputs)
        activations = starters.activation_codes(self.config)
        self.grower = Grower(n_inputs, n_outputs, table, activations, self.rng)
        self.founder = Founder(self.grower, self.rng)

    def _minimal_genes(self, origin: starters.Origin) -> Records:
        """Every input linked to every output, with no hidden nodes."""
        genes = starters.fully_wired(
            origin.n_inputs,
            origin.n_outputs,
            n_hidden=0,
            activation=starters.activation_codes(self.config)[0],
            count=self.config.population_size or MAX_FIRST_SIZE,
        )
        if self.config.growth and origin.n_inputs < MIN_INPUTS_FOR_A_BIAS:
            bias = origin.n_inputs
            genes = genes[genes["source"] != bias]
        return genes

    def _first_sizes(self) -> list[int | None]:
        """The size of each of the first species. None leaves it to the founder."""
        total = self.config.population_size
        if total is None:
            return [None]
        n_active = min(max(total // GENOMES_PER_SPECIES, 1), MAX_ACTIVE)
        size, remainder = divmod(total, n_active)
        return [size + (index < remainder) for index in range(n_active)]

    def _draw_samples(self) -> None:
        self.samples = [sample(species.gaussian, species.size, self.rng) for species in self.active]

    def _build_genomes(self) -> None:
        """Make a genome from each sample, species after species."""
        sizes = [species.size for species in self.active]
        lengths = np.array([len(species.genes) for species in self.active]).repeat(sizes)
        offsets = np.zeros(len(lengths) + 1, np.int64)
        lengths.cumsum(out=offsets[1:])
        genes = np.empty(offsets[-1], GENE)
        first = 0
        for species, samples in zip(self.active, self.samples, strict=True):
            species.write_genomes(samples.moves, genes[offsets[first] :])
            first += species.size
        self.genomes = Genomes(genes, offsets, *self.shape)

    def tell(self, feedback: Feedback) -> Candidates:
        fitness = feedback.fitness
        if not math.isfinite(self.baseline):
            poor = quantile(np.sort(fitness), 0.25)
            self.baseline = poor if math.isfinite(poor) else float(fitness.max())
        updated = self._updated_species(fitness)
        fittest = max(updated, key=lambda species: species.smoothed_fitness)
        candidates = Candidates(
            most_promising=self.genomes.one(int(fitness.argmax())),
            best_guess=alone(fittest.mean_genes, *self.shape),
        )

        self.generation += 1
        self.active = [self._successor(one) if one.stalled else one for one in updated]
        self.active.sort(key=lambda species: species.id)
        self._draw_samples()
        self._build_genomes()
        return candidates

    def _updated_species(self, fitness: Floats) -> list[SpeciesState]:
        """Each active species, after learning from its own genomes' fitness."""
        updated = []
        first = 0
        for species, samples in zip(self.active, self.samples, strict=True):
            own_fitness = fitness[first : first + species.size]
            updated.append(species.updated(samples, own_fitness, self.baseline))
            first += species.size
        return updated

    def _successor(self, stalled: SpeciesState) -> SpeciesState:
        """Make a stalled species dormant, and return the one that takes its place.

        Growth goes on while it takes the lead. Otherwise growth and fresh starts take turns.
        """
        leads = not self.dormant or stalled.beats(
            self.dormant[0].smoothed_fitness, self.baseline, LEAD_MARGIN
        )
        self.failures = 0 if leads else self.failures + 1
        self._make_dormant(stalled, leads)
        leader = self.dormant[0]
        size = self._size_after(stalled)

        if leads or not stalled.inherited:
            genes = leader.mean_genes
            if not leads and len(self.dormant) > 1 and self.rng.random() < CROSSOVER_RATE:
                mate = self.dormant[self.rng.integers(1, len(self.dormant))]
                genes = crossed(genes, mate.mean_genes, new_kernel_rng(self.rng))
            return self.founder.from_parent(self._grown(genes), leader, size, self.generation)

        self.founder.restarts += 1
        if self.rng.random() < FIRST_STRUCTURE_RATE:
            genes = self.first_structure
        else:
            genes = self._grown(leader.genes)
        return self.founder.fresh(genes, size, self.generation)

    def _size_after(self, replaced: SpeciesState) -> int | None:
        """A population size that the user set must be kept. Otherwise the founder chooses."""
        return replaced.size if self.config.population_size else None

    def _make_dormant(self, stalled: SpeciesState, leads: bool) -> None:
        """Of dormant species within the compatibility threshold of each other, the better stays."""
        leader, *others = [stalled, *self.dormant] if leads else [*self.dormant, stalled]
        ranked = [leader, *sorted(others, key=lambda species: -species.smoothed_fitness)]
        means = pack([species.mean_genes for species in ranked], *self.shape)
        niches = assign(means, means.take([]), Metric.of(self.config), self.config.threshold)
        _, best_of_each_niche = np.unique(niches, return_index=True)
        self.dormant = [ranked[index] for index in best_of_each_niche[:MAX_DORMANT]]

    def _grown(self, genes: Records) -> Records:
        """`genes` with more structure: either delayed links, or hidden nodes and biases."""
        if not self.config.growth:
            return genes
        if self.config.recurrent and self.rng.random() < MEMORY_RATE:
            with_memory = self.grower.with_memory(genes)
            if len(with_memory) > len(genes):
                return with_memory
        max_nodes = min(1 + self.failures // FAILURES_PER_NODE, MAX_NEW_NODES)
        for _ in range(1 + self.rng.integers(max_nodes)):
            genes = self.grower.with_node(genes)
        return self.grower.with_biases(genes)

    def species_table(self) -> SpeciesTable:
        rows = [(species.id, species.born, species.best_fitness) for species in self.active]
        sizes = [species.size for species in self.active]
        return SpeciesTable(np.array(rows, SPECIES_ROW), np.arange(len(sizes)).repeat(sizes))

    def start_over(self) -> None:
        """Drop every species, and make a fresh start from the first structure."""
        self.dormant = []
        self.failures = 0
        self.active = [
            self.founder.fresh(self.first_structure, self._size_after(species), self.generation)
            for species in self.active
        ]
        self._draw_samples()
        self._build_genomes()

    def forget_fitness(self) -> None:
        """Dormant species stay as mates for crossover, but rank below any that stalls later."""
        self.active = [species.without_fitness() for species in self.active]
        self.dormant = [species.without_fitness() for species in self.dormant]
        self.failures = 0
        self.baseline = math.nan

    def state(self) -> State:
        return {
            "first_structure": alone(self.first_structure, *self.shape).state(),
            "innovations": self.grower.table.history,
            "founder": self.founder.state(),
            "active": [species.state() for species in self.active],
            "dormant": [species.state() for species in self.dormant],
            "samples": [samples._asdict() for samples in self.samples],
            "generation": self.generation,
            "failures": self.failures,
            "baseline": self.baseline,
        }

    def restore(self, state: State) -> None:
        first = restore_genomes(state["first_structure"])
        shape = (first.n_inputs, first.n_outputs)
        self.first_structure = first.genes
        self.active = [SpeciesState.from_state(species, *shape) for species in state["active"]]
        self.dormant = [SpeciesState.from_state(species, *shape) for species in state["dormant"]]
        structures = [first.genes, *(species.genes for species in self.active + self.dormant)]
        self._set_up(*shape, restore_innovations(state["innovations"], pack(structures, *shape)))
        self.founder.restore(state["founder"])
        self.samples = [
            restore_sample(samples, species.gaussian, species.size)
            for species, samples in zip(self.active, state["samples"], strict=True)
        ]
        self.generation = state["generation"]
        self.failures = state["failures"]
        self.baseline = state["baseline"]
        self._build_genomes()

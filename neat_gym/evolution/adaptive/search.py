"""The default search: NEAT whose species learn how to mutate their weights.

A species gets evaluations for as long as it improves. When it stalls it goes dormant, and its
place goes to a new one that either grows from the leader or starts afresh. docs/algorithm.md has
the reasons and the measurements.
"""

import math

import numpy as np
from numpy.random import Generator

from neat_gym._internal.arrays import Records, shaped
from neat_gym._internal.storage import State
from neat_gym.config import Config
from neat_gym.evolution.adaptive.gaussian import Gaussian, Sample, sample
from neat_gym.evolution.adaptive.growth import Grower
from neat_gym.evolution.adaptive.species import SpeciesState, quantile
from neat_gym.evolution.assignment import assign
from neat_gym.evolution.search import Candidates, Feedback
from neat_gym.genome import starters
from neat_gym.genome.crossover import crossed
from neat_gym.genome.distance import Metric
from neat_gym.genome.genes import GENE, NODE, Genomes, alone, pack, restore_genomes
from neat_gym.genome.innovations import Innovations, restore_innovations
from neat_gym.genome.rng import new_kernel_rng

SPECIES = np.dtype([("id", "i8"), ("born", "i8"), ("best", "f8")])
FEWEST_INPUTS_FOR_A_BIAS = 10
"""Among fewer, a bias slows a symmetric task severalfold, so it waits for growth."""
MOST_BASE_SIZE = 48
SIZE_GROWTH, MOST_SIZE_GROWTH = 1.2, 8.0
"""Each fresh start samples more genomes, which sees past more noise and more local optima."""
GENOMES_PER_SPECIES, MOST_ACTIVE = 50, 4
"""How a `population_size` that the user sets is shared out."""
MOST_DORMANT = 8
REHEAT = 0.25
"""The share of a typical weight by which a grown species varies its inherited weights anew."""
FAILURES_PER_NODE, MOST_NEW_NODES = 6, 4
"""After this many species in a row fail to take the lead, growth may add one more node at once."""
SPECIES_PER_FINENESS, FINEST = 6, 1e-4
ANCESTOR_HEAT = 0.15
CROSSOVER_RATE, FALLBACK_RATE, MEMORY_RATE = 0.2, 0.12, 0.5


class AdaptiveSearch:
    def __init__(self, config: Config, rng: Generator) -> None:
        self.config, self.rng = config, rng

    def start(self, origin: starters.Origin) -> None:
        n_inputs, n_outputs, genes, inherited = origin
        activation, total = starters.activation_codes(self.config)[0], self.config.population_size
        if genes is None:
            genes = starters.fully_wired(
                n_inputs, n_outputs, 0, activation, total or MOST_BASE_SIZE
            )
            if self.config.growth and n_inputs < FEWEST_INPUTS_FOR_A_BIAS:
                genes = genes[genes["source"] != n_inputs]
        genes = genes[genes["enabled"]]
        self._set_up(n_inputs, n_outputs, starters.begin_history(genes))
        if self.config.recurrent is True:
            genes = self.grower.with_self_loops(genes)
        self.first = genes if (genes["kind"] != NODE).any() else self.grower.with_biases(genes)
        self.generation = self.n_founded = self.failures = self.restarts = 0
        self.baseline = math.nan
        """A poor fitness from early on, against which progress is measured."""
        self.dormant: list[SpeciesState] = []
        """Stalled species, one to a niche, the leader first."""
        n_active = min(max((total or 0) // GENOMES_PER_SPECIES, 1), MOST_ACTIVE)
        sizes = [len(range(place, total, n_active)) if total else None for place in range(n_active)]
        if not inherited:
            self.active = [self._afresh(self.first, size) for size in sizes]
        else:
            self.active = [self._inheriting(self.first, None, size) for size in sizes]
        self.tried = self._sample()
        if inherited:
            self.tried[0].draws[0] = self.tried[0].moves[0] = 0.0
        self._build()

    def _set_up(self, n_inputs: int, n_outputs: int, table: Innovations) -> None:
        self.shape = n_inputs, n_outputs
        self.grower = Grower(
            n_inputs, n_outputs, table, starters.activation_codes(self.config), self.rng
        )

    def _sample(self) -> list[Sample]:
        return [sample(species.gaussian, species.size, self.rng) for species in self.active]

    def _build(self) -> None:
        """Make the genomes that `tried` stands for."""
        sizes = [species.size for species in self.active]
        offsets = np.zeros(sum(sizes) + 1, np.int64)
        np.array([len(one.genes) for one in self.active]).repeat(sizes).cumsum(out=offsets[1:])
        self.genomes, first = Genomes(np.empty(offsets[-1], GENE), offsets, *self.shape), 0
        for species, tried in zip(self.active, self.tried, strict=True):
            species.write(tried.moves, self.genomes.genes[offsets[first] :])
            first += species.size
        self.species = np.array(
            [(species.id, species.born, species.best) for species in self.active], SPECIES
        )
        self.species_of = np.arange(len(sizes)).repeat(sizes)

    def tell(self, feedback: Feedback) -> Candidates:
        fitness = feedback.fitness
        if not math.isfinite(self.baseline):
            poor = quantile(np.sort(fitness), 0.25)
            self.baseline = poor if math.isfinite(poor) else float(fitness.max())
        learned, first = [], 0
        for species, tried in zip(self.active, self.tried, strict=True):
            own, first = fitness[first : first + species.size], first + species.size
            learned.append(species.learned(tried, own, self.baseline))
        leader = max(learned, key=lambda species: species.level)
        candidates = Candidates(
            most_promising=self.genomes.one(int(fitness.argmax())),
            best_guess=alone(leader.centre, *self.shape),
        )
        self.generation += 1
        self.active = [
            self._successor(species) if species.stalled else species for species in learned
        ]
        self.active.sort(key=lambda species: species.id)
        self.tried = self._sample()
        self._build()
        return candidates

    def start_over(self) -> None:
        self.dormant, self.failures = [], 0
        self.active = [self._afresh(self.first, self._fixed_size(one)) for one in self.active]
        self.tried = self._sample()
        self._build()

    def _fixed_size(self, replaced: SpeciesState) -> int | None:
        """A population size that the user set must be kept. Otherwise the new species chooses."""
        return replaced.size if self.config.population_size else None

    def _successor(self, stalled: SpeciesState) -> SpeciesState:
        """Keep growing while that takes the lead. Otherwise grow and start afresh by turns."""
        leads = not self.dormant or stalled.beats(self.dormant[0].level, self.baseline, margin=2.0)
        self.failures = 0 if leads else self.failures + 1
        self._retire(stalled, leads)
        leader, size = self.dormant[0], self._fixed_size(stalled)
        if leads or not stalled.grown:
            genes = leader.centre
            if not leads and len(self.dormant) > 1 and self.rng.random() < CROSSOVER_RATE:
                mate = self.dormant[self.rng.integers(1, len(self.dormant))]
                genes = crossed(genes, mate.centre, new_kernel_rng(self.rng))
            return self._inheriting(self._grown(genes), leader, size)
        self.restarts += 1
        # Growth can lead away from what the task wants, so the first structure keeps getting turns.
        return self._afresh(
            self.first if self.rng.random() < FALLBACK_RATE else self._grown(leader.genes), size
        )

    def _retire(self, stalled: SpeciesState, leads: bool) -> None:
        """Of dormant species within the compatibility threshold of each other, the better stays."""
        everyone = [stalled, *self.dormant] if leads else [*self.dormant, stalled]
        everyone[1:] = sorted(everyone[1:], key=lambda species: -species.level)
        centres = pack([species.centre for species in everyone], *self.shape)
        niches = assign(centres, centres.take([]), Metric.of(self.config), self.config.threshold)
        self.dormant = [
            everyone[first] for first in np.unique(niches, return_index=True)[1][:MOST_DORMANT]
        ]

    def _grown(self, genes: Records) -> Records:
        if not self.config.growth:
            return genes
        if self.config.recurrent and self.rng.random() < MEMORY_RATE:
            with_memory = self.grower.with_memory(genes)
            if len(with_memory) > len(genes):
                return with_memory
        most_nodes = min(1 + self.failures // FAILURES_PER_NODE, MOST_NEW_NODES)
        for _ in range(1 + self.rng.integers(most_nodes)):
            genes = self.grower.with_node(genes)
        return self.grower.with_biases(genes)

    def _afresh(self, genes: Records, size: int | None) -> SpeciesState:
        """Hidden nodes start as random features: at zero they would all be alike, and useless."""
        spreads = self.grower.weight_scales(genes)
        into_hidden = genes["target"][genes["kind"] != NODE] > sum(self.shape)
        mean = into_hidden * spreads * self.rng.standard_normal(len(spreads))
        return self._found(genes, Gaussian.around(mean, spreads**2), size, 1.0, grown=False)

    def _inheriting(
        self, genes: Records, parent: SpeciesState | None, size: int | None
    ) -> SpeciesState:
        """Links that the parent has, by innovation number, bring what it learned about them."""
        links, variances = genes[genes["kind"] != NODE], self.grower.weight_scales(genes) ** 2
        mean = links["weight"].copy()
        if parent is None:
            gaussian = Gaussian.around(mean, ANCESTOR_HEAT**2 * variances)
            return self._found(genes, gaussian, size, 1.0, grown=True)
        # Ever more of the later species polish, where the early ones only explore.
        fineness = max((1 - self.rng.random()) ** (self.n_founded / SPECIES_PER_FINENESS), FINEST)
        places = links["innovation"].searchsorted(
            parent.genes["innovation"][parent.genes["kind"] != NODE]
        )
        variances[places] *= REHEAT**2
        gaussian = Gaussian.around(mean, fineness**2 * variances).plus(parent.gaussian, places)
        return self._found(genes, gaussian, size, fineness, grown=True)

    def _found(
        self, genes: Records, gaussian: Gaussian, size: int | None, fineness: float, grown: bool
    ) -> SpeciesState:
        n_weights = len(gaussian.mean)
        if size is None:
            base = max(4 + 3 * math.log(n_weights), min(n_weights, MOST_BASE_SIZE))
            size = int(
                base * SIZE_GROWTH ** min(self.restarts, math.log(MOST_SIZE_GROWTH, SIZE_GROWTH))
            )
        spread = math.sqrt(np.mean(self.grower.weight_scales(genes) ** 2))
        self.n_founded += 1
        return SpeciesState(
            self.n_founded - 1, self.generation, genes, gaussian, size, spread, fineness, grown
        )

    def state(self) -> State:
        return {
            "first": alone(self.first, *self.shape).state(),
            "innovations": self.grower.table.history,
            "active": [species.state() for species in self.active],
            "dormant": [species.state() for species in self.dormant],
            "tried": self.tried,
            "counters": [self.generation, self.n_founded, self.failures, self.restarts],
            "baseline": self.baseline,
        }

    def restore(self, state: State) -> None:
        first = restore_genomes(state["first"])
        self.first, shape = first.genes, (first.n_inputs, first.n_outputs)
        self.active, self.dormant = (
            [SpeciesState.from_state(one, *shape) for one in state[key]]
            for key in ("active", "dormant")
        )
        structures = [self.first, *(species.genes for species in self.active + self.dormant)]
        self._set_up(*shape, restore_innovations(state["innovations"], pack(structures, *shape)))
        self.tried = [
            Sample(*(shaped(part, species.size, len(species.gaussian.mean)) for part in tried))
            for species, tried in zip(self.active, state["tried"], strict=True)
        ]
        self.generation, self.n_founded, self.failures, self.restarts = state["counters"]
        self.baseline = state["baseline"]
        self._build()

"""One species of the adaptive search: a structure, and a distribution over its weights."""

import math
from typing import NamedTuple

import numpy as np

from neat_gym._internal.arrays import Floats, Records
from neat_gym._internal.jit import kernel
from neat_gym._internal.storage import State
from neat_gym.evolution.adaptive import cma
from neat_gym.evolution.adaptive.gaussian import Gaussian, Sample, restore_gaussian
from neat_gym.genome.genes import GENE, NODE, alone, restore_genomes

MIN_STEP = 0.07
"""As a share of a typical weight. Without it, a species fine-tunes one lucky controller forever."""
MAX_STEP = 1.3
"""As a share of a typical weight. Without it, weights grow until the nodes saturate."""
MIN_IMPROVEMENT = 0.03
"""The share of the run's progress so far by which fitness must rise to count as better."""
SMOOTHING = 0.3
"""The weight of the latest generation in a species' smoothed fitness."""
MAX_PATIENCE = 60
"""The most generations without improvement that a species is allowed for its number of weights."""
PATIENCE_PER_AGE = 0.25
"""An old species may go this share of its age without improvement, if that is longer."""


class SpeciesState(NamedTuple):
    """A network structure, a Gaussian over its weights, and a record of its progress.

    `Founder` makes one, and `AdaptiveSearch` replaces it with an updated copy every generation.
    """

    id: int
    born: int
    genes: Records
    """The structure. The weights in it are not used: they come from `gaussian`."""
    gaussian: Gaussian
    size: int
    """How many genomes it has in each generation."""
    weight_scale: float
    """The size of a typical weight in this structure."""
    step_scale: float
    """A factor on MIN_STEP and MIN_IMPROVEMENT: 1 to explore, and less to fine-tune."""
    inherited: bool
    """Whether it began from a parent's weights, and not from a fresh start."""

    # The fields with defaults are the record of its progress.
    age: int = 0
    """How many generations it has been evaluated for."""
    best_fitness: float = -math.inf
    smoothed_fitness: float = -math.inf
    """The upper quartile of its genomes' fitness, as a moving average over generations."""
    peak_fitness: float = -math.inf
    """The smoothed fitness when it last improved."""
    peak_age: int = 0
    """Its age when it last improved."""

    def write_genomes(self, moves: Floats, into: Records) -> None:
        """Write the genes of one genome for each row of `moves`, one after another."""
        _write_genomes(self.genes, self.gaussian.mean, self.gaussian.step, moves, into)

    @property
    def mean_genes(self) -> Records:
        """The genome whose weights are the Gaussian's mean."""
        genes = np.empty(len(self.genes), GENE)
        self.write_genomes(np.zeros((1, len(self.gaussian.mean))), genes)
        return genes

    def beats(self, fitness: float, baseline: float, margin: float = 1.0) -> bool:
        """Whether its smoothed fitness is clearly above `fitness`.

        Progress is measured from `baseline`, so adding a constant to all fitness changes nothing.
        """
        progress = abs(self.smoothed_fitness - baseline)
        lead_needed = margin * MIN_IMPROVEMENT * self.step_scale * progress
        return self.smoothed_fitness - lead_needed > fitness

    def updated(self, samples: Sample, fitness: Floats, baseline: float) -> "SpeciesState":
        """This species after learning from one generation's fitness."""
        gaussian = cma.updated(self.gaussian, samples, fitness)
        relative_step = gaussian.step / self.weight_scale
        relative_step = min(max(relative_step, MIN_STEP * self.step_scale), MAX_STEP)

        age = self.age + 1
        ordered = np.sort(fitness)
        quartile = quantile(ordered, 0.75)
        smoothed = self.smoothed_fitness
        if math.isfinite(smoothed) and math.isfinite(quartile):
            smoothed += max(SMOOTHING, 1 / age) * (quartile - smoothed)
        elif math.isfinite(quartile):
            smoothed = quartile

        species = self._replace(
            gaussian=gaussian._replace(step=relative_step * self.weight_scale),
            age=age,
            smoothed_fitness=smoothed,
            best_fitness=max(self.best_fitness, float(ordered[-1])),
        )
        if species.beats(self.peak_fitness, baseline):
            return species._replace(peak_fitness=smoothed, peak_age=age)
        return species

    @property
    def stalled(self) -> bool:
        """Whether it has gone too long without improving. More weights and more age earn longer."""
        n_weights = len(self.gaussian.mean)
        patience = min(5 + 7 * n_weights / self.size + n_weights**2 / 150, MAX_PATIENCE)
        patience = max(patience, PATIENCE_PER_AGE * self.age)
        return self.age - self.peak_age > patience

    def without_fitness(self) -> "SpeciesState":
        """This species with its structure and Gaussian, but as if it had never been evaluated."""
        return self._replace(**self._field_defaults)

    def state(self) -> State:
        state = self._asdict()
        state["gaussian"] = self.gaussian._asdict()
        return state

    @staticmethod
    def from_state(state: State, n_inputs: int, n_outputs: int) -> "SpeciesState":
        genes = restore_genomes(alone(state["genes"], n_inputs, n_outputs).state()).genes
        n_weights = int(np.count_nonzero(genes["kind"] != NODE))
        gaussian = restore_gaussian(state["gaussian"], n_weights)
        return SpeciesState(**state)._replace(genes=genes, gaussian=gaussian)


def quantile(ordered: Floats, share: float) -> float:
    """The value at `share` of the way through a sorted array, with no interpolation."""
    return float(ordered[int(len(ordered) * share)])


@kernel
def _write_genomes(genes: Records, mean: Floats, step: float, moves: Floats, into: Records) -> None:
    position = 0
    for candidate in range(len(moves)):
        link = 0
        for gene in genes:
            into[position] = gene
            if gene.kind != NODE:
                into[position].weight = mean[link] + step * moves[candidate, link]
                link += 1
            position += 1

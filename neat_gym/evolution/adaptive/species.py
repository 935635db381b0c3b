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

NARROWEST, WIDEST = 0.07, 1.3
"""Bounds on the deviation of the weights, as shares of `spread`. Without the lower, a species
polishes one lucky controller for ever; without the upper, its nodes saturate."""
WORTHWHILE = 0.03
"""The share of a run's progress so far by which a level must rise to count as better."""
SMOOTHING = 0.3
MOST_PATIENCE = 60
PATIENCE_PER_AGE = 0.25


class SpeciesState(NamedTuple):
    id: int
    born: int
    genes: Records
    """The structure. Its weights are `gaussian`'s to give."""
    gaussian: Gaussian
    size: int
    """Genomes a generation."""
    spread: float
    """A typical weight for this structure."""
    fineness: float
    """From 1 down: scales NARROWEST and WORTHWHILE, so that some species polish."""
    grown: bool
    """Whether it carries on from a parent's weights, as against starting afresh."""
    age: int = 0
    best: float = -math.inf
    level: float = -math.inf
    """The upper quartile of fitness, smoothed over generations."""
    peak: float = -math.inf
    peak_age: int = 0

    def write(self, moves: Floats, into: Records) -> None:
        """Write the genes of one genome for each row of moves, one after another."""
        _write(self.genes, self.gaussian.mean, self.gaussian.step, moves, into)

    @property
    def centre(self) -> Records:
        genes = np.empty(len(self.genes), GENE)
        self.write(np.zeros((1, len(self.gaussian.mean))), genes)
        return genes

    def beats(self, other_level: float, baseline: float, margin: float = 1.0) -> bool:
        """Whether its level is worthwhile above another. Only differences of fitness count."""
        lead_needed = margin * WORTHWHILE * self.fineness * abs(self.level - baseline)
        return self.level - lead_needed > other_level

    def learned(self, tried: Sample, fitness: Floats, baseline: float) -> "SpeciesState":
        """This species a generation on."""
        gaussian = cma.updated(self.gaussian, tried, fitness)
        width = min(max(gaussian.step / self.spread, NARROWEST * self.fineness), WIDEST)
        ordered, age, level = np.sort(fitness), self.age + 1, self.level
        quartile = quantile(ordered, 0.75)
        if math.isfinite(level) and math.isfinite(quartile):
            level += max(SMOOTHING, 1 / age) * (quartile - level)
        elif math.isfinite(quartile):
            level = quartile
        older = self._replace(
            gaussian=gaussian._replace(step=width * self.spread),
            age=age,
            level=level,
            best=max(self.best, float(ordered[-1])),
        )
        if older.beats(self.peak, baseline):
            return older._replace(peak=level, peak_age=age)
        return older

    @property
    def stalled(self) -> bool:
        """Too long without a better level. Larger and older species get longer."""
        n_weights = len(self.gaussian.mean)
        patience = 5 + 7 * n_weights / self.size + n_weights**2 / 150
        return self.age - self.peak_age > max(
            min(patience, MOST_PATIENCE), PATIENCE_PER_AGE * self.age
        )

    def state(self) -> State:
        return self._asdict()

    @staticmethod
    def from_state(state: State, n_inputs: int, n_outputs: int) -> "SpeciesState":
        genes = restore_genomes(alone(state["genes"], n_inputs, n_outputs).state()).genes
        n = int(np.count_nonzero(genes["kind"] != NODE))
        return SpeciesState(**state)._replace(
            genes=genes, gaussian=restore_gaussian(state["gaussian"], n)
        )


def quantile(ordered: Floats, share: float) -> float:
    return float(ordered[int(len(ordered) * share)])


@kernel
def _write(genes: Records, mean: Floats, step: float, moves: Floats, into: Records) -> None:
    place = 0
    for candidate in range(len(moves)):
        link = 0
        for gene in genes:
            into[place] = gene
            if gene.kind != NODE:
                into[place].weight = mean[link] + step * moves[candidate, link]
                link += 1
            place += 1

"""One species of the adaptive search: a structure, and a distribution over its weights."""

import math
from typing import NamedTuple

import numpy as np

from neat_gym.arrays import Floats, Records
from neat_gym.evolution import cma
from neat_gym.evolution.cma import Gaussian, Sample
from neat_gym.genome.genes import NODE, alone, restore_genomes
from neat_gym.storage import State

NARROWEST, WIDEST = 0.07, 1.3
"""Bounds on the deviation of the weights, as shares of `spread`. Without the lower, a species
polishes one lucky controller for ever; without the upper, its nodes saturate."""
WORTHWHILE = 0.03
"""The share of a run's progress so far by which a level must rise to count as better."""
SMOOTHING = 0.3
MOST_PATIENCE = 60
PATIENCE_PER_AGE = 0.25


class Lineage(NamedTuple):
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

    def with_weights(self, weights: Floats) -> Records:
        """The genes of one genome for each row of weights, one after another."""
        genes = np.frombuffer(bytearray(self.genes.tobytes()) * len(weights), self.genes.dtype)
        genes["weight"].reshape(len(weights), -1)[:, self.genes["kind"] != NODE] = weights
        return genes

    @property
    def centre(self) -> Records:
        return self.with_weights(self.gaussian.mean[None])

    def beats(self, level: float, baseline: float, margin: float = 1.0) -> bool:
        """Whether its level is worthwhile above another. Only differences of fitness count."""
        return self.level - margin * WORTHWHILE * self.fineness * abs(self.level - baseline) > level

    def learned(self, tried: Sample, fitness: Floats, baseline: float) -> "Lineage":
        """This species a generation on."""
        gaussian = cma.updated(self.gaussian, tried, fitness)
        width = min(max(gaussian.deviation / self.spread, NARROWEST * self.fineness), WIDEST)
        age, level, quartile = self.age + 1, self.level, quantile(fitness, 0.75)
        if math.isfinite(quartile):
            level = (
                level + max(SMOOTHING, 1 / age) * (quartile - level)
                if math.isfinite(level)
                else quartile
            )
        best = max(self.best, float(fitness.max()))
        older = self._replace(
            gaussian=gaussian.resized(width * self.spread), age=age, level=level, best=best
        )
        return (
            older._replace(peak=level, peak_age=age) if older.beats(self.peak, baseline) else older
        )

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
    def from_state(state: State, n_inputs: int, n_outputs: int) -> "Lineage":
        genes = restore_genomes(alone(state["genes"], n_inputs, n_outputs).state()).genes
        return Lineage(**state)._replace(genes=genes, gaussian=Gaussian(*state["gaussian"]))


def quantile(fitness: Floats, share: float) -> float:
    return float(np.sort(fitness)[int(len(fitness) * share)])

"""The champion, and the generation that may replace it."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neat_gym._internal.arrays import Floats, nan_last, shaped
from neat_gym._internal.storage import State
from neat_gym.evolution.search import Candidates
from neat_gym.network.batch import Networks
from neat_gym.rollout.episodes import restore_policy

NO_RETURNS = np.empty(0)
CLEAR_MARGIN = 2.0
"""Standard errors by which validation must clear a target before the score is taken."""


def mean_of(returns: Floats) -> float:
    """NaN if there are none."""
    return float(np.add.reduce(returns)) / len(returns) if len(returns) else math.nan


def deviation_of(returns: Floats) -> float:
    """The sample standard deviation. It is exactly zero for one episode, or for equal ones."""
    return float((returns - returns[0]).std(ddof=1)) if len(returns) > 1 else 0.0


def standard_error_of(returns: Floats) -> float:
    return deviation_of(returns) / math.sqrt(len(returns))


class Champion(NamedTuple):
    """A policy that is the run's best, or that challenges it. Selectors and goals pass it on."""

    networks: Networks
    """Just one."""
    scaling: Floats
    returns: Floats = NO_RETURNS
    """What it is compared by: its returns on the first episodes of its block. In a deterministic
    task that is one return, its fitness."""
    block: int = 0
    """The block of judging seeds that validates it. No policy has seen the next one."""

    @property
    def mean(self) -> float:
        """Minus infinity if it is not known, so that any number beats it."""
        mean = mean_of(self.returns)
        return mean if math.isfinite(mean) else -math.inf

    def clearly_reaches(self, target: float) -> bool:
        return self.mean - CLEAR_MARGIN * standard_error_of(self.returns) >= target

    def state(self) -> State:
        return {
            "genome": self.networks.genomes.state(),
            "scaling": self.scaling,
            "returns": self.returns,
            "block": self.block,
        }

    @staticmethod
    def from_state(state: State, like: Networks) -> Champion:
        """`like` are networks of the same run, whose encoding and size it must have."""
        network, scaling = restore_policy(state, like)
        return Champion(network, scaling, shaped(state["returns"], -1), int(state["block"]))

    def acts_like(self, other: Champion) -> bool:
        """Whether it is the same policy, as a genome is that survives a generation unchanged."""
        same_genes = self.networks.genomes.genes.tobytes() == other.networks.genomes.genes.tobytes()
        return same_genes and np.array_equal(self.scaling, other.scaling)


@dataclass(frozen=True)
class Generation:
    """A measured generation, as the selector and the goal see it."""

    networks: Networks
    scaling: Floats
    fitness: Floats
    """NaN where there is none."""
    candidates: Candidates
    is_approximate: bool
    """Whether the fitness is from an approximation of the task."""
    is_shortened: bool
    """Whether some of its episodes were stopped early."""

    @functools.cached_property
    def fittest(self) -> int:
        return int(nan_last(self.fitness).argmax())

    def fittest_member(self) -> Champion:
        """With its fitness as its one return."""
        best = self.fittest
        return Champion(self.networks.take([best]), self.scaling, self.fitness[best : best + 1])

    @property
    def most_promising(self) -> Networks:
        return self.networks.with_genomes(self.candidates.most_promising)

    @functools.cached_property
    def best_guess(self) -> Networks:
        return self.networks.with_genomes(self.candidates.best_guess)

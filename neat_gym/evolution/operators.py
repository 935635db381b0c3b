"""A user's own selection, mutation, crossover and distance."""

import math
import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from numpy.random import Generator

from neat_gym._internal.arrays import Floats
from neat_gym.errors import InputError
from neat_gym.genome.editing import GenomeEditor
from neat_gym.genome.genome import Genome

Child = Genome | GenomeEditor


@dataclass(frozen=True, kw_only=True)
class Operators:
    """Plain Python functions that replace parts of a search. Those left out stay as they are.

    The 2002 algorithm takes all four, and the default search only `mutate`. Draw randomness from
    `rng` alone: a seed then fixes the run, and it resumes exactly.
    """

    select: Callable[[list[Genome], Floats, Generator], Sequence[Genome]] | None = None
    """`select(genomes, fitness, rng)` gets a species, fittest first, and returns those that may
    breed. Parents are drawn evenly from that list, so one that is in it twice breeds twice as
    often."""
    mutate: Callable[[Genome, Generator], Child] | None = None
    """`mutate(genome, rng)` returns the child."""
    crossover: Callable[[Genome, Genome, Generator], Child] | None = None
    """`crossover(fitter, other, rng)` returns the child, which is then mutated."""
    distance: Callable[[Genome, Genome], float] | None = None
    """`distance(a, b)` is compared with the setting `threshold`."""

    def __post_init__(self) -> None:
        for name in self.given:
            if not callable(getattr(self, name)):
                raise InputError(f"{name} must be a function, got {getattr(self, name)!r}")

    @property
    def given(self) -> list[str]:
        return [name for name, function in vars(self).items() if function is not None]

    def selected(self, genomes: list[Genome], fitness: Floats, rng: Generator) -> list[int]:
        """The positions of those that `select` chooses."""
        assert self.select is not None
        positions = {id(genome): position for position, genome in enumerate(genomes)}
        chosen = self.select(list(genomes), fitness, rng)
        try:
            selected = [positions[id(genome)] for genome in chosen]
        except KeyError, TypeError:
            selected = []
        if not selected:
            raise InputError(
                f"select must return a list of one or more of the genomes it gets, got {chosen!r}"
            )
        return selected

    def distance_between(self, a: Genome, b: Genome) -> float:
        assert self.distance is not None
        distance = self.distance(a, b)
        if not isinstance(distance, numbers.Real) or math.isnan(distance):
            raise InputError(f"distance must return a number, got {distance!r}")
        return float(distance)


NO_OPERATORS = Operators()

"""What `Population` needs from a search."""

from typing import NamedTuple, Protocol

import numpy as np

from neat_gym._internal.arrays import Floats, Ints, Records
from neat_gym._internal.storage import State
from neat_gym.genome.genes import Genomes
from neat_gym.genome.starters import Origin

MAX_FIRST_SIZE = 48
"""The most genomes in a first generation whose size is left to the search."""
SPECIES_ROW = np.dtype(
    [
        ("id", "i8"),
        ("born", "i8"),  # the generation in which it appeared
        ("best", "f8"),  # the highest fitness of any member so far
    ]
)


class Feedback(NamedTuple):
    """What was measured of a generation. Each array has one entry for each genome.

    The trainer passes one to `Population.advance`, which passes it on to the search.
    """

    fitness: Floats
    steps: Floats | None = None
    """The mean length of a genome's episodes, where the fitness comes from episodes."""


class Candidates(NamedTuple):
    """The genomes that a search puts forward for champion. Each field holds one.

    `Search.tell` returns them, and the trainer decides whether one becomes the champion.
    """

    most_promising: Genomes
    """The evaluated genome that is most worth taking a task's success test."""
    best_guess: Genomes
    """The search's estimate of its best policy under noise. It may never have been evaluated."""


class SpeciesTable(NamedTuple):
    """How a generation divides into species.

    `Search.species_table` returns one, and `Population` shows it to users and to the trainer.
    """

    rows: Records
    """A row for each species that has members, oldest first, with the fields of SPECIES_ROW."""
    species_of: Ints
    """For each genome, a position in `rows`."""


class Search(Protocol):
    """An algorithm that proposes a generation, is told its fitness, and proposes the next.

    `Population` makes one from the table in `registry`, and is its only caller.
    """

    genomes: Genomes
    """The generation that awaits its fitness."""

    def start(self, origin: Origin) -> None:
        """Make the first generation."""
        ...

    def tell(self, feedback: Feedback) -> Candidates:
        """Breed the next generation, and return this one's candidates for champion.

        Fitness is never NaN here: a genome that has none has minus infinity.
        """
        ...

    def species_table(self) -> SpeciesTable | None:
        """The species of `genomes`, or None if this search has no species."""
        ...

    def start_over(self) -> None:
        """Higher fitness has not been leading toward the goal. May replace `genomes`."""
        ...

    def forget_fitness(self) -> None:
        """The task has changed, so drop every stored fitness. `genomes` must stay as they are."""
        ...

    def state(self) -> State:
        """Everything that `restore` needs, under named keys.

        It is taken every generation, so it shares the search's arrays instead of copying them.
        A search must therefore never change an array that has been in its state.
        """
        ...

    def restore(self, state: State) -> None:
        """Go on from a state, in place of `start`. The population restores the random generator."""
        ...

"""What `Population` needs from a search."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from neat_gym._internal.arrays import Floats, Ints, Records
from neat_gym._internal.storage import State
from neat_gym.genome.genes import Genomes
from neat_gym.genome.starters import Origin

MAX_FIRST_SIZE = 48
"""The most genomes in a first generation whose size is left to the search."""
INPUT_SIZE = 0.6
"""The root mean square that inputs are scaled to."""
FAR_FROM_ZERO = 5.0
"""Deviations. Zero usually means something, such as upright, unless an input keeps this far off."""
NO_READING = 1e30
"""An input this large stands for a missing value."""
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
    noisy: bool = False
    """Whether a genome's fitness may differ by chance from one measurement to the next."""
    shortened: bool = False
    """Whether some episodes were stopped early, as the search's `Request` allowed."""
    idle_reward: float = 0.0
    """What an episode's first step earns, before a policy has achieved anything."""
    inputs: Floats | None = None
    """If the search asked for them, a sample of what the networks saw, by episode, step and input.
    The first step is the start. Those after an episode's end are NaN."""


def usable_rows(inputs: Floats) -> Floats:
    """From `Feedback.inputs`, a row for each sampled step that has all its readings."""
    rows = inputs.reshape(-1, inputs.shape[-1])
    return np.asarray(rows[(np.abs(rows) < NO_READING).all(axis=1)])


class Request(NamedTuple):
    """How a search would like its next generation to be measured on episodes.

    The measurer gets it from `Population.request`. A user's own fitness ignores it.
    """

    horizon: float = math.inf
    """The steps after which an episode may be stopped. It is infinite for whole episodes."""
    wants_idle_reward: bool = False
    wants_inputs: bool = False
    most_episodes: int | None = None
    """For each genome, however noisy the task is. None leaves that to the measurer."""


class Candidates(NamedTuple):
    """The genomes that a search puts forward for champion. Each field holds one.

    `PackedSearch.tell` returns them, and the trainer decides whether one becomes the champion.
    """

    most_promising: Genomes
    """The evaluated genome that is most worth taking a task's success test."""
    best_guess: Genomes
    """The search's estimate of its best policy under noise. It may never have been evaluated."""


class SpeciesTable(NamedTuple):
    """How a generation divides into species.

    `PackedSearch.species_table` returns one, and `Population` shows it to users and to the trainer.
    """

    rows: Records
    """A row for each species that has members, oldest first, with the fields of SPECIES_ROW."""
    species_of: Ints
    """For each genome, a position in `rows`."""


class PackedSearch(Protocol):
    """An algorithm that proposes a generation, is told its fitness, and proposes the next.

    `Population` makes one from the table in `registry`, and is its only caller. It works on packed
    arrays of genes; users write the simpler `Search`.
    """

    genomes: Genomes
    """The generation that awaits its fitness."""

    @property
    def whitens_inputs(self) -> bool:
        """Whether it is following the inputs' statistics itself, so their scaling must stay."""
        ...

    def start(self, origin: Origin) -> None:
        """Make the first generation."""
        ...

    def request(self) -> Request:
        """How `genomes` should be measured, if that is done on episodes."""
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

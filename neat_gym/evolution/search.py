"""What `Population` needs from a search."""

from typing import NamedTuple, Protocol

from neat_gym._internal.arrays import Floats, Ints, Records
from neat_gym._internal.storage import State
from neat_gym.genome.genes import Genomes
from neat_gym.genome.starters import Origin


class Feedback(NamedTuple):
    """What was measured of a generation. Each array has one entry for each genome."""

    fitness: Floats
    steps: Floats | None = None
    """The mean length of a genome's episodes, where the fitness comes from episodes."""


class Candidates(NamedTuple):
    """The genomes that a search puts forward for champion. Each field holds one."""

    most_promising: Genomes
    """The evaluated genome that is most worth taking a task's success test."""
    best_guess: Genomes
    """The search's estimate of its best policy under noise. It may never have been evaluated."""


class Search(Protocol):
    """Proposes a generation, hears its fitness, and proposes the next."""

    genomes: Genomes
    """The generation that awaits its fitness."""
    species: Records
    """At least the fields `id`, `born` (a generation) and `best` (a fitness)."""
    species_of: Ints
    """For each genome, a position in `species`."""

    def start(self, origin: Origin) -> None:
        """Make the first generation."""
        ...

    def tell(self, feedback: Feedback) -> Candidates:
        """Breed the next generation, and return this one's candidates for champion.

        Fitness is never NaN here: a genome that has none has minus infinity.
        """
        ...

    def start_over(self) -> None:
        """The fitness has been leading astray. May replace `genomes`."""
        ...

    def state(self) -> State:
        """Everything `restore` needs. Cheap, since it shares arrays that are never changed."""
        ...

    def restore(self, state: State) -> None:
        """Takes the place of `start`. The random generator is the population's to restore."""
        ...

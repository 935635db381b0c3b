"""What `Population` needs from a search."""

from typing import Protocol

from neat_gym.arrays import Floats, Ints, Records
from neat_gym.genome.genes import Genomes
from neat_gym.genome.starters import Origin
from neat_gym.storage import State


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

    def tell(self, fitness: Floats) -> Genomes:
        """Breed the next generation, and return its nominees for champion.

        The first is the evaluated genome most worth testing. The last, which may be the same one,
        is the best guess where fitness is noisy.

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

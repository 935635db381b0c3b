"""Evolution by ask and tell, for any fitness."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from neat_gym.arrays import Floats
from neat_gym.config import Config, resolve
from neat_gym.errors import InputError, whole_number
from neat_gym.evolution.adaptive import AdaptiveSearch
from neat_gym.evolution.paper import PaperSearch
from neat_gym.evolution.search import Search
from neat_gym.genome.genes import Genomes, restore_genomes
from neat_gym.limits import MAX_INPUTS, MAX_OUTPUTS
from neat_gym.network.genome import Genome
from neat_gym.network.network import Network, Networks
from neat_gym.storage import PathLike, State, read_state, unpacking, write_state


@dataclass(frozen=True)
class Species:
    id: int
    age: int
    """In generations."""
    members: tuple[int, ...]
    """Indices into `Population.genomes` and `Population.ask()`."""
    fitness: float | None
    """The best that any member has had; None until the species has been evaluated."""


class Population:
    """Call `ask` for networks, measure them, and `tell` their fitness; higher is better.

    `start_from` is a network or genome to search around.
    """

    def __init__(
        self,
        n_inputs: int,
        n_outputs: int,
        *,
        seed: int | None = None,
        preset: str | None = None,
        config: Config | None = None,
        start_from: Network | Genome | None = None,
    ) -> None:
        n_inputs = whole_number("n_inputs", n_inputs, 1, MAX_INPUTS)
        n_outputs = whole_number("n_outputs", n_outputs, 1, MAX_OUTPUTS)
        self._set_up(None if seed is None else whole_number("seed", seed, 0), preset, config)
        self.search.start(n_inputs, n_outputs, _ancestor(start_from, n_inputs, n_outputs))

    def _set_up(self, seed: int | None, preset: str | None, config: Config | None) -> None:
        self.preset, self.config = preset, resolve(preset, config)
        self.search_name = preset or "adaptive"
        self._given = self.config.given()
        self._rng = np.random.default_rng(seed)
        self.search: Search = (PaperSearch if preset else AdaptiveSearch)(self.config, self._rng)
        self.generation = self.evaluations = 0
        self.best_fitness = -np.inf
        self._best: Genomes | None = None
        self._asked: Networks | None = None

    def ask(self) -> Networks:
        """This generation's networks, with clear memories. The same ones until `tell`."""
        if self._asked is None:
            self._asked = Networks(self.search.genomes)
        self._asked.reset()
        return self._asked

    def tell(self, fitness: ArrayLike) -> None:
        """Give one fitness for each network asked for, in order. NaN ranks last."""
        values = self._checked(fitness)
        if unknown := int(np.isnan(values).sum()):
            warnings.warn(f"{unknown} of {len(values)} fitness values are NaN", stacklevel=2)
        self.advance(values)

    def _checked(self, fitness: ArrayLike) -> Floats:
        try:
            values = np.array(fitness, np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"fitness must be a list of numbers: {error}") from None
        if values.shape != (len(self),):
            raise InputError(
                f"expected {len(self)} fitness values, one a network, got shape {values.shape}"
            )
        return values

    def advance(self, fitness: Floats) -> Genomes:
        """`tell` for fitness of the right shape. Returns the search's nominees for champion."""
        fitness = np.fmax(fitness, -np.inf)
        fittest = int(fitness.argmax())
        if fitness[fittest] > self.best_fitness:
            self.best_fitness = float(fitness[fittest])
            self._best = self.search.genomes.take([fittest])
        self.generation += 1
        self.evaluations += len(fitness)
        self._asked = None
        return self.search.tell(fitness)

    def __len__(self) -> int:
        return self.search.genomes.size

    @property
    def best(self) -> Network:
        """The network with the highest fitness ever told, which is `best_fitness`."""
        if self._best is None:
            raise InputError("there is no best network until `tell` has been given a fitness")
        return Network(Genome(self._best))

    @property
    def genomes(self) -> tuple[Genome, ...]:
        """The genomes behind `ask()`."""
        return tuple(Genome(self.search.genomes.take([index])) for index in range(len(self)))

    @property
    def species(self) -> tuple[Species, ...]:
        """The species of `genomes`, oldest first."""
        species_of = self.search.species_of
        groups = np.split(species_of.argsort(kind="stable"), np.bincount(species_of).cumsum()[:-1])
        rows = self.search.species[["id", "born", "best"]].tolist()
        return tuple(
            Species(
                id_, self.generation - born, tuple(group.tolist()), best if best > -np.inf else None
            )
            for (id_, born, best), group in zip(rows, groups, strict=True)
        )

    def census(self) -> dict[int, int]:
        """The size of each species, by its id."""
        sizes = np.bincount(self.search.species_of)
        return dict(zip(self.search.species["id"].tolist(), sizes.tolist(), strict=True))

    def state(self) -> State:
        return {
            "preset": self.preset,
            "config": self._given,
            "rng": self._rng.bit_generator.state,
            "generation": self.generation,
            "evaluations": self.evaluations,
            "best": self._best and self._best.state(),
            "best_fitness": self.best_fitness,
            "search": self.search.state(),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        population = cls.__new__(cls)
        population._set_up(None, state["preset"], Config(**state["config"]))
        population._rng.bit_generator.state = state["rng"]
        population.generation, population.evaluations = state["generation"], state["evaluations"]
        population._best = state["best"] and restore_genomes(state["best"])
        population.best_fitness = state["best_fitness"]
        population.search.restore(state["search"])
        return population

    def save(self, path: PathLike) -> None:
        """Write a file from which `load` goes on exactly as this population would."""
        write_state(path, "population", self.state())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        with unpacking(path):
            return cls.from_state(read_state(path, "population"))


def _ancestor(start_from: Network | Genome | None, n_inputs: int, n_outputs: int) -> Genomes | None:
    if start_from is None:
        return None
    genome = start_from.genome if isinstance(start_from, Network) else start_from
    if not isinstance(genome, Genome):
        raise InputError(f"start_from must be a network or a genome, got {type(genome).__name__}")
    if (genome.n_inputs, genome.n_outputs) != (n_inputs, n_outputs):
        raise InputError(
            f"start_from has {genome.n_inputs} inputs and {genome.n_outputs} outputs, "
            f"not {n_inputs} and {n_outputs}"
        )
    return genome.packed

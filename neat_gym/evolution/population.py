"""Evolution by ask and tell, for any fitness."""

import functools
import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from neat_gym._internal.arrays import Floats, nan_last
from neat_gym._internal.limits import MAX_INPUTS, MAX_OUTPUTS
from neat_gym._internal.storage import PathLike, State, read_state, unpacking, write_state
from neat_gym.config import Config, resolve
from neat_gym.errors import InputError, whole_number
from neat_gym.evolution.adaptive.search import MOST_BASE_SIZE, AdaptiveSearch
from neat_gym.evolution.paper.breeding import Rates, mutated
from neat_gym.evolution.paper.search import PaperSearch
from neat_gym.evolution.search import Candidates, Feedback, Search
from neat_gym.genome import starters
from neat_gym.genome.crossover import crossed
from neat_gym.genome.genes import Genomes, alone, restore_genomes
from neat_gym.genome.genome import Genome
from neat_gym.genome.rng import new_kernel_rng
from neat_gym.network.batch import Networks
from neat_gym.network.encodings import DIRECT, Encoding, StoredEncoding
from neat_gym.network.network import Network
from neat_gym.substrate import Substrate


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

    `start_from` is a network or genome to search around. The encodings `"hyperneat"` and `"fixed"`
    need a `substrate`.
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
        encoding: str = "direct",
        substrate: Substrate | None = None,
    ) -> None:
        n_inputs = whole_number("n_inputs", n_inputs, 1, MAX_INPUTS)
        n_outputs = whole_number("n_outputs", n_outputs, 1, MAX_OUTPUTS)
        seed = None if seed is None else whole_number("seed", seed, 0)
        resolve(preset, config)
        chosen = Encoding.checked(encoding, substrate, n_inputs, n_outputs)
        self._set_up(seed, preset, chosen.settings(preset, config or Config()), chosen)
        self.search.start(self._origin(*chosen.genome_shape(n_inputs, n_outputs), start_from))
        if substrate is not None:
            substrate.check_room(len(self))

    def _origin(
        self, n_inputs: int, n_outputs: int, start_from: Network | Genome | None
    ) -> starters.Origin:
        substrate, size = self.encoding.substrate, self.config.population_size or MOST_BASE_SIZE
        if substrate and self.encoding.kind == "fixed":
            starters.check_room(size, substrate.n_weights)
        if start_from is None:
            return starters.Origin(n_inputs, n_outputs, self.encoding.structure())
        genome = start_from.genome if isinstance(start_from, Network) else start_from
        if not isinstance(genome, Genome):
            raise InputError(
                f"start_from must be a network or a genome, got {type(genome).__name__}"
            )
        if isinstance(start_from, Network) and start_from.encoding.kind != self.encoding.kind:
            raise InputError(
                f"start_from is {start_from.encoding.kind!r}, not {self.encoding.kind!r}"
            )
        if (genome.n_inputs, genome.n_outputs) != (n_inputs, n_outputs):
            raise InputError(
                f"start_from has {genome.n_inputs} inputs and {genome.n_outputs} outputs, "
                f"not {n_inputs} and {n_outputs}"
            )
        starters.check_room(size, genome.n_links)
        return starters.Origin(
            n_inputs, n_outputs, starters.renumbered(genome.packed), inherited=True
        )

    def _set_up(
        self, seed: int | None, preset: str | None, config: Config, encoding: Encoding
    ) -> None:
        self.preset, self.config, self.encoding = preset, resolve(preset, config), encoding
        self.search_name = preset or "adaptive"
        self._given = self.config.given()
        stored = StoredEncoding.of(encoding)
        self._stored_encoding = stored and stored.model_dump()
        self._rng = np.random.default_rng(seed)
        self.search: Search = (PaperSearch if preset else AdaptiveSearch)(self.config, self._rng)
        self.generation = self.evaluations = 0
        self.best_fitness = -np.inf
        self._best: Genomes | None = None
        self._asked: Networks | None = None

    def ask(self) -> Networks:
        """This generation's networks, with clear memories. The same ones until `tell`."""
        if self._asked is None:
            self._asked = Networks(self.search.genomes, self.encoding)
        self._asked.reset()
        return self._asked

    def tell(self, fitness: ArrayLike) -> None:
        """Give one fitness for each network asked for, in order. NaN ranks last."""
        values = self._checked(fitness)
        if unknown := int(np.isnan(values).sum()):
            warnings.warn(f"{unknown} of {len(values)} fitness values are NaN", stacklevel=2)
        self.advance(Feedback(values))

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

    def advance(self, feedback: Feedback) -> Candidates:
        """`tell` for a trainer: it does not warn, and returns the candidates for champion."""
        fitness = nan_last(self._checked(feedback.fitness))
        fittest = int(fitness.argmax())
        if fitness[fittest] > self.best_fitness:
            self.best_fitness = float(fitness[fittest])
            self._best = self.search.genomes.one(fittest)
            vars(self).pop("best", None)
        self.generation += 1
        self.evaluations += len(fitness)
        self._asked = None
        return self.search.tell(feedback._replace(fitness=fitness))

    def start_over(self) -> None:
        """Say that the fitness has been leading astray. The default search then begins afresh."""
        self._asked = None
        self.search.start_over()

    def child_of(self, parent: Network, mate: Network | None = None) -> Network:
        """A child by weight mutation alone, or by crossover alone with a less fit `mate`.

        For studying the operators. The child does not join the population.
        """
        packed, dice = parent.genome.packed, new_kernel_rng(self._rng)
        if mate is None:
            genes = mutated(packed.genes, packed.n_inputs, Rates.of(self.config), dice)
        else:
            genes = crossed(packed.genes, mate.genome.packed.genes, dice)
        return Network(Genome(alone(genes, packed.n_inputs, packed.n_outputs)), self.encoding)

    def __len__(self) -> int:
        return self.search.genomes.size

    @functools.cached_property
    def best(self) -> Network:
        """The network with the highest fitness ever told, which is `best_fitness`."""
        if self._best is None:
            raise InputError("there is no best network until `tell` has been given a fitness")
        return Network(Genome(self._best), self.encoding)

    @property
    def genomes(self) -> tuple[Genome, ...]:
        """The genomes behind `ask()`."""
        return tuple(Genome(self.search.genomes.one(index)) for index in range(len(self)))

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
            "encoding": self._stored_encoding,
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
        encoding = StoredEncoding(**state["encoding"]).encoding() if state["encoding"] else DIRECT
        population._set_up(None, state["preset"], Config(**state["config"]), encoding)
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

"""Evolution by ask and tell, for any fitness."""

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
from neat_gym.evolution.migration import population_from_version_1
from neat_gym.evolution.registry import DEFAULT_SEARCH, SEARCHES
from neat_gym.evolution.search import (
    MAX_FIRST_SIZE,
    SPECIES_ROW,
    Candidates,
    Feedback,
    Request,
    SpeciesTable,
)
from neat_gym.genome import starters
from neat_gym.genome.genes import Genomes, restore_genomes
from neat_gym.genome.genome import Genome
from neat_gym.network.batch import Networks
from neat_gym.network.encodings import DIRECT, Encoding, StoredEncoding
from neat_gym.network.network import Network
from neat_gym.substrate import Substrate


@dataclass(frozen=True)
class Species:
    """A read-only view of one species in the current generation.

    Users get them from `Population.species`.
    """

    id: int
    age: int
    """In generations."""
    members: tuple[int, ...]
    """Indices into `Population.genomes` and `Population.ask()`."""
    fitness: float | None
    """The best that any member has had; None until the species has been evaluated."""


class Population:
    """Call `ask` for networks, measure them, and `tell` their fitness; higher is better.

    Users call it for a fitness of their own, and `train` calls it for an environment's.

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
        resolve(preset, config)  # refuses a bad preset or config before the encoding reads them
        chosen = Encoding.checked(encoding, substrate, n_inputs, n_outputs)
        config = chosen.settings(preset, config or Config())
        self._set_up(preset or DEFAULT_SEARCH, seed, preset, config, chosen)
        self.search.start(self._origin(*chosen.genome_shape(n_inputs, n_outputs), start_from))
        if substrate is not None:
            substrate.check_room(len(self))

    def _set_up(
        self,
        search_name: str,
        seed: int | None,
        preset: str | None,
        config: Config,
        encoding: Encoding,
    ) -> None:
        """What a new population and a loaded one have in common."""
        self.preset = preset
        self.config = resolve(preset, config)
        self.encoding = encoding
        self.rng = np.random.default_rng(seed)
        self.search_name = search_name
        self.search = SEARCHES[search_name](self.config, self.rng)
        self.generation = 0
        self.evaluations = 0
        self._set_best(None, -np.inf)
        self._asked: Networks | None = None
        # These two never change, and are too slow to convert for every generation's `state`.
        self._config_state = self.config.given()
        stored_encoding = StoredEncoding.of(encoding)
        self._encoding_state = None if stored_encoding is None else stored_encoding.model_dump()

    def _origin(
        self, n_inputs: int, n_outputs: int, start_from: Network | Genome | None
    ) -> starters.Origin:
        """What the search starts from. Refuses a `start_from` that does not fit."""
        substrate = self.encoding.substrate
        size = self.config.population_size or MAX_FIRST_SIZE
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
        genes = starters.renumbered(genome.packed)
        return starters.Origin(n_inputs, n_outputs, genes, inherited=True)

    def ask(self) -> Networks:
        """This generation's networks, with their recurrent state cleared. The same until `tell`."""
        if self._asked is None:
            self._asked = Networks(self.search.genomes, self.encoding)
        self._asked.reset()
        return self._asked

    @property
    def whitens_inputs(self) -> bool:
        """For a trainer. With a substrate it cannot, as a CPPN's inputs are not its network's."""
        return self.search.whitens_inputs and self.encoding.substrate is None

    def request(self) -> Request:
        """For a trainer: how the search would like this generation to be measured."""
        request = self.search.request()
        return request._replace(wants_inputs=False) if self.encoding.substrate else request

    def tell(self, fitness: ArrayLike) -> None:
        """Give one fitness for each network asked for, in order. NaN ranks last."""
        values = self._checked(fitness)
        n_nan = int(np.isnan(values).sum())
        if n_nan:
            warnings.warn(f"{n_nan} of {len(values)} fitness values are NaN", stacklevel=2)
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
            self._set_best(self.search.genomes.one(fittest), float(fitness[fittest]))
        self.generation += 1
        self.evaluations += len(fitness)
        self._asked = None
        return self.search.tell(feedback._replace(fitness=fitness))

    def start_over(self) -> None:
        """Say that higher fitness is not leading toward the goal. The default search restarts."""
        self._asked = None
        self.search.start_over()

    def forget_fitness(self) -> None:
        """Say that the task has changed, so that no fitness told so far counts any longer.

        The networks that await their fitness stay. There is no `best` until the next `tell`.
        """
        self._set_best(None, -np.inf)
        self.search.forget_fitness()

    def __len__(self) -> int:
        return self.search.genomes.size

    def _set_best(self, genome: Genomes | None, fitness: float) -> None:
        self.best_fitness = fitness
        self._best_genome = genome
        self._best_network: Network | None = None

    @property
    def best(self) -> Network:
        """The network with the highest fitness ever told, which is `best_fitness`."""
        if self._best_genome is None:
            raise InputError("there is no best network until `tell` has been given a fitness")
        if self._best_network is None:  # kept, so that its recurrent state lasts between calls
            self._best_network = Network(Genome(self._best_genome), self.encoding)
        return self._best_network

    @property
    def genomes(self) -> tuple[Genome, ...]:
        """The genomes behind `ask()`."""
        return tuple(Genome(self.search.genomes.one(index)) for index in range(len(self)))

    @property
    def species(self) -> tuple[Species, ...]:
        """The species of `genomes`, oldest first."""
        rows, species_of = self._species_table()
        ends = np.bincount(species_of).cumsum()
        groups = np.split(species_of.argsort(kind="stable"), ends[:-1])
        records = rows[["id", "born", "best"]].tolist()
        return tuple(
            Species(
                id=species_id,
                age=self.generation - born,
                members=tuple(members.tolist()),
                fitness=best if best > -np.inf else None,
            )
            for (species_id, born, best), members in zip(records, groups, strict=True)
        )

    def census(self) -> dict[int, int]:
        """The size of each species, by its id."""
        rows, species_of = self._species_table()
        return dict(zip(rows["id"].tolist(), np.bincount(species_of).tolist(), strict=True))

    def _species_table(self) -> SpeciesTable:
        """The search's species. If it has none, the whole population counts as one."""
        table = self.search.species_table()
        if table is None:
            rows = np.array([(0, 0, self.best_fitness)], SPECIES_ROW)
            return SpeciesTable(rows, np.zeros(len(self), np.int64))
        return table

    def state(self) -> State:
        """Everything that `from_state` needs. It is cheap enough to take every generation."""
        return {
            "preset": self.preset,
            "config": self._config_state,
            "encoding": self._encoding_state,
            "rng": self.rng.bit_generator.state,
            "generation": self.generation,
            "evaluations": self.evaluations,
            "best": None if self._best_genome is None else self._best_genome.state(),
            "best_fitness": self.best_fitness,
            "search_name": self.search_name,
            "search": self.search.state(),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """A population that goes on exactly as the one that gave `state` would have."""
        search_name = state["search_name"]
        if search_name not in SEARCHES:
            raise ValueError(f"there is no search named {search_name!r}")
        encoding = StoredEncoding(**state["encoding"]).encoding() if state["encoding"] else DIRECT
        population = cls.__new__(cls)
        population._set_up(search_name, None, state["preset"], Config(**state["config"]), encoding)
        population.rng.bit_generator.state = state["rng"]
        population.generation = state["generation"]
        population.evaluations = state["evaluations"]
        best = restore_genomes(state["best"]) if state["best"] else None
        population._set_best(best, state["best_fitness"])
        population.search.restore(state["search"])
        return population

    def save(self, path: PathLike) -> None:
        """Write a file from which `load` goes on exactly as this population would."""
        write_state(path, "population", self.state())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a file that `save` wrote, in this release or an earlier one."""
        with unpacking(path):
            state = read_state(path, "population", from_version_1=population_from_version_1)
            return cls.from_state(state)

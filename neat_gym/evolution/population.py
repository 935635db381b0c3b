"""Evolution by ask and tell, for any fitness."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from neat_gym import activations
from neat_gym._internal.arrays import Floats, nan_last
from neat_gym._internal.limits import MAX_INPUTS, MAX_OUTPUTS
from neat_gym._internal.storage import PathLike, State, read_state, unpacking, write_state
from neat_gym.config import Config, resolve
from neat_gym.errors import InputError, whole_number
from neat_gym.evolution.custom import CustomSearch, Search
from neat_gym.evolution.migration import population_from_version_1
from neat_gym.evolution.operators import NO_OPERATORS, Operators
from neat_gym.evolution.origin import fitted_genome, origin_for, units_for
from neat_gym.evolution.registry import DEFAULT_SEARCH, SEARCHES
from neat_gym.evolution.search import (
    SPECIES_ROW,
    Candidates,
    Feedback,
    PackedSearch,
    Request,
    SpeciesTable,
)
from neat_gym.genome.genes import Genomes, pack, restore_genomes
from neat_gym.genome.genome import Genome
from neat_gym.genome.units import Units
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


class UsersCode(NamedTuple):
    """The parts of a search that a user wrote. No file holds code, so loading needs them again."""

    operators: Operators | None = None
    search: Search | None = None

    def names(self) -> list[str]:
        if not isinstance(self.operators, Operators | None):
            raise InputError(f"operators must be a neat_gym.Operators, got {self.operators!r}")
        names = [f"the operator {name}" for name in (self.operators or NO_OPERATORS).given]
        return (
            names if self.search is None else [*names, f"the search {type(self.search).__name__}"]
        )


NO_USERS_CODE = UsersCode()


class Population:
    """Call `ask` for networks, measure them, and `tell` their fitness; higher is better.

    Users call it for a fitness of their own, and `train` calls it for an environment's.

    `start_from` is a network or genome to search around. If it has fewer inputs or outputs,
    `new_inputs` and `new_outputs` list the positions of those that it lacks, by default the last.
    `inputs_like` is a table of typical inputs, for columns that are not of about unit size. The
    encodings `"hyperneat"` and `"fixed"` need a `substrate`.
    """

    def __init__(
        self,
        n_inputs: int,
        n_outputs: int,
        *,
        seed: int | None = None,
        preset: str | None = None,
        config: Config | None = None,
        operators: Operators | None = None,
        search: Search | None = None,
        start_from: Network | Genome | None = None,
        new_inputs: Sequence[int] | None = None,
        new_outputs: Sequence[int] | None = None,
        inputs_like: ArrayLike | None = None,
        encoding: str = "direct",
        substrate: Substrate | None = None,
    ) -> None:
        n_inputs = whole_number("n_inputs", n_inputs, 1, MAX_INPUTS)
        n_outputs = whole_number("n_outputs", n_outputs, 1, MAX_OUTPUTS)
        seed = None if seed is None else whole_number("seed", seed, 0)
        resolve(preset, config)  # refuses a bad preset or config before the encoding reads them
        chosen = Encoding.checked(encoding, substrate, n_inputs, n_outputs)
        config = chosen.settings(preset, config or Config())
        self._set_up(
            preset or DEFAULT_SEARCH, seed, preset, config, chosen, UsersCode(operators, search)
        )
        shape = n_inputs, n_outputs
        self._units = units_for(shape, inputs_like, self.config, chosen)
        ancestor = None
        if start_from is not None:
            ancestor = fitted_genome(start_from, chosen, shape, new_inputs, new_outputs)
        elif new_inputs is not None or new_outputs is not None:
            raise InputError("new_inputs and new_outputs are for a start_from, and none is given")
        self.search.start(origin_for(shape, ancestor, self.config, chosen, self._units))
        if substrate is not None:
            substrate.check_room(len(self))

    def _set_up(
        self,
        search_name: str,
        seed: int | None,
        preset: str | None,
        config: Config,
        encoding: Encoding,
        users_code: UsersCode,
    ) -> None:
        """What a new population and a loaded one have in common."""
        self.preset = preset
        self.config = resolve(preset, config)
        self.encoding = encoding
        self.rng = np.random.default_rng(seed)
        self.users_code = users_code
        self._code_names = users_code.names()
        operators, search = users_code
        self.search: PackedSearch
        if search is None:
            self.search_name = search_name
            self.search = SEARCHES[search_name](self.config, self.rng, operators or NO_OPERATORS)
        elif preset is not None or operators is not None:
            raise InputError("a search of your own takes no preset and no operators")
        else:
            self.search_name = type(search).__name__
            self.search = CustomSearch(search, self.config, self.rng)
        self.generation = 0
        self.evaluations = 0
        self._set_best(None, -np.inf)
        self._asked: Networks | None = None
        # These two never change, and are too slow to convert for every generation's `state`.
        self._config_state = self.config.given()
        stored_encoding = StoredEncoding.of(encoding)
        self._encoding_state = None if stored_encoding is None else stored_encoding.model_dump()

    def ask(self) -> Networks:
        """This generation's networks, with their recurrent state cleared. The same until `tell`."""
        networks = self._networks()
        networks.reset()
        return networks

    def _networks(self) -> Networks:
        if self._asked is None:
            self._asked = Networks(self._in_raw_units(self.search.genomes), self.encoding)
        return self._asked

    def _in_raw_units(self, genomes: Genomes) -> Genomes:
        """Every genome that leaves the search goes through here."""
        return genomes if self._units is None else self._units.to_raw(genomes)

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
            self._set_best(self._networks().genomes.one(fittest), float(fitness[fittest]))
        self._asked = None
        # The counts come after, since a user's code may raise and the user then tell again.
        candidates = self.search.tell(feedback._replace(fitness=fitness))
        self.generation += 1
        self.evaluations += len(fitness)
        return candidates if self._units is None else self._candidates_in_raw_units(candidates)

    def _candidates_in_raw_units(self, candidates: Candidates) -> Candidates:
        shape = self.search.genomes.n_inputs, self.search.genomes.n_outputs
        both = self._in_raw_units(pack([genome.genes for genome in candidates], *shape))
        return Candidates(both.one(0), both.one(1))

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
        genomes = self._networks().genomes
        return tuple(Genome(genomes.one(index)) for index in range(len(self)))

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
            "units": self._units and self._units.state(),
            "users_code": self._code_names,
            "registered_activations": activations.registered_names(),
        }

    @classmethod
    def from_state(cls, state: State, users_code: UsersCode = NO_USERS_CODE) -> Self:
        """A population that goes on exactly as the one that gave `state` would have."""
        search_name = state["search_name"]
        _require_same_code(state["users_code"], users_code.names())
        activations.note_names(state["registered_activations"])
        if users_code.search is None and search_name not in SEARCHES:
            raise ValueError(f"there is no search named {search_name!r}")
        encoding = StoredEncoding(**state["encoding"]).encoding() if state["encoding"] else DIRECT
        population = cls.__new__(cls)
        config = Config(**state["config"])
        population._set_up(search_name, None, state["preset"], config, encoding, users_code)
        population.rng.bit_generator.state = state["rng"]
        population.generation = state["generation"]
        population.evaluations = state["evaluations"]
        best = restore_genomes(state["best"]) if state["best"] else None
        population._set_best(best, state["best_fitness"])
        population.search.restore(state["search"])
        units = state["units"]
        population._units = units and Units.from_state(units, population.search.genomes)
        return population

    def save(self, path: PathLike) -> None:
        """Write a file from which `load` goes on exactly as this population would."""
        write_state(path, "population", self.state())

    @classmethod
    def load(
        cls, path: PathLike, *, operators: Operators | None = None, search: Search | None = None
    ) -> Self:
        """Read a file that `save` wrote, in this release or an earlier one.

        If the population had `operators` or a `search`, they must be given again.
        """
        with unpacking(path):
            state = read_state(path, "population", from_version_1=population_from_version_1)
            return cls.from_state(state, UsersCode(operators, search))


def _require_same_code(saved: list[str], given: list[str]) -> None:
    if saved != given:
        had, has = (" and ".join(names) or "no code of yours" for names in (saved, given))
        raise InputError(
            f"this was evolved with {had}, but is given {has}: pass the same operators= or search="
        )

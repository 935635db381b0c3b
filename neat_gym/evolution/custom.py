"""A user's own search, written over `Genome` objects."""

import abc
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.random import Generator

from neat_gym._internal.arrays import Floats, Records
from neat_gym._internal.limits import MAX_POPULATION
from neat_gym._internal.storage import State
from neat_gym.config import Config
from neat_gym.errors import InputError
from neat_gym.evolution.operators import Child
from neat_gym.evolution.search import Candidates, Feedback, Request
from neat_gym.genome import starters
from neat_gym.genome.adoption import sound_genes
from neat_gym.genome.genes import alone, pack, restore_genomes
from neat_gym.genome.genome import Genome


class Search(abc.ABC):
    """Subclass this, and pass an instance as `search=` to `train`, `evolve` or `Population`.

    Draw randomness from `self.rng` alone. Its attributes are saved with the run, so keep in them
    only numbers, text, arrays and genomes, in lists, tuples and dicts, or else override `state`.
    """

    rng: Generator
    """The run's generator, which is set before `start`."""

    @abc.abstractmethod
    def start(self, first: Genome) -> None:
        """Begin a run. `first` is the `start_from`, or else has every input and the bias linked to
        every output with a weight of zero."""

    @abc.abstractmethod
    def ask(self) -> Iterable[Child]:
        """The genomes of the next generation."""

    @abc.abstractmethod
    def tell(self, genomes: list[Genome], fitness: Floats) -> None:
        """Those that `ask` gave, and how they did. One that has no fitness has minus infinity."""

    def forget_fitness(self) -> None:  # noqa: B027
        """The task has changed, or has proved noisy, so no fitness told so far counts."""

    def state(self) -> State:
        """All that `restore` needs. Functions are left out: the instance brings its own."""
        return {
            name: value
            for name, value in vars(self).items()
            if name != "rng" and not callable(value)
        }

    def restore(self, state: State) -> None:
        """Go on from a `state`, in place of `start`."""
        vars(self).update(state)


class CustomSearch:
    """A user's `Search` as the `PackedSearch` that `Population` calls."""

    whitens_inputs = False

    def __init__(self, search: Search, config: Config, rng: Generator) -> None:
        if not isinstance(search, Search):
            raise InputError(f"search must be an instance of a neat_gym.Search, got {search!r}")
        self._search = search
        self._config = config
        self._name = type(search).__name__
        search.rng = rng

    def start(self, origin: starters.Origin) -> None:
        self._shape = origin.n_inputs, origin.n_outputs
        genes = origin.genes
        if genes is None:
            genes = starters.first_structure(*self._shape, 0, self._config, count=1)
        starters.begin_history(genes)
        self._search.start(Genome(alone(genes, *self._shape)))
        self._ask()

    def _ask(self) -> None:
        maker = f"{self._name}.ask"
        asked = self._search.ask()
        if not isinstance(asked, Iterable):
            raise InputError(f"{maker} must return a list of genomes, got {asked!r}")
        gene_lists: list[Records] = []
        for genome in asked:
            if len(gene_lists) == MAX_POPULATION:
                raise InputError(f"{maker} gave more than {MAX_POPULATION:,} genomes")
            gene_lists.append(sound_genes(genome, self._shape, maker))
        if not gene_lists:
            raise InputError(f"{maker} gave no genomes")
        self.genomes = pack(gene_lists, *self._shape)

    def request(self) -> Request:
        return Request()

    def tell(self, feedback: Feedback) -> Candidates:
        genomes = self.genomes
        fittest = genomes.one(int(feedback.fitness.argmax()))
        told = [Genome(genomes.one(index)) for index in range(genomes.size)]
        self._search.tell(told, feedback.fitness.copy())
        self._ask()
        return Candidates(most_promising=fittest, best_guess=fittest)

    def species_table(self) -> None:
        return None

    def start_over(self) -> None:
        """Does nothing: the user's search has its own rules."""

    def forget_fitness(self) -> None:
        self._search.forget_fitness()

    def state(self) -> State:
        return {
            "genomes": self.genomes.state(),
            "own": _stored(self._search.state(), f"the state of {self._name}"),
        }

    def restore(self, state: State) -> None:
        self.genomes = restore_genomes(state["genomes"])
        self._shape = self.genomes.n_inputs, self.genomes.n_outputs
        self._search.restore(_restored(state["own"]))


def _stored(value: Any, place: str) -> Any:
    """A copy that a file can hold. All but plain values become a list that begins with a tag."""
    match value:
        case None | bool() | int() | float() | str():
            return value
        case np.generic() | np.ndarray() if not value.dtype.hasobject:
            return ["array" if isinstance(value, np.ndarray) else "scalar", np.array(value)]
        case Genome():
            return ["genome", value.packed.state(), list(value.names.items())]
        case dict():
            pairs = (
                [_stored(key, place), _stored(item, f"{place}[{key!r}]")]
                for key, item in value.items()
            )
            return ["dict", *pairs]
        case list() | tuple() if type(value) in (list, tuple):
            return [type(value).__name__, *(_stored(item, place) for item in value)]
    raise InputError(
        f"{place} holds a {type(value).__name__}, which cannot be saved: give the search its own "
        "state() and restore(state)"
    )


def _restored(stored: Any) -> Any:
    match stored:
        case ["array", array]:
            return array.copy()
        case ["scalar", array]:
            return array[()]
        case ["genome", packed, names]:
            return Genome(restore_genomes(packed), dict(names))
        case ["dict", *pairs]:
            return {_restored(key): _restored(item) for key, item in pairs}
        case ["list", *items]:
            return list(map(_restored, items))
        case ["tuple", *items]:
            return tuple(map(_restored, items))
    return stored

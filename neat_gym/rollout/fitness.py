"""A user's fitness function as a task, and its player. One call is one episode of one step."""

import functools
import itertools
import numbers
import time
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from neat_gym._internal.arrays import Floats
from neat_gym._internal.limits import MAX_INPUTS, MAX_OUTPUTS
from neat_gym._internal.meter import BudgetSpent
from neat_gym.agent.champion_file import TrainedOn
from neat_gym.agent.spaces import RawOutputs, raw_inputs
from neat_gym.errors import InputError, whole_number
from neat_gym.network.formula import checked_names
from neat_gym.rollout.counting import Tally
from neat_gym.rollout.episodes import Episodes, Played
from neat_gym.rollout.factory import EnvFactory, from_file, signature_of
from neat_gym.rollout.isolation import seed_generators
from neat_gym.rollout.local_env import LocalEnv
from neat_gym.task import Task

Fitness = Callable[[Any, int], Any]
FitnessLike = Fitness | str
"""A function, or `"my_file.py:function"`."""


class FitnessTask(gym.Env[Any, Any]):
    """Holds a fitness function where a run holds an environment, and so takes it to workers.

    It is never stepped: `FitnessPlayer` calls the function.
    """

    def __init__(
        self,
        fitness: Fitness,
        n_inputs: int,
        n_outputs: int,
        together: bool,
        input_names: Sequence[str] = (),
    ) -> None:
        self.fitness = fitness
        self.together = together
        self.observation_space = raw_inputs(n_inputs)
        self.action_space = RawOutputs(n_outputs)
        self.task = Task(observation_names=tuple(input_names))

    def call(self, networks: Any, seed: int) -> Any:
        try:
            return self.fitness(networks, seed)
        except Exception as error:
            error.add_note(f"The fitness function raised this, with the seed {seed}.")
            raise


class FitnessFactory(EnvFactory):
    """Makes a `FitnessTask`. `evolve` and `resume` each make one from their arguments."""

    noun = "the fitness function"

    def __init__(
        self,
        fitness: FitnessLike,
        n_inputs: int,
        n_outputs: int,
        together: bool,
        input_names: Sequence[str] | None = None,
    ) -> None:
        function = function_of(fitness)
        keywords: dict[str, Any] = {
            "n_inputs": whole_number("n_inputs", n_inputs, 1, MAX_INPUTS),
            "n_outputs": whole_number("n_outputs", n_outputs, 1, MAX_OUTPUTS),
            "together": bool(together),
        }
        if input_names is not None:
            keywords["input_names"] = list(checked_names("in", input_names, keywords["n_inputs"]))
        super().__init__(functools.partial(FitnessTask, function), keywords)
        self.label = str(getattr(function, "__name__", type(function).__name__))
        self.description = TrainedOn(
            id=None, name=self.label, keywords=keywords, unsaved_keywords=[], is_fitness=True
        )


def function_of(fitness: FitnessLike) -> Fitness:
    function: Any = fitness
    if isinstance(fitness, str) and ".py:" in fitness:
        function = from_file(*fitness.rsplit(":", 1))
    if not callable(function):
        raise InputError(f"the fitness must be a function or 'file.py:function', got {fitness!r}")
    try:
        signature_of(function).bind("network", "seed")
    except TypeError as error:
        raise InputError(f"the fitness function must take (network, seed): {error}") from None
    except ValueError:  # it is written in C, and tells nothing of its arguments
        pass
    return function  # type: ignore[no-any-return]


class FitnessPlayer:
    """Calls the fitness function on each network in turn. `exclusive` is that of `isolated`."""

    def __init__(self, local: LocalEnv) -> None:
        self._local = local
        self.exclusive = True

    def play(self, episodes: Episodes) -> Played:
        played = _blank(episodes)
        pairs = zip(episodes.seats[:, 0].tolist(), episodes.start_of.tolist(), strict=True)
        networks = episodes.networks
        if not self.exclusive:  # other threads may be running the same networks
            networks = networks.with_genomes(networks.genomes)
        with self._local.running(self.exclusive):
            for episode, (index, start) in enumerate(pairs):
                network = networks[index]
                network.reset()
                try:
                    value = _call(self._local, network, episodes.starts[start].seed, self.exclusive)
                except BudgetSpent as spent:
                    spent.played = played.first(episode)
                    raise
                played.returns[episode] = value if isinstance(value, float) else _number(value)
        return played


class TogetherPlayer:
    """Calls the fitness function once for each seed, on all the networks that play from it.

    It counts for itself, since a call is one step however many networks are in it.
    """

    def __init__(self, local: LocalEnv, tally: Tally) -> None:
        self._local = local
        self._tally = tally

    def play(self, episodes: Episodes) -> Played:
        played = _blank(episodes)
        with self._local.running():
            for place, start in enumerate(episodes.starts):
                own = np.flatnonzero(episodes.start_of == place)
                try:
                    played.returns[own] = self._call(episodes, own, start.seed, is_first=not place)
                except BudgetSpent as spent:
                    has_ended = itertools.takewhile(bool, episodes.start_of < place)
                    spent.played = played.first(len(list(has_ended)))
                    raise
        return played

    def _call(self, episodes: Episodes, own: Any, seed: int, is_first: bool) -> Floats:
        networks = episodes.networks
        indices = episodes.seats[own, 0]
        if not np.array_equal(indices, np.arange(len(networks))):
            networks = networks.take(indices)
        networks.reset()
        meter = self._local.meter
        if is_first and episodes.first_is_assured:
            with meter.not_enforcing():
                values = _call(self._local, networks, seed)
        else:
            self._tally.affordable_limit(1)
            values = _call(self._local, networks, seed)
        self._tally.add(len(networks), 1)
        return _numbers(values, len(networks))


def _blank(episodes: Episodes) -> Played:
    played = Played.blank(episodes)
    played.steps.fill(1)
    played.terminated.fill(True)
    return played


def _call(local: LocalEnv, networks: Any, seed: int, seed_globals: bool = True) -> Any:
    meter = local.meter
    meter.check_clock()
    began = time.perf_counter()
    if seed_globals:
        seed_generators(seed)
    task: Any = local.env
    value = task.call(networks, seed)
    meter.episode_seconds += time.perf_counter() - began
    meter.episode_steps += 1
    with meter.not_enforcing():  # the call is paid for, so its value is kept
        meter.advance(1)
    return value


def _number(value: Any) -> float:
    """An array of one number will do, as from a sum that kept its axis."""
    if isinstance(value, numbers.Real) or _is_numeric(value, size=1):
        return float(np.asarray(value, np.float64).item())
    hint = ": does it end with `return`?" if value is None else ""
    raise InputError(f"the fitness function must return one number, got {value!r:.200}{hint}")


def _numbers(values: Any, count: int) -> Floats:
    if _is_numeric(values, count):
        return np.asarray(values, np.float64).ravel()
    got = f"{len(values)} values: " if isinstance(values, list | tuple) else ""
    got = f"shape {values.shape}: " if isinstance(values, np.ndarray) else got
    raise InputError(
        f"with together=True, the fitness function must return one number for each of its "
        f"{count} networks, got {got}{values!r:.200}"
    )


def _is_numeric(values: Any, size: int) -> bool:
    try:
        array = np.asarray(values)
    except TypeError, ValueError:
        return False
    return array.dtype.kind in "fiub" and array.size == size and size in (1, *array.shape[:1])

"""How a study is declared."""

import copy
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

from neat_gym.errors import InputError, nearest, whole_number
from neat_gym.rollout.factory import EnvLike, signature_of
from neat_gym.rollout.fitness import FitnessLike
from neat_gym.training.api import train
from neat_gym.training.evolving import evolve
from neat_gym.training.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Row = dict[str, Any]
"""The results of one run. Numbers go to the table and the CSV, and lists go to the figure."""
Statistic = Literal["mean", "median", "interval", "quartiles"]
SET_BY_THE_STUDY = frozenset({"seed", "workers", "out"})


class Column(NamedTuple):
    """One column of a study's table: a statistic of one value over a condition's runs.
    A study lists these in `columns`."""

    title: str
    key: str
    """Which value of each row to summarise. The column is left out if no row has it."""
    summary: Statistic = "mean"
    """`interval` is the mean with its 95% interval, and `quartiles` the median with those."""
    solved_only: bool = False


COLUMNS = (
    Column("Mean evaluations [95%]", "evaluations", "interval", solved_only=True),
    Column("Median [quartiles]", "evaluations", "quartiles", solved_only=True),
    Column("Hidden nodes", "hidden", solved_only=True),
    Column("Generalisation", "generalisation", solved_only=True),
    Column("Median score", "score", "median"),
    Column("Median seconds", "seconds", "median"),
)


class Condition:
    """One line of the table: `train(env, **options)` for each seed, or with `fitness=`, `evolve`.
    A study lists these in `conditions`, and the runner calls `row` for each seed.

    `measure` adds to a run's row. For anything `train` cannot do, `run` replaces it: it takes a
    seed and the options, and returns a row.
    """

    def __init__(
        self,
        name: str,
        env: EnvLike | None = None,
        *,
        fitness: FitnessLike | None = None,
        runs: int = 20,
        published: str = "",
        measure: Callable[[Result], Row] | None = None,
        run: Callable[..., Row] | None = None,
        **options: Any,
    ) -> None:
        if [env, fitness, run].count(None) != 2:
            raise InputError(
                f"the condition {name!r} needs one of an environment, fitness= or run="
            )
        reserved = sorted(options.keys() & SET_BY_THE_STUDY)
        if reserved:
            raise InputError(f"the condition {name!r} may not set {reserved[0]}: the study does")
        self.name = name
        self.env = env
        self.fitness = fitness
        self.runs = whole_number("runs", runs, 1)
        self.published = published
        self.measure = measure
        self.run = run
        self.options = options
        self._check_option_names(options)

    def _check_option_names(self, options: Mapping[str, Any]) -> None:
        parameters = signature_of(
            self.run or (train if self.fitness is None else evolve)
        ).parameters
        if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            return
        known = parameters.keys() - SET_BY_THE_STUDY - {"env", "fitness"}
        unknown = sorted(options.keys() - known)
        if unknown:
            raise InputError(
                f"{self.name!r} has no option {unknown[0]!r}{nearest(unknown[0], known)}"
            )

    def with_options(self, options: Mapping[str, Any]) -> Condition:
        """This condition with options changed from the command line."""
        self._check_option_names(options)
        changed = copy.copy(self)
        changed.options = self.options | dict(options)
        return changed

    def row(self, seed: int) -> Row:
        """Do one run, and return its results."""
        if self.run is not None:
            return self._require_dict("run", self.run(seed, **self.options))
        if self.fitness is not None:
            result = _finished(evolve(self.fitness, seed=seed, workers=1, **self.options))
        else:
            assert self.env is not None
            result = train_once(self.env, seed, **self.options)
        extra = self._require_dict("measure", self.measure(result)) if self.measure else {}
        return row_of(result) | extra

    def _require_dict(self, function: str, row: Row) -> Row:
        if not isinstance(row, dict):
            raise InputError(f"{function}= of {self.name!r} must return a dict, got {row!r}")
        return row


def train_once(env: EnvLike, seed: int, **options: Any) -> Result:
    """`train` on one core."""
    return _finished(train(env, seed=seed, workers=1, **options))


def _finished(result: Result) -> Result:
    """An interrupted run raises, so that it is not recorded as finished."""
    if result.interrupted:
        raise KeyboardInterrupt
    return result


def row_of(result: Result) -> Row:
    """The values that every trained run reports."""
    row: Row = {}
    if result.has_goal:
        row["solved"] = result.solved
    for key in ("evaluations", "generations", "episodes", "steps", "score", "seconds"):
        row[key] = getattr(result, key)
    row["hidden"] = result.agent.genome.n_hidden
    row["links"] = result.agent.genome.n_links
    return row | result.checks


@dataclass(frozen=True)
class Study:
    """Conditions to run on the same seeds, and how to show their results.
    A study's file sets one as `STUDY`, and `neat-gym reproduce` runs it."""

    title: str
    conditions: Sequence[Condition]
    columns: Sequence[Column] = COLUMNS
    curves: Mapping[str, str] = field(default_factory=dict)
    """Row keys that hold a number for each generation, with the title of each one's panel."""
    figure: Callable[[dict[str, list[Row]]], Figure] | None = None
    """Draws a second figure from each condition's rows."""
    notes: str = ""

    def __post_init__(self) -> None:
        names = [condition.name for condition in self.conditions]
        if not names or len(set(names)) < len(names):
            raise InputError("a study needs at least one condition, each with its own name")
        for column in self.columns:
            if column.summary not in get_args(Statistic):
                raise InputError(f"{column.title!r} needs a summary from {get_args(Statistic)}")

    def check(self, row: Row) -> None:
        """Raise if the table or figure could not show `row`, before more runs are wasted."""
        for key in (column.key for column in self.columns):
            if not isinstance(row.get(key), numbers.Real | None):
                raise InputError(f"a column needs numbers, but {key!r} is {row[key]!r}")
        for key in self.curves:
            if not isinstance(row.get(key, []), list):
                raise InputError(f"a curve needs a list of numbers, but {key!r} is {row[key]!r}")

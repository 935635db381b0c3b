"""How a study is declared."""

import copy
import inspect
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

from neat_gym.errors import InputError, nearest, whole_number
from neat_gym.rollout.source import EnvLike
from neat_gym.training.api import train
from neat_gym.training.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Row = dict[str, Any]
"""One run. Its numbers go to the table and the CSV; its lists, to the figure."""
Statistic = Literal["mean", "median", "interval", "quartiles"]


class Column(NamedTuple):
    title: str
    key: str
    """Of the rows. The column is left out if no row has it."""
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
    """One line of the table: `train(env, **options)` for each seed.

    `measure` adds to a run's row. For anything `train` cannot do, `run` replaces it: it takes a
    seed and the options, and returns a row.
    """

    def __init__(
        self,
        name: str,
        env: EnvLike | None = None,
        *,
        runs: int = 20,
        published: str = "",
        measure: Callable[[Result], Row] | None = None,
        run: Callable[..., Row] | None = None,
        **options: Any,
    ) -> None:
        if (env is None) == (run is None):
            raise InputError(f"the condition {name!r} needs either an environment or run=")
        if taken := sorted(options.keys() & {"seed", "workers", "out"}):
            raise InputError(f"the condition {name!r} may not set {taken[0]}: the study does")
        self.name, self.runs, self.published = name, whole_number("runs", runs, 1), published
        self.env, self.measure, self.run, self.options = env, measure, run, options
        self._check(options)

    def _check(self, options: Mapping[str, Any]) -> None:
        parameters = inspect.signature(self.run or train).parameters
        takes_any = any(one.kind is one.VAR_KEYWORD for one in parameters.values())
        known = parameters.keys() - {"seed", "workers", "out", "env"}
        if not takes_any and (unknown := sorted(options.keys() - known)):
            raise InputError(
                f"{self.name!r} has no option {unknown[0]!r}{nearest(unknown[0], known)}"
            )

    def with_options(self, options: Mapping[str, Any]) -> "Condition":
        """This condition with options changed from the command line."""
        self._check(options)
        changed = copy.copy(self)
        changed.options = self.options | dict(options)
        return changed

    def row(self, seed: int) -> Row:
        if self.run is not None:
            return self._checked("run", self.run(seed, **self.options))
        assert self.env is not None
        result = train_once(self.env, seed, **self.options)
        extra = self._checked("measure", self.measure(result)) if self.measure else {}
        return row_of(result) | extra

    def _checked(self, function: str, row: Row) -> Row:
        if not isinstance(row, dict):
            raise InputError(f"{function}= of {self.name!r} must return a dict, got {row!r}")
        return row


def train_once(env: EnvLike, seed: int, **options: Any) -> Result:
    """`train` as a study needs it: on one core, and never passing off half a run as whole."""
    result = train(env, seed=seed, workers=1, **options)
    if result.interrupted:
        raise KeyboardInterrupt
    return result


def row_of(result: Result) -> Row:
    keys = ("evaluations", "generations", "episodes", "steps", "score", "seconds")
    genome = result.agent.genome
    return (
        ({"solved": result.solved} if result.has_goal else {})
        | {key: getattr(result, key) for key in keys}
        | {"hidden": genome.n_hidden, "links": genome.n_links}
        | result.checks
    )


@dataclass(frozen=True)
class Study:
    title: str
    conditions: Sequence[Condition]
    columns: Sequence[Column] = COLUMNS
    curves: Mapping[str, str] = field(default_factory=dict)
    """Row keys that hold a number for each generation, with the title of each one's panel."""
    figure: "Callable[[dict[str, list[Row]]], Figure] | None" = None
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
        """Raise now, rather than after every run, if the table or figure could not show `row`."""
        for key in (column.key for column in self.columns):
            if not isinstance(row.get(key), numbers.Real | None):
                raise InputError(f"a column needs numbers, but {key!r} is {row[key]!r}")
        for key in self.curves:
            if not isinstance(row.get(key, []), list):
                raise InputError(f"a curve needs a list of numbers, but {key!r} is {row[key]!r}")

"""What an environment can tell the trainer about itself, as its `task` attribute."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from neat_gym._internal.arrays import Bools, Floats, Ints
from neat_gym.config import Config
from neat_gym.substrate import Substrate


class Outcomes(NamedTuple):
    """How episodes ended: one row a network, one column a start."""

    returns: Floats
    steps: Ints
    terminated: Bools


def survived(outcomes: Outcomes) -> Bools:
    return ~outcomes.terminated


@dataclass(frozen=True, eq=False)
class Trials:
    """Part of a success test: episodes of up to `steps` steps, of which `needed` must pass.

    `starts` is a number of ordinary resets, or an array whose rows are each given to
    `reset(options={"state": row})`. Every episode begins with the network's memory cleared.
    Trials with `needed=0` decide nothing, and only `evaluate` runs them.
    """

    name: str
    steps: int
    starts: int | Floats = 1
    needed: int = 1
    passes: Callable[[Outcomes], Bools] = survived
    axes: tuple[str, ...] = ()
    """If the starts form a grid over their first one to four numbers, names for those.
    Reports then draw a map of it."""

    @property
    def count(self) -> int:
        return self.starts if isinstance(self.starts, int) else len(self.starts)


@dataclass(frozen=True)
class Task:
    """An environment's own test, and facts that spare the trainer work. Every field is optional."""

    success: tuple[Trials, ...] = ()
    """The task is solved by a network that passes all of these. Put the cheapest first."""
    test_everyone: bool = False
    """Whether every genome takes the test, rather than one a generation."""
    winning_return: float | None = None
    """In a deterministic task, the best return, which a network earns just if it passes."""
    deterministic: bool = False
    """A network always earns the same return, so that one episode says all."""
    needs_memory: bool | None = None
    """None leaves the search to find out."""
    scaled: bool = False
    """Observations are already of about unit size."""
    paper: Config = field(default_factory=Config)
    """Published settings, which `preset="paper"` puts on top of its own."""
    substrate: Substrate | None = None
    """For the encodings that need one."""
    observation_names: tuple[str, ...] = ()
    action_names: tuple[str, ...] = ()

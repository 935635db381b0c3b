"""How much a run may spend."""

import functools
import math
import numbers
from dataclasses import dataclass
from typing import NamedTuple

from neat_gym.errors import InputError, whole_number

EVALUATIONS_WITH_A_GOAL = 500_000
EVALUATIONS_WITHOUT_A_GOAL = 20_000
ENDING_SHARE = 0.25
"""The most of a budget that is kept back for the last race and the score."""


@dataclass(frozen=True)
class Effort:
    """An amount of simulating, in the two units that can stop it at any moment."""

    steps: float = 0.0
    seconds: float = 0.0

    def __add__(self, other: Effort) -> Effort:
        return Effort(self.steps + other.steps, self.seconds + other.seconds)

    def __sub__(self, other: Effort) -> Effort:
        return Effort(self.steps - other.steps, self.seconds - other.seconds)

    def at_most(self, share: float, whole: Effort) -> Effort:
        return Effort(
            min(self.steps, share * whole.steps), min(self.seconds, share * whole.seconds)
        )


class Cost(NamedTuple):
    """What a run will have spent if it goes on for one more generation, and then ends."""

    evaluations: int
    effort: Effort
    """Its seconds are only those so far. A generation that runs out of time is abandoned."""
    ending: Effort


@dataclass
class Budget:
    """The user's limits, which the loop asks before each generation. None is no limit.

    They are totals over the whole run, however often it is resumed.
    """

    max_evaluations: int | None = None
    max_steps: int | None = None
    max_seconds: float | None = None

    def __post_init__(self) -> None:
        if self.max_evaluations is not None:
            self.max_evaluations = whole_number("max_evaluations", self.max_evaluations, 1)
        if self.max_steps is not None:
            self.max_steps = whole_number("max_steps", self.max_steps, 1)
        if self.max_seconds is not None:
            self.max_seconds = real_number("max_seconds", self.max_seconds)
            if self.max_seconds <= 0:
                raise InputError(f"max_seconds must be above zero, got {self.max_seconds}")

    @property
    def is_given(self) -> bool:
        return bool(self.max_evaluations or self.max_steps or self.max_seconds)

    @property
    def limits_effort(self) -> bool:
        return bool(self.max_steps or self.max_seconds)

    def or_default(self, has_goal: bool) -> Budget:
        if self.is_given:
            return self
        return _default(EVALUATIONS_WITH_A_GOAL if has_goal else EVALUATIONS_WITHOUT_A_GOAL)

    @property
    def whole(self) -> Effort:
        return Effort(self.max_steps or math.inf, self.max_seconds or math.inf)

    def kept_back(self, ending: Effort) -> Effort:
        """For an ending that would take this much. Nothing is kept of a limit that is not given."""
        most = Effort(self.max_steps or 0.0, self.max_seconds or 0.0)
        return ending.at_most(ENDING_SHARE, most)

    def allows_evaluations(self, count: int) -> bool:
        return count <= (self.max_evaluations or math.inf)

    def allows(self, cost: Cost) -> bool:
        if not self.allows_evaluations(cost.evaluations):
            return False
        left = self.whole - cost.effort - self.kept_back(cost.ending)
        return left.steps >= 0 and left.seconds > 0

    def updated(self, new: Budget, cost: Cost) -> Budget:
        """This budget with the limits that `new` gives, which also lift any that is spent."""
        if not new.is_given:
            return self
        limits = {}
        for name, old in vars(self).items():
            kept = old if Budget(**{name: old}).allows(cost) else None
            limits[name] = getattr(new, name) or kept
        return Budget(**limits)


_default = functools.cache(Budget)
"""It is asked for every generation, and checking its limits again would be time lost."""


def real_number(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or math.isnan(value):
        raise InputError(f"{name} must be a number, got {value!r}")
    return float(value)

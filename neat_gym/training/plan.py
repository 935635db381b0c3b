"""When a run ends."""

import math
import numbers
from dataclasses import dataclass

from neat_gym.errors import InputError, whole_number

EVALUATIONS_WITH_A_GOAL = 500_000
EVALUATIONS_WITHOUT_A_GOAL = 20_000


@dataclass
class Plan:
    """The user's budgets, which are totals over all sittings, and target. None is not given."""

    max_evaluations: int | None = None
    max_seconds: float | None = None
    target: float | None = None

    def __post_init__(self) -> None:
        if self.max_evaluations is not None:
            self.max_evaluations = whole_number("max_evaluations", self.max_evaluations, 1)
        if self.max_seconds is not None:
            self.max_seconds = _number("max_seconds", self.max_seconds)
            if self.max_seconds <= 0:
                raise InputError(f"max_seconds must be above zero, got {self.max_seconds}")
        if self.target is not None:
            self.target = _number("target", self.target)

    def evaluation_budget(self, has_goal: bool) -> float:
        if self.max_evaluations is not None or self.max_seconds is not None:
            return self.max_evaluations or math.inf
        return EVALUATIONS_WITH_A_GOAL if has_goal else EVALUATIONS_WITHOUT_A_GOAL

    def renewed(self, new: "Plan", next_evaluations: int, seconds: float) -> "Plan":
        """This plan with what `new` gives. A new budget also lifts an old one that is spent."""
        evaluations, time = self.max_evaluations, self.max_seconds
        if new.max_seconds and evaluations and next_evaluations > evaluations:
            evaluations = None
        if new.max_evaluations and time and seconds >= time:
            time = None
        target = self.target if new.target is None else new.target
        return Plan(new.max_evaluations or evaluations, new.max_seconds or time, target)


def _number(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or math.isnan(value):
        raise InputError(f"{name} must be a number, got {value!r}")
    return float(value)

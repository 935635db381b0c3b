"""What `train`, `evolve` and `resume` each do around the loop."""

import contextlib
import secrets
from typing import NamedTuple, Self

from neat_gym._internal.meter import BudgetSpent, Meter
from neat_gym._internal.storage import PathLike, locked
from neat_gym._internal.watchdog import Watchdog
from neat_gym.errors import InputError, whole_number
from neat_gym.rollout.simulator import WARNINGS_ONLY, Notes
from neat_gym.training.budget import Budget, real_number
from neat_gym.training.ending import stuck_in
from neat_gym.training.evaluation import MAX_EPISODES
from neat_gym.training.folder import RunFolder
from neat_gym.training.loop import Callback, TrainingLoop
from neat_gym.training.result import HistoryEntry, Result
from neat_gym.training.run import Run


class Aims(NamedTuple):
    """The options that say when a run ends."""

    budget: Budget
    target: float | None
    score_episodes: int | None

    @staticmethod
    def checked(budget: Budget, target: float | None, score_episodes: int | None) -> Aims:
        if target is not None:
            target = real_number("target", target)
        if score_episodes is not None:
            score_episodes = whole_number("score_episodes", score_episodes, 1, MAX_EPISODES)
        return Aims(budget, target, score_episodes)


def given_or_drawn(seed: int | None) -> int:
    return secrets.randbits(31) if seed is None else whole_number("seed", seed, 0)


class Session:
    """One call's clock, listeners and watchdog, in a `with` block that ends with `train`.

    What comes before the loop cannot be cut short, but it must not hang past the budget.
    """

    def __init__(self, budget: Budget, progress: bool, callback: Callback | None) -> None:
        if not (callback is None or callable(callback)):
            raise InputError(f"callback must be a function, got {callback!r}")
        self.meter = Meter()
        self.meter.max_seconds = budget.whole.seconds
        self.meter.is_enforcing = False
        self.notes = WARNINGS_ONLY
        self._shows_progress = progress
        self._callbacks = [] if callback is None else [callback]
        self._has_begun = False

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            if self._shows_progress:
                from neat_gym.training.progress import progress_display  # rich is slow to import

                display = stack.enter_context(progress_display(self.meter))
                stack.enter_context(Watchdog(self.meter, display.say, display.tick))
                self._callbacks.insert(0, display.update)
                self.notes = Notes(warn=display.say, inform=display.say)
            else:
                stack.enter_context(Watchdog(self.meter, self.notes.warn, on_tick=lambda: None))
            self.stack = stack.pop_all()
            """Closed when the call ends."""
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.stack.__exit__(kind, error, traceback)  # type: ignore[arg-type]
        if isinstance(error, BudgetSpent) and not self._has_begun:
            stuck = stuck_in(error)
            raise InputError(f"max_seconds ran out before the run could begin. {stuck}") from None

    def locked_folder(self, path: PathLike) -> RunFolder:
        return RunFolder(self.stack.enter_context(locked(path)))

    def new_folder(self, out: PathLike | None, overwrite: bool) -> RunFolder | None:
        if out is None:
            return None
        folder = self.locked_folder(out)
        folder.claim(overwrite)
        return folder

    def train(self, run: Run, folder: RunFolder | None, history: list[HistoryEntry]) -> Result:
        self._has_begun = True
        self.meter.is_enforcing = True
        return TrainingLoop(run, folder, history).train(self._callbacks)

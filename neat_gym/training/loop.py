"""The main loop: generations until the run ends, saved often, and safe to interrupt anywhere."""

import contextlib
import math
import time
from collections.abc import Callable

import numpy as np

from neat_gym._internal.arrays import Floats
from neat_gym._internal.storage import State
from neat_gym.training.evaluation import SCORED_EPISODES, spread
from neat_gym.training.folder import Generation, RunFolder
from neat_gym.training.result import Record, Result
from neat_gym.training.run import Run

Callback = Callable[[Record], object]
CHECKPOINT_SECONDS = 1.0
CHECKPOINT_SHARE = 0.1
"""The most of a run's time that saving a large population may take."""
SCORING_SECONDS_AFTER_INTERRUPT = 0.2


class Sitting:
    """One unbroken stretch of a run."""

    def __init__(self, run: Run, folder: RunFolder | None, history: list[Generation]) -> None:
        self.run, self.folder, self.history = run, folder, history
        self._last_whole: tuple[State, int] = run.state(), len(history)
        """The state after the last whole generation, and the history's length then."""
        self._next_save = 0.0

    def train(self, callbacks: list[Callback]) -> Result:
        try:
            self._evolve(callbacks)
            self._save()
            result = self._result(self.run.judge.score(), interrupted=False)
        except BaseException as error:
            self._undo_partial_generation()
            if not _is_interrupt(error):
                with contextlib.suppress(OSError):  # the first error is the one to report
                    self._save()
                raise
            self._save()
            judge = self.run.judge
            returns = (
                judge.score(SCORING_SECONDS_AFTER_INTERRUPT) if judge.champion else np.empty(0)
            )
            result = self._result(returns, interrupted=True)
        if self.folder:
            self.folder.describe(self.run, result.summary())
        return result

    def _evolve(self, callbacks: list[Callback]) -> None:
        run = self.run
        began = time.perf_counter() - run.seconds
        while not run.finished():
            if self.folder and (len(self.history) == 1 or time.perf_counter() >= self._next_save):
                self._save()
            record, census = run.step()
            record["seconds"] = run.seconds = time.perf_counter() - began
            self.history.append((record, census))
            self._last_whole = run.state(), len(self.history)
            answers = [callback(dict(record)) for callback in callbacks]
            if any(answer is True or answer is np.True_ for answer in answers):
                break

    def _undo_partial_generation(self) -> None:
        state, length = self._last_whole
        self.run = Run.from_state(self.run.arena, state | self.run.identity())
        del self.history[length:]

    def _save(self) -> None:
        if self.folder:
            began = time.perf_counter()
            self.folder.save(self.run, self.history)
            now = time.perf_counter()
            self._next_save = now + max(CHECKPOINT_SECONDS, (now - began) / CHECKPOINT_SHARE)

    def _result(self, returns: Floats, interrupted: bool) -> Result:
        run, target = self.run, self.run.target
        score = float(returns.sum()) / len(returns) if len(returns) else math.nan
        at_target = (
            target is not None and len(returns) == SCORED_EPISODES and target <= score < math.inf
        )
        return Result(
            agent=run.champion(),
            solved=run.judge.solved or at_target,
            score=score,
            score_std=spread(returns),
            score_episodes=len(returns),
            has_goal=run.has_goal,
            target=target,
            checks=run.judge.checks,
            search=run.population.search_name,
            interrupted=interrupted,
            seed=run.seed,
            generations=run.population.generation,
            evaluations=run.population.evaluations,
            episodes=run.arena.episodes,
            steps=run.arena.steps,
            seconds=run.seconds,
            population=run.population,
            history=[record for record, _ in self.history],
            species_history=[census for _, census in self.history],
        )


def _is_interrupt(error: BaseException | None) -> bool:
    """Ctrl-C inside an extension module can surface as another error's cause."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__
    return error is not None

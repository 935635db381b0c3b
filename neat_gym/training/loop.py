"""The one training loop."""

import contextlib
import time
from collections.abc import Callable

import numpy as np

from neat_gym.training.champion import NO_RETURNS, Generation, deviation_of, mean_of
from neat_gym.training.folder import RunFolder
from neat_gym.training.records import record_of
from neat_gym.training.result import HistoryEntry, Record, Result
from neat_gym.training.run import Forecast, Run
from neat_gym.training.scaling import REFRESH_AFTER
from neat_gym.training.scorer import Score

Callback = Callable[[Record], object]
CHECKPOINT_SECONDS = 1.0
CHECKPOINT_SHARE = 0.1
"""The most of a run's time that saving a large population may take."""
SCORING_SECONDS_AFTER_INTERRUPT = 0.2


class TrainingLoop:
    """Drives a run until it ends, saving it often. It is safe to interrupt anywhere.

    `train` and `resume` each make one.
    """

    def __init__(self, run: Run, folder: RunFolder | None, history: list[HistoryEntry]) -> None:
        self.run = run
        self._folder = folder
        self._history = history
        self._next_save = 0.0
        self._warned_of_nan = False
        self._keep_whole_generation()

    def train(self, callbacks: list[Callback]) -> Result:
        try:
            self._evolve(callbacks)
            self._save()
            result = self._result(self._conclude(), interrupted=False)
            self._remember_drift()
        except BaseException as error:
            self._undo_partial_generation()
            if not _is_interrupt(error):
                with contextlib.suppress(OSError):  # the first error is the one to report
                    self._save()
                raise
            self._save()
            result = self._result(self._quick_score(), interrupted=True)
        if self._folder:
            self._folder.save_result(self.run, result.summary())
        if result.caveat:
            self.run.simulator.notify(result.caveat)
        return result

    def _evolve(self, callbacks: list[Callback]) -> None:
        run = self.run
        run.approximation.announce()
        began = time.perf_counter() - run.seconds
        while run.within_budget() and not run.goal.ends_run:
            self._save_if_due()
            census = run.search.census()
            generation = self._one_generation()
            run.seconds = time.perf_counter() - began
            record = record_of(run, generation, len(census))
            self._warn_of_nan(record)
            self._history.append((record, census))
            self._keep_whole_generation()
            answers = [callback(dict(record)) for callback in callbacks]
            if any(answer is True or answer is np.True_ for answer in answers):
                break

    def _one_generation(self) -> Generation:
        run = self.run
        search = run.search
        if search.generation == 0:
            run.prepare()
        scaling = run.scaler.scaling
        is_approximate = run.approximation.state.in_use
        steps_before = run.simulator.tally.steps

        networks = search.ask()
        feedback = run.measurer.measure(networks, scaling, search.generation, search.request())
        measuring_steps = run.simulator.tally.steps - steps_before
        candidates = search.advance(feedback)
        generation = Generation(
            networks, scaling, feedback.fitness, candidates, is_approximate, feedback.shortened
        )
        winner = run.goal.find_winner(generation, run.scorer)
        champion = winner or run.selector.consider(run.champion, generation)
        run.champion = run.goal.check(champion, run.scorer)

        if not run.goal.ends_run and run.approximation.review(run.champion, generation):
            search.forget_fitness()
        if run.goal.progress is not None and run.restarts.wants_restart(run.goal.progress):
            search.start_over()
        if (
            search.generation in REFRESH_AFTER
            and not search.whitens_inputs
            and not run.goal.ends_run
        ):
            run.scaler.learn(generation.best_guess)
        if feedback.steps is not None:
            episode_steps = max(feedback.steps[generation.fittest], run.selector.episode_steps)
            run.forecast = Forecast(measuring_steps, float(episode_steps))
        return generation

    def _warn_of_nan(self, record: Record) -> None:
        if record["nan_fitness"] and not self._warned_of_nan:
            self._warned_of_nan = True
            self.run.simulator.notify(
                "The environment gave NaN or an infinite return. Such episodes rank last."
            )

    def _keep_whole_generation(self) -> None:
        self._whole_state = self.run.state(), len(self._history)  # in one step, for Ctrl-C

    def _undo_partial_generation(self) -> None:
        state, length = self._whole_state
        self.run = Run.from_state(self.run.simulator, state | self.run.identity())
        del self._history[length:]

    def _save_if_due(self) -> None:
        if self._folder and (len(self._history) == 1 or time.perf_counter() >= self._next_save):
            self._save()

    def _save(self) -> None:
        if self._folder:
            began = time.perf_counter()
            self._folder.save(self.run, self._history)
            now = time.perf_counter()
            self._next_save = now + max(CHECKPOINT_SECONDS, (now - began) / CHECKPOINT_SHARE)

    def _conclude(self) -> Score:
        """Settle the champion and score it.

        This comes after the last checkpoint, so that a run which goes on knows nothing of it.
        """
        run = self.run
        assert run.champion is not None
        if not run.goal.ends_run:
            run.champion = run.selector.conclude(run.champion)
        score = run.goal.score or run.scorer.score(run.champion, run.goal.target)
        run.goal.take_final_score(score)
        return score

    def _remember_drift(self) -> None:
        """The final score may find drift after the last checkpoint. Resuming must know of it, or
        it would take the drifted task for an edited one."""
        if self._folder and self.run.simulator.findings.has_drifted:
            state, _ = self._whole_state
            state["simulator"]["findings"]["has_drifted"] = True
            self._folder.save_checkpoint(state | self.run.identity())

    def _quick_score(self) -> Score:
        run = self.run
        if run.champion is None:
            return Score(NO_RETURNS)
        seconds = SCORING_SECONDS_AFTER_INTERRUPT
        return run.goal.score or run.scorer.score_within(run.champion, seconds)

    def _result(self, score: Score, interrupted: bool) -> Result:
        run = self.run
        return Result(
            agent=run.agent(),
            solved=run.goal.solved,
            score=mean_of(score.returns),
            score_std=deviation_of(score.returns),
            score_episodes=len(score.returns),
            caveat=score.caveat,
            has_goal=run.goal.exists,
            target=run.goal.target,
            checks=run.goal.checks,
            search=run.search.search_name,
            interrupted=interrupted,
            seed=run.seed,
            generations=run.search.generation,
            evaluations=run.search.evaluations,
            episodes=run.simulator.tally.episodes,
            steps=run.simulator.tally.steps,
            approximate_steps=run.approximation.state.steps,
            seconds=run.seconds,
            population=run.search,
            history=[record for record, _ in self._history],
            species_history=[census for _, census in self._history],
        )


def _is_interrupt(error: BaseException | None) -> bool:
    """Ctrl-C inside an extension module can surface as another error's cause."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__
    return error is not None

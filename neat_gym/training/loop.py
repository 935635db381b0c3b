"""The one training loop."""

import contextlib
import time
from collections.abc import Callable

import numpy as np

from neat_gym._internal.meter import BudgetSpent
from neat_gym.errors import InputError, WriteError
from neat_gym.training.champion import Generation, deviation_of, mean_of
from neat_gym.training.ending import score_after_interrupt, settle_and_score
from neat_gym.training.folder import RunFolder
from neat_gym.training.missing import diagnose
from neat_gym.training.records import record_of
from neat_gym.training.result import HistoryEntry, Record, Result
from neat_gym.training.run import Run
from neat_gym.training.scaling import REFRESH_AFTER
from neat_gym.training.scorer import Score

Callback = Callable[[Record], object]
CHECKPOINT_SECONDS = 1.0
CHECKPOINT_SHARE = 0.1
"""The most of a run's time that saving a large population may take."""
GENERATIONS_WITHOUT_FITNESS = 5
"""A run that has begun with this many is given up."""


class TrainingLoop:
    """Drives a run until it ends, saving it often. It is safe to interrupt anywhere.

    `Session` makes one for each call of `train`, `evolve` or `resume`.
    """

    def __init__(self, run: Run, folder: RunFolder | None, history: list[HistoryEntry]) -> None:
        self.run = run
        self._meter = run.simulator.tally.meter
        self._folder = folder
        self._history = history
        self._next_save = 0.0
        self._warned_of_nan = False
        self._keep_whole_generation()

    def train(self, callbacks: list[Callback]) -> Result:
        is_interrupted = False
        try:
            score = self._evolve_and_score(callbacks)
            self._remember_drift()
        except BaseException as error:
            self._undo_partial_generation()
            if not _is_interrupt(error):
                with contextlib.suppress(OSError):  # the first error is the one to report
                    self._save()
                raise
            is_interrupted = True
            self._save()
            score = score_after_interrupt(self.run)
        with contextlib.suppress(KeyboardInterrupt):  # the result must still be saved
            self.run.close()
        result = self._result(score, is_interrupted)
        if self._folder:
            self._folder.save_result(self.run, result.summary())
        if result.caveat:
            self.run.simulator.notify(result.caveat)
        return result

    def _evolve_and_score(self, callbacks: list[Callback]) -> Score:
        try:
            self._evolve(callbacks)
        except BudgetSpent as spent:
            self._abandon_generation()
            return settle_and_score(self.run, spent)
        self._save()
        return settle_and_score(self.run, None)

    def _evolve(self, callbacks: list[Callback]) -> None:
        run = self.run
        run.approximation.announce()
        run.start_meter()
        while run.within_budget() and not run.goal.ends_run:
            self._save_if_due()
            run.keep_back_for_ending()
            census = run.search.census()
            generation = self._one_generation()
            run.seconds = self._meter.seconds()
            record = record_of(run, generation, len(census))
            self._history.append((record, census))
            self._keep_whole_generation()
            self._report_nan(record)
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
        before = run.spent()

        networks = search.ask()
        feedback = run.measurer.measure(networks, scaling, search.generation, search.request())
        measuring = run.spent() - before
        feedback = run.look_for_noise(networks, feedback)
        candidates = search.advance(feedback)
        generation = Generation(
            networks, scaling, feedback.fitness, candidates, is_approximate, feedback.shortened
        )
        winner = run.goal.find_winner(generation, run.scorer)
        run.champion = winner or run.selector.consider(run.champion, generation)
        run.champion = run.goal.check(run.champion, run.scorer)
        if run.goal.ends_run:
            return generation

        if run.approximation.review(run.champion, generation):
            search.forget_fitness()
        if run.goal.progress is not None and run.restarts.wants_restart(run.goal.progress):
            search.start_over()
        if search.generation in REFRESH_AFTER and not search.whitens_inputs:
            run.scaler.learn(generation.best_guess)
        run.look_for_missing_readings()
        if feedback.steps is not None:
            run.update_forecast(measuring, float(feedback.steps[generation.fittest]))
        return generation

    def _report_nan(self, record: Record) -> None:
        if not record["nan_fitness"]:
            return
        run = self.run
        noun = run.simulator.factory.noun
        is_hopeless = len(self._history) >= GENERATIONS_WITHOUT_FITNESS and not any(
            np.isfinite(earlier["best"]) for earlier, _ in self._history
        )
        episode = run.generation_player.episode_without_return()
        if is_hopeless and episode is not None:
            cause = f"{noun} returns NaN or infinity"
            if run.simulator.has_observations:
                with self._meter.not_enforcing():
                    cause = diagnose(run.simulator, episode).cause
            raise InputError(
                f"no genome has had a fitness in {len(self._history)} generations: {cause}"
            )
        if not self._warned_of_nan:
            self._warned_of_nan = True
            run.simulator.notify(
                f"{noun.capitalize()} gave NaN or an infinite return. Such episodes rank last."
            )

    def _keep_whole_generation(self) -> None:
        self._whole_state = self.run.state(), len(self._history)  # in one step, for Ctrl-C

    def _undo_partial_generation(self) -> None:
        state, length = self._whole_state
        run = self.run
        state = state | run.identity()
        self.run = Run.from_state(run.simulator, run.judge, state, run.search.users_code)
        del self._history[length:]

    def _abandon_generation(self) -> None:
        """The checkpoint knows nothing of it, so that a resumed run is exact. The result has its
        steps, and its champion if it found one."""
        tally = self.run.simulator.tally
        counts = tally.counts()
        champion = self.run.best_so_far()
        self._undo_partial_generation()
        self.run.note_abandoned(counts[1] - tally.steps)
        self._keep_whole_generation()
        if self._folder:
            self._folder.save(self.run, self._history, has_ended=True)
        tally.set(counts)
        self.run.champion = champion

    def _save_if_due(self) -> None:
        if self._folder and (len(self._history) == 1 or time.perf_counter() >= self._next_save):
            try:
                self._save()
            except WriteError as error:
                # On Windows a program that reads a file blocks it. The next save may succeed.
                if not self._history or not isinstance(error.__cause__, PermissionError):
                    raise
                self._next_save = time.perf_counter() + CHECKPOINT_SECONDS / CHECKPOINT_SHARE
                self.run.simulator.notify(f"The run goes on, and will save later: {error}.")

    def _save(self) -> None:
        if self._folder:
            began = time.perf_counter()
            self._folder.save(self.run, self._history)
            now = time.perf_counter()
            self._next_save = now + max(CHECKPOINT_SECONDS, (now - began) / CHECKPOINT_SHARE)

    def _remember_drift(self) -> None:
        """The final score may find drift after the last checkpoint. Resuming must know of it, or
        it would take the drifted task for an edited one."""
        run = self.run
        if self._folder and run.judge.findings.has_drifted:
            state, _ = self._whole_state
            (state["judge"] or state["simulator"])["findings"]["has_drifted"] = True
            self._folder.save_checkpoint(state | run.identity())

    def _result(self, score: Score, interrupted: bool) -> Result:
        run = self.run
        return Result(
            agent=run.agent(),
            solved=run.goal.solved,
            score=mean_of(score.returns),
            score_std=deviation_of(score.returns),
            score_episodes=len(score.returns),
            score_is_partial=score.is_partial,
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
            seconds=self._meter.seconds(),
            population=run.search,
            history=[record for record, _ in self._history],
            species_history=[census for _, census in self._history],
        )


def _is_interrupt(error: BaseException | None) -> bool:
    """Ctrl-C inside an extension module can surface as another error's cause."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__
    return error is not None

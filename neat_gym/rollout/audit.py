"""Checking, all through a run, that the search plays the task that this process sees."""

import bisect
import contextlib
import enum
import math
from typing import NamedTuple, Protocol

import numpy as np

from neat_gym._internal.arrays import Floats, nan_last
from neat_gym._internal.meter import BudgetSpent
from neat_gym.errors import InputError
from neat_gym.rollout.counting import Tally
from neat_gym.rollout.episodes import Episodes, Played, Player, keeping
from neat_gym.rollout.references import FEWEST_SAMPLES, References
from neat_gym.rollout.renewal import Findings, Notify, Renewal
from neat_gym.rollout.tracing import clearly_differ, same

EPISODES_BETWEEN_AUDITS = 32
"""At least, however often the record is broken."""
REFERENCE_SPACING = 4
"""A reference episode is added each time that the run has grown this many times longer."""
WORKERS_DIFFER = (
    "behaves differently on a worker, which imports its modules afresh and has globals of its own"
)


class Workers(Player, Protocol):
    """A player that may hand its episodes to other processes."""

    played_elsewhere: bool
    """Whether it did so with the last batch."""

    def close(self) -> None: ...


class Cause(enum.Enum):
    """Why an episode differs from its replay."""

    WORKERS = enum.auto()
    STATE = enum.auto()


class AuditSchedule(NamedTuple):
    """Counts of episodes, which do not depend on the workers. So neither does any audit."""

    played: int = 0
    last_audit: int = 0
    last_reference: int = 0
    record: float = -math.inf
    """The highest return audited."""

    def is_due(self, best_return: float) -> bool:
        """A change to a task often shows only where a policy first gets further than any before."""
        is_rested = self.played >= self.last_audit + EPISODES_BETWEEN_AUDITS
        return self.played >= 2 * self.last_audit or (best_return > self.record and is_rested)


class AuditedPlayer:
    """The search's player for a user's environment. Now and then it replays a batch's best episode
    here. If that differs, it finds the cause, avoids it from then on, and plays the batch again."""

    def __init__(
        self,
        here: Player,
        workers: Workers | None,
        references: References | None,
        findings: Findings,
        tally: Tally,
        notify: Notify,
        *,
        audits_here: bool,
        workers_required: bool,
        noun: str,
    ) -> None:
        """`audits_here` is whether batches that were played in this process are audited too.

        `here` and `workers` must add what they play to `tally`.
        """
        self._here = here
        self._workers = workers
        self._references = references
        self._findings = findings
        self._tally = tally
        self._notify = notify
        self._audits_here = audits_here
        self._workers_required = workers_required
        self._noun = noun
        self._workers_audited = False
        self.schedule = AuditSchedule()

    def play(self, episodes: Episodes) -> Played:
        schedule = self.schedule._replace(played=self.schedule.played + episodes.size)
        while True:
            counts_before = self._tally.counts()
            played, remote = self._play_once(episodes)
            best = int(nan_last(played.returns).argmax())
            is_due = schedule.is_due(played.returns[best])
            with keeping(played):
                cause = self._audit(episodes, played, best, remote, is_due)
            if cause is None:
                break
            if cause is Cause.STATE:
                self._renew_more_often()
            else:
                self._dismiss_workers()
                self._tally.set(counts_before)  # what they played was another task

        self._workers_audited |= remote is not None
        if is_due:
            record = max(schedule.record, float(played.returns[best]))
            schedule = schedule._replace(last_audit=schedule.played, record=record)
            if self._references and schedule.played >= REFERENCE_SPACING * schedule.last_reference:
                schedule = schedule._replace(last_reference=schedule.played)
                network = episodes.one(best).networks
                with keeping(played):
                    self._references.add(network, episodes.scaling, episodes.step_limit)
        self.schedule = schedule
        return played

    def _play_once(self, episodes: Episodes) -> tuple[Played, Player | None]:
        """Also returns the workers, if it was they that played."""
        if self._workers is None or self._findings.renewal == Renewal.EACH_BATCH:
            return self._here.play(episodes), None
        try:
            played = self._workers.play(episodes)
        except BudgetSpent:
            self._workers = None  # they may have been stopped, and the last race cannot wait
            raise
        return played, self._workers if self._workers.played_elsewhere else None

    def _audit(
        self, episodes: Episodes, played: Played, best: int, remote: Player | None, is_due: bool
    ) -> Cause | None:
        """Replay the best episode, with the rest of its series, if that is called for."""
        in_order = self._findings.renewal == Renewal.EACH_BATCH
        is_routine = is_due and self._audits_here and not in_order
        is_for_workers = remote is not None and (is_due or not self._workers_audited)
        if not is_routine and not is_for_workers:
            return None
        bounds = self._findings.series_bounds(episodes)
        after = bisect.bisect_right(bounds, best)
        series = range(bounds[after - 1], bounds[after])
        # A replay that only a run with workers has is not counted, so that all runs count alike.
        with contextlib.nullcontext() if is_routine else self._tally.paused():
            if self._findings.repeatable:
                return self._compare(episodes.part(series), _outcomes(played)[series], remote)
            return self._compare_samples(episodes.one(best), remote) if remote else None

    def _compare(self, series: Episodes, outcomes: Floats, remote: Player | None) -> Cause | None:
        if same(_outcomes(self._here.play(series)), outcomes):
            return None
        ours = self._in_new_env(self._here, series)
        if not same(self._in_new_env(self._here, series), ours):
            self._findings.repeatable = False
            return None
        with self._tally.paused():
            workers_differ = remote and not same(self._in_new_env(remote, series), ours)
        return Cause.WORKERS if workers_differ else Cause.STATE

    def _compare_samples(self, episode: Episodes, remote: Player) -> Cause | None:
        many = episode._replace(
            start_of=episode.start_of.repeat(FEWEST_SAMPLES),
            seats=episode.seats.repeat(FEWEST_SAMPLES, axis=0),
        )
        ours, theirs = (_outcomes(player.play(many)) for player in (self._here, remote))
        return Cause.WORKERS if clearly_differ(ours, theirs) else None

    def _in_new_env(self, player: Player, series: Episodes) -> Floats:
        usual = self._findings.renewal
        self._findings.renewal = Renewal.EACH_SERIES
        try:
            return _outcomes(player.play(series))
        finally:
            self._findings.renewal = usual

    def _renew_more_often(self) -> None:
        by_series = self._findings.renewal == Renewal.EACH_SERIES
        renewal = Renewal.EACH_BATCH if by_series else Renewal.EACH_SERIES
        self._findings.renew_at_least(renewal, self._notify)

    def _dismiss_workers(self) -> None:
        """If no work would be lost, workers that the user asked for are worth an error."""
        if self._workers_required and not self._workers_audited and self._findings.repeatable:
            raise InputError(
                f"{self._noun} {WORKERS_DIFFER}: make your edits inside a function that makes it, "
                "or use workers=1"
            )
        self._notify(f"The run goes on without workers: {self._noun} {WORKERS_DIFFER}.")
        assert self._workers is not None
        self._workers.close()
        self._workers = None


def _outcomes(played: Played) -> Floats:
    """A row for each episode."""
    return np.column_stack([played.returns, played.steps])

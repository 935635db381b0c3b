"""Checking, all through a run, that the search plays the task that this process sees."""

import bisect
import math
from typing import NamedTuple, Protocol

import numpy as np

from neat_gym._internal.arrays import Floats, nan_last
from neat_gym.errors import InputError
from neat_gym.rollout.counting import Tally
from neat_gym.rollout.episodes import Episodes, Played, Player
from neat_gym.rollout.references import REPEATS, References, clearly_differ, same
from neat_gym.rollout.renewal import Habits, Notify, Renewal

EPISODES_BETWEEN_AUDITS = 32
"""At least, however often the record is broken."""
REFERENCE_SPACING = 4
"""A reference episode is added each time that the run has grown this many times longer."""
WORKERS_DIFFER = (
    "the environment behaves differently on a worker, which imports its modules afresh and has "
    "globals of its own"
)


class Workers(Player, Protocol):
    """A player that may hand its episodes to other processes."""

    played_elsewhere: bool
    """Whether it did so with the last batch."""

    def close(self) -> None: ...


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
        habits: Habits,
        tally: Tally,
        notify: Notify,
        *,
        replays_here: bool,
        workers_required: bool,
    ) -> None:
        """`replays_here` is whether batches that were played here are audited too."""
        self._here = here
        self._workers = workers
        self._references = references
        self._habits = habits
        self._tally = tally
        self._notify = notify
        self._replays_here = replays_here
        self._workers_required = workers_required
        self._workers_audited = False
        self.schedule = AuditSchedule()

    def play(self, episodes: Episodes) -> Played:
        tally_before = dict(vars(self._tally))
        in_order = self._habits.renewal == Renewal.EACH_BATCH
        workers = None if in_order else self._workers
        played = self._play(workers or self._here, episodes)
        workers = workers if workers and workers.played_elsewhere else None

        best = int(nan_last(played.returns).argmax())
        best_return = float(played.returns[best])
        schedule = self.schedule._replace(played=self.schedule.played + episodes.size)
        is_due = schedule.is_due(best_return)
        is_routine = is_due and self._replays_here and not in_order
        if is_routine or (workers and (is_due or not self._workers_audited)):
            counted = dict(vars(self._tally))
            bounds = self._habits.series_bounds(episodes)
            after = bisect.bisect_right(bounds, best)
            series = range(bounds[after - 1], bounds[after])
            agrees = self._audit(episodes.part(series), _outcomes(played)[series], workers)
            if not is_routine:  # a run without workers has no such replay
                vars(self._tally).update(counted)
            if not agrees:
                if workers and not self._workers:  # what they played was another task
                    vars(self._tally).update(tally_before)
                return self.play(episodes)

        if is_due:
            record = max(schedule.record, best_return)
            schedule = schedule._replace(last_audit=schedule.played, record=record)
            if self._references and schedule.played >= REFERENCE_SPACING * schedule.last_reference:
                schedule = schedule._replace(last_reference=schedule.played)
                network = episodes.one(best).networks
                self._references.add(network, episodes.scaling, episodes.step_limit)
        self.schedule = schedule
        return played

    def _play(self, player: Player, episodes: Episodes) -> Played:
        played = player.play(episodes)
        self._tally.add(episodes.size, int(played.steps.sum()))
        return played

    def _audit(self, episode: Episodes, outcome: Floats, workers: Workers | None) -> bool:
        """Whether the batch can stand, going by its best episode and the rest of that series."""
        is_first_on_workers = not self._workers_audited
        self._workers_audited |= workers is not None
        if not self._habits.repeatable:
            if workers is None:
                return True
            many = Episodes.of(
                episode.networks, episode.scaling, episode.starts[:1] * REPEATS, episode.step_limit
            )
            ours, theirs = (_outcomes(self._play(one, many)) for one in (self._here, workers))
            return not clearly_differ(ours, theirs) or self._dismiss(workers, is_an_error=False)

        if same(_outcomes(self._play(self._here, episode)), outcome):
            return True
        ours = self._in_new_env(self._here, episode)
        if not same(self._in_new_env(self._here, episode), ours):
            self._habits.repeatable = False
            return True
        if workers and not same(self._in_new_env(workers, episode), ours):
            return self._dismiss(workers, self._workers_required and is_first_on_workers)
        self._habits.require_order(self._notify)
        return False

    def _in_new_env(self, player: Player, episode: Episodes) -> Floats:
        usual = self._habits.renewal
        self._habits.renewal = Renewal.EACH_SERIES
        try:
            return _outcomes(self._play(player, episode))
        finally:
            self._habits.renewal = usual

    def _dismiss(self, workers: Workers, is_an_error: bool) -> bool:
        if is_an_error:
            raise InputError(
                f"{WORKERS_DIFFER}: make your edits inside a function that makes the environment, "
                "or use workers=1"
            )
        self._notify(f"The run goes on without workers: {WORKERS_DIFFER}.")
        self._workers = None
        workers.close()
        return False


def _outcomes(played: Played) -> Floats:
    """A row for each episode."""
    return np.column_stack([played.returns, played.steps])

"""Counting what is simulated, and keeping it within the budget."""

import contextlib
import math
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence

from neat_gym._internal.meter import BudgetSpent, Meter
from neat_gym._internal.storage import State
from neat_gym.rollout.episodes import Ending, Episodes, Played, Player, Trace, play_in_parts

LENGTH_MARGIN = 2
"""Episodes are expected to last at most this many times the longest so far."""


class Tally:
    """The episodes and steps of a run so far, and its meter. Budgets and reports read it."""

    def __init__(self, meter: Meter | None = None) -> None:
        self.meter = meter or Meter()
        self.episodes = 0
        self.steps = 0
        self._is_paused = False

    def add(self, episodes: int, steps: int) -> None:
        self.episodes += episodes
        self.steps += steps

    def counts(self) -> tuple[int, int]:
        return self.episodes, self.steps

    def set(self, counts: tuple[int, int]) -> None:
        self.episodes, self.steps = counts

    @property
    def steps_left(self) -> float:
        return math.inf if self._is_paused else self.meter.steps_left(self.steps)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Leave out what is played in this block."""
        before = self.counts()
        was_paused = self._is_paused
        self._is_paused = True
        try:
            yield
        finally:
            self._is_paused = was_paused
            self.set(before)

    def affordable_limit(self, step_limit: int, count: int = 1) -> int:
        """A step limit under which `count` episodes cannot pass the budget."""
        if self.steps_left < count:
            raise BudgetSpent
        return int(min(step_limit, self.steps_left / count))

    def count_one[Outcome: (Ending, Trace)](
        self, play: Callable[[int], Outcome], step_limit: int
    ) -> Outcome:
        """Play one episode within the budget. `play` takes a step limit."""
        limit = self.affordable_limit(step_limit)
        with self.counting_if_stopped():
            outcome = play(limit)
        self.add(1, outcome.steps)
        if outcome.steps == limit < step_limit:
            raise BudgetSpent
        return outcome

    @contextlib.contextmanager
    def counting_if_stopped(self) -> Iterator[None]:
        """Count the steps of a block that the time budget ends halfway."""
        before = self.meter.steps
        try:
            yield
        except BudgetSpent as spent:
            self.add(spent.played.size if spent.played else 0, self.meter.steps - before)
            raise

    def state(self) -> State:
        return {"episodes": self.episodes, "steps": self.steps}

    def restore(self, state: State) -> None:
        self.set((state["episodes"], state["steps"]))


def anywhere(episodes: Episodes) -> Sequence[int]:
    return range(episodes.size + 1)


class CountingPlayer:
    """Wraps a player that simulates, and adds what it plays to a tally.

    A batch that might pass the budget of steps is played in ever smaller parts, which changes no
    result, so that it stops at the last step allowed. `bounds` says where it may be divided.
    """

    def __init__(
        self, player: Player, tally: Tally, bounds: Callable[[Episodes], Sequence[int]] = anywhere
    ) -> None:
        self._player = player
        self._tally = tally
        self._bounds = bounds
        self._n_seen = 0
        self._longest = 1.0
        """Of the `_n_seen` episodes that were played in parts."""

    def play(self, episodes: Episodes) -> Played:
        surely_fits = episodes.size * episodes.step_limit <= self._tally.steps_left
        if surely_fits and not episodes.first_is_assured:
            return self._counted(episodes)
        bounds = self._bounds(episodes)
        return play_in_parts(episodes, lambda first: self._play_from(first, episodes, bounds))

    def _counted(self, episodes: Episodes) -> Played:
        with self._tally.counting_if_stopped():
            played = self._player.play(episodes)
        self._tally.add(episodes.size, int(played.steps.sum()))
        return played

    def _play_from(self, first: int, episodes: Episodes, bounds: Sequence[int]) -> Played:
        tally = self._tally
        if episodes.first_is_assured and not first:
            with tally.meter.not_enforcing():
                return self._counted(episodes.part(range(1)))

        sure = tally.steps_left / episodes.step_limit
        likely = min(tally.steps_left / (LENGTH_MARGIN * self._longest), self._n_seen)
        end = bounds[bisect_right(bounds, first + max(sure, likely, 0)) - 1]
        limit = episodes.step_limit
        if end <= first:  # not even the smallest part is likely to fit
            end = bounds[bisect_right(bounds, first)]
            limit = tally.affordable_limit(limit, end - first)
        part = episodes if end - first == episodes.size else episodes.part(range(first, end))
        with tally.meter.stopping_after(tally.steps_left):  # in case the likely does not happen
            played = self._counted(part._replace(step_limit=limit))
        if limit < episodes.step_limit and (played.steps[played.cut] == limit).any():
            raise BudgetSpent

        self._n_seen += played.size
        self._longest = (
            math.inf if played.cut.any() else max(self._longest, int(played.steps.max()))
        )
        has_won = (episodes.winning_return <= played.returns) & (played.returns < math.inf)
        if end < episodes.size and has_won.any():  # that drops the rest
            tally.add(episodes.size - end, 0)
            return Played.joined([played, Played.blank(episodes.part(range(end, episodes.size)))])
        return played

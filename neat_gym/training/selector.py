"""Choosing the champion."""

import math
from typing import Protocol

import numpy as np

from neat_gym._internal.arrays import Floats
from neat_gym._internal.meter import BudgetSpent
from neat_gym._internal.storage import State
from neat_gym._internal.watchdog import Stuck
from neat_gym.network.batch import Networks
from neat_gym.rollout.episodes import Episodes
from neat_gym.rollout.simulator import Simulator
from neat_gym.training import seeds
from neat_gym.training.champion import NO_RETURNS, Champion, Generation, standard_error_of
from neat_gym.training.measurer import ONLY_START

HEATS = (4, 12, 32, 100, 300, 1000, 3000)
"""A race ends after the first of these episode counts that shows which policy is better, or after
the last that the run can afford."""
HEAT_SHARE = 0.02
"""A heat is affordable if it costs each policy at most this share of the run's steps so far."""
MOST_HEATS = 3
"""Only the longest affordable heats are run. Much shorter ones would save little, and would drop a
good policy by the same luck each time."""
FULL_RACE = 32
"""The last race of a run, and one against a champion at the target, may always go this far."""
DROPPING_MARGIN = 0.5
FINAL_DROPPING_MARGIN = 1.5
WINNING_MARGIN = 3.0
"""In standard errors. A good challenger that is dropped has successors, so that needs less."""
VALIDATION_SHARE = 0.1
"""Of all steps, the most that races may use."""
VALIDATION_SHARE_NEAR_TARGET = 0.3


class Selector(Protocol):
    """Decides whether a generation holds a better champion. The loop calls it after each."""

    episode_steps: float
    """The mean length of the last episodes that it played, for the budget to reckon with."""

    def consider(self, champion: Champion | None, generation: Generation) -> Champion: ...

    def closing_episodes(self) -> int:
        """About how many `conclude` would play."""
        ...

    def conclude(self, champion: Champion) -> Champion:
        """The run is ending: settle whatever was put off."""
        ...

    def forget_returns(self) -> None:
        """The task has changed."""
        ...

    def state(self) -> State: ...

    def restore(self, state: State, like: Networks) -> None: ...


class ExactSelector:
    """For a deterministic task, where one episode gives the true return."""

    episode_steps = 0.0

    def __init__(self, simulator: Simulator, step_limit: int, is_trained_on: bool) -> None:
        self._is_trained_on = is_trained_on
        self._simulator = simulator
        self._step_limit = step_limit

    def consider(self, champion: Champion | None, generation: Generation) -> Champion:
        if champion is not None and not len(champion.returns):  # as a `start_from` has none
            champion = self._played(champion)
        is_exact = self._is_trained_on and not (
            generation.is_approximate or generation.is_shortened
        )
        if is_exact and champion is not None:
            is_better = generation.fitness[generation.fittest] > champion.mean
            if not is_better:
                return champion
        fittest = generation.fittest_member()
        # Alone, its return may differ by rounding, and a resumed run must get the same one again.
        if not is_exact or self._simulator.plays_together:
            fittest = self._played(fittest)
        return fittest if champion is None or fittest.mean > champion.mean else champion

    def _played(self, policy: Champion) -> Champion:
        episode = Episodes.of(policy.networks, policy.scaling, ONLY_START, self._step_limit)
        return policy._replace(returns=self._simulator.fast.play(episode).returns)

    def closing_episodes(self) -> int:
        return 0

    def conclude(self, champion: Champion) -> Champion:
        return champion

    def forget_returns(self) -> None:
        pass

    def state(self) -> State:
        return {}

    def restore(self, state: State, like: Networks) -> None:
        pass


class RacingSelector:
    """For a noisy task, where a generation's fittest genome was partly lucky.

    A challenger must beat the champion on the same validation episodes. There are two: the search's
    best guess, and the fittest genome since the last race. One that looks good enough for `target`
    is validated on more episodes.
    """

    def __init__(
        self,
        simulator: Simulator,
        step_limit: int,
        seed: int,
        target: float | None,
        score_episodes: int = seeds.BLOCK,
        is_trained_on: bool = True,
    ) -> None:
        self._score_episodes = min(score_episodes, seeds.BLOCK)
        # A race need not be surer than the score that follows it.
        self._full_race = max(
            one for one in HEATS if one <= min(max(score_episodes, HEATS[0]), FULL_RACE)
        )
        self._is_trained_on = is_trained_on
        """Whether fitness is measured on this simulator, and so is in the units of its returns."""
        self._simulator = simulator
        self._step_limit = step_limit
        self._seed = seed
        self._target = math.inf if target is None else target
        self._steps_spent = 0
        self.episode_steps = 1.0
        self._best_guess: Champion | None = None
        self._fittest: Champion | None = None
        """Its one return is its fitness. Both wait here until there are steps to spare."""
        self._runner_up: Champion | None = None
        """The best former champion that ran every heat. A few lucky episodes may have beaten it."""

    def consider(self, champion: Champion | None, generation: Generation) -> Champion:
        self._best_guess = Champion(generation.best_guess, generation.scaling)
        # The return of a shortened episode cannot be compared with a champion's.
        fitness = -math.inf if generation.is_shortened else generation.fitness[generation.fittest]
        if fitness > (self._fittest.mean if self._fittest else -math.inf):
            self._fittest = generation.fittest_member()

        tally = self._simulator.tally
        before = tally.steps
        is_near = self._is_trained_on and fitness >= self._target
        share = VALIDATION_SHARE_NEAR_TARGET if is_near else VALIDATION_SHARE
        if champion is None:
            # If all score alike, this keeps a real policy, where the best guess is all zeros.
            champion = generation.fittest_member()._replace(returns=NO_RETURNS)
        if not len(champion.returns) or self._steps_spent <= share * before:
            champion = self._race_waiting(self._validated(champion, HEATS[0]), is_final=False)
            self._steps_spent += tally.steps - before
        return self._validated_for_target(champion)

    def closing_episodes(self) -> int:
        return 3 * self._heats(self._full_race)[-1] // 2  # the champion has played some already

    def conclude(self, champion: Champion) -> Champion:
        champion = self._race_waiting(champion, is_final=True)
        if self._runner_up is None:
            return champion
        return self._race(champion, self._runner_up, is_final=True)

    def forget_returns(self) -> None:
        self._fittest = None
        self._runner_up = None

    def _race_waiting(self, champion: Champion, is_final: bool) -> Champion:
        best_guess, self._best_guess = self._best_guess, None
        fittest, self._fittest = self._fittest, None
        if best_guess is not None:
            champion = self._race(champion, best_guess, is_final)
        has_raced = fittest is not None and best_guess is not None and fittest.acts_like(best_guess)
        if fittest is None or has_raced:
            return champion
        if fittest.mean >= champion.mean or not self._is_trained_on:
            champion = self._race(champion, fittest._replace(returns=NO_RETURNS), is_final)
        return champion

    def _race(self, champion: Champion, challenger: Champion, is_final: bool) -> Champion:
        if challenger.acts_like(champion):
            return champion
        if challenger.block != champion.block:
            challenger = challenger._replace(returns=NO_RETURNS, block=champion.block)
        # One that has shown itself to be at the target awaits its score, and must not lose by luck.
        awaits_score = len(champion.returns) >= self._full_race and champion.mean >= self._target
        may_win_early = not is_final and not awaits_score
        dropping_margin = FINAL_DROPPING_MARGIN if is_final else DROPPING_MARGIN
        for count in self._heats(HEATS[0] if may_win_early else self._full_race):
            try:
                champion = self._validated(champion, count)
                challenger = self._validated(challenger, count)
            except BudgetSpent as spent:
                if not is_final or isinstance(spent, Stuck):
                    raise
                break  # the heats that were run must decide
            if challenger.mean == -math.inf:
                return champion
            if champion.mean == -math.inf:
                return challenger
            leads = _leads(challenger, champion)
            is_behind = leads.mean() + dropping_margin * standard_error_of(leads) < 0
            # The champion may have been lucky in these episodes, so its later ones count too.
            if is_behind and challenger.mean < champion.mean:
                return champion
            is_clear = leads.min() > 0 and leads.mean() > WINNING_MARGIN * standard_error_of(leads)
            if is_clear and may_win_early:
                self._keep_as_runner_up(champion)
                return challenger
        if not is_final:
            challenger = self._validated(challenger, len(champion.returns))
        is_better = challenger.mean > -math.inf and _leads(challenger, champion).mean() > 0
        return challenger if is_better else champion

    def _heats(self, at_least: int) -> list[int]:
        affordable = HEAT_SHARE * self._simulator.tally.steps / self.episode_steps
        return [count for count in HEATS if count <= max(affordable, at_least)][-MOST_HEATS:]

    def _keep_as_runner_up(self, beaten: Champion) -> None:
        is_better = self._runner_up is None or beaten.mean > self._runner_up.mean
        if len(beaten.returns) >= self._full_race and is_better:
            self._runner_up = beaten

    def _validated_for_target(self, champion: Champion) -> Champion:
        """A score is costly, so a champion that seems to be at the target must show it."""
        for count in HEATS[: HEATS.index(self._full_race) + 1]:
            if champion.mean < self._target:
                return champion
            champion = self._validated(champion, count)
        if champion.returns.min() < self._target <= champion.mean:
            champion = self._validated(champion, self._score_episodes)
        # Where episodes are cheap, a score is not left to decide a close case by its own luck.
        for count in self._heats(0):
            if self._target <= champion.mean and not champion.clearly_reaches(self._target):
                champion = self._validated(champion, 3 * count)
        return champion

    def _validated(self, policy: Champion, count: int) -> Champion:
        """`policy`, with its returns on the first `count` episodes of its block."""
        missing = range(len(policy.returns), count)
        if not missing:
            return policy
        starts = seeds.judging_starts(self._seed, policy.block, missing)
        played = self._simulator.fast.play(
            Episodes.of(policy.networks, policy.scaling, starts, self._step_limit)
        )
        self.episode_steps = float(played.steps.mean())
        return policy._replace(returns=np.concatenate([policy.returns, played.returns]))

    def state(self) -> State:
        return {
            "steps_spent": self._steps_spent,
            "episode_steps": self.episode_steps,
            "best_guess": self._best_guess and self._best_guess.state(),
            "fittest": self._fittest and self._fittest.state(),
            "runner_up": self._runner_up and self._runner_up.state(),
        }

    def restore(self, state: State, like: Networks) -> None:
        def restored(key: str) -> Champion | None:
            return Champion.from_state(state[key], like) if state.get(key) else None

        self._steps_spent = state.get("steps_spent", 0)
        self.episode_steps = state["episode_steps"]
        self._best_guess = restored("best_guess")
        self._fittest = restored("fittest")
        self._runner_up = restored("runner_up")


def _leads(challenger: Champion, champion: Champion) -> Floats:
    """On each episode that both have played."""
    shared = min(len(challenger.returns), len(champion.returns))
    return challenger.returns[:shared] - champion.returns[:shared]

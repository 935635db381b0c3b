"""What a run aims at. This is the only place that says "solved"."""

import math

import numpy as np

from neat_gym._internal.arrays import Floats, nan_last
from neat_gym._internal.storage import State
from neat_gym.rollout.env_info import EnvInfo
from neat_gym.task import Task
from neat_gym.training.champion import Champion, Generation, mean_of, standard_error_of
from neat_gym.training.scorer import SCORED_EPISODES, Scorer
from neat_gym.training.trials import Check, deciding_trials, take_test

MARGIN = 2.0
"""Standard errors by which validation must clear the target before the score is taken."""


class Goal:
    """No goal: the run goes on until its budget is spent. The other goals build on this one."""

    exists = False
    target: float | None = None
    winning_return = math.inf
    """In a deterministic task, a return that reaches the goal outright."""

    def __init__(self) -> None:
        self.reached = False
        self.score: Floats | None = None
        """The champion's, if it took one to reach the goal."""
        self.checks: dict[str, int] = {}
        self.progress: float | None = None
        """How near the last generation came, for a goal that fitness may lead away from."""

    def verdict(self, returns: Floats, checks: dict[str, Check]) -> bool | None:
        """Whether a policy with these results has solved the task. None if they cannot tell."""
        return None

    def find_winner(self, generation: Generation, scorer: Scorer) -> Champion | None:
        """A member that reaches the goal whatever its return, and so needs no selector."""
        return None

    def check(self, champion: Champion, scorer: Scorer) -> Champion:
        """See whether the champion reaches the goal. Returns it with what that has shown."""
        return champion

    def take_score(self, score: Floats) -> None:
        """Hear the champion's score, which reaches the goal if it is a return that is aimed at."""

    def state(self) -> State:
        return {"reached": self.reached, "score": self.score, "checks": self.checks}

    def restore(self, state: State) -> None:
        self.reached = state["reached"]
        self.score = state["score"]
        self.checks = state["checks"]


class TargetReturn(Goal):
    """A mean return on unseen episodes of the real environment."""

    exists = True
    target: float

    def __init__(self, target: float, deterministic: bool) -> None:
        super().__init__()
        self.target = target
        self._episodes_needed = 1 if deterministic else SCORED_EPISODES
        self._score_by = math.inf
        """The episode count at which a champion at the target, but short of MARGIN, is scored."""

    def verdict(self, returns: Floats, checks: dict[str, Check]) -> bool | None:
        if len(returns) < self._episodes_needed:
            return None
        return self.target <= mean_of(returns) < math.inf

    def check(self, champion: Champion, scorer: Scorer) -> Champion:
        if champion.mean < self.target:
            return champion
        episodes = scorer.simulator.tally.episodes
        self._score_by = min(self._score_by, 2 * episodes)
        is_clear = champion.mean - MARGIN * standard_error_of(champion.returns) >= self.target
        if not is_clear and episodes < self._score_by:
            return champion
        self._score_by = math.inf
        score = scorer.score(champion)
        self.take_score(score)
        # If it fell short, these episodes become the validation ones: the old were overfitted.
        return champion._replace(returns=score, block=champion.block + 1)

    def take_score(self, score: Floats) -> None:
        if self.verdict(score, {}):
            self.reached = True
            self.score = score

    def state(self) -> State:
        return super().state() | {"score_by": self._score_by}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._score_by = state.get("score_by", math.inf)


class TaskTest(Goal):
    """The task's own success test."""

    exists = True

    def __init__(self, task: Task, deterministic: bool, step_limit: int) -> None:
        super().__init__()
        self._task = task
        self._fitness_is_the_test = False
        if deterministic and task.winning_return is not None:
            self.winning_return = task.winning_return
            self._fitness_is_the_test = all(one.steps <= step_limit for one in task.success)

    def verdict(self, returns: Floats, checks: dict[str, Check]) -> bool | None:
        return all(check.passed >= check.needed for check in checks.values())

    def find_winner(self, generation: Generation, scorer: Scorer) -> Champion | None:
        if self.winning_return < math.inf and (generation.fitness >= self.winning_return).any():
            self.reached = True
            self.checks = {trials.name: trials.needed for trials in deciding_trials(self._task)}
            return generation.fittest_member()
        everyone = self._task.test_everyone
        if self._fitness_is_the_test and not everyone:
            self.progress = 0.0
            return None
        networks = generation.networks if everyone else generation.most_promising
        result = take_test(scorer.simulator.fast, self._task, networks, generation.scaling)
        self.progress = None if everyone else result.progress
        if not result.passed:
            return None
        fitness = nan_last(generation.fitness) if everyone else np.zeros(1)
        best = max(result.passed, key=lambda index: fitness[index])
        self.reached = True
        self.checks = result.passed[best]
        return Champion(networks.take([best]), generation.scaling)


def choose_goal(info: EnvInfo, target: float | None, deterministic: bool, step_limit: int) -> Goal:
    """The user's target, else the task's own test, else the environment's reward threshold."""
    if target is not None:
        return TargetReturn(target, deterministic)
    if deciding_trials(info.task):
        return TaskTest(info.task, deterministic, step_limit)
    if info.threshold is not None:
        return TargetReturn(info.threshold, deterministic)
    return Goal()

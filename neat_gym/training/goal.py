"""What a run aims at. This is the only place that says "solved"."""

import math

import numpy as np

from neat_gym._internal.arrays import nan_last
from neat_gym._internal.storage import State
from neat_gym.rollout.env_info import EnvInfo
from neat_gym.training.champion import Champion, Generation, mean_of
from neat_gym.training.scorer import DRIFTED, SCORED_EPISODES, Score, Scorer
from neat_gym.training.trials import Check, deciding_trials, take_test


class Goal:
    """No goal: the run goes on until its budget is spent. The other goals build on this one.

    The loop asks a goal after each generation, and `evaluate` asks for its `verdict`.
    """

    exists = False
    target: float | None = None
    validation_target: float | None = None
    """The target, where the search's returns are in the same units."""
    winning_return = math.inf
    """In a deterministic task, a return that shows the goal to be reached."""

    def __init__(self) -> None:
        self.solved = False
        self.ends_run = False
        """It is solved, or seems so but for a caveat that more training cannot remove."""
        self.score: Score | None = None
        """The champion's, if it was a score that ended the run."""
        self.checks: dict[str, int] = {}
        self.progress: float | None = None
        """How near the last generation came, for a goal that fitness may lead away from."""

    def verdict(self, score: Score, checks: dict[str, Check]) -> bool | None:
        """Whether a policy with these results has solved the task. None if they cannot tell."""
        return None

    def find_winner(self, generation: Generation, scorer: Scorer) -> Champion | None:
        """A member that reaches the goal whatever its return, and so needs no selector."""
        return None

    def check(self, champion: Champion, scorer: Scorer) -> Champion:
        """`confirm` the champion, if it looks good enough for that to be worth the time."""
        return champion

    def confirm(self, champion: Champion, scorer: Scorer) -> Champion:
        """Try the champion in a new environment. Returns it with what that has shown."""
        return champion

    def take_final_score(self, score: Score) -> None:
        """The run has ended, and this score was taken for its result."""

    def state(self) -> State:
        return {
            "solved": self.solved,
            "ends_run": self.ends_run,
            "score": self.score and self.score._asdict(),
            "checks": self.checks,
        }

    def restore(self, state: State) -> None:
        self.solved = state["solved"]
        self.ends_run = state["ends_run"]
        self.score = state["score"] and Score(**state["score"])
        self.checks = state["checks"]


class TargetReturn(Goal):
    """A mean return on unseen episodes of the real environment."""

    exists = True
    target: float

    def __init__(self, target: float, episodes_needed: int, normalises_rewards: bool) -> None:
        super().__init__()
        self.target = target
        self.validation_target = None if normalises_rewards else target
        self._episodes_needed = episodes_needed
        self._score_by = math.inf
        """The episode count at which a champion that is not clear of the target is scored."""
        self._wait_until = 0
        """The episode count before which there is no point in another score."""

    def verdict(self, score: Score, checks: dict[str, Check]) -> bool | None:
        if len(score.returns) < self._episodes_needed or score.is_partial:
            return None
        return score.caveat is None and self.target <= mean_of(score.returns) < math.inf

    def check(self, champion: Champion, scorer: Scorer) -> Champion:
        is_clear = False
        if self.validation_target is not None:
            if champion.mean < self.target:
                return champion
            is_clear = champion.clearly_reaches(self.target)
        episodes = scorer.simulator.tally.episodes
        self._score_by = min(self._score_by, 2 * episodes)  # when the run has doubled in length
        is_due = episodes >= (self._wait_until if is_clear else self._score_by)
        return self.confirm(champion, scorer) if is_due else champion

    def confirm(self, champion: Champion, scorer: Scorer) -> Champion:
        self._score_by = math.inf
        score = scorer.score(champion, self.target)
        self.solved = bool(self.verdict(score, {}))
        seemed_solved = mean_of(score.returns) >= self.target or champion.mean >= self.target
        if self.solved or (score.is_final and seemed_solved):
            self.ends_run = True
            self.score = score
            return champion
        if score.caveat is not None:  # validation cannot see that, and would ask again at once
            self._wait_until = 2 * scorer.simulator.tally.episodes
        # It fell short, so these episodes become the validation ones: the old were overfitted.
        returns = score.returns[:0] if self.validation_target is None else score.returns
        return champion._replace(returns=returns, block=score.block)

    def take_final_score(self, score: Score) -> None:
        self.solved = bool(self.verdict(score, {}))

    def state(self) -> State:
        return super().state() | {"score_by": self._score_by, "wait_until": self._wait_until}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._score_by = state.get("score_by", math.inf)
        self._wait_until = state.get("wait_until", 0)


class TaskTest(Goal):
    """The task's own success test."""

    exists = True

    def __init__(self, info: EnvInfo, fitness_is_exact: bool, step_limit: int) -> None:
        super().__init__()
        task = info.task
        self._task = task
        self._reports_progress = not task.test_everyone and _fitness_is_a_proxy(info)
        parts = deciding_trials(task)
        if fitness_is_exact and task.winning_return is not None:
            fits = all(trials.steps <= step_limit for trials in parts)
            self.winning_return = task.winning_return if fits else math.inf

    def verdict(self, score: Score, checks: dict[str, Check]) -> bool | None:
        """A trial has its own length, so it is only drift that voids the test."""
        passed = all(check.passed >= check.needed for check in checks.values())
        return passed and score.caveat != DRIFTED

    def find_winner(self, generation: Generation, scorer: Scorer) -> Champion | None:
        if self.winning_return < math.inf:
            found = self._outright_winner(generation)
        else:
            found = self._best_that_passes(generation, scorer)
        if found is None:
            return None
        winner, checks = found
        if scorer.simulator.fast_is_exact:
            self._finish(checks, drifted=False)
        else:
            self.confirm(winner, scorer)
        return winner if self.ends_run else None

    def confirm(self, champion: Champion, scorer: Scorer) -> Champion:
        simulator = scorer.simulator
        with simulator.tally.meter.keeping_nothing_back():
            result = take_test(simulator.exact, self._task, champion.networks, champion.scaling)
            if result.passed:
                self._finish(result.passed[0], drifted=scorer.drift(champion) is not None)
        return champion

    def _finish(self, checks: dict[str, int], drifted: bool) -> None:
        self.solved = not drifted
        self.ends_run = True
        self.checks = checks

    def _outright_winner(self, generation: Generation) -> tuple[Champion, dict[str, int]] | None:
        if not (generation.fitness >= self.winning_return).any():
            return None
        checks = {trials.name: trials.needed for trials in deciding_trials(self._task)}
        return generation.fittest_member(), checks

    def _best_that_passes(
        self, generation: Generation, scorer: Scorer
    ) -> tuple[Champion, dict[str, int]] | None:
        everyone = self._task.test_everyone
        networks = generation.networks if everyone else generation.most_promising
        result = take_test(scorer.simulator.fast, self._task, networks, generation.scaling)
        if self._reports_progress:
            self.progress = result.progress
        if not result.passed:
            return None
        fitness = nan_last(generation.fitness) if everyone else np.zeros(1)
        best = max(result.passed, key=lambda index: fitness[index])
        return Champion(networks.take([best]), generation.scaling), result.passed[best]


def _fitness_is_a_proxy(info: EnvInfo) -> bool:
    """Whether the test asks for episodes that the search never plays, from other starts or longer.

    If not, the fitness is the test itself, and cannot lead away from it.
    """
    return any(
        (not isinstance(trials.starts, int) and trials.count > 1)
        or trials.steps > (info.step_limit or math.inf)
        for trials in deciding_trials(info.task)
    )


def choose_goal(
    info: EnvInfo,
    target: float | None,
    deterministic: bool,
    step_limit: int,
    score_episodes: int = SCORED_EPISODES,
    is_trained_on: bool = True,
) -> Goal:
    """The user's target, else the task's own test, else the environment's reward threshold."""
    if target is None and deciding_trials(info.task):
        return TaskTest(info, deterministic and is_trained_on, step_limit)
    if target is None and info.threshold is not None and info.threshold.change is None:
        target = info.threshold.value
    if target is None:
        return Goal()
    return TargetReturn(target, 1 if deterministic else score_episodes, info.normalises_rewards)


def why_no_goal(info: EnvInfo, goal: Goal) -> str | None:
    """For an environment whose reward threshold does not apply."""
    if goal.exists or info.threshold is None:
        return None
    return (
        f"There is no goal: {info.threshold.change}, so the registered reward threshold of "
        f"{info.threshold.value:g} may not apply. Training can have one: give --target (target= "
        "in Python)."
    )

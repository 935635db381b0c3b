"""Scoring a policy as a user would: on whole episodes of a newly made environment."""

import math
from typing import NamedTuple

import numpy as np

from neat_gym._internal.arrays import Floats, Ints
from neat_gym._internal.meter import BudgetSpent
from neat_gym.rollout.env_info import EnvInfo
from neat_gym.rollout.episodes import Episodes, Played, Player, keeping
from neat_gym.rollout.simulator import Simulator
from neat_gym.training import seeds
from neat_gym.training.champion import NO_RETURNS, Champion, mean_of

SCORED_EPISODES = seeds.BLOCK
SEEDS_TO_CONFIRM = 8
"""A fitness function that has seemed deterministic must give a champion's score on this many."""
OVERTIME = 10
"""An episode that the step limit cut is played again with this many times the limit."""
LEAST_OVERTIME = 10_000
SCORES_IF_ORDER_MATTERS = 3
SCORES_TO_SOLVE_IF_ORDER_MATTERS = 8
"""Under a normaliser, the first episode can decide all the rest, so one score is one draw."""
DRIFTED = (
    "The task has drifted since it was first played, and no new environment undoes that: it was "
    "given ready made, or its state is in a global. The score holds for its present state only."
)
UNCONFIRMED = "The run ended before the checks that confirm a score, such as the one for drift."


class StepLimit(NamedTuple):
    steps: int
    is_chosen: bool
    """Whether the user set it. For an environment that never ends, it then defines an episode."""


class Score(NamedTuple):
    returns: Floats
    caveat: str | None = None
    """Why it cannot count as solving the task, however high it is."""
    is_final: bool = False
    """Whether more training cannot remove the caveat."""
    block: int = 0
    """The block of judging seeds that it is from."""
    is_partial: bool = False
    """Whether the budget cut it or its checks short. It then solves nothing."""


class ScoreCutShort(BudgetSpent):
    """The budget ended during a score. `Scorer` raises it, with what it has."""

    def __init__(self, score: Score) -> None:
        self.score = score


def play_whole(
    player: Player, info: EnvInfo, episodes: Episodes, limit: StepLimit, target: float | None
) -> tuple[Score, Ints]:
    """The score and the episodes' lengths. Our own step limit must not hide how episodes end."""
    limited = player.play(episodes)
    if info.step_limit is not None or not limited.cut.any():
        return Score(limited.returns), limited.steps
    goal = math.inf if target is None else target
    seems_solved = mean_of(limited.returns) >= goal

    whole = limited
    if seems_solved or not limit.is_chosen:
        longer = episodes._replace(step_limit=max(OVERTIME * limit.steps, LEAST_OVERTIME))
        longer = longer._replace(first_is_assured=False)
        with keeping(limited):
            ends_later = not player.play(longer.one(int(limited.cut.argmax()))).cut[0]
            if ends_later:
                whole = player.play(longer)
    score = Score(whole.returns)

    # Going on has cost reward, so those that are still cut cannot be taken at their word.
    is_misleading = mean_of(whole.returns) < mean_of(limited.returns)
    if seems_solved and mean_of(whole.returns) < goal:
        caveat = (
            f"The target is met only in the first {limit.steps:,} steps, and episodes last longer. "
            "To train on whole ones, raise the setting step_limit."
        )
        score = score._replace(caveat=caveat, is_final=True)
    elif whole.cut.any() and (is_misleading or not limit.is_chosen):
        score = score._replace(caveat=_not_whole(whole), is_final=bool(limited.cut.all()))
    return score, whole.steps


def _not_whole(played: Played) -> str:
    return (
        f"{played.cut.sum()} of {played.size} episodes had not ended after "
        f"{played.steps.max():,} steps, so the score is not of whole episodes. If they never "
        "end, say how long one is, with a TimeLimit or the setting step_limit."
    )


class Scorer:
    """Scores a run's champion on episodes that had no part in choosing it.

    The goal calls it before it says "solved", and the loop calls it for the result.
    """

    def __init__(
        self, simulator: Simulator, limit: StepLimit, seed: int, deterministic: bool, episodes: int
    ) -> None:
        self.simulator = simulator
        self.episodes = episodes
        self._limit = limit
        self._seed = seed
        self.deterministic = deterministic

    def score(
        self, champion: Champion, target: float | None, first_is_assured: bool = False
    ) -> Score:
        """Where the order of episodes matters, the worst of several, each in a new environment.

        It may use the part of the budget that is kept back. Raises `ScoreCutShort` after that.
        """
        if self._fitness_is_score(champion):
            return Score(champion.returns, block=champion.block)
        scores: list[Score] = []
        try:
            with self.simulator.tally.meter.keeping_nothing_back():
                for block in range(champion.block + 1, champion.block + 1 + self.repeats(target)):
                    is_assured = first_is_assured and not scores
                    scores.append(self._score_once(champion, block, target, is_assured))
                    if target is not None and not mean_of(scores[-1].returns) >= target:
                        break
                drift = self.drift(champion)
        except BudgetSpent as spent:
            raise ScoreCutShort(self._partial(scores, spent.played, target)) from spent
        worst = _worst(scores)
        return worst._replace(caveat=drift, is_final=True) if drift else worst

    def _partial(self, finished: list[Score], played: Played | None, target: float | None) -> Score:
        score = Score(NO_RETURNS)
        if finished:
            score = _worst(finished)
        elif played is not None:
            ends_itself = self.simulator.info.step_limit is not None or self._limit.is_chosen
            is_whole = ends_itself or not played.cut.any()
            score = Score(played.returns, None if is_whole else _not_whole(played))
        seems_solved = bool(finished) and target is not None and mean_of(score.returns) >= target
        is_doubtful = seems_solved or (len(score.returns) and self.simulator.has_signs_of_drift)
        caveat = score.caveat or (UNCONFIRMED if is_doubtful else None)
        return score._replace(caveat=caveat, is_partial=True)

    def repeats(self, target: float | None) -> int:
        if not self.simulator.findings.order_matters:
            return 1
        return SCORES_IF_ORDER_MATTERS if target is None else SCORES_TO_SOLVE_IF_ORDER_MATTERS

    def drift(self, champion: Champion) -> str | None:
        """The caveat that any result must carry, if the task has drifted."""
        drifted = self.simulator.has_drifted(champion.networks, champion.scaling, self._limit.steps)
        return DRIFTED if drifted else None

    def _score_once(
        self, champion: Champion, block: int, target: float | None, first_is_assured: bool
    ) -> Score:
        def play(count: int) -> Score:
            episodes = self._episodes(champion, block, count)
            episodes = episodes._replace(first_is_assured=first_is_assured)
            simulator = self.simulator
            score, _ = play_whole(simulator.exact, simulator.info, episodes, self._limit, target)
            return score._replace(block=block)

        if self.deterministic and len(champion.returns) <= 1:
            is_a_guess = self.simulator.may_prove_noisy
            score = play(min(SEEDS_TO_CONFIRM, self.episodes) if is_a_guess else 1)
            # If these differ from the fitness by more than rounding, the task is noisy after all.
            fitness = champion.returns if len(champion.returns) else score.returns
            if np.isclose(score.returns, fitness[0], equal_nan=True).all():
                return score._replace(returns=score.returns[:1])
        return play(self.episodes)

    def _episodes(self, champion: Champion, block: int, count: int) -> Episodes:
        starts = seeds.judging_starts(self._seed, block, range(count))
        return Episodes.of(champion.networks, champion.scaling, starts, self._limit.steps)

    def _fitness_is_score(self, champion: Champion) -> bool:
        simulator = self.simulator
        is_whole = simulator.info.step_limit is not None
        is_known = self.deterministic and len(champion.returns) > 0
        return is_known and is_whole and simulator.fast_is_exact


def _worst(scores: list[Score]) -> Score:
    return min(scores, key=lambda score: np.nan_to_num(mean_of(score.returns), nan=-np.inf))

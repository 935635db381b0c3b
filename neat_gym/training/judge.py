"""Choosing the champion, and deciding whether it has solved the task.

A generation's fittest genome was partly lucky, so where returns are noisy a challenger must beat
the champion on validation episodes, and the score comes from further ones that neither has seen.
"""

import math
import time
from typing import NamedTuple

import numpy as np

from neat_gym._internal.arrays import Floats, nan_last, shaped
from neat_gym._internal.storage import State
from neat_gym.network.batch import Networks
from neat_gym.rollout.arena import Arena
from neat_gym.rollout.episodes import Batch
from neat_gym.training import seeds
from neat_gym.training.evaluation import SCORED_EPISODES, spread
from neat_gym.training.success import take_test

HEATS = (4, 12, 32)
"""A challenger is dropped after the first of these episode counts that shows it to be worse."""
VALIDATION_SHARE, SHARE_NEAR_TARGET = 0.1, 0.3
"""Of all episodes, the most that challenges may use."""
MARGIN = 2.0
"""Standard errors by which validation must clear the target before the score is taken."""


class Entrant(NamedTuple):
    networks: Networks
    """Just one."""
    scaling: Floats
    returns: Floats
    """On the first validation episodes."""

    @property
    def mean(self) -> float:
        mean = float(self.returns.sum()) / len(self.returns) if len(self.returns) else math.nan
        return mean if math.isfinite(mean) else -math.inf


class Judge:
    """`target` is None where the task's own test decides, or where nothing does."""

    def __init__(self, arena: Arena, seed: int, step_limit: int, deterministic: bool) -> None:
        self.arena = arena
        self.seed = seed
        self.step_limit = step_limit
        self.deterministic = deterministic
        self.champion: Entrant | None = None
        self.solved = False
        self.checks: dict[str, int] = {}
        self._round = 0
        """Which block of seeds validates. The next block is always unseen."""
        self._spent = 0
        self._score_by = math.inf
        """The episode count at which a champion at the target, but short of MARGIN, is scored."""

    def crown(self, entrant: Entrant, checks: dict[str, int]) -> None:
        """Take a network that has passed the task's own test."""
        self.champion, self.solved, self.checks = entrant, True, checks

    def reopen(self, target: float | None) -> None:
        """The goal has changed. A champion whose score is known may meet the new one already."""
        if self.deterministic and self.champion is not None and not len(self.champion.returns):
            self.champion = self._validated(self.champion, 1)  # crowned by the test alone
        scored = self.champion if self.deterministic or (self.solved and not self.checks) else None
        self.solved = scored is not None and target is not None and scored.mean >= target
        self.checks, self._score_by = {}, math.inf

    def test(self, networks: Networks, scaling: Floats, fitness: Floats | None = None) -> float:
        """Crown the fittest network that passes the task's own test; say how far the best got."""
        passed, progress = take_test(self.arena, networks, scaling)
        if passed:
            ranks = np.zeros(len(networks)) if fitness is None else nan_last(fitness)
            best = max(passed, key=lambda index: ranks[index])
            self.crown(Entrant(networks.take([best]), scaling, np.empty(0)), passed[best])
        return progress

    def consider_fittest(
        self, networks: Networks, scaling: Floats, fitness: Floats, target: float | None
    ) -> None:
        """In a deterministic task, a fitness is already the true return."""
        best = int(nan_last(fitness).argmax())
        if self.champion is None or fitness[best] > self.champion.mean:
            self.champion = Entrant(networks.take([best]), scaling, fitness[best : best + 1])
        self.solved = target is not None and self.champion.mean >= target

    def challenge(
        self, nominee: Networks, scaling: Floats, fitness: Floats, target: float | None
    ) -> None:
        """Race the nominee against the champion, if validation has episodes to spare."""
        before = self.arena.episodes
        if self.champion is not None and not len(self.champion.returns):  # new to validation
            self.champion = self._validated(self.champion, HEATS[-1])
        near = target is not None and (fitness >= target).any()
        if (
            self.champion is None
            or self._spent <= (SHARE_NEAR_TARGET if near else VALIDATION_SHARE) * before
        ):
            self.champion = self._race(Entrant(nominee, scaling, np.empty(0)), target)
            self._spent += self.arena.episodes - before
        if target is not None and self.champion.mean >= target:
            self._confirm(self.champion, target)

    def _race(self, challenger: Entrant, target: float | None) -> Entrant:
        champion = self.champion
        for count in (*HEATS, SCORED_EPISODES):
            if count == SCORED_EPISODES:
                at_target = target is not None and challenger.mean >= target
                if not at_target and (champion is None or len(champion.returns) < count):
                    break
            challenger = self._validated(challenger, count)
            if champion is not None and _clearly_worse(challenger, champion):
                return champion
        return challenger if champion is None or challenger.mean > champion.mean else champion

    def _validated(self, entrant: Entrant, count: int) -> Entrant:
        more = self._play(entrant, self._round, range(len(entrant.returns), count))
        return entrant._replace(returns=np.concatenate([entrant.returns, more]))

    def _confirm(self, champion: Entrant, target: float) -> None:
        if len(champion.returns) < SCORED_EPISODES:  # the target was lowered on resuming
            self.champion = champion = self._validated(champion, SCORED_EPISODES)
        self._score_by = min(self._score_by, 2 * self.arena.episodes)
        clear = champion.mean - MARGIN * _standard_error(champion.returns) >= target
        if clear or self.arena.episodes >= self._score_by:
            # If it falls short, these episodes become the validation ones: the old were overfitted.
            self.champion = champion._replace(
                returns=self._unseen(champion, range(SCORED_EPISODES))
            )
            self._round, self._score_by = self._round + 1, math.inf
            self.solved = self.champion.mean >= target

    def score(self, seconds: float | None = None) -> Floats:
        """The champion's returns on unseen episodes; with `seconds`, as many as fit."""
        champion = self.champion
        assert champion is not None
        if len(champion.returns) and (self.deterministic or (self.solved and not self.checks)):
            return champion.returns
        count = 1 if self.deterministic else SCORED_EPISODES
        if seconds is None:
            return self._unseen(champion, range(count))
        deadline = time.monotonic() + seconds
        starts = seeds.starts(seeds.JUDGING, self.seed, (self._round + 1) * SCORED_EPISODES, count)
        return self.arena.play_until(
            Batch(champion.networks, champion.scaling, starts, self.step_limit), deadline
        )

    def _unseen(self, entrant: Entrant, episodes: range) -> Floats:
        return self._play(entrant, self._round + 1, episodes, real=True)

    def _play(self, entrant: Entrant, block: int, episodes: range, real: bool = False) -> Floats:
        starts = seeds.starts(
            seeds.JUDGING, self.seed, block * SCORED_EPISODES + episodes.start, len(episodes)
        )
        batch = Batch(entrant.networks, entrant.scaling, starts, self.step_limit)
        return np.asarray(self.arena.play(batch, real).returns[0])

    def state(self) -> State:
        champion = self.champion
        return {
            "champion": champion
            and [champion.networks.genomes.state(), champion.scaling, champion.returns],
            "solved": self.solved,
            "checks": self.checks,
            "counters": [self._round, self._spent, self._score_by],
        }

    def restore(self, state: State, champion: Networks | None) -> None:
        if champion is not None:
            scaling = shaped(state["champion"][1], 2, self.arena.observations.size)
            self.champion = Entrant(champion, scaling, state["champion"][2])
        self.solved, self.checks = state["solved"], state["checks"]
        self._round, self._spent, self._score_by = state["counters"]


def _standard_error(returns: Floats) -> float:
    return spread(returns) / math.sqrt(len(returns))


def _clearly_worse(challenger: Entrant, champion: Entrant) -> bool:
    if -math.inf in (challenger.mean, champion.mean):
        return challenger.mean == -math.inf
    shared = min(len(challenger.returns), len(champion.returns))
    gaps = challenger.returns[:shared] - champion.returns[:shared]
    return bool(gaps.mean() + 0.5 * _standard_error(gaps) < 0)

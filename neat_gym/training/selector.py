"""Choosing the champion."""

import math
from typing import Protocol

import numpy as np

from neat_gym._internal.storage import State
from neat_gym.rollout.episodes import Episodes
from neat_gym.rollout.simulator import Simulator
from neat_gym.training import seeds
from neat_gym.training.champion import Champion, Generation, standard_error_of

HEATS = (4, 12, 32)
"""A challenger is dropped after the first of these episode counts that shows it to be worse."""
VALIDATION_SHARE = 0.1
"""Of all episodes, the most that races may use."""
VALIDATION_SHARE_NEAR_TARGET = 0.3


class Selector(Protocol):
    """Decides whether a generation holds a better champion. The loop calls it after each."""

    def consider(self, champion: Champion | None, generation: Generation) -> Champion: ...

    def state(self) -> State: ...

    def restore(self, state: State) -> None: ...


class ExactSelector:
    """For a deterministic task, where a fitness is already the true return."""

    def consider(self, champion: Champion | None, generation: Generation) -> Champion:
        if champion is None or generation.fitness[generation.fittest] > champion.mean:
            return generation.fittest_member()
        return champion

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        pass


class RacingSelector:
    """For a noisy task, where a generation's fittest genome was partly lucky.

    A challenger must beat the champion on the same validation episodes. One that looks good enough
    for `target` is validated on more of them.
    """

    def __init__(
        self, simulator: Simulator, step_limit: int, seed: int, target: float | None
    ) -> None:
        self._simulator = simulator
        self._step_limit = step_limit
        self._seed = seed
        self._target = math.inf if target is None else target
        self._episodes_spent = 0

    def consider(self, champion: Champion | None, generation: Generation) -> Champion:
        tally = self._simulator.tally
        before = tally.episodes
        if champion is not None and not len(champion.returns):
            champion = self._validated(champion, HEATS[-1])
        near_target = (generation.fitness >= self._target).any()
        share = VALIDATION_SHARE_NEAR_TARGET if near_target else VALIDATION_SHARE
        if champion is None or self._episodes_spent <= share * before:
            champion = self._race(champion, Champion(generation.best_guess, generation.scaling))
            self._episodes_spent += tally.episodes - before
        if champion.mean >= self._target:  # the target may have been lowered on resuming
            champion = self._validated(champion, seeds.BLOCK)
        return champion

    def _race(self, champion: Champion | None, challenger: Champion) -> Champion:
        if champion is None:
            challenger = self._validated(challenger, HEATS[-1])
            at_target = challenger.mean >= self._target
            return self._validated(challenger, seeds.BLOCK) if at_target else challenger
        challenger = challenger._replace(block=champion.block)
        for count in HEATS:
            challenger = self._validated(challenger, count)
            if _clearly_worse(challenger, champion):
                return champion
        if challenger.mean >= self._target or len(champion.returns) == seeds.BLOCK:
            challenger = self._validated(challenger, seeds.BLOCK)
        return challenger if challenger.mean > champion.mean else champion

    def _validated(self, policy: Champion, count: int) -> Champion:
        """`policy`, with its returns on the first `count` episodes of its block."""
        missing = range(len(policy.returns), count)
        if not missing:
            return policy
        starts = seeds.judging_starts(self._seed, policy.block, missing)
        played = self._simulator.fast.play(
            Episodes.of(policy.networks, policy.scaling, starts, self._step_limit)
        )
        return policy._replace(returns=np.concatenate([policy.returns, played.returns]))

    def state(self) -> State:
        return {"episodes_spent": self._episodes_spent}

    def restore(self, state: State) -> None:
        self._episodes_spent = state.get("episodes_spent", 0)


def _clearly_worse(challenger: Champion, champion: Champion) -> bool:
    if -math.inf in (challenger.mean, champion.mean):
        return challenger.mean == -math.inf
    shared = min(len(challenger.returns), len(champion.returns))
    gaps = challenger.returns[:shared] - champion.returns[:shared]
    return bool(gaps.mean() + 0.5 * standard_error_of(gaps) < 0)

"""Choosing the champion."""

import math
from typing import Protocol

import numpy as np

from neat_gym._internal.storage import State
from neat_gym.network.batch import Networks
from neat_gym.rollout.episodes import Episodes
from neat_gym.rollout.simulator import Simulator
from neat_gym.training import seeds
from neat_gym.training.champion import NO_RETURNS, Champion, Generation, standard_error_of

HEATS = (4, 12, 32)
"""A challenger is dropped after the first of these episode counts that shows it to be worse."""
VALIDATION_SHARE = 0.1
"""Of all episodes, the most that races may use."""
VALIDATION_SHARE_NEAR_TARGET = 0.3


class Selector(Protocol):
    """Decides whether a generation holds a better champion. The loop calls it after each."""

    def consider(self, champion: Champion | None, generation: Generation) -> Champion: ...

    def conclude(self, champion: Champion) -> Champion:
        """The run is ending: settle whatever was put off."""
        ...

    def state(self) -> State: ...

    def restore(self, state: State, like: Networks) -> None: ...


class ExactSelector:
    """For a deterministic task, where a fitness is already the true return."""

    def consider(self, champion: Champion | None, generation: Generation) -> Champion:
        if champion is None or generation.fitness[generation.fittest] > champion.mean:
            return generation.fittest_member()
        return champion

    def conclude(self, champion: Champion) -> Champion:
        return champion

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
        self, simulator: Simulator, step_limit: int, seed: int, target: float | None
    ) -> None:
        self._simulator = simulator
        self._step_limit = step_limit
        self._seed = seed
        self._target = math.inf if target is None else target
        self._episodes_spent = 0
        self._best_guess: Champion | None = None
        self._fittest: Champion | None = None
        """Its one return is its fitness. Both wait here until there are episodes to spare."""

    def consider(self, champion: Champion | None, generation: Generation) -> Champion:
        self._best_guess = Champion(generation.best_guess, generation.scaling)
        if self._fittest is None or generation.fitness[generation.fittest] > self._fittest.mean:
            self._fittest = generation.fittest_member()

        tally = self._simulator.tally
        before = tally.episodes
        near_target = (generation.fitness >= self._target).any()
        share = VALIDATION_SHARE_NEAR_TARGET if near_target else VALIDATION_SHARE
        if champion is None:
            # If all score alike, this keeps a real policy, where the best guess is all zeros.
            champion = self._fittest._replace(returns=NO_RETURNS)
        is_new = not len(champion.returns)
        champion = self._validated(champion, HEATS[-1])
        if is_new or self._episodes_spent <= share * before:
            champion = self._race_waiting(champion, is_final=False)
            self._episodes_spent += tally.episodes - before
        if champion.mean >= self._target:
            champion = self._validated(champion, seeds.BLOCK)
        return champion

    def conclude(self, champion: Champion) -> Champion:
        return self._race_waiting(champion, is_final=True)

    def _race_waiting(self, champion: Champion, is_final: bool) -> Champion:
        best_guess, self._best_guess = self._best_guess, None
        fittest, self._fittest = self._fittest, None
        if best_guess is not None:
            champion = self._race(champion, best_guess, is_final)
        has_raced = fittest is not None and best_guess is not None and fittest.acts_like(best_guess)
        if fittest is not None and fittest.mean >= champion.mean and not has_raced:
            champion = self._race(champion, fittest, is_final)
        return champion

    def _race(self, champion: Champion, challenger: Champion, is_final: bool) -> Champion:
        if challenger.acts_like(champion):
            return champion
        champion = self._validated(champion, HEATS[-1])
        challenger = challenger._replace(returns=NO_RETURNS, block=champion.block)
        for count in HEATS:
            challenger = self._validated(challenger, count)
            if _clearly_worse(challenger, champion):
                return champion
        if len(champion.returns) > len(challenger.returns) and not is_final:
            challenger = self._validated(challenger, len(champion.returns))
        shared = champion._replace(returns=champion.returns[: len(challenger.returns)])
        return challenger if challenger.mean > shared.mean else champion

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
        return {
            "episodes_spent": self._episodes_spent,
            "best_guess": self._best_guess and self._best_guess.state(),
            "fittest": self._fittest and self._fittest.state(),
        }

    def restore(self, state: State, like: Networks) -> None:
        self._episodes_spent = state["episodes_spent"]
        self._best_guess = state["best_guess"] and Champion.from_state(state["best_guess"], like)
        self._fittest = state["fittest"] and Champion.from_state(state["fittest"], like)


def _clearly_worse(challenger: Champion, champion: Champion) -> bool:
    if -math.inf in (challenger.mean, champion.mean):
        return challenger.mean == -math.inf
    shared = min(len(challenger.returns), len(champion.returns))
    gaps = challenger.returns[:shared] - champion.returns[:shared]
    return bool(gaps.mean() + 0.5 * standard_error_of(gaps) < 0)

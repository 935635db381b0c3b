"""Stopping episodes in which nothing happens, in an environment that has no time limit.

A Breakout policy that never serves would otherwise cost as much as fifty that play.
"""

import math

import numpy as np

from neat_gym._internal.storage import State
from neat_gym.rollout.episodes import Episodes, Played, Player, keeping

FIRST_IDLE_LIMIT = 1000
"""Steps in a row without a reward."""


class IdleStopper:
    """Wraps the player that measures a generation. Races and scores never go through it.

    Waiting may pay. So whenever there is a sign of that, it plays the generation again with whole
    episodes, and doubles its limit if a return changes.
    """

    def __init__(self, player: Player, is_used: bool) -> None:
        self._player = player
        self._limit = FIRST_IDLE_LIMIT if is_used else math.inf
        self._n_stopped = 0
        self._next_check = 1

    def play(self, episodes: Episodes) -> Played:
        if self._limit >= episodes.step_limit:
            return self._player.play(episodes)
        played = self._player.play(episodes._replace(idle_limit=int(self._limit)))
        with keeping(played):
            if not self._may_be_too_short(episodes, played):
                return played
            whole = self._player.play(episodes)
        if not np.array_equal(whole.returns, played.returns, equal_nan=True):
            self._limit *= 2
        return whole

    def _may_be_too_short(self, episodes: Episodes, played: Played) -> bool:
        stopped = np.flatnonzero(played.cut & (played.steps < episodes.step_limit))
        if not len(stopped):
            return False
        at_best = played.returns[stopped] == played.returns.max()
        if np.count_nonzero(at_best) > played.size / 2:
            return True  # these steps no longer tell the better genomes apart

        # Each time that their count has quadrupled, one of them is played to its end.
        self._n_stopped += len(stopped)
        if self._n_stopped < self._next_check:
            return False
        best = int(stopped[played.returns[stopped].argmax()])
        if self._player.play(episodes.one(best)).returns[0] != played.returns[best]:
            return True
        self._next_check = 4 * self._n_stopped
        return False

    def state(self) -> State:
        return {"limit": self._limit, "stopped": self._n_stopped, "next_check": self._next_check}

    def restore(self, state: State) -> None:
        self._limit = max(self._limit, state["limit"])  # the task may have gained a time limit
        self._n_stopped = state["stopped"]
        self._next_check = state["next_check"]

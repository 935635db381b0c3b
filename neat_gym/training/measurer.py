"""Measuring a generation's fitness."""

import math
from typing import Protocol

import numpy as np

from neat_gym._internal.arrays import Floats
from neat_gym._internal.storage import State
from neat_gym.evolution.search import Feedback, Request
from neat_gym.network.batch import Networks
from neat_gym.rollout.counting import Tally
from neat_gym.rollout.episodes import Episodes, Start
from neat_gym.training.generation_player import GenerationPlayer, finite_or_nan
from neat_gym.training.seeds import TrainingStarts

ONLY_START = (Start(0),)
RELIABILITY = 0.5
"""The rank correlation aimed at between a fitness and another measured on other episodes."""
MOST_EPISODES = 20
GENERATIONS_PER_EPISODE = 40
"""Unless the search sets a cap on episodes, it rises from two this slowly: early on, any rough
ranking makes progress."""
NOISE_CHECK_EVERY = 8
"""Generations. One episode says nothing about noise, so now and then there are two."""
SMOOTHING = 0.25


class Measurer(Protocol):
    """Gives each network a fitness, or NaN if it has none. The loop calls it once a generation."""

    def measure(
        self, networks: Networks, scaling: Floats, generation: int, request: Request
    ) -> Feedback: ...

    def state(self) -> State: ...

    def restore(self, state: State) -> None: ...


class SingleEpisodeMeasurer:
    """For a deterministic task, where one episode gives the true return.

    The first network to earn `winning_return` ends the generation: later ones get no fitness.
    """

    def __init__(
        self, player: GenerationPlayer, tally: Tally, step_limit: int, winning_return: float
    ) -> None:
        self._player = player
        self._tally = tally
        self._step_limit = step_limit
        self._winning_return = winning_return

    def measure(
        self, networks: Networks, scaling: Floats, generation: int, request: Request
    ) -> Feedback:
        episodes = Episodes.of(
            networks, scaling, ONLY_START, self._step_limit, self._winning_return
        )
        _, feedback = self._player.play(episodes, request)
        fitness = feedback.fitness
        if self._winning_return < math.inf and (won := fitness >= self._winning_return).any():
            # Which later episodes were dropped depends on the threads, so none of them counts.
            dropped = fitness[won.argmax() + 1 :]
            dropped[:] = np.nan
            self._tally.episodes -= len(dropped)
            return Feedback(fitness)  # nor do their steps and inputs
        return feedback

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        pass


class RepeatingMeasurer:
    """For a noisy task. It repeats episodes only as far as single ones disagree on the ranking.

    A generation's networks share their starts. `episodes` fixes how many there are.
    """

    def __init__(
        self,
        player: GenerationPlayer,
        step_limit: int,
        starts: TrainingStarts,
        episodes: int | None,
    ) -> None:
        self._player = player
        self._step_limit = step_limit
        self._starts = starts
        self._episodes = episodes
        self._agreement: float | None = None

    def measure(
        self, networks: Networks, scaling: Floats, generation: int, request: Request
    ) -> Feedback:
        count = self._episodes or self._episodes_needed(generation, request)
        episodes = Episodes.of(networks, scaling, self._starts.take(count), self._step_limit)
        played, feedback = self._player.play(episodes, request)
        if self._episodes is None and count > 1:
            self._note_agreement(finite_or_nan(played.by_network(len(networks)).returns))
        return feedback._replace(noisy=True)

    def _episodes_needed(self, generation: int, request: Request) -> int:
        most = request.most_episodes or 2 + generation // GENERATIONS_PER_EPISODE
        most = min(most, MOST_EPISODES)
        least = 1 if generation % NOISE_CHECK_EVERY else min(2, most)
        if self._agreement is None:
            return least
        single = max(self._agreement, 0.01)
        needed = RELIABILITY * (1 - single) / (single * (1 - RELIABILITY))  # Spearman and Brown
        return max(least, min(round(needed), most))

    def _note_agreement(self, returns: Floats) -> None:
        agreement = rank_agreement(returns)
        if self._agreement is None:
            self._agreement = agreement
        elif agreement is not None:
            self._agreement += SMOOTHING * (agreement - self._agreement)

    def state(self) -> State:
        return {"agreement": self._agreement}

    def restore(self, state: State) -> None:
        self._agreement = state.get("agreement")


def rank_agreement(returns: Floats) -> float | None:
    """The mean rank correlation between two episodes, or None if they hold no ranking."""
    n_networks, n_episodes = returns.shape
    if n_episodes < 2:
        return None
    ranks = np.empty((n_episodes, n_networks))
    for row, column, ordered in zip(ranks, returns.T, np.sort(returns.T), strict=True):
        row[:] = ordered.searchsorted(column) + ordered.searchsorted(column, "right") - n_networks
    within = float((ranks**2).sum())
    if not within:
        return None
    overall = float((ranks.sum(axis=0) ** 2).sum())
    return float((overall / within - 1) / (n_episodes - 1))

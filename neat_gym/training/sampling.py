"""How many episodes make one fitness."""

from collections.abc import Callable

import numpy as np

from neat_gym._internal.arrays import Floats
from neat_gym.network.batch import Networks

Play = Callable[[Networks, int], Floats]
"""Returns by network and episode, on a given number of new starts that the networks share."""


RELIABILITY = 0.5
"""The rank correlation aimed at between a fitness and another measured on other episodes."""
MOST_EPISODES = 20
GENERATIONS_PER_EPISODE = 40
"""The cap rises from two this slowly: early on, any rough ranking makes progress."""
PROBE_EVERY = 8
"""Generations. One episode says nothing about noise, so now and then there are two."""
SMOOTHING = 0.25


class Sampler:
    """Repeats episodes only as far as single ones disagree about the ranking."""

    def __init__(self, episodes: int | None) -> None:
        self.episodes = episodes
        self.agreement: float | None = None

    def fitness(self, networks: Networks, play: Play, generation: int) -> Floats:
        returns = play(networks, self.episodes or self._episodes_needed(generation))
        if self.episodes is None and (agreement := _agreement(returns)) is not None:
            old = agreement if self.agreement is None else self.agreement
            self.agreement = old + SMOOTHING * (agreement - old)
        return np.asarray(returns.mean(axis=1))

    def _episodes_needed(self, generation: int) -> int:
        least = 1 if generation % PROBE_EVERY else 2
        if self.agreement is None:
            return least
        single = max(self.agreement, 0.01)
        needed = RELIABILITY * (1 - single) / (single * (1 - RELIABILITY))  # Spearman and Brown
        return max(
            least, min(round(needed), 2 + generation // GENERATIONS_PER_EPISODE, MOST_EPISODES)
        )


def _agreement(returns: Floats) -> float | None:
    """The mean rank correlation between two episodes; None if they hold no ranking."""
    n_networks, n_episodes = returns.shape
    if n_episodes < 2:
        return None
    ranks = np.empty((n_episodes, n_networks))
    for row, column, ordered in zip(ranks, returns.T, np.sort(returns.T), strict=True):
        row[:] = ordered.searchsorted(column) + ordered.searchsorted(column, "right") - n_networks
    within = float((ranks**2).sum())
    return (
        (float((ranks.sum(axis=0) ** 2).sum()) / within - 1) / (n_episodes - 1) if within else None
    )

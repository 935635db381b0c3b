"""Counting what is simulated."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from neat_gym.rollout.episodes import Episodes, Played, Player


@dataclass
class Tally:
    """The episodes and steps of a run so far. Budgets and reports read it."""

    episodes: int = 0
    steps: int = 0

    def add(self, episodes: int, steps: int) -> None:
        self.episodes += episodes
        self.steps += steps

    def counts(self) -> tuple[int, int]:
        return self.episodes, self.steps

    def set(self, counts: tuple[int, int]) -> None:
        self.episodes, self.steps = counts

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Leave out what is played in this block."""
        before = self.counts()
        yield
        self.set(before)


class CountingPlayer:
    """Wraps any player, and adds what it plays to a tally."""

    def __init__(self, player: Player, tally: Tally) -> None:
        self._player = player
        self._tally = tally

    def play(self, episodes: Episodes) -> Played:
        played = self._player.play(episodes)
        self._tally.add(episodes.size, int(played.steps.sum()))
        return played

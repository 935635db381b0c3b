"""Judging whether a species still improves, by duels with its own past.

A duel measures two genomes in the same generation and asks only which did better. Its verdict
therefore holds where fitness is noisy, is a rank, or means something else from one generation to
the next.
"""

import math
from typing import NamedTuple

from neat_gym._internal.storage import State
from neat_gym.genome.genes import Genomes, restore_one

CLEAR_MARGIN = 1.7
"""In standard deviations of a series of coin tosses. Three wins in a row are clear."""


class Duels(NamedTuple):
    """The outcome of a series of duels, from one side. Draws are not counted."""

    wins: int = 0
    losses: int = 0

    def after(self, own_fitness: float, other_fitness: float) -> Duels:
        wins = self.wins + bool(own_fitness > other_fitness)
        losses = self.losses + bool(own_fitness < other_fitness)
        return Duels(wins, losses)

    @property
    def margin(self) -> float:
        """By how many standard deviations the wins exceed what chance would give."""
        return (self.wins - self.losses) / math.sqrt(max(self.wins + self.losses, 1))


class Progress(NamedTuple):
    """How a species' best guess fares against an earlier one, the landmark, and against the leader.

    Each species has one, and starts another whenever it has clearly beaten its landmark.
    """

    landmark: Genomes
    since: int
    """The species' age when it last improved."""
    has_improved: bool = False
    against_landmark: Duels = Duels()
    against_leader: Duels = Duels()

    def reviewed(self, best_guess: Genomes, age: int) -> Progress:
        """With a new landmark, if the duels so far call for one."""
        margin = self.against_landmark.margin
        if margin > CLEAR_MARGIN:
            return Progress(best_guess, age, has_improved=True)
        if margin > -CLEAR_MARGIN:
            return self
        # A species that has just grown gets worse before it gets better. Its landmark follows it
        # down, so that its recovery counts as progress.
        landmark = self.landmark if self.has_improved else best_guess
        return self._replace(landmark=landmark, against_landmark=Duels())

    def state(self) -> State:
        return {
            "landmark": self.landmark.state(),
            "since": self.since,
            "has_improved": self.has_improved,
            "against_landmark": self.against_landmark._asdict(),
            "against_leader": self.against_leader._asdict(),
        }

    @staticmethod
    def from_state(state: State, n_inputs: int, n_outputs: int) -> Progress:
        return Progress(
            restore_one(state["landmark"], n_inputs, n_outputs),
            int(state["since"]),
            bool(state["has_improved"]),
            Duels(**state["against_landmark"]),
            Duels(**state["against_leader"]),
        )

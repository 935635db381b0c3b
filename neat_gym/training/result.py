"""What a run returns."""

from dataclasses import dataclass, field, fields
from typing import Any

from neat_gym.agent.agent import Agent
from neat_gym.evolution.population import Population
from neat_gym.network.network import Network

Record = dict[str, Any]
"""One generation, flat. docs/training.md lists the keys."""
HistoryEntry = tuple[Record, dict[int, int]]
"""A generation's record, and the size of each species by its id."""


@dataclass(frozen=True)
class Result:
    """The champion, its score and the run's history. `train`, `evolve` and `resume` return one."""

    agent: Agent
    solved: bool
    score: float
    """The champion's mean return on `score_episodes` episodes that had no part in choosing it,
    played in order in a newly made environment. A budget can leave room for only a few."""
    score_std: float
    score_episodes: int
    score_is_partial: bool
    """Whether the budget or Ctrl-C cut the score, or its checks, short. It then solves nothing."""
    caveat: str | None
    """Why the score may not be what a user gets: the task has drifted, or episodes were cut."""
    has_goal: bool
    """Whether there was anything to solve."""
    target: float | None
    """The mean return that was aimed at; None with no goal, or where the task has its own test."""
    checks: dict[str, int]
    """If the task's own test was passed, the champion's count in each part of it."""
    search: str
    interrupted: bool
    seed: int
    generations: int
    evaluations: int
    """Genomes asked for, in whole generations."""
    episodes: int
    """With `steps`, everything simulated: fitness, champion checks and the score."""
    steps: int
    approximate_steps: int
    """Of `steps`, those of a cheaper approximation, on which genomes were only ranked."""
    seconds: float
    """Wall time, from the call to the result. A resumed run adds that up to its checkpoint."""
    population: Population = field(repr=False)
    """As it stands, ready for the next generation."""
    history: list[Record] = field(repr=False)
    species_history: list[dict[int, int]] = field(repr=False)
    """For each generation, the size of each species by its id."""

    @property
    def network(self) -> Network:
        """The champion's. After `train` it reads scaled observations, so act through `agent`."""
        return self.agent.network

    def summary(self) -> dict[str, Any]:
        """The fields that are plain data."""
        bulky = ("agent", "population", "history", "species_history")
        return {
            part.name: getattr(self, part.name) for part in fields(self) if part.name not in bulky
        }

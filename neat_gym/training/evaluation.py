"""Scoring an agent on episodes of the real environment."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from neat_gym._internal.arrays import Floats, Ints
from neat_gym._internal.storage import PathLike
from neat_gym.agent.agent import Agent
from neat_gym.agent.loading import as_agent
from neat_gym.errors import whole_number
from neat_gym.network.batch import Networks
from neat_gym.rollout.arena import Arena
from neat_gym.rollout.episodes import Batch, Start
from neat_gym.rollout.source import EnvLike, Source
from neat_gym.training.success import count_passes

SCORED_EPISODES = 100
MAX_EPISODES = 10_000_000


class Check(NamedTuple):
    """One part of a task's success test."""

    passed: int
    out_of: int
    needed: int
    steps: int


@dataclass(frozen=True)
class Evaluation:
    mean: float
    std: float
    solved: bool | None
    """By the run's target, else the task's own test, else the reward threshold. A mean must be of
    at least 100 episodes. None where none of those applies."""
    checks: dict[str, Check]
    returns: Floats = field(repr=False)
    lengths: Ints = field(repr=False)

    @property
    def episodes(self) -> int:
        return len(self.returns)


def spread(returns: Floats) -> float:
    """The sample standard deviation; zero for one episode, or for equal ones."""
    return float((returns - returns[0]).std(ddof=1)) if len(returns) > 1 else 0.0


def evaluate(
    agent: Agent | PathLike,
    env: EnvLike | None = None,
    *,
    episodes: int = 100,
    seed: int = 0,
    env_args: Mapping[str, Any] | None = None,
    workers: int | None = None,
    step_limit: int | None = None,
) -> Evaluation:
    """Play episodes reset with `seed`, `seed + 1` and so on, and run the task's own test, if any.

    `env` defaults to the Gymnasium id that the agent was trained on. `step_limit` ends episodes
    of an environment that has no limit, and defaults to the run's.
    """
    agent = as_agent(agent)
    episodes = whole_number("episodes", episodes, 1, MAX_EPISODES)
    seed = whole_number("seed", seed, 0)
    trained = agent.environment
    step_limit = whole_number(
        "step_limit", agent.step_limit if step_limit is None else step_limit, 1
    )
    with Arena(Source.recall(agent.environment, env, env_args), workers) as arena:
        same_task = arena.source.is_that(trained)
        agent = agent.fitted_to(arena.env, same_task)
        networks = Networks.of(agent.network)
        starts = tuple(map(Start, range(seed, seed + episodes)))
        outcomes = arena.play(
            Batch(networks, agent.scaling, starts, arena.step_limit(step_limit)), real=True
        )
        checks = {
            trials.name: Check(
                int(count_passes(arena, networks, agent.scaling, trials)[0]),
                trials.count,
                trials.needed,
                trials.steps,
            )
            for trials in arena.task.success
        }
    returns = outcomes.returns[0]
    mean = float(returns.mean())
    chosen = trained.target if trained and same_task else None
    target = arena.threshold if chosen is None else chosen
    enough = episodes >= SCORED_EPISODES or arena.task.deterministic
    solved = mean >= target if target is not None and enough else None
    if arena.has_test and chosen is None:
        solved = all(check.passed >= check.needed for check in checks.values())
    return Evaluation(mean, spread(returns), solved, checks, returns, outcomes.steps[0])

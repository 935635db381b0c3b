"""Scoring an agent on episodes of the real environment."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from neat_gym._internal.arrays import Floats, Ints
from neat_gym._internal.storage import PathLike
from neat_gym.agent.agent import Agent
from neat_gym.agent.loading import as_agent
from neat_gym.errors import whole_number
from neat_gym.network.batch import Networks
from neat_gym.rollout.episodes import Episodes, Start
from neat_gym.rollout.factory import EnvFactory, EnvLike
from neat_gym.rollout.simulator import Simulator
from neat_gym.training.champion import deviation_of, mean_of
from neat_gym.training.goal import choose_goal, why_no_goal
from neat_gym.training.scorer import DRIFTED, StepLimit, play_whole
from neat_gym.training.trials import Check, check_every_part

MAX_EPISODES = 10_000_000


@dataclass(frozen=True)
class Evaluation:
    """How an agent did on new episodes. `evaluate` returns one."""

    mean: float
    std: float
    solved: bool | None
    """By the run's target, else the task's own test, else the reward threshold. A mean must be of
    at least 100 episodes. None where none of those applies."""
    caveat: str | None
    """Why the mean cannot count as solving: the task drifts, or episodes were cut."""
    why_no_goal: str | None
    """For an environment whose registered threshold does not apply."""
    checks: dict[str, Check]
    returns: Floats = field(repr=False)
    lengths: Ints = field(repr=False)

    @property
    def episodes(self) -> int:
        return len(self.returns)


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
    is_chosen = step_limit is not None or (trained is not None and trained.step_limit is not None)
    fallback_limit = whole_number(
        "step_limit", agent.step_limit if step_limit is None else step_limit, 1
    )
    factory = EnvFactory.recall(trained, env, env_args)
    same_task = factory.is_that(trained)
    with Simulator(factory, workers, trained_with=agent.interface) as simulator:
        info = simulator.info
        agent = agent.fitted_to(simulator.env, same_task)
        network = Networks.of(agent.network)
        limit = StepLimit(info.step_limit or fallback_limit, is_chosen)
        target = trained.target if trained and same_task else None
        deterministic = simulator.is_deterministic(agent.genome.recurrent)
        goal = choose_goal(info, target, deterministic, limit.steps)

        player = simulator.exact
        if (workers or 1) > 1:
            player = simulator.exact_on_workers(network, agent.scaling, limit.steps)
        starts = tuple(map(Start, range(seed, seed + episodes)))
        wanted = Episodes.of(network, agent.scaling, starts, limit.steps)
        score, lengths = play_whole(player, info, wanted, limit, goal.target)
        checks = check_every_part(player, info.task, network, agent.scaling)
        if goal.verdict(score, checks) and simulator.has_drifted(
            network, agent.scaling, limit.steps
        ):
            score = score._replace(caveat=DRIFTED)
    return Evaluation(
        mean=mean_of(score.returns),
        std=deviation_of(score.returns),
        solved=goal.verdict(score, checks),
        caveat=score.caveat,
        why_no_goal=why_no_goal(info, goal),
        checks=checks,
        returns=score.returns,
        lengths=lengths,
    )

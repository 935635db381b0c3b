"""The facts about an environment that stay the same through a run."""

from dataclasses import dataclass
from typing import Any

from gymnasium import Space, wrappers

from neat_gym.agent.actions import Actions
from neat_gym.agent.observations import Observations
from neat_gym.agent.spaces import ordered_like
from neat_gym.rollout.factory import Env, EnvFactory
from neat_gym.rollout.local_env import LocalEnv
from neat_gym.rollout.stock import Threshold, registered_threshold
from neat_gym.rollout.wrappers import step_limit_of, updating_normalisers
from neat_gym.task import Task

Spaces = tuple[Space[Any], Space[Any]]
"""Of observations, and of actions."""


@dataclass(frozen=True)
class EnvInfo:
    """What training and evaluation need to know of an environment. `Simulator` finds it out."""

    observations: Observations
    actions: Actions
    step_limit: int | None
    """The environment's own, or None if it has none."""
    threshold: Threshold | None
    task: Task
    normalises_rewards: bool
    """If so, the search is given the rewards as they were before, and only scores are not."""

    @property
    def spaces(self) -> Spaces:
        return self.observations.space, self.actions.space

    @staticmethod
    def of(local: LocalEnv, factory: EnvFactory, trained_with: Spaces | None = None) -> "EnvInfo":
        """Dicts take their order of keys from `trained_with`, since a network depends on it."""
        observation_space = local.env.observation_space
        action_space = local.env.action_space
        if trained_with is not None:
            observation_space = ordered_like(observation_space, trained_with[0])
            action_space = ordered_like(action_space, trained_with[1])
        return EnvInfo(
            Observations(observation_space),
            Actions(action_space),
            step_limit_of(local.made),
            registered_threshold(local, factory),
            task_of(local.env),
            bool(updating_normalisers(local.env, wrappers.NormalizeReward)),
        )


def task_of(env: Env) -> Task:
    """The outermost environment's task. Through a wrapper, only what wrapping leaves true."""
    task = getattr(env, "task", None)
    if isinstance(task, Task):
        return task
    inner = getattr(env.unwrapped, "task", None)
    if isinstance(inner, Task):
        return Task(needs_memory=inner.needs_memory or None, paper=inner.paper)
    return Task()

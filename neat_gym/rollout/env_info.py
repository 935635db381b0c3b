"""The facts about an environment that stay the same through a run."""

import math
from dataclasses import dataclass
from typing import Any

import gymnasium as gym

from neat_gym.agent.actions import Actions
from neat_gym.agent.observations import Observations
from neat_gym.rollout.episodes import as_reward
from neat_gym.rollout.source import Env
from neat_gym.rollout.twins import probe
from neat_gym.task import Task

PASSIVE_WRAPPERS = (
    gym.wrappers.OrderEnforcing,
    gym.wrappers.PassiveEnvChecker,
    gym.wrappers.TimeLimit,
)
NO_LIMIT = 2**62


@dataclass(frozen=True)
class EnvInfo:
    """What training and evaluation need to know of an environment. `Simulator` finds it out."""

    observations: Observations
    actions: Actions
    step_limit: int | None
    """The environment's own, or None if it has none."""
    threshold: float | None
    """The mean return that counts as solved, if one applies."""
    task: Task

    @staticmethod
    def of(made: Env, registered: bool) -> "EnvInfo":
        return EnvInfo(
            Observations(made.observation_space),
            Actions(made.action_space),
            step_limit_of(made),
            threshold_of(made, registered),
            task_of(peel(made)[0]),
        )


def peel(env: Env) -> tuple[Env, float]:
    """The environment without the outer wrappers that `gym.make` adds, and their step limit."""
    limit = math.inf
    while type(env) in PASSIVE_WRAPPERS:
        limit = min(limit, vars(env).get("_max_episode_steps", math.inf))
        env = env.env  # type: ignore[attr-defined]
    return env, limit


def step_limit_of(env: Env) -> int | None:
    """None if it has none. A limit beneath the user's own wrappers enforces itself."""
    env, limit = peel(env)
    if limit < math.inf:
        return int(limit)
    while isinstance(env, gym.Wrapper):
        if isinstance(env, gym.wrappers.TimeLimit):
            return NO_LIMIT
        env = env.env
    return None


def task_of(env: Env) -> Task:
    """The outermost environment's task. Through a wrapper, only what wrapping leaves true."""
    if isinstance(task := getattr(env, "task", None), Task):
        return task
    if isinstance(task := getattr(env.unwrapped, "task", None), Task):
        return Task(needs_memory=task.needs_memory or None, paper=task.paper)
    return Task()


def threshold_of(env: Env, registered: bool) -> float | None:
    """The reward threshold, unless the user's own wrapper changes the rewards."""
    spec = env.unwrapped.spec
    if (
        spec is None
        or spec.reward_threshold is None
        or not (registered or _passes_rewards_on(peel(env)[0]))
    ):
        return None
    return float(spec.reward_threshold)


def _passes_rewards_on(env: Env) -> bool:
    wrapper = env
    while isinstance(wrapper, gym.Wrapper):
        if isinstance(wrapper, gym.RewardWrapper):
            return False
        wrapper = wrapper.env
    if wrapper is env:
        return True
    # Any wrapper can change rewards, so listen to what the environment inside pays.
    paid, inner_step = [], wrapper.step

    def step(action: Any) -> Any:
        result = inner_step(action)
        paid.append(as_reward(result[1]))
        return result

    own = dict(vars(wrapper))
    vars(wrapper)["step"] = step
    try:
        return math.isclose(probe(env)[:, -1].sum(), sum(paid), rel_tol=1e-6)
    finally:
        del vars(wrapper)["step"]
        vars(wrapper).update({"step": own["step"]} if "step" in own else {})

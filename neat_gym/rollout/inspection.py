"""What can be relied on about an environment: its task, its step limit, its compiled twin."""

import copy
import inspect
import math
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import load_env_creator

from neat_gym._internal.arrays import Floats
from neat_gym.agent.observations import Observations
from neat_gym.compiled import CompiledEnv
from neat_gym.rollout.episodes import as_reward
from neat_gym.rollout.source import Env
from neat_gym.task import Task

PASSIVE_WRAPPERS = (
    gym.wrappers.OrderEnforcing,
    gym.wrappers.PassiveEnvChecker,
    gym.wrappers.TimeLimit,
)
TWIN_NAMESPACE = "NeatGymTwin"
PROBE_STEPS = 40
NO_LIMIT = 2**62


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


def compiled_form(env: Env) -> CompiledEnv | None:
    """`env` itself or its twin, if lanes would run the same task as `env.step` does."""
    if isinstance(env, CompiledEnv):
        plain = all(
            getattr(getattr(env, method), "__func__", None) is getattr(CompiledEnv, method)
            for method in ("step", "reset")
        )
        return env if plain and env.render_mode != "human" else None
    kind = type(env)
    spec = gym.registry.get(f"{TWIN_NAMESPACE}/{kind.__name__}-v0")
    if spec is None or env.render_mode == "human":
        return None
    twin: Any = load_env_creator(str(spec.entry_point))()
    if (
        twin.stands_in_for is not kind
        or not _as_shipped(kind, twin.assumes)
        or not _as_made(env, kind())
    ):
        return None
    # Only behaviour shows an edit to the module, or a change in a later Gymnasium.
    expected, found = probe(env), probe(twin)
    return (
        twin if expected.shape == found.shape and np.allclose(expected, found, 1e-4, 1e-5) else None
    )


def _as_shipped(kind: type, assumed: dict[str, Any]) -> bool:
    """Whether the class has its own methods, and the constants that its twin has built in."""
    files = {
        member.__code__.co_filename for member in vars(kind).values() if inspect.isfunction(member)
    }
    return len(files) == 1 and all(getattr(kind, name) == value for name, value in assumed.items())


def _as_made(env: Env, stock: Env) -> bool:
    """Whether `env`'s attributes are those of a new one, but for what an episode sets."""
    passing = {
        "spec",
        "render_mode",
        "state",
        "last_u",
        "steps_beyond_terminated",
        "_np_random",
        "_np_random_seed",
    }
    mine, fresh = ({k: v for k, v in vars(one).items() if k not in passing} for one in (env, stock))
    return mine.keys() == fresh.keys() and all(np.all(mine[key] == fresh[key]) for key in fresh)


def probe(env: Env) -> Floats:
    """What a short, fixed episode shows and pays: a way to tell two environments apart."""
    observations, actions = Observations(env.observation_space), copy.deepcopy(env.action_space)
    actions.seed(0)
    rows = np.zeros((PROBE_STEPS, observations.size + 1))
    env.reset(seed=0)
    for step, row in enumerate(rows):
        observation, reward, terminated, truncated, _ = env.step(actions.sample())
        row[-1] = as_reward(reward)
        observations.flatten(observation, row[:-1])
        if terminated or truncated:
            return rows[: step + 1]
    return rows

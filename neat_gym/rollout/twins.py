"""Whether an environment can run in compiled lanes, itself or through a twin."""

import copy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import load_env_creator

from neat_gym._internal.arrays import Floats
from neat_gym.compiled import CompiledEnv
from neat_gym.rollout.counting import Tally
from neat_gym.rollout.factory import Env
from neat_gym.rollout.stock import edited_code

TWIN_NAMESPACE = "NeatGymTwin"
BUILT_IN_PACKAGE = "neat_gym_envs."
COMPARED_STEPS = 40
NOT_PARAMETERS = {
    "spec",
    "render_mode",
    "state",
    "last_u",
    "steps_beyond_terminated",
    "_np_random",
    "_np_random_seed",
}
"""The attributes of the classic tasks that `gym.make` or an episode sets."""


def is_built_in(env: Env) -> bool:
    """Our own classes are known to keep no state, and to leave the global generators alone."""
    return type(env).__module__.startswith(BUILT_IN_PACKAGE) and "start" not in vars(env)


def compiled_form(env: Env, tally: Tally | None = None) -> CompiledEnv | None:
    """`env` itself or its twin, if lanes would run the same task as `env.step` does."""
    if env.render_mode == "human":
        return None
    if isinstance(env, CompiledEnv):
        overridden = any(
            getattr(getattr(env, method), "__func__", None) is not getattr(CompiledEnv, method)
            for method in ("step", "reset")
        )
        return None if overridden else env
    kind = type(env)
    spec = gym.registry.get(f"{TWIN_NAMESPACE}/{kind.__name__}-v0")
    if spec is None:
        return None
    twin: Any = load_env_creator(str(spec.entry_point))()
    if twin.stands_in_for is not kind or edited_code(kind) or not _same_parameters(env, kind()):
        return None
    # A later Gymnasium may change the task, and only its behaviour would show that.
    expected = _short_episode(env)
    found = _short_episode(twin)
    if tally is not None:
        tally.add(2, len(expected) + len(found))
    agrees = expected.shape == found.shape and np.allclose(expected, found, 1e-4, 1e-5)
    return twin if agrees else None


def _same_parameters(env: Env, stock: Env) -> bool:
    names = vars(stock).keys() - NOT_PARAMETERS
    return vars(env).keys() - NOT_PARAMETERS == names and all(
        np.all(vars(env)[name] == vars(stock)[name]) for name in names
    )


def _short_episode(env: Env) -> Floats:
    """A row for each step of fixed random actions: the observation, then the reward."""
    actions = copy.deepcopy(env.action_space)
    actions.seed(0)
    env.reset(seed=0)
    rows = []
    for _ in range(COMPARED_STEPS):
        observation, reward, terminated, truncated, _ = env.step(actions.sample())
        rows.append([*observation, reward])
        if terminated or truncated:
            break
    return np.array(rows, np.float64)

"""Whether an environment can run in compiled lanes, itself or through a twin."""

import copy
import inspect
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import load_env_creator

from neat_gym._internal.arrays import Floats
from neat_gym.agent.observations import Observations
from neat_gym.compiled import CompiledEnv
from neat_gym.rollout.episodes import as_reward
from neat_gym.rollout.source import Env

TWIN_NAMESPACE = "NeatGymTwin"
PROBE_STEPS = 40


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

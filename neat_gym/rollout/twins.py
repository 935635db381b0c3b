"""Whether an environment can run in compiled code, itself or through a twin."""

import copy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import load_env_creator

from neat_gym._internal.arrays import Floats
from neat_gym.compiled import CompiledEnv, CompiledMujocoEnv
from neat_gym.compiled.mujoco_library import divergence_unreported, has_callbacks, is_supported
from neat_gym.compiled.physics import BUILT_IN_PACKAGE
from neat_gym.rollout.counting import Tally
from neat_gym.rollout.factory import Env
from neat_gym.rollout.isolation import isolated, seed_generators
from neat_gym.rollout.stock import edited_code

Compiled = CompiledEnv | CompiledMujocoEnv

TWIN_NAMESPACE = "NeatGymTwin"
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


def compiled_form(env: Env, tally: Tally | None = None) -> Compiled | None:
    """`env` itself or its twin, if compiled code would run the same task as `env.step` does."""
    if env.render_mode == "human":
        return None
    if isinstance(env, CompiledEnv):
        return None if _overrides(env, CompiledEnv) or env.physics.runs_as_python else env
    if isinstance(env, CompiledMujocoEnv):
        is_plain = not _overrides(env, CompiledMujocoEnv) and not has_callbacks()
        is_plain &= not env.rules.runs_as_python
        return env if is_plain and not _start_changes_task(env) else None
    kind = type(env)
    spec = gym.registry.get(f"{TWIN_NAMESPACE}/{kind.__name__}-v0")
    if spec is None or not kind.__module__.startswith("gymnasium."):
        return None
    twin_class: Any = load_env_creator(str(spec.entry_point))
    if twin_class.stands_in_for is not kind or edited_code(kind):
        return None
    if issubclass(twin_class, CompiledMujocoEnv):
        return _mujoco_twin(env, twin_class, tally)
    twin: CompiledEnv = twin_class()
    return twin if _same_parameters(env, kind()) and _agree(env, twin, tally) else None


def _overrides(env: Env, base: type) -> bool:
    return any(
        getattr(getattr(env, method), "__func__", None) is not getattr(base, method)
        for method in ("step", "reset")
    )


def _start_changes_task(env: CompiledMujocoEnv) -> bool:
    """Episodes that run side by side share one model, so it cannot vary between them."""
    if is_built_in(env):
        return False
    before = env.shared_values()
    with isolated():
        seed_generators(0)
        env.start_state(0)
    return env.shared_values() != before


def _mujoco_twin(env: Env, twin_class: Any, tally: Tally | None) -> CompiledMujocoEnv | None:
    """Such a twin reads the model and the keywords from `env`, so those may differ from stock."""
    kind = type(env)
    base: type = kind.__mro__[1]  # Gymnasium's MujocoEnv
    if edited_code(base):
        return None
    if not is_supported() or has_callbacks() or not twin_class.knows_attributes_of(env):
        return None
    try:
        twin: CompiledMujocoEnv = twin_class(env)
        with divergence_unreported():
            return twin if _agree(env, twin, tally) else None
    except LookupError, TypeError, ValueError:  # a model, space or keyword that does not fit
        return None


def _agree(env: Env, twin: Env, tally: Tally | None) -> bool:
    """A later Gymnasium may change the task, and only its behaviour would show that."""
    expected = _short_episode(env)
    found = _short_episode(twin)
    if tally is not None:
        tally.add(2, len(expected) + len(found))
    if np.isnan(found[-1, -1]):  # it diverged, which Gymnasium does not notice
        found = found[:-1]
        expected = expected[: len(found)]
    return expected.shape == found.shape and np.allclose(expected, found, 1e-4, 1e-5)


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

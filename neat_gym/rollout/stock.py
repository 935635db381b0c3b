"""Whether an environment is the one that was registered, so that its reward threshold applies.

No number of trial episodes could show that, since a change may pay only at a goal that they never
reach. So this looks at what the environment is made of: keywords, wrappers, code and attributes.
"""

import functools
import importlib.util
import inspect
import math
import sys
from types import ModuleType
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator

from neat_gym.rollout.attributes import attributes_of, shadowed_names
from neat_gym.rollout.factory import Env, EnvFactory, signature_of
from neat_gym.rollout.isolation import isolated
from neat_gym.rollout.local_env import LocalEnv
from neat_gym.rollout.wrappers import is_added_by_make, layers, leaves_rewards_alone, shortest_limit

RENDERING_KEYWORDS = {
    "render_mode",
    "width",
    "height",
    "camera_id",
    "camera_name",
    "default_camera_config",
    "max_geom",
    "visual_options",
}
"""Gymnasium's own. In other packages only the first is known to be about rendering."""
NOT_PARAMETERS = ("render", "isopen", "_ezpickle", "_saved_kwargs")
"""Attributes with these in their path are about drawing, or repeat the keywords."""


class Threshold(NamedTuple):
    """The mean return that was registered as solving an environment."""

    value: float
    change: str | None
    """How this environment differs from the registered one. If it does, the value is void."""


def registered_threshold(local: LocalEnv, factory: EnvFactory) -> Threshold | None:
    spec = local.made.unwrapped.spec
    if spec is None or spec.reward_threshold is None:
        return None
    registered = gym.registry.get(spec.id)
    if registered is None or registered.reward_threshold is None:
        return Threshold(float(spec.reward_threshold), f"{spec.id} is not registered with it")
    kind = type(local.made.unwrapped)
    change = _changed_keyword(spec, registered, kind) or edited_code(kind)
    if change is None and factory.description.id is None:
        change = _difference_from_stock(local, spec, registered)
    elif change is None:
        limit = factory.keywords.get("max_episode_steps") or registered.max_episode_steps
        change = _changed_limit(limit, registered.max_episode_steps)
    return Threshold(float(registered.reward_threshold), change)


def _changed_limit(limit: float | None, registered: float | None) -> str | None:
    mine, usual = ("none" if one in (None, -1, math.inf) else one for one in (limit, registered))
    return None if mine == usual else f"the step limit is {mine}, not {usual}"


def _changed_keyword(spec: EnvSpec, registered: EnvSpec, kind: type) -> str | None:
    harmless = RENDERING_KEYWORDS if _is_gymnasiums(kind) else {"render_mode"}
    keywords = {key: value for key, value in spec.kwargs.items() if key not in harmless}
    if not keywords:
        return None
    creator: Any = registered.entry_point
    if isinstance(creator, str):
        creator = load_env_creator(creator)
    parameters = signature_of(creator).parameters
    usual = {key: parameter.default for key, parameter in parameters.items()} | registered.kwargs
    for key, value in keywords.items():
        if key not in usual or not _same(value, usual[key]):
            return f"the keyword {key} is changed"
    return None


def _same(value: Any, usual: Any) -> bool:
    """Registered keywords are copied for each environment, so objects are compared by content."""
    try:
        np.testing.assert_equal(value, usual)
    except AssertionError, ValueError:
        alike = type(value) is type(usual) and not callable(value) and hasattr(value, "__dict__")
        return alike and attributes_of(value) == attributes_of(usual)
    return True


def _is_gymnasiums(kind: type) -> bool:
    return kind.__module__.startswith("gymnasium.envs.")


def edited_code(kind: type) -> str | None:
    """For one of Gymnasium's classes, any function or constant that this program has replaced."""
    if not _is_gymnasiums(kind):
        return None
    shipped = _as_shipped(kind.__module__)
    module = sys.modules[kind.__module__]
    shipped_kind = getattr(shipped, kind.__name__)
    # A module may gain names that nothing reads, but a class's new method overrides its parent's.
    places = (module, shipped, vars(shipped)), (kind, shipped_kind, vars(kind) | vars(shipped_kind))
    for current, original, names in places:
        for name in names:
            if name.startswith("__") and name != "__init__":
                continue
            now = _comparable(vars(current).get(name))
            if name != "metadata" and now != _comparable(vars(original).get(name)):
                return f"{current.__name__}.{name} is edited"
    return None


def _comparable(value: Any) -> Any:
    """A function's code, or a constant's text. Anything else compares by its type's name."""
    if isinstance(value, property):
        value = value.fget
    if inspect.isfunction(value):
        return value.__code__
    is_constant = isinstance(value, int | float | tuple | list | dict)
    return repr(value) if is_constant else type(value).__name__


@functools.cache
def _as_shipped(name: str) -> ModuleType:
    """A second copy of a module, run from its file."""
    spec = importlib.util.find_spec(name)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _difference_from_stock(local: LocalEnv, spec: EnvSpec, registered: EnvSpec) -> str | None:
    """For an environment that the user's code made, and so may have wrapped or edited."""
    keywords = {key: value for key, value in spec.kwargs.items() if key != "render_mode"}
    with local.set_aside(), isolated():
        try:
            stock = gym.make(registered, disable_env_checker=True, **keywords)
        except Exception as error:
            return f"no stock {spec.id} could be made to compare it with ({error})"
        with stock:
            parameters = _parameters(stock)

    change = _changed_limit(shortest_limit(local.made), shortest_limit(stock))
    if change:
        return change
    mine = _own_layers(local.made)
    usual = _own_layers(stock)
    added, inner = mine[: -len(usual)], mine[-len(usual) :]
    for wrapper in added:
        if not leaves_rewards_alone(wrapper):
            return f"the wrapper {type(wrapper).__name__} may change rewards or endings"
    if list(map(type, inner)) != list(map(type, usual)):
        return "its class or its wrappers are not the registered ones"

    with isolated():
        local.use().reset(seed=0)
    attributes = attributes_of(*inner)
    edited = [path for path, value in parameters.items() if attributes.get(path) != value]
    for layer, stock_layer in zip(inner, usual, strict=True):
        edited += shadowed_names(layer, stock_layer)
    return f"{edited[0]} is edited" if edited else None


def _own_layers(env: Env) -> list[Env]:
    return [layer for layer in layers(env) if not is_added_by_make(layer)]


def _parameters(stock: Env) -> dict[str, Any]:
    """The attributes that are the same at the start of every episode."""
    starts = []
    for seed in (1, 0):
        stock.reset(seed=seed)
        starts.append(attributes_of(*_own_layers(stock)))
    return {
        path: value
        for path, value in starts[-1].items()
        if starts[0].get(path) == value and not any(word in path for word in NOT_PARAMETERS)
    }

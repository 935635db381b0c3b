"""What is known of an environment's wrappers from their classes."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
from gymnasium import wrappers

from neat_gym.rollout.factory import Env

ADDED_BY_MAKE = (wrappers.OrderEnforcing, wrappers.PassiveEnvChecker, wrappers.TimeLimit)
RECORDERS = (
    wrappers.RecordEpisodeStatistics,
    wrappers.RecordVideo,
    wrappers.RenderCollection,
    wrappers.HumanRendering,
    wrappers.AddWhiteNoise,
    wrappers.ObstructView,
)
"""These record or render, and change nothing that a policy sees."""
LEAVING_REWARDS_ALONE = (
    gym.ObservationWrapper,
    gym.ActionWrapper,
    wrappers.FrameStackObservation,
    *RECORDERS,
)
NO_OUTER_LIMIT = 2**62
"""What a player applies if the `TimeLimit` lies under other wrappers, and so enforces itself."""


def layers(env: Env) -> Iterator[Env]:
    """Each wrapper from the outside in, and then the environment itself."""
    yield env
    while isinstance(env, gym.Wrapper):
        env = env.env
        yield env


def is_added_by_make(layer: Env) -> bool:
    """And still does only what it was added for: its methods can be replaced on the instance."""
    return type(layer) in ADDED_BY_MAKE and not vars(layer).keys() & {"step", "reset"}


def peel(env: Env) -> tuple[Env, float]:
    """The environment without the outer wrappers that `gym.make` adds, and their step limit."""
    limit = math.inf
    while is_added_by_make(env):
        limit = min(limit, _limit_of(env))
        env = env.env  # type: ignore[attr-defined]
    return env, limit


def shortest_limit(env: Env) -> float:
    """Of every `TimeLimit` at any depth. Infinite if there is none."""
    return min(map(_limit_of, layers(env)))


def step_limit_of(env: Env) -> int | None:
    """The limit that a player must apply to the peeled environment, or None if it has none."""
    outer = peel(env)[1]
    if outer < math.inf:
        return int(outer)
    return NO_OUTER_LIMIT if shortest_limit(env) < math.inf else None


def _limit_of(layer: Env) -> float:
    return layer._max_episode_steps if isinstance(layer, wrappers.TimeLimit) else math.inf


def leaves_rewards_alone(wrapper: Env) -> bool:
    """Whether its class shows that it passes rewards and endings on as they are."""
    return isinstance(wrapper, LEAVING_REWARDS_ALONE) and all(
        getattr(getattr(wrapper, method), "__module__", "").startswith("gymnasium.")
        for method in ("step", "reset")
    )


def updating_normalisers(env: Env, kind: type | tuple[type, ...]) -> list[Any]:
    """The `NormalizeObservation` or `NormalizeReward` wrappers whose statistics still change."""
    found: list[Any] = [layer for layer in layers(env) if isinstance(layer, kind)]
    return [wrapper for wrapper in found if wrapper.update_running_mean]


@contextlib.contextmanager
def fixed_reward_scale(env: Env) -> Iterator[None]:
    """Stop `NormalizeReward` from rescaling, or a policy could gain by making its rewards vary."""
    normalisers = updating_normalisers(env, wrappers.NormalizeReward)
    for wrapper in normalisers:
        wrapper.update_running_mean = False
    try:
        yield
    finally:
        for wrapper in normalisers:
            wrapper.update_running_mean = True

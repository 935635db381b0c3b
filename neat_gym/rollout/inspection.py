"""Finding out whether an environment's state outlives its episodes, by playing one twice.

docs/scores.md has the table of what is found, and what follows from it.
"""

from typing import Any, NamedTuple

from gymnasium.wrappers import NormalizeObservation, NormalizeReward

from neat_gym.rollout.attributes import GeneratorState, attributes_of
from neat_gym.rollout.episodes import Episodes, Trace
from neat_gym.rollout.factory import Env
from neat_gym.rollout.local_env import USUAL_SEED
from neat_gym.rollout.renewal import SCORED_LIFETIME, Renewal, skip_episodes
from neat_gym.rollout.tracing import Tracer, same
from neat_gym.rollout.wrappers import ADDED_BY_MAKE, RECORDERS, layers, updating_normalisers

QUICK_TO_MAKE = 0.02
"""Seconds. A slower environment is renewed only for state that has shown an effect. The clock may
decide that, because it then changes no result."""


class Inspection(NamedTuple):
    """What playing one episode again has shown. `References` turns it into findings."""

    trace: Trace
    """Of the first time, in a new environment."""
    repeatable: bool
    attributes_outlive: bool
    """Whether the second time left other attributes behind than the first."""
    renewal: Renewal
    """How often the search needs a new environment."""


def has_normaliser(env: Env) -> bool:
    return bool(updating_normalisers(env, (NormalizeObservation, NormalizeReward)))


def inspect_state(tracer: Tracer, episode: Episodes, thorough: bool) -> Inspection:
    """`thorough` also tries other instances. Once in a run is enough for that."""
    local = tracer.local
    first = tracer.trace_in_new_env(episode)
    attributes = _attributes(local.env)
    worlds = _box2d_worlds(local.env)
    repeats = same(tracer.trace(episode), first)
    attributes_outlive = _attributes(local.env) != attributes
    # Box2D finds contacts in an order that depends on the bodies that a world has held before.
    reuses_world = any(world is old for world in _box2d_worlds(local.env) for old in worlds)
    if not local.can_renew:
        repeatable = repeats and _generators(_attributes(local.env)) == _generators(attributes)
        return Inspection(first, repeatable, attributes_outlive, Renewal.NEVER)

    repeatable = True
    if thorough or not repeats:
        repeatable = same(tracer.trace_in_new_env(episode), first)
        repeatable &= _generators(_attributes(local.env)) == _generators(attributes)
    # A recording or a window would start over with each instance.
    may_renew_often = local.env.render_mode is None

    if has_normaliser(local.env):
        renewal = Renewal.EACH_SERIES
    elif not repeatable:
        renewal = Renewal.NEVER  # noise hides whatever else a replay might show
    elif (not repeats and (attributes_outlive or not may_renew_often)) or (
        thorough and _differs_later(tracer, episode, first, attributes_outlive)
    ):
        renewal = Renewal.EACH_BATCH
    elif may_renew_often and (reuses_world or not repeats):
        renewal = Renewal.EACH_SERIES
    elif may_renew_often and attributes_outlive and local.seconds_to_make < QUICK_TO_MAKE:
        renewal = Renewal.EACH_CHUNK
    else:
        renewal = Renewal.NEVER
    return Inspection(first, repeatable, attributes_outlive, renewal)


def _differs_later(tracer: Tracer, episode: Episodes, first: Trace, has_counter: bool) -> bool:
    """Whether the episode differs in an instance that is made otherwise, or is older."""
    local = tracer.local
    if not has_counter and not local.draws_when_made:
        return False
    local.renew(USUAL_SEED + 1)
    if has_counter and not _box2d_worlds(local.env):
        skip_episodes(local, SCORED_LIFETIME - 1)
    return not same(tracer.trace(episode), first)


def _attributes(env: Env) -> dict[str, Any]:
    harmless = ADDED_BY_MAKE + RECORDERS
    return attributes_of(*(layer for layer in layers(env) if type(layer) not in harmless))


def _generators(attributes: dict[str, Any]) -> dict[str, Any]:
    """A generator that no seed fixes may give the same few outcomes by chance, but not state."""
    return {path: value for path, value in attributes.items() if isinstance(value, GeneratorState)}


def _box2d_worlds(env: Env) -> list[Any]:
    return [value for value in vars(env.unwrapped).values() if type(value).__name__ == "b2World"]

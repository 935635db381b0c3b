"""Choosing the player for an environment that has a compiled form."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from neat_gym.compiled import CompiledEnv, CompiledMujocoEnv
from neat_gym.compiled.mujoco_library import divergence_unreported, timers_off
from neat_gym.rollout.counting import Tally
from neat_gym.rollout.lane_player import LanePlayer
from neat_gym.rollout.local_env import LocalEnv
from neat_gym.rollout.mujoco_player import MujocoPlayer
from neat_gym.rollout.threads import Threads
from neat_gym.rollout.twins import Compiled, compiled_form, is_built_in


def dependable_form(local: LocalEnv, tally: Tally) -> Compiled | None:
    """The `compiled_form`, unless it would go unaudited while each new copy has another model."""
    compiled = compiled_form(local.env, tally)
    if not isinstance(compiled, CompiledMujocoEnv) or not is_built_in(compiled):
        return compiled
    if not local.can_renew:
        return compiled
    if local.draws_when_made:
        return None
    first = _summary(compiled)
    local.use()
    local.renew()
    second = compiled_form(local.env, tally)
    return second if isinstance(second, CompiledMujocoEnv) and _summary(second) == first else None


def _summary(env: CompiledMujocoEnv) -> tuple[Any, ...]:
    return env.shared_values(), env.start_state(0).tobytes()


def compiled_player(
    local: LocalEnv, compiled: Compiled, threads: int = 1
) -> LanePlayer | MujocoPlayer:
    """`compiled` is the local environment, which may be renewed, or else its twin."""
    pool = Threads(threads, local.meter)
    if isinstance(compiled, CompiledEnv):
        return LanePlayer.of(local, compiled, pool)
    current_env: Any = local.use if compiled is local.env else _following(local, compiled)
    return MujocoPlayer(current_env, pool)


def _following(local: LocalEnv, twin: Any) -> Callable[[], CompiledMujocoEnv]:
    """A function that gives the twin of whichever instance `local` holds at the time."""

    def current_twin() -> CompiledMujocoEnv:
        nonlocal twin
        env = local.use()
        if env is not twin.original and type(env) is twin.stands_in_for:
            twin = type(twin)(env)
        return twin  # type: ignore[no-any-return]

    return current_twin


@contextlib.contextmanager
def opened_player(
    local: LocalEnv, compiled: Compiled, threads: int
) -> Iterator[LanePlayer | MujocoPlayer]:
    """A `compiled_player` for the length of a run."""
    with contextlib.ExitStack() as cleanup:
        if isinstance(compiled, CompiledMujocoEnv) and compiled is not local.env:
            # A run also steps the original, for its score.
            cleanup.enter_context(divergence_unreported())
            cleanup.enter_context(timers_off())
        yield cleanup.enter_context(contextlib.closing(compiled_player(local, compiled, threads)))

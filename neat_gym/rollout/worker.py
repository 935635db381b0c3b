"""The code that runs on a worker: a process of ours, or any executor's."""

import threading
from typing import NamedTuple

import cloudpickle
import gymnasium as gym

from neat_gym._internal.arrays import Floats
from neat_gym.rollout.compiled_player import CompiledPlayer
from neat_gym.rollout.episodes import Batch
from neat_gym.rollout.gym_player import GymPlayer
from neat_gym.rollout.inspection import compiled_form, peel, probe
from neat_gym.task import Outcomes

_held = threading.local()


class Venue(NamedTuple):
    """The environment to play in. Any executor can carry these plain values."""

    token: str
    pickled_source: bytes
    pickled_specs: list[bytes]
    compiled: bool


def _player(venue: Venue) -> CompiledPlayer | GymPlayer:
    """This thread's player. One environment is kept open, since making one can be slow."""
    if getattr(_held, "key", None) != (venue.token, venue.compiled):
        if hasattr(_held, "env"):
            _held.env.close()
        for spec in map(cloudpickle.loads, venue.pickled_specs):
            gym.registry.setdefault(spec.id, spec)
        _held.env = cloudpickle.loads(venue.pickled_source).make()
        core = peel(_held.env)[0]
        compiled = compiled_form(core) if venue.compiled else None
        _held.player = GymPlayer(core) if compiled is None else CompiledPlayer(compiled)
        _held.key = venue.token, venue.compiled
    return _held.player  # type: ignore[no-any-return]


def play_chunk(venue: Venue, batch: Batch, episodes: range) -> Outcomes:
    outcomes = _player(venue).play(batch, episodes)
    return Outcomes._make(column[episodes.start : episodes.stop] for column in outcomes)


def warm_up(venue: Venue, batch: Batch) -> Floats:
    """Load the kernels, and show what this worker's copy of the environment does."""
    play_chunk(venue, batch._replace(step_limit=1), range(1))
    return probe(_player(venue).env)

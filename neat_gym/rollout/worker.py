"""The code that runs on a worker: a process of ours, or any executor's."""

import threading
from typing import NamedTuple

import cloudpickle
import gymnasium as gym

from neat_gym._internal.arrays import Floats
from neat_gym.rollout.env_info import peel
from neat_gym.rollout.episodes import Episodes, Played
from neat_gym.rollout.gym_player import GymPlayer
from neat_gym.rollout.lane_player import LanePlayer
from neat_gym.rollout.twins import compiled_form, probe

_held = threading.local()


class WorkerSpec(NamedTuple):
    """How a worker builds its player. Any executor can carry these plain values."""

    token: str
    """Tells one run's environment from another's."""
    pickled_factory: bytes
    pickled_registrations: list[bytes]
    compiled: bool


def _player(spec: WorkerSpec) -> LanePlayer | GymPlayer:
    """This thread's player. One environment is kept open, since making one can be slow."""
    if getattr(_held, "token", None) != spec.token:
        if hasattr(_held, "env"):
            _held.env.close()
        for registration in map(cloudpickle.loads, spec.pickled_registrations):
            gym.registry.setdefault(registration.id, registration)
        _held.env = cloudpickle.loads(spec.pickled_factory).make()
        env = peel(_held.env)[0]
        compiled = compiled_form(env) if spec.compiled else None
        _held.player = GymPlayer(env) if compiled is None else LanePlayer(compiled)
        _held.token = spec.token
    return _held.player  # type: ignore[no-any-return]


def play(spec: WorkerSpec, episodes: Episodes) -> Played:
    return _player(spec).play(episodes)


def warm_up(spec: WorkerSpec, episode: Episodes) -> Floats:
    """Load the kernels, and show what this worker's copy of the environment does."""
    play(spec, episode._replace(step_limit=1))
    return probe(_player(spec).env)

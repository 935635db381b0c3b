"""The code that runs on a worker: a process of ours, or any executor's process or thread."""

import functools
import os
import platform
import secrets
import threading
import time
from typing import NamedTuple

import cloudpickle
import gymnasium as gym

from neat_gym import activations
from neat_gym._internal.processes import at_worker_exit, worker_flags, worker_meter
from neat_gym.rollout.approximating import with_approximation
from neat_gym.rollout.compiled_players import compiled_player
from neat_gym.rollout.episodes import Episodes, Played, Player
from neat_gym.rollout.fitness import FitnessPlayer, FitnessTask
from neat_gym.rollout.gym_player import GymPlayer
from neat_gym.rollout.local_env import LocalEnv
from neat_gym.rollout.renewal import Findings, RenewingPlayer
from neat_gym.rollout.twins import compiled_form

SECONDS_TO_RELEASE = 0.01


def this_process() -> tuple[int, str]:
    """An id alone can recur on another machine."""
    return os.getpid(), platform.node()


class WorkerSpec(NamedTuple):
    """How a worker builds its player. Any executor can carry these plain values."""

    token: str
    """Tells one run's environment from another's."""
    pickled_factory: bytes
    pickled_interface: bytes
    pickled_registrations: list[bytes]
    pickled_activations: bytes
    compiled: bool
    parent: tuple[int, str]
    """Its `this_process()`."""

    def token_only(self) -> WorkerSpec:
        """Enough for a worker that has built its player already."""
        return self._replace(pickled_factory=b"", pickled_registrations=[])


class NotOpen(Exception):
    """A worker got only the token of an environment that it does not have."""


class _OpenEnv:
    """A worker's environment and player, kept between batches since making one can be slow."""

    def __init__(self, spec: WorkerSpec) -> None:
        self.token = spec.token
        self._in_parent = spec.parent == this_process()
        self.id = secrets.token_hex(8)
        for registration in map(cloudpickle.loads, spec.pickled_registrations):
            gym.registry.setdefault(registration.id, registration)
        if not self._in_parent:
            activations.register_all(cloudpickle.loads(spec.pickled_activations))
        self.local = LocalEnv(cloudpickle.loads(spec.pickled_factory), meter=worker_meter)
        interface = cloudpickle.loads(spec.pickled_interface)
        self._plain_player = (
            FitnessPlayer(self.local)
            if isinstance(self.local.env, FitnessTask)
            else GymPlayer(self.local, interface, for_search=True)
        )
        self._player: Player = self._plain_player
        compiled = compiled_form(self.local.env) if spec.compiled else None
        if compiled is not None:
            self._player, _ = with_approximation(compiled_player(self.local, compiled))

    def play(self, episodes: Episodes, findings: Findings) -> Played:
        self._plain_player.exclusive = findings.draws_globally or not self._in_parent
        return RenewingPlayer(self._player, self.local, findings).play(episodes)


_open: dict[int, _OpenEnv] = {}
"""By thread."""


def play(spec: WorkerSpec, episodes: Episodes, findings: Findings) -> tuple[Played, str]:
    """Also returns the id of the environment that it leaves open, for `release`."""
    thread = threading.get_ident()
    if thread in _open and _open[thread].token != spec.token:
        _open.pop(thread).local.close()
    if thread not in _open:
        if not spec.pickled_factory:
            raise NotOpen
        _close_at_exit()
        _open[thread] = _OpenEnv(spec)
    return _open[thread].play(episodes, findings), _open[thread].id


def play_unclaimed(
    spec: WorkerSpec, episodes: Episodes, findings: Findings, chunks: list[range], first: int
) -> dict[range, Played]:
    """Play chunk number `first`, and then each that no other worker of the pool has claimed.

    There is no lock. At worst two workers claim a chunk at once, and it is played twice.
    """
    claimed = worker_flags()
    finished = {}
    for index, chunk in enumerate(chunks):
        if index == first or not claimed[index]:
            claimed[index] = 1
            finished[chunk], _ = play(spec, episodes.part(chunk), findings)
    return finished


def release(token: str) -> str | None:
    """Close this thread's environment if it is that run's, and return its id."""
    time.sleep(SECONDS_TO_RELEASE)  # so that the next call goes to another worker
    held = _open.get(threading.get_ident())
    if held is None or held.token != token:
        return None
    _open.pop(threading.get_ident()).local.close()
    return held.id


@functools.cache
def _close_at_exit() -> None:
    def close_all() -> None:
        while _open:
            _open.popitem()[1].local.close()

    at_worker_exit(close_all)

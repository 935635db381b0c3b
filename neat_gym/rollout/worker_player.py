"""Spreading episodes over workers. Seeds are fixed beforehand, so no result depends on how."""

import contextlib
import secrets
import time
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from typing import Any

import cloudpickle
import numpy as np

from neat_gym._internal.arrays import Floats
from neat_gym._internal.processes import process_pool, stop_pool
from neat_gym.errors import InputError
from neat_gym.rollout import worker
from neat_gym.rollout.episodes import Episodes, Played
from neat_gym.rollout.gym_player import GymPlayer
from neat_gym.rollout.source import Env, EnvFactory, local_registrations
from neat_gym.rollout.twins import probe

ATTEMPTS = 4
SECONDS_BEFORE_STARTING = 1.0
"""Starting workers takes about this long, so a shorter run is better off without them."""
SECONDS_WORTH_A_CHUNK = 0.002


class WorkerDeath(RuntimeError):
    """Workers keep dying."""


class WorkerPlayer:
    """Has other players play: on the user's executor, or else in processes of its own."""

    def __init__(
        self,
        factory: EnvFactory,
        workers: int,
        executor: Executor | None = None,
        compiled: bool = False,
    ) -> None:
        factory.require_copies()
        try:
            pickled = cloudpickle.dumps(factory)
        except Exception as error:
            raise InputError(
                f"the environment cannot be sent to workers ({error}): use workers=1"
            ) from error
        self._spec = worker.WorkerSpec(
            secrets.token_hex(8), pickled, local_registrations(), compiled
        )
        self._workers = workers
        self._owns_executor = executor is None
        self._executor: Any = process_pool(workers) if executor is None else executor
        self._episode_seconds = SECONDS_WORTH_A_CHUNK

    def play(self, episodes: Episodes) -> Played:
        began = time.perf_counter()
        chunks = list(self._chunks(episodes.size))
        finished: dict[range, Played] = {}
        for _ in range(ATTEMPTS):
            try:
                self._play_chunks(episodes, chunks, finished)
                break
            except BrokenExecutor as error:
                death = error
                if self._owns_executor:
                    self.close()
                    self._executor = process_pool(self._workers)
        else:
            raise WorkerDeath(f"workers keep dying; the environment may be crashing them: {death}")
        busy = min(self._workers, episodes.size)
        self._episode_seconds = (time.perf_counter() - began) * busy / episodes.size
        return Played.joined(finished[chunk] for chunk in chunks)

    def warm_up(self, episodes: Episodes) -> list[Future[Floats]]:
        """Have the workers load their kernels, and say what their environment does."""
        first = episodes.one(0)
        submit = self._executor.submit
        return [submit(worker.warm_up, self._spec, first) for _ in range(self._workers)]

    def _chunks(self, size: int) -> Iterator[range]:
        """Ever smaller chunks: few round trips, yet no long one is left for the end."""
        least = min(int(SECONDS_WORTH_A_CHUNK / self._episode_seconds), size // self._workers)
        first = 0
        while first < size:
            end = min(size, first + max(1, least, (size - first) // (3 * self._workers)))
            yield range(first, end)
            first = end

    def _play_chunks(
        self, episodes: Episodes, chunks: list[range], finished: dict[range, Played]
    ) -> None:
        """Play the chunks that are not yet in `finished`, and put each there as it arrives."""
        futures: dict[range, Future[Played]] = {}
        try:
            for chunk in chunks:
                if chunk not in finished:
                    futures[chunk] = self._executor.submit(
                        worker.play, self._spec, episodes.part(chunk)
                    )
            for chunk, future in futures.items():
                finished[chunk] = future.result()
        finally:
            if not self._owns_executor:  # our own workers are stopped instead
                for chunk in futures.keys() - finished.keys():
                    futures[chunk].cancel()

    def close(self) -> None:
        if self._owns_executor:
            stop_pool(self._executor)


def differs(env: Env, theirs: Floats) -> bool:
    """A worker imports afresh, and so misses edits that this process has made to a module."""
    mine = probe(env)
    repeatable = np.array_equal(mine, probe(env), equal_nan=True)
    return repeatable and not np.array_equal(mine, theirs, equal_nan=True)


class CheckedWorkers:
    """Workers that the user asked for. It is an error if they have another environment."""

    def __init__(self, workers: WorkerPlayer, env: Env) -> None:
        self._workers = workers
        self._env = env
        self._checked = False

    def play(self, episodes: Episodes) -> Played:
        if not self._checked:
            self._checked = True
            # If a worker dies of this, playing will replace it.
            with contextlib.suppress(BrokenExecutor):
                if differs(self._env, self._workers.warm_up(episodes)[0].result()):
                    raise InputError(
                        "the environment behaves differently on a worker, which imports its "
                        "modules afresh: edit them inside a function that makes it, "
                        "or use workers=1"
                    )
        return self._workers.play(episodes)


class WorkersWherePaying:
    """Plays here until workers prove worth starting, are warm, and show the same environment."""

    def __init__(self, factory: EnvFactory, here: GymPlayer, workers: int) -> None:
        self._factory = factory
        self._here = here
        self._n_workers = workers
        self._workers: WorkerPlayer | None = None
        self._warming: list[Future[Any]] = []
        self._seconds_to_share = 0.0

    def play(self, episodes: Episodes) -> Played:
        if self._warming and all(future.done() for future in self._warming):
            self._inspect_workers()
        if self._workers is not None and not self._warming and episodes.size > 1:
            return self._workers.play(episodes)
        began = time.perf_counter()
        played = self._here.play(episodes)
        seconds = time.perf_counter() - began
        if seconds > 4 * SECONDS_WORTH_A_CHUNK:
            self._seconds_to_share += seconds
        if self._workers is None and self._seconds_to_share > SECONDS_BEFORE_STARTING:
            self._start_workers(episodes)
        return played

    def _start_workers(self, episodes: Episodes) -> None:
        try:
            self._workers = WorkerPlayer(self._factory, self._n_workers)
        except InputError:
            self._stay_here()
        else:
            self._warming = self._workers.warm_up(episodes)

    def _inspect_workers(self) -> None:
        warmed = self._warming
        self._warming = []
        failed = any(future.exception() for future in warmed)
        if failed or differs(self._here.env, warmed[0].result()):
            self._stay_here()

    def _stay_here(self) -> None:
        self.close()
        self._workers = None
        self._seconds_to_share = -np.inf

    def close(self) -> None:
        if self._workers is not None:
            self._workers.close()

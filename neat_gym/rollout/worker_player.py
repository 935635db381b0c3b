"""Spreading episodes over workers. Seeds are fixed beforehand, so no result depends on how."""

import contextlib
import dataclasses
import math
import secrets
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from typing import Any

import cloudpickle

from neat_gym._internal.processes import N_FLAGS, pool_flags, process_pool, stop_pool
from neat_gym.errors import InputError
from neat_gym.rollout import worker
from neat_gym.rollout.env_info import Spaces
from neat_gym.rollout.episodes import Episodes, Played, Player
from neat_gym.rollout.factory import EnvFactory, local_registrations
from neat_gym.rollout.isolation import generators_were_used, keeping_generators, seed_generators
from neat_gym.rollout.renewal import Findings, Notify

ATTEMPTS = 4
SECONDS_BEFORE_STARTING = 1.0
"""Starting workers takes about this long, so a shorter run is better off without them."""
SECONDS_WORTH_A_CHUNK = 0.002
MOST_BROADCAST_BYTES = 2**22
"""Of genes, over all workers. Above this each gets only the networks that it plays."""
SECONDS_FOR_RELEASING = 2.0
"""After this, what a busy executor still has open is closed by its next run or when it exits."""


class WorkerDeath(RuntimeError):
    """Workers keep dying."""


def worker_spec(factory: EnvFactory, spaces: Spaces, compiled: bool) -> worker.WorkerSpec:
    try:
        pickled = cloudpickle.dumps(factory)
    except Exception as error:
        raise InputError(
            f"the environment cannot be sent to workers ({error}): use workers=1"
        ) from error
    return worker.WorkerSpec(
        secrets.token_hex(8),
        pickled,
        cloudpickle.dumps(spaces),
        local_registrations(),
        compiled,
        worker.this_process(),
    )


class WorkerPlayer:
    """Has other players play: on the user's executor, or else in processes of its own."""

    played_elsewhere = True

    def __init__(
        self,
        spec: worker.WorkerSpec,
        findings: Findings,
        workers: int,
        executor: Executor | None = None,
    ) -> None:
        self._spec = spec
        self._findings = findings
        self._workers = workers
        self._users_executor = executor
        self._own_pool: Executor | None = None
        self._open_envs: set[str] = set()
        """Those that workers hold, by id."""
        self._has_submitted = False
        self._series_seconds = SECONDS_WORTH_A_CHUNK

    def _executor(self) -> Executor:
        self._has_submitted = True
        executor = self._users_executor or self._own_pool
        if executor is None:
            executor = self._own_pool = process_pool(self._workers)
        return executor

    def _submit(self, episodes: Episodes) -> Future[tuple[Played, str]]:
        findings = dataclasses.replace(self._findings)  # a thread would see later changes
        return self._executor().submit(worker.play, self._spec, episodes.trimmed(), findings)

    def play(self, episodes: Episodes) -> Played:
        if self._users_executor is None or self._findings.draws_globally:
            return self._spread(episodes)
        # The workers may be threads of this process, which share its generators.
        with keeping_generators():
            seed_generators(0)
            played = self._spread(episodes)
            self._findings.draws_globally = generators_were_used(0)
        return self._spread(episodes) if self._findings.draws_globally else played

    def _spread(self, episodes: Episodes) -> Played:
        began = time.perf_counter()
        bounds = self._findings.series_bounds(episodes)
        n_series = len(bounds) - 1
        chunks = [range(bounds[own.start], bounds[own.stop]) for own in self._chunks(n_series)]
        is_small = episodes.networks.genomes.genes.nbytes * self._workers <= MOST_BROADCAST_BYTES
        can_broadcast = self._users_executor is None and is_small and len(chunks) <= N_FLAGS
        play_chunks = self._broadcast if can_broadcast else self._send_each
        finished: dict[range, Played] = {}
        for _ in range(ATTEMPTS):
            try:
                play_chunks(episodes, chunks, finished)
                break
            except BrokenExecutor as error:
                death = error
                self._stop_own_pool()
        else:
            raise WorkerDeath(f"workers keep dying; the environment may be crashing them: {death}")
        busy = min(self._workers, n_series)
        self._series_seconds = (time.perf_counter() - began) * busy / n_series
        return Played.joined(finished[chunk] for chunk in chunks)

    def warm_up(self, episodes: Episodes) -> list[Future[Any]]:
        """Have the workers make their environments and load their kernels."""
        one_step = episodes.one(0)._replace(step_limit=1)
        return [self._submit(one_step) for _ in range(self._workers)]

    def _chunks(self, size: int) -> Iterator[range]:
        """Ever smaller chunks of series: few round trips, yet no long one is left for the end."""
        least = min(int(SECONDS_WORTH_A_CHUNK / self._series_seconds), size // self._workers)
        first = 0
        while first < size:
            end = min(size, first + max(1, least, (size - first) // (3 * self._workers)))
            yield range(first, end)
            first = end

    def _broadcast(
        self, episodes: Episodes, chunks: list[range], finished: dict[range, Played]
    ) -> None:
        """Send each worker the whole batch, and let them claim its chunks in shared memory.

        A worker that waited for a message between chunks would stand idle a tenth of the time.
        """
        pool = self._executor()
        busy = min(self._workers, len(chunks))
        pool_flags(pool)[: len(chunks)] = [1] * busy + [0] * (len(chunks) - busy)
        task = worker.play_unclaimed, self._spec, episodes, self._findings, chunks
        for future in [pool.submit(*task, first) for first in range(busy)]:
            finished |= future.result()

    def _send_each(
        self, episodes: Episodes, chunks: list[range], finished: dict[range, Played]
    ) -> None:
        """Play the chunks that are not yet in `finished`, and put each there as it arrives."""
        futures = {}
        try:
            for chunk in chunks:
                if chunk not in finished:
                    futures[chunk] = self._submit(episodes.part(chunk))
            for chunk, future in futures.items():
                finished[chunk], env_id = future.result()
                self._open_envs.add(env_id)
        finally:
            for chunk in futures.keys() - finished.keys():
                futures[chunk].cancel()

    def close(self) -> None:
        self._stop_own_pool()
        if self._users_executor is not None and self._has_submitted:
            self._has_submitted = False
            # The executor may be broken, shut down, or busy with other work.
            with contextlib.suppress(RuntimeError, TimeoutError):
                self._release_envs(self._users_executor)

    def _stop_own_pool(self) -> None:
        if self._own_pool is not None:
            stop_pool(self._own_pool)
            self._own_pool = None

    def _release_envs(self, executor: Executor) -> None:
        """An executor cannot address a worker, so ask until each environment is known closed."""
        deadline = time.monotonic() + SECONDS_FOR_RELEASING
        while True:
            count = self._workers + len(self._open_envs)
            futures = [executor.submit(worker.release, self._spec.token) for _ in range(count)]
            for future in futures:
                closed = future.result(max(deadline - time.monotonic(), 0.0))
                self._open_envs.discard(closed or "")
            if not self._open_envs or time.monotonic() > deadline:
                return


class WorkersWherePaying:
    """Plays here until workers have proved worth starting and are warm. This is the default."""

    def __init__(self, here: Player, start: Callable[[], WorkerPlayer], notify: Notify) -> None:
        self._here = here
        self._start = start
        self._notify = notify
        self._workers: WorkerPlayer | None = None
        self._warming: list[Future[Any]] = []
        self._seconds_to_share = 0.0
        self.played_elsewhere = False

    def play(self, episodes: Episodes) -> Played:
        if self._warming and all(future.done() for future in self._warming):
            self._finish_warming()
        self.played_elsewhere = self._workers is not None and not self._warming
        if self._workers is not None and self.played_elsewhere:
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
            self._workers = self._start()
        except InputError as error:
            self._stay_here(error.__cause__ or error)
        else:
            self._warming = self._workers.warm_up(episodes)

    def _finish_warming(self) -> None:
        errors = [error for future in self._warming if (error := future.exception())]
        self._warming = []
        if errors:
            self._stay_here(errors[0])

    def _stay_here(self, error: BaseException) -> None:
        self._notify(f"The run goes on without workers, which cannot make the environment: {error}")
        self.close()
        self._workers = None
        self._seconds_to_share = -math.inf

    def close(self) -> None:
        if self._workers is not None:
            self._workers.close()

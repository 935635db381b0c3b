"""Spreads a batch over workers. Seeds are fixed beforehand, so no result depends on how."""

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
from neat_gym.rollout.episodes import Batch
from neat_gym.rollout.gym_player import GymPlayer
from neat_gym.rollout.inspection import probe
from neat_gym.rollout.source import Env, Source, local_registrations
from neat_gym.rollout.worker import Venue, play_chunk, warm_up
from neat_gym.task import Outcomes

ATTEMPTS = 4
SECONDS_BEFORE_STARTING = 1.0
"""Starting workers takes about this long, so a shorter run is better off without them."""
SECONDS_WORTH_A_CHUNK = 0.002


class WorkerDeath(RuntimeError):
    """Workers keep dying."""


class Pool:
    """Plays on an executor: the user's, or else processes of its own."""

    def __init__(self, source: Source, workers: int, executor: Executor | None = None) -> None:
        source.require_copies()
        try:
            self.venue = Venue(
                secrets.token_hex(8),
                cloudpickle.dumps(source),
                local_registrations(),
                compiled=False,
            )
        except Exception as error:
            raise InputError(
                f"the environment cannot be sent to workers ({error}): use workers=1"
            ) from error
        self.workers, self._own = workers, executor is None
        self.executor: Any = process_pool(workers) if executor is None else executor
        self._episode_seconds = SECONDS_WORTH_A_CHUNK

    def play(self, batch: Batch, compiled: bool = False) -> Outcomes:
        outcomes, began = batch.blank_outcomes(), time.perf_counter()
        waiting = list(self._chunks(batch.size))
        for _ in range(ATTEMPTS):
            try:
                self._collect(self.venue._replace(compiled=compiled), batch, waiting, outcomes)
                break
            except BrokenExecutor as error:
                death = error
                if self._own:
                    self.close()
                    self.executor = process_pool(self.workers)
        else:
            raise WorkerDeath(f"workers keep dying; the environment may be crashing them: {death}")
        self._episode_seconds = (
            (time.perf_counter() - began) * min(self.workers, batch.size) / batch.size
        )
        return outcomes

    def warm_up(self, batch: Batch) -> list[Future[Floats]]:
        """Have the workers load their kernels, and say what their environment does."""
        first = _excerpt(batch, range(1))[0]
        return [self.executor.submit(warm_up, self.venue, first) for _ in range(self.workers)]

    def _chunks(self, size: int) -> Iterator[range]:
        """Ever smaller chunks: few round trips, yet no long one is left for the end."""
        least = min(int(SECONDS_WORTH_A_CHUNK / self._episode_seconds), size // self.workers)
        first = 0
        while first < size:
            end = min(size, first + max(1, least, (size - first) // (3 * self.workers)))
            yield range(first, end)
            first = end

    def _collect(
        self, venue: Venue, batch: Batch, waiting: list[range], outcomes: Outcomes
    ) -> None:
        """Play the waiting chunks, taking each off the list as its outcomes arrive."""
        futures: dict[range, Future[Outcomes]] = {}
        try:
            for chunk in waiting:
                futures[chunk] = self.executor.submit(play_chunk, venue, *_excerpt(batch, chunk))
            for chunk, future in futures.items():
                for column, values in zip(outcomes, future.result(), strict=True):
                    column[chunk.start : chunk.stop] = values
                waiting.remove(chunk)
        finally:
            if not self._own:  # our own workers are killed instead
                for chunk in futures.keys() & waiting:
                    futures[chunk].cancel()

    def close(self) -> None:
        if self._own:
            stop_pool(self.executor)


def _excerpt(batch: Batch, chunk: range) -> tuple[Batch, range]:
    """The chunk, with only the networks that it needs."""
    n_starts = len(batch.starts)
    networks = range(chunk.start // n_starts, (chunk.stop - 1) // n_starts + 1)
    skipped = networks.start * n_starts
    return batch._replace(networks=batch.networks.take(networks)), range(
        chunk.start - skipped, chunk.stop - skipped
    )


def differs(env: Env, theirs: Floats) -> bool:
    """A worker imports afresh, and so misses edits that this process has made to a module."""
    mine = probe(env)
    repeatable = np.array_equal(mine, probe(env), equal_nan=True)
    return repeatable and not np.array_equal(mine, theirs, equal_nan=True)


class PoolWherePaying:
    """Plays here until workers prove worth starting, are warm, and show the same environment."""

    def __init__(self, source: Source, here: GymPlayer, workers: int) -> None:
        self.source, self.here, self.workers = source, here, workers
        self._pool: Pool | None = None
        self._warming: list[Future[Any]] = []
        self._seconds_to_share = 0.0

    def play(self, batch: Batch) -> Outcomes:
        if self._warming and all(future.done() for future in self._warming):
            self._inspect_workers()
        if self._pool is not None and not self._warming and batch.size > 1:
            return self._pool.play(batch)
        began = time.perf_counter()
        outcomes = self.here.play(batch, range(batch.size))
        if (seconds := time.perf_counter() - began) > 4 * SECONDS_WORTH_A_CHUNK:
            self._seconds_to_share += seconds
        if self._pool is None and self._seconds_to_share > SECONDS_BEFORE_STARTING:
            self._start_workers(batch)
        return outcomes

    def _start_workers(self, batch: Batch) -> None:
        try:
            self._pool = Pool(self.source, self.workers)
        except InputError:
            self._stay_here()
        else:
            self._warming = self._pool.warm_up(batch)

    def _inspect_workers(self) -> None:
        warmed, self._warming = self._warming, []
        if any(future.exception() for future in warmed) or differs(
            self.here.env, warmed[0].result()
        ):
            self._stay_here()

    def _stay_here(self) -> None:
        self.close()
        self._pool, self._seconds_to_share = None, -np.inf

    def close(self) -> None:
        if self._pool is not None:
            self._pool.close()

"""One environment, and the fastest sound way to play batches in it."""

import contextlib
import functools
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor
from typing import Any, Self

import numpy as np

from neat_gym._internal.arrays import Floats
from neat_gym._internal.processes import usable_cores
from neat_gym.errors import InputError, whole_number
from neat_gym.rollout.compiled_player import CompiledPlayer
from neat_gym.rollout.episodes import Batch, Start
from neat_gym.rollout.gym_player import GymPlayer, play_episode
from neat_gym.rollout.inspection import compiled_form, peel, step_limit_of, task_of, threshold_of
from neat_gym.rollout.pool import Pool, PoolWherePaying, differs
from neat_gym.rollout.source import Source
from neat_gym.task import Outcomes

MAX_WORKERS = 10_000


class Arena:
    """`workers=None` uses all cores where that pays. Close it, or use it in a `with` block."""

    def __init__(
        self, source: Source, workers: int | None = None, executor: Executor | None = None
    ) -> None:
        self.source, self.episodes, self.steps = source, 0, 0
        self._workers = (
            None if workers is None else whole_number("workers", workers, 1, MAX_WORKERS)
        )
        self._executor, self._workers_checked = _as_executor(executor), False
        if executor is not None or (self._workers or 1) > 1:
            source.require_copies()
        if workers is None and hasattr(executor, "nthreads"):
            self._workers = sum(executor.nthreads().values()) or None  # type: ignore[union-attr]
        with contextlib.ExitStack() as self._cleanup:
            made = source.make()
            if not source.ready_made:
                self._cleanup.callback(made.close)
            self.env, self._limit = peel(made)[0], step_limit_of(made)
            self._here = GymPlayer(self.env)
            self.observations, self.actions = self._here.observations, self._here.actions
            self.task = task_of(self.env)
            self.has_test = any(trials.needed for trials in self.task.success)
            self.threshold = threshold_of(made, registered=source.description.id is not None)
            self._compiled = compiled_form(self.env)
            self._cleanup = self._cleanup.pop_all()

    def step_limit(self, fallback: int) -> int:
        """The environment's own limit, or `fallback` if it has none."""
        return self._limit or fallback

    def play(self, batch: Batch, real: bool = False) -> Outcomes:
        """Outcomes by network and start. `real` rules out a compiled twin."""
        compiled = self._compiled is not None and not (real and self._compiled is not self.env)
        if self._executor is not None:
            outcomes = self._pool.play(batch, compiled)
        elif compiled:
            outcomes = self._lanes.play(batch, range(batch.size))
        elif self._workers == 1 or (self._workers is None and usable_cores() == 1):
            outcomes = self._here.play(batch, range(batch.size))
        elif self._workers is None or self._compiled is not None:
            outcomes = self._pool_where_paying.play(batch)
        else:
            self._check_workers(batch)
            outcomes = self._pool.play(batch)
        self.episodes += batch.size
        self.steps += int(outcomes.steps.sum())
        shape = len(batch.networks), len(batch.starts)
        return Outcomes(
            outcomes.returns.reshape(shape),
            outcomes.steps.reshape(shape),
            outcomes.terminated.reshape(shape),
        )

    def _check_workers(self, batch: Batch) -> None:
        if not self._workers_checked:
            self._workers_checked = True
            # If a worker dies of this, playing will replace it.
            with contextlib.suppress(BrokenExecutor):
                if differs(self.env, self._pool.warm_up(batch)[0].result()):
                    raise InputError(
                        "the environment behaves differently on a worker, which imports its "
                        "modules afresh: edit them inside a function that makes it, "
                        "or use workers=1"
                    )

    def play_here(self, act: Callable[[Any], Any], start: Start, step_limit: int) -> None:
        """One episode of the real environment, in this process."""
        self.steps += play_episode(self.env, act, start, step_limit)[1]
        self.episodes += 1

    def play_until(self, batch: Batch, deadline: float) -> Floats:
        """The returns of as many of one network's episodes as end in time, played here."""
        agent = self._here.cast(batch)

        def act(observation: Any) -> Any:
            if time.monotonic() > deadline:
                raise TimeoutError
            self.steps += 1
            return agent.act(observation)

        returns = []
        with contextlib.suppress(TimeoutError):
            for start in batch.starts:
                agent.reset()
                returns.append(play_episode(self.env, act, start, batch.step_limit)[0])
        self.episodes += len(returns)
        return np.array(returns)

    @functools.cached_property
    def _lanes(self) -> CompiledPlayer:
        assert self._compiled is not None
        player = CompiledPlayer(self._compiled, self._workers or usable_cores())
        return self._cleanup.enter_context(contextlib.closing(player))

    @functools.cached_property
    def _pool(self) -> Pool:
        pool = Pool(self.source, self._workers or usable_cores(), self._executor)
        return self._cleanup.enter_context(contextlib.closing(pool))

    @functools.cached_property
    def _pool_where_paying(self) -> PoolWherePaying:
        pool = PoolWherePaying(self.source, self._here, self._workers or usable_cores())
        return self._cleanup.enter_context(contextlib.closing(pool))

    def close(self) -> None:
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _as_executor(executor: Any) -> Executor | None:
    if hasattr(executor, "get_executor"):  # a Dask client; without `pure` it would hash each chunk
        executor = executor.get_executor(pure=False)
    if not isinstance(executor, Executor | None):
        raise InputError(
            f"executor must be a concurrent.futures.Executor or a Dask client, got {executor!r}"
        )
    return executor

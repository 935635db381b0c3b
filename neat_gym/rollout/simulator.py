"""Opening an environment, and choosing its players."""

import contextlib
import time
from concurrent.futures import Executor
from typing import Any, Self, TypeVar

import numpy as np

from neat_gym._internal.arrays import Floats
from neat_gym._internal.processes import usable_cores
from neat_gym.errors import InputError, whole_number
from neat_gym.rollout.counting import CountingPlayer, Tally
from neat_gym.rollout.env_info import EnvInfo, peel
from neat_gym.rollout.episodes import Episodes, Player, Start
from neat_gym.rollout.gym_player import GymPlayer, Policy, play_episode
from neat_gym.rollout.lane_player import LanePlayer
from neat_gym.rollout.source import EnvFactory
from neat_gym.rollout.twins import compiled_form
from neat_gym.rollout.worker_player import CheckedWorkers, WorkerPlayer, WorkersWherePaying

MAX_WORKERS = 10_000
Closable = TypeVar("Closable", LanePlayer, WorkerPlayer, WorkersWherePaying)


class Simulator:
    """One environment and its two players, which `train` and `evaluate` open in a `with` block.

    `fast` is for the search, and may play a compiled twin. `exact` plays the real environment.
    """

    def __init__(
        self, factory: EnvFactory, workers: int | None = None, executor: Executor | None = None
    ) -> None:
        self.factory = factory
        self.tally = Tally()
        if workers is not None:
            workers = whole_number("workers", workers, 1, MAX_WORKERS)
        elif hasattr(executor, "nthreads"):  # a Dask client
            workers = sum(executor.nthreads().values()) or None  # type: ignore[union-attr]
        executor = _as_executor(executor)
        if executor is not None or (workers or 1) > 1:
            factory.require_copies()
        with contextlib.ExitStack() as self._cleanup:
            made = factory.make()
            if not factory.ready_made:
                self._cleanup.callback(made.close)
            self.env = peel(made)[0]
            self.info = EnvInfo.of(made, registered=factory.description.id is not None)
            self._here = GymPlayer(self.env)
            fast, exact = self._choose_players(workers, executor)
            self.fast: Player = CountingPlayer(fast, self.tally)
            self.exact: Player = CountingPlayer(exact, self.tally)
            self._cleanup = self._cleanup.pop_all()

    def _choose_players(
        self, workers: int | None, executor: Executor | None
    ) -> tuple[Player, Player]:
        compiled = compiled_form(self.env)
        count = workers or usable_cores()
        fast: Player
        if executor is not None:
            fast = self._closing(WorkerPlayer(self.factory, count, executor, compiled is not None))
        elif compiled is not None:
            fast = self._closing(LanePlayer(compiled, count))
        elif count == 1:
            fast = self._here
        elif workers is None:
            fast = self._closing(WorkersWherePaying(self.factory, self._here, count))
        else:
            fast = CheckedWorkers(self._closing(WorkerPlayer(self.factory, count)), self.env)
        has_twin = compiled is not None and compiled is not self.env
        return fast, self._here if has_twin else fast

    def _closing(self, player: Closable) -> Closable:
        self._cleanup.callback(player.close)
        return player

    def play_policy(self, act: Policy, start: Start, step_limit: int) -> None:
        """One episode of the real environment, in this process."""
        self.tally.add(1, play_episode(self.env, act, start, step_limit)[1])

    def play_until(self, episodes: Episodes, deadline: float) -> Floats:
        """The returns of as many of one network's episodes as end in time, played here."""
        actor = self._here.actor(episodes)

        def act(observation: Any) -> Any:
            if time.monotonic() > deadline:
                raise TimeoutError
            self.tally.steps += 1
            return actor.act(observation)

        returns = []
        with contextlib.suppress(TimeoutError):
            for start in episodes.starts:
                actor.reset()
                returns.append(play_episode(self.env, act, start, episodes.step_limit)[0])
        self.tally.episodes += len(returns)
        return np.array(returns)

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

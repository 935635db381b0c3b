"""Plays batches in compiled lanes, on threads when the batch is worth it."""

import functools
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from neat_gym.agent.actions import Actions
from neat_gym.agent.policy import Policies
from neat_gym.arrays import Floats
from neat_gym.compiled import CompiledEnv
from neat_gym.network.side_by_side import LANES, Dense
from neat_gym.rollout.episodes import Batch, Start
from neat_gym.rollout.lanes import Lanes, Schedule, play
from neat_gym.task import Outcomes

FIRST_BUDGET = 4096
SECONDS_A_CALL = 0.02
STEPS_WORTH_A_THREAD = 8000
"""Waking a thread costs about as much as 2,000 steps."""


class CompiledPlayer:
    def __init__(self, env: CompiledEnv, threads: int = 1) -> None:
        self.env, self.threads, self.actions = env, threads, Actions(env.action_space)
        env.reset(seed=0)
        self._world = env.new_world()
        self._idle: dict[int, Lanes] = {}
        self._pool: ThreadPoolExecutor | None = None
        self._episode_length, self._budget = 0.0, FIRST_BUDGET
        # A success test, or a deterministic task, comes back to the same starts every generation.
        self._columns = functools.lru_cache(16)(self._start_columns)

    def play(self, batch: Batch, episodes: range) -> Outcomes:
        policies = Policies(batch.networks.wiring, batch.scaling, self.actions.heads)
        worthwhile = int(len(episodes) * self._episode_length) // STEPS_WORTH_A_THREAD
        threads = max(1, min(self.threads, worthwhile, len(episodes) // 8))
        end, outcomes = np.array([episodes.stop]), batch.blank_outcomes()
        schedule = Schedule(
            self._columns(batch.starts), batch.step_limit, batch.winning_return, threads, end
        )
        share = functools.partial(self._play_share, policies, schedule, outcomes, episodes.start)
        if threads == 1:
            share(0)
        else:
            self._pool = self._pool or ThreadPoolExecutor(self.threads - 1)
            helpers = [self._pool.submit(share, thread) for thread in range(1, threads)]
            try:
                share(0)
                for helper in helpers:
                    helper.result()
            finally:
                end[0] = 0  # after Ctrl-C, this is what stops the others
        if len(episodes) > 1:
            self._episode_length = int(outcomes.steps.sum()) / len(episodes)
        return outcomes

    def _play_share(
        self, policies: Policies, schedule: Schedule, outcomes: Outcomes, first: int, thread: int
    ) -> None:
        if thread:
            policies = policies._replace(wiring=policies.wiring.unshared())
        work = self._idle.pop(thread, None)
        if work is None or len(work.cells) < policies.wiring.n_rows:
            work = self._new_lanes(policies.wiring.n_rows + 4)
        work.cursor[:] = first + thread, 0
        dense, budget, began = Dense.blank(policies.wiring), self._budget, time.perf_counter()
        while not play(work, dense, policies, schedule, outcomes, budget):
            now = time.perf_counter()
            budget = self._budget = max(LANES, int(budget * min(4, SECONDS_A_CALL / (now - began))))
            began = now
        self._idle[thread] = work

    def _new_lanes(self, n_cells: int) -> Lanes:
        world = self._world._replace(
            block=self._world.block.copy(), memory=self._world.memory.copy()
        )
        tickets, cursor = np.empty((3, LANES), np.int64), np.empty(2, np.int64)
        return Lanes(world, tickets, np.empty(LANES), np.zeros((n_cells, LANES)), cursor)

    def _start_columns(self, starts: tuple[Start, ...]) -> Floats:
        rows = self._world.rows
        columns = np.zeros((len(starts), rows.reward))
        for column, start in zip(columns, starts, strict=True):
            # Seeding is most of a reset's cost, and a given state has no use for it.
            seed = start.seed if start.state is None else None
            column[rows.observation :] = self.env.reset(seed=seed, options=start.options)[0].ravel()
            column[: rows.action] = self.env.state
        return columns

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown()

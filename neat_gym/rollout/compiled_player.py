"""Plays batches in compiled lanes, on threads when the batch is worth it."""

import functools
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from neat_gym._internal.arrays import Floats, aligned_zeros
from neat_gym.agent.actions import Actions
from neat_gym.agent.policy import Policies
from neat_gym.compiled import CompiledEnv
from neat_gym.errors import InputError
from neat_gym.network.dense_lanes import FEWEST_DENSE_LANES, LANES, ONE_BY_ONE, Dense
from neat_gym.rollout.episodes import Batch, Start
from neat_gym.rollout.lanes import LIVE, NEXT, Lanes, Schedule, play
from neat_gym.task import Outcomes

FIRST_BUDGET = 4096
STEPS_WORTH_DENSE = 3
"""A shorter episode ends before dense weights have paid for their laying out."""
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
        self._episode_length, self._budget = float(STEPS_WORTH_DENSE), FIRST_BUDGET
        # A success test, or a deterministic task, comes back to the same starts every generation.
        self._columns = functools.lru_cache(16)(self._start_columns)

    def play(self, batch: Batch, episodes: range) -> Outcomes:
        self._world.parameters[:] = self.env.parameters
        count, outcomes, end = len(episodes), batch.blank_outcomes(), np.array([episodes.stop])
        length = min(self._episode_length, batch.step_limit)
        threads = max(1, min(self.threads, int(count * length) // STEPS_WORTH_A_THREAD, count // 8))
        policies = Policies(batch.networks.wiring, batch.scaling, self.actions.heads)
        schedule = Schedule(
            self._columns(batch.starts), batch.step_limit, batch.winning_return, threads, end
        )
        dense = length >= STEPS_WORTH_DENSE and count >= FEWEST_DENSE_LANES
        share = functools.partial(
            self._play_share, policies, schedule, outcomes, episodes.start, dense
        )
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
        if count > 1 and batch.step_limit > 1:
            self._episode_length = int(outcomes.steps.sum()) / count
        return outcomes

    def _play_share(
        self,
        policies: Policies,
        schedule: Schedule,
        outcomes: Outcomes,
        first: int,
        dense: bool,
        thread: int,
    ) -> None:
        if thread:
            policies = policies._replace(wiring=policies.wiring.unshared())
        work, n_rows = self._idle.pop(thread, None), policies.wiring.n_rows
        if work is None or len(work.cells) < n_rows:
            work = self._new_lanes(n_rows + 4)
        work.cursor[NEXT], work.cursor[LIVE] = first + thread, 0
        weights = Dense.blank(policies.wiring) if dense else ONE_BY_ONE
        budget, began = self._budget, time.perf_counter()
        while not play(work, weights, policies, schedule, outcomes, budget):
            now = time.perf_counter()
            budget = self._budget = max(LANES, int(budget * min(4, SECONDS_A_CALL / (now - began))))
            began = now
        self._idle[thread] = work

    def _new_lanes(self, n_rows: int) -> Lanes:
        world = self._world._replace(
            block=aligned_zeros(*self._world.block.shape), memory=self._world.memory.copy()
        )
        tickets, cursor = np.empty((3, LANES), np.int64), np.empty(2, np.int64)
        return Lanes(world, tickets, aligned_zeros(LANES), aligned_zeros(n_rows, LANES), cursor)

    def _start_columns(self, starts: tuple[Start, ...]) -> Floats:
        rows = self._world.rows
        columns = np.zeros((len(starts), rows.reward))
        for column, start in zip(columns, starts, strict=True):
            # Seeding is most of a reset's cost, and a given state has no use for it.
            seed = start.seed if start.state is None else None
            column[rows.observation :] = self.env.reset(seed=seed, options=start.options)[0].ravel()
            column[: rows.action] = self.env.state
            if (self._world.parameters != self.env.parameters).any():
                raise InputError(
                    "start() changed `parameters`, which all lanes share: "
                    "keep what varies by episode in the state"
                )
        return columns

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown()

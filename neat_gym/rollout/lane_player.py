"""The player for compiled environments."""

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
from neat_gym.rollout.episodes import Episodes, Played, Start
from neat_gym.rollout.lanes import LIVE, NEXT, Lanes, Schedule, play_lanes

FIRST_STEPS_A_CALL = 4096
SECONDS_A_CALL = 0.02
STEPS_WORTH_DENSE = 3
"""A shorter episode ends before dense weights have repaid the time to lay them out."""
STEPS_WORTH_A_THREAD = 8000
"""Waking a thread costs about as much as 2,000 steps."""
FEWEST_EPISODES_A_THREAD = 8


class LanePlayer:
    """Plays a `CompiledEnv` in compiled lanes, on several threads when there is enough to do."""

    def __init__(self, env: CompiledEnv, threads: int = 1) -> None:
        self.env = env
        self._threads = threads
        self._actions = Actions(env.action_space)
        env.reset(seed=0)
        self._world = env.new_world()
        self._idle_lanes: dict[int, Lanes] = {}
        self._thread_pool: ThreadPoolExecutor | None = None
        self._episode_length = float(STEPS_WORTH_DENSE)
        self._steps_a_call = FIRST_STEPS_A_CALL
        # A success test, or a deterministic task, comes back to the same starts every generation.
        self._cached_start_columns = functools.lru_cache(16)(self._start_columns)

    def play(self, episodes: Episodes) -> Played:
        self._world.parameters[:] = self.env.parameters
        count = episodes.size
        length = min(self._episode_length, episodes.step_limit)
        worthwhile = min(
            int(count * length) // STEPS_WORTH_A_THREAD, count // FEWEST_EPISODES_A_THREAD
        )
        threads = max(1, min(self._threads, worthwhile))
        schedule = Schedule(
            self._cached_start_columns(episodes.starts),
            episodes.start_of,
            episodes.seats,
            episodes.step_limit,
            episodes.winning_return,
            stride=threads,
            end=np.array([count]),
        )
        policies = Policies(episodes.networks.wiring, episodes.scaling, self._actions.heads)
        dense = length >= STEPS_WORTH_DENSE and count >= FEWEST_DENSE_LANES
        played = Played.blank(count)

        play_share = functools.partial(self._play_share, policies, schedule, played, dense)
        if threads == 1:
            play_share(0)
        else:
            self._thread_pool = self._thread_pool or ThreadPoolExecutor(self._threads - 1)
            others = [self._thread_pool.submit(play_share, thread) for thread in range(1, threads)]
            try:
                play_share(0)
                for other in others:
                    other.result()
            finally:
                schedule.end[0] = 0  # after Ctrl-C, this is what stops the other threads
        if count > 1 and episodes.step_limit > 1:
            self._episode_length = int(played.steps.sum()) / count
        return played

    def _play_share(
        self, policies: Policies, schedule: Schedule, played: Played, dense: bool, thread: int
    ) -> None:
        """Play one thread's episodes, in calls that are short enough for Ctrl-C."""
        if thread:
            policies = policies._replace(wiring=policies.wiring.unshared())
        lanes = self._idle_lanes.pop(thread, None)
        if lanes is None or len(lanes.cells) < policies.wiring.n_rows:
            lanes = self._new_lanes(policies.wiring.n_rows + 4)
        lanes.cursor[NEXT] = thread
        lanes.cursor[LIVE] = 0
        weights = Dense.blank(policies.wiring) if dense else ONE_BY_ONE
        steps = self._steps_a_call
        began = time.perf_counter()
        while not play_lanes(lanes, weights, policies, schedule, played, steps):
            now = time.perf_counter()
            steps = max(LANES, int(steps * min(4, SECONDS_A_CALL / (now - began))))
            self._steps_a_call = steps
            began = now
        self._idle_lanes[thread] = lanes

    def _new_lanes(self, n_rows: int) -> Lanes:
        return Lanes(
            world=self._world._replace(
                block=aligned_zeros(*self._world.block.shape), memory=self._world.memory.copy()
            ),
            progress=np.empty((3, LANES), np.int64),
            returns=aligned_zeros(LANES),
            cells=aligned_zeros(n_rows, LANES),
            cursor=np.empty(2, np.int64),
        )

    def _start_columns(self, starts: tuple[Start, ...]) -> Floats:
        rows = self._world.rows
        columns = np.zeros((len(starts), rows.reward))
        for column, start in zip(columns, starts, strict=True):
            # Seeding is most of a reset's cost, and a given state has no use for it.
            seed = start.seed if start.state is None else None
            observation, _ = self.env.reset(seed=seed, options=start.options)
            column[: rows.action] = self.env.state
            column[rows.observation :] = observation.ravel()
            if (self._world.parameters != self.env.parameters).any():
                raise InputError(
                    "start() changed `parameters`, which all lanes share: "
                    "keep what varies by episode in the state"
                )
        return columns

    def close(self) -> None:
        if self._thread_pool is not None:
            self._thread_pool.shutdown()

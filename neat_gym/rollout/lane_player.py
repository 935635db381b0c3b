"""The player for compiled environments."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from neat_gym._internal.arrays import Floats, aligned_zeros
from neat_gym.agent.actions import Actions
from neat_gym.agent.policy import PolicyBatch
from neat_gym.compiled import CompiledEnv
from neat_gym.errors import InputError
from neat_gym.network.dense_lanes import FEWEST_DENSE_LANES, LANES, ONE_BY_ONE, Dense
from neat_gym.rollout.episodes import Episodes, Played, Start, Trace
from neat_gym.rollout.isolation import isolated, seed_generators
from neat_gym.rollout.lanes import LIVE, NEXT, Lanes, Schedule, play_lanes
from neat_gym.rollout.local_env import LocalEnv
from neat_gym.rollout.threads import ShortCalls, Threads
from neat_gym.rollout.twins import is_built_in

FIRST_STEPS_A_CALL = 4096
STEPS_WORTH_DENSE = 3
"""A shorter episode ends before dense weights have repaid the time to lay them out."""
STEPS_WORTH_A_THREAD = 8000
"""Waking a thread costs about as much as 2,000 steps."""
FEWEST_EPISODES_A_THREAD = 8


class LanePlayer:
    """Plays a `CompiledEnv` in compiled lanes, on several threads when there is enough to do."""

    def __init__(self, current_env: Callable[[], Any], threads: Threads | None = None) -> None:
        """`current_env` gives the `CompiledEnv` whose starts and parameters each batch uses."""
        self._current_env = current_env
        self._threads = threads or Threads()
        env = current_env()
        self._actions = Actions(env.action_space)
        self._is_built_in = is_built_in(env)
        with self._isolated():
            self._reset(env, Start(0))
        self._world = env.new_world()
        self._idle_lanes: dict[int, Lanes] = {}
        self._dense_weights: dict[int, Dense] = {}
        """These two are by thread."""
        self._episode_length = float(STEPS_WORTH_DENSE)
        self._calls = ShortCalls(FIRST_STEPS_A_CALL, LANES, self._threads.meter)
        # A success test, or a deterministic task, comes back to the same starts every generation.
        # A user's `start` is called each time, since it may depend on the episodes before.
        self._start_columns = functools.lru_cache(16 if self._is_built_in else 0)(self._make_starts)

    @staticmethod
    def of(local: LocalEnv, compiled: CompiledEnv, threads: Threads) -> LanePlayer:
        """`compiled` is the local environment, which may be renewed, or else its twin."""
        return LanePlayer(local.use if compiled is local.env else lambda: compiled, threads)

    def play(self, episodes: Episodes) -> Played:
        env = self._current_env()
        self._world.parameters[:] = env.parameters
        count = episodes.size
        length = min(self._episode_length, episodes.step_limit)
        worthwhile = min(
            int(count * length) // STEPS_WORTH_A_THREAD, count // FEWEST_EPISODES_A_THREAD
        )
        threads = max(1, min(self._threads.count, worthwhile))
        schedule = Schedule(
            self._start_columns(env, episodes.starts),
            episodes.start_of,
            episodes.seats,
            episodes.step_limit,
            episodes.winning_return,
            episodes.sampling.spacing,
            stride=threads,
            end=np.array([count]),
        )
        policies = PolicyBatch(episodes.networks.wiring, episodes.scaling, self._actions.heads)
        dense = length >= STEPS_WORTH_DENSE and count >= FEWEST_DENSE_LANES
        played = Played.blank(episodes)

        play_share = functools.partial(self._play_share, policies, schedule, played, dense)
        self._threads.run(play_share, threads, schedule.end, played)
        if count > 1 and episodes.step_limit > 1:
            self._episode_length = int(played.steps.sum()) / count
        return played

    def trace(self, episode: Episodes) -> Trace:
        """The physics is a pure function, so the start stands for all that is observed."""
        played = self.play(episode)
        state = self._current_env().state
        total = float(played.returns[0])
        return Trace(total, int(played.steps[0]), state.sum(), np.square(state).sum())

    def _play_share(
        self, policies: PolicyBatch, schedule: Schedule, played: Played, dense: bool, thread: int
    ) -> None:
        """Play one thread's episodes, in calls that are short enough for Ctrl-C."""
        lanes = self._idle_lanes.pop(thread, None)
        if lanes is None or len(lanes.cells) < policies.wiring.n_rows:
            lanes = self._new_lanes(policies.wiring.n_rows + 4)
        lanes.cursor[NEXT] = thread
        lanes.cursor[LIVE] = 0
        weights = ONE_BY_ONE
        if dense:
            weights = self._dense_weights.get(thread, ONE_BY_ONE).emptied_for(policies.wiring)
            self._dense_weights[thread] = weights
        self._calls.repeat(play_lanes, lanes, weights, policies, schedule, played)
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

    def _make_starts(self, env: CompiledEnv, starts: tuple[Start, ...]) -> Floats:
        rows = self._world.rows
        columns = np.zeros((len(starts), rows.reward))
        with self._isolated():
            for column, start in zip(columns, starts, strict=True):
                column[rows.observation :] = self._reset(env, start).ravel()
                column[: rows.action] = env.state
                if (self._world.parameters != env.parameters).any():
                    raise InputError(
                        "start() changed `parameters`, which all lanes share: "
                        "keep what varies by episode in the state"
                    )
        return columns

    def _isolated(self) -> contextlib.AbstractContextManager[None]:
        """Isolation takes as long as a small generation, and our own classes need none."""
        return contextlib.nullcontext() if self._is_built_in else isolated()

    def _reset(self, env: CompiledEnv, start: Start) -> Any:
        if start.state is not None:  # seeding is most of a reset's cost, and has no use here
            return env.reset(options=start.options)[0]
        if not self._is_built_in:
            seed_generators(start.seed)
        return env.reset(seed=start.seed)[0]

    def close(self) -> None:
        self._threads.close()

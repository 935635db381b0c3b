"""The player for MuJoCo environments with compiled rules."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from neat_gym._internal.arrays import CACHE_LINE_BYTES, FLOAT_BYTES, Floats, aligned_zeros
from neat_gym._internal.jit import entry_point
from neat_gym.agent.actions import Actions
from neat_gym.agent.policy import PolicyBatch
from neat_gym.compiled import CompiledMujocoEnv
from neat_gym.compiled.mujoco_library import bindings, copy_model, timers_off
from neat_gym.compiled.mujoco_steps import Simulation
from neat_gym.errors import InputError
from neat_gym.rollout.episodes import Episodes, Played, Start, Trace
from neat_gym.rollout.isolation import isolated, seed_generators
from neat_gym.rollout.mujoco_loop import NONE, Queue, Slots, play_slots
from neat_gym.rollout.threads import ShortCalls, Threads
from neat_gym.rollout.twins import is_built_in

SLOTS_A_THREAD = 4
FLOATS_A_CACHE_LINE = CACHE_LINE_BYTES // FLOAT_BYTES


class MujocoPlayer:
    """Plays a `CompiledMujocoEnv` in compiled code, on several threads if there are two episodes.
    `Simulator` and the workers get one from `compiled_player`."""

    description = "MuJoCo's physics as the model specifies it"

    def __init__(self, current_env: Callable[[], CompiledMujocoEnv], threads: Threads) -> None:
        """`current_env` gives the environment whose model, starts and parameters a batch uses."""
        self._current_env = current_env
        self._threads = threads
        self._actions = Actions(current_env().action_space)
        self._idle_simulations: list[Simulation] = []
        self._calls = ShortCalls(first_steps=1, fewest_steps=1, meter=threads.meter)

    def approximation(self) -> MujocoPlayer | None:
        """A player of the same episodes on cheaper physics. It uses this player's threads."""
        if self._model_for(self._current_env()).opt.integrator != _integrators().mjINT_RK4:
            return None
        return EulerPlayer(self._current_env, self._threads)

    def play(self, episodes: Episodes) -> Played:
        env = self._current_env()
        queue = Queue(
            _start_states(env, episodes.starts),
            episodes.start_of,
            episodes.seats,
            episodes.step_limit,
            float(episodes.winning_return),
            episodes.sampling.spacing,
            next=np.zeros(1, np.int64),
            end=np.array([episodes.size]),
            lock=np.zeros(1, np.int64),
        )
        model = self._model_for(env)
        engine = env.engine()._replace(model_address=model._address)
        threads = max(1, min(self._threads.count, episodes.size))
        n_slots = 1 if threads == 1 else min(SLOTS_A_THREAD * threads, episodes.size)
        simulations = self._take_simulations(env, model, n_slots)
        policies = PolicyBatch(episodes.networks.wiring, episodes.scaling, self._actions.heads)
        played = Played.blank(episodes)
        slots = _empty_slots(simulations[:n_slots], policies.wiring.n_rows)
        play = entry_point(play_slots, engine, policies, queue, slots, played, 0, 0)

        # The default argument keeps the simulations alive for a thread that outlasts Ctrl-C.
        def play_share(thread: int, _: object = simulations) -> None:
            self._calls.repeat(play, engine, policies, queue, slots, played, thread)

        with timers_off():
            self._threads.run(play_share, threads, queue.end, played)
        self._idle_simulations = simulations
        _drop_after_winner(played, episodes)
        return played

    def trace(self, episode: Episodes) -> Trace:
        """The rules are pure functions, so the start stands for all that is observed."""
        played = self.play(episode)
        state = _start_states(self._current_env(), episode.starts)
        total = float(played.returns[0])
        return Trace(total, int(played.steps[0]), state.sum(), np.square(state).sum())

    def _model_for(self, env: CompiledMujocoEnv) -> Any:
        return env.model

    def _take_simulations(self, env: CompiledMujocoEnv, model: Any, count: int) -> list[Simulation]:
        """At least `count`. After Ctrl-C they are not put back, as a thread may still use them."""
        simulations = [one for one in self._idle_simulations if one.model is model]
        self._idle_simulations = []
        while len(simulations) < count:
            simulations.append(env.new_simulation(model, bindings().MjData(model)))
        return simulations

    def close(self) -> None:
        self._threads.close()


class EulerPlayer(MujocoPlayer):
    """Plays on a copy of the model that works out the forces once a step, where RK4 does so four
    times. `MujocoPlayer.approximation` makes it."""

    description = "Euler integration in place of RK4"
    _original: Any = None
    _copy: Any = None

    def _model_for(self, env: CompiledMujocoEnv) -> Any:
        if env.model is self._original:
            copy_model(env.model, into=self._copy)  # it may have been edited since the last batch
        else:
            self._copy = copy.copy(env.model)
            self._original = env.model
        self._copy.opt.integrator = _integrators().mjINT_EULER
        return self._copy


def _integrators() -> Any:
    return bindings().mjtIntegrator


def _start_states(env: CompiledMujocoEnv, starts: tuple[Start, ...]) -> Floats:
    """A row for each start. Our own classes need neither isolation nor watching."""
    if is_built_in(env):
        return np.array([env.start_state(start.seed) for start in starts])
    shared = env.shared_values()
    states = []
    with isolated():
        for start in starts:
            seed_generators(start.seed)
            states.append(env.start_state(start.seed))
    if env.shared_values() != shared:
        raise InputError(
            "start() changed the model or `parameters`, which all episodes share: keep what varies "
            "by episode in `data`, or make the change in an override of reset()"
        )
    return np.array(states)


def _empty_slots(simulations: list[Simulation], n_rows: int) -> Slots:
    count = len(simulations)
    # Threads slow each other down if they write to the same cache line.
    padded_rows = n_rows + -n_rows % FLOATS_A_CACHE_LINE
    episodes, holders, last_holders = np.full((3, count), NONE)
    addresses = np.array([simulation.address for simulation in simulations])
    return Slots(addresses, episodes, holders, last_holders, aligned_zeros(count, padded_rows, 1))


def _drop_after_winner(played: Played, episodes: Episodes) -> None:
    """How far the later episodes got depends on the threads, so none of it is kept."""
    winning_return = episodes.winning_return
    if winning_return == np.inf:
        return
    winners = np.flatnonzero((played.returns >= winning_return) & (played.returns < np.inf))
    if len(winners):
        for column, blank in zip(played, Played.blank(episodes.part(range(1))), strict=True):
            column[winners[0] + 1 :] = blank

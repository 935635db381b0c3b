"""Learning to scale observations, so that every input is of a like, moderate size."""

import copy
from typing import Any

import numpy as np

from neat_gym._internal.arrays import Bools, Floats, shaped
from neat_gym._internal.storage import State
from neat_gym.agent.actor import BatchActor
from neat_gym.agent.interface import Interface
from neat_gym.agent.masks import random_legal_action
from neat_gym.agent.policy import (
    CENTRE,
    FACTOR,
    STAND_IN,
    restore_scaling,
    unscaled,
    with_stand_ins,
)
from neat_gym.evolution.search import FAR_FROM_ZERO, INPUT_SIZE, NO_READING
from neat_gym.network.batch import Networks
from neat_gym.rollout.episodes import Episodes
from neat_gym.rollout.gym_player import Policy
from neat_gym.rollout.simulator import Simulator
from neat_gym.training.missing import GapFinder, diagnose
from neat_gym.training.seeds import TrainingStarts

WATCHED_EPISODES = 8
WATCHED_STEPS = 1000
MOST_READINGS_HELD = 2**20
REFRESH_AFTER = (1, 2, 4, 8, 16, 32, 64, 128)
"""Generations. A better policy sees other states, but a late change would upset a tuned one.
They are left out while the search whitens its inputs."""
MOST_DIAGNOSES = 8
"""Episodes that are replayed to see whether their NaN was only a missing reading."""
COUNT, MEAN, SQUARES = range(3)
"""The rows of the moments. The squares are of differences from the mean."""


class Scaler:
    """Holds a run's observation scaling, and refines it when the loop asks."""

    def __init__(
        self, simulator: Simulator, step_limit: int, starts: TrainingStarts, learns: bool
    ) -> None:
        self._simulator = simulator
        self._step_limit = min(step_limit, WATCHED_STEPS)
        self._starts = starts
        self._measured = simulator.info.observations.quantity_mask()
        self._learns = learns and simulator.has_observations and self._measured.any()
        self._moments = np.zeros((3, len(self._measured)))
        self._diagnoses = 0
        self.scaling = unscaled(len(self._measured))

    @property
    def may_need_stand_ins(self) -> bool:
        has_none = len(self.scaling) <= STAND_IN
        return has_none and self._diagnoses < MOST_DIAGNOSES and self._simulator.has_observations

    def examine(self, simulator: Simulator, episode: Episodes) -> None:
        """Replay an episode that had no return."""
        self._diagnoses += 1
        if diagnose(simulator, episode).has_gaps:
            self._use_stand_ins()

    def _use_stand_ins(self) -> None:
        if len(self.scaling) <= STAND_IN:
            self.scaling = with_stand_ins(self.scaling)
            self._simulator.notify(
                "Some readings are NaN for a while. They count as missing, and give an input of 0."
            )

    def learn(self, network: Networks | None) -> None:
        """Watch a few episodes of one network, or with None of random actions."""
        if self._learns:
            self._watch(network)
            self.scaling = refined(self.scaling, self._moments, self._measured)

    def _watch(self, network: Networks | None) -> None:
        info = self._simulator.info
        starts = self._starts.take(WATCHED_EPISODES)
        actor = None
        if network is not None:
            actor = BatchActor(network.wiring, self.scaling, info.interface)
        act = actor.respond if actor else _random_policy(info.interface, starts[0].seed)
        finder = GapFinder()
        n_inputs = info.observations.size
        n_rows = max(min(2 * WATCHED_STEPS, MOST_READINGS_HELD // n_inputs), 1)
        readings = np.empty((n_rows, n_inputs))
        held = 0

        def note_and_act(observation: Any, step_info: Any) -> Any:
            nonlocal held
            if held == n_rows:
                self._moments = with_readings(self._moments, readings)
                held = 0
            info.observations.flatten(observation, readings[held])
            if actor is None:
                finder.see(readings[held])
            held += 1
            return act(observation, step_info)

        tally = self._simulator.tally
        enough = tally.steps + WATCHED_STEPS
        for start in starts:
            if tally.steps >= enough:
                break
            finder.begin_episode()
            if actor:
                actor.reset()
            self._simulator.play_policy(note_and_act, start, self._step_limit)
        self._moments = with_readings(self._moments, readings[:held])
        if finder.has_found:
            self._use_stand_ins()

    def state(self) -> State:
        return {"scaling": self.scaling, "moments": self._moments, "diagnoses": self._diagnoses}

    def restore(self, state: State) -> None:
        self.scaling = restore_scaling(state["scaling"], len(self._measured))
        self._diagnoses = state["diagnoses"]
        self._moments = shaped(state["moments"], *self._moments.shape)


def _random_policy(interface: Interface, seed: int) -> Policy:
    """It keeps to the legal moves, since an environment may raise on any other."""
    space = copy.deepcopy(interface.actions.space)
    space.seed(seed)

    def act(observation: Any, info: Any) -> Any:
        mask = interface.mask_in(observation, info)
        if mask is None:
            return space.sample()
        return random_legal_action(
            interface.actions, interface.options, interface.legal(mask), space.np_random
        )

    return act


def with_readings(moments: Floats, readings: Floats) -> Floats:
    """Each input's moments after more readings (Chan, Golub and LeVeque 1979)."""
    usable = np.abs(readings) < NO_READING  # NaN is left out too
    readings = np.where(usable, readings, 0.0)
    count = usable.sum(axis=0)
    mean = readings.sum(axis=0) / count.clip(min=1)
    total = moments[COUNT] + count
    shift = mean - moments[MEAN]
    share = count / total.clip(min=1)
    squares = (usable * (readings - mean) ** 2).sum(axis=0) + shift**2 * moments[COUNT] * share
    return np.array([total, moments[MEAN] + shift * share, moments[SQUARES] + squares])


def refined(scaling: Floats, moments: Floats, measured: Bools) -> Floats:
    """A new scaling from the moments. An input that has never varied keeps its factor."""
    scaling = scaling.copy()
    mean = moments[MEAN]
    deviation = np.sqrt(moments[SQUARES] / moments[COUNT].clip(min=1))
    far = (np.abs(mean) > FAR_FROM_ZERO * deviation) & (deviation > 1e-9 * np.abs(mean))
    scaling[CENTRE] = np.where(measured & far, mean, 0.0)
    size = np.hypot(deviation, mean - scaling[CENTRE])
    np.divide(INPUT_SIZE, size, out=scaling[FACTOR], where=measured & (size > 1e-12))
    return scaling

"""Learning to scale observations, so that every input is of a like, moderate size."""

import copy
from typing import Any

import numpy as np

from neat_gym._internal.arrays import Bools, Floats, shaped
from neat_gym._internal.storage import State
from neat_gym.agent.actor import Actor
from neat_gym.agent.policy import CENTRE, FACTOR, unscaled
from neat_gym.evolution.search import FAR_FROM_ZERO, INPUT_SIZE, NO_READING
from neat_gym.network.batch import Networks
from neat_gym.rollout.simulator import Simulator
from neat_gym.training.seeds import TrainingStarts

WATCHED_EPISODES = 8
WATCHED_STEPS = 1000
MOST_READINGS_HELD = 2**20
REFRESH_AFTER = (1, 2, 4, 8, 16, 32, 64, 128)
"""Generations. A better policy sees other states, but a late change would upset a tuned one.
They are left out while the search whitens its inputs."""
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
        self._learns = learns and self._measured.any()
        self._moments = np.zeros((3, len(self._measured)))
        self.scaling = unscaled(len(self._measured))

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
            actor = Actor(network.wiring, self.scaling, info.observations, info.actions)
        action_space = copy.deepcopy(info.actions.space)
        action_space.seed(starts[0].seed)
        n_inputs = info.observations.size
        n_rows = max(min(2 * WATCHED_STEPS, MOST_READINGS_HELD // n_inputs), 1)
        readings = np.empty((n_rows, n_inputs))
        held = 0

        def note_and_act(observation: Any) -> Any:
            nonlocal held
            if held == n_rows:
                self._moments = with_readings(self._moments, readings)
                held = 0
            info.observations.flatten(observation, readings[held])
            held += 1
            return actor.act(observation) if actor else action_space.sample()

        tally = self._simulator.tally
        enough = tally.steps + WATCHED_STEPS
        for start in starts:
            if tally.steps >= enough:
                break
            if actor:
                actor.reset()
            self._simulator.play_policy(note_and_act, start, self._step_limit)
        self._moments = with_readings(self._moments, readings[:held])

    def state(self) -> State:
        return {"scaling": self.scaling, "moments": self._moments}

    def restore(self, state: State) -> None:
        self.scaling = shaped(state["scaling"], *self.scaling.shape)
        self._moments = shaped(state["moments"], *self._moments.shape)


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

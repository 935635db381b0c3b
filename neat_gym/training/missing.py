"""Telling a reading that is missing for a while from a simulation that has broken down."""

from typing import Any, NamedTuple

import numpy as np

from neat_gym._internal.arrays import Floats
from neat_gym.agent.actor import BatchActor
from neat_gym.agent.policy import with_stand_ins
from neat_gym.agent.spaces import subscripts
from neat_gym.rollout.episodes import Episodes
from neat_gym.rollout.simulator import Simulator


class GapFinder:
    """Looks for a NaN that no policy can have caused for good: one in an episode's first
    observation, or one that a number follows. Whoever watches episodes shows it their inputs."""

    def __init__(self) -> None:
        self.has_found = False
        self._was_nan: Any = None

    def begin_episode(self) -> None:
        self._was_nan = None

    def see(self, inputs: Floats) -> None:
        is_nan = inputs != inputs
        gaps = is_nan if self._was_nan is None else self._was_nan > is_nan
        self.has_found |= bool(gaps.any())
        self._was_nan = is_nan


class Diagnosis(NamedTuple):
    has_gaps: bool
    """Whether readings are merely missing, so that stand-ins would do."""
    cause: str


def diagnose(simulator: Simulator, episode: Episodes) -> Diagnosis:
    """Replay an episode that gave no fitness, going on past any NaN in its observations."""
    interface = simulator.info.interface
    actor = BatchActor(episode.networks.wiring, with_stand_ins(episode.scaling), interface)
    inputs = np.empty(interface.observations.size)
    finder = GapFinder()
    causes: list[str] = []
    steps = 0

    def note_and_act(observation: Any, info: Any) -> Any:
        nonlocal steps
        interface.observations.flatten(observation, inputs)
        finder.see(inputs)
        for part in interface.observations.parts:
            if not causes and np.isnan(inputs[part.inputs]).any():
                entry = np.isnan(inputs[part.inputs]).argmax()
                name = f"entry {entry} of the observation{subscripts(part.path)}"
                causes.append(f"{name} is NaN from step {steps} on")
        steps += 1
        return actor.respond(observation, info)

    ending = simulator.play_policy(note_and_act, episode.starts[0], episode.step_limit)
    if np.isnan(ending.total):
        causes.append(f"the reward of step {ending.steps} is NaN")
    elif np.isinf(ending.total):
        causes.append("a reward is infinite")
    return Diagnosis(finder.has_found, ", and ".join(causes) or "the return was NaN or infinite")

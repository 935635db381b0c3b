"""How many episodes make one fitness."""

from collections.abc import Callable

import numpy as np

from neat_gym.arrays import Floats
from neat_gym.network.network import Networks
from neat_gym.storage import State

Play = Callable[[Networks, int], Floats]
"""Returns by network and episode, on a given number of new starts that the networks share."""


class Sampler:
    def __init__(self, episodes: int | None) -> None:
        self.episodes = episodes

    def fitness(self, networks: Networks, play: Play) -> Floats:
        return np.asarray(play(networks, self.episodes or 3).mean(axis=1))

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        pass

"""What the twins share."""

import math
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from neat_gym.compiled import CompiledEnv, inline


class Twin(CompiledEnv):
    """A compiled environment with the spaces of the Gymnasium class that it stands in for.

    The trainer reads `stands_in_for` to decide whether it may use a twin.
    """

    stands_in_for: ClassVar[type[gym.Env[Any, Any]]]

    def __init__(self) -> None:
        original = self.stands_in_for()
        self.observation_space = original.observation_space
        self.action_space = original.action_space


@inline
def wrapped(angle: float) -> float:
    """The same direction, within half a turn of zero."""
    return float(angle - math.tau * np.rint(angle * (1 / math.tau)))

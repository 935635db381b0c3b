"""Exclusive or as a Gymnasium environment, with its test of success."""

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from neat_gym._internal.arrays import Bools
from neat_gym.compiled import CompiledEnv
from neat_gym.task import Outcomes, Task, Trials
from neat_gym_envs.rendering import Drawn
from neat_gym_envs.xor.physics import PHYSICS


def on_the_right_side(outcomes: Outcomes) -> Bools:
    """Whether the error is below 0.5. An episode of one pattern returns (4 - error)^2."""
    return outcomes.returns > 3.5**2


EACH_PATTERN_ALONE = np.array([[pattern] * 4 + [0.0] * 4 + [1.0] for pattern in range(4)])
"""Starting states with one pattern to come, no errors so far, and one step left."""


class XOR(Drawn, CompiledEnv):
    """Exclusive or (Stanley and Miikkulainen 2002, section 4.2).

    An episode shows the four pairs of bits, in an order drawn at reset, and then terminates.
    The action is one number in [-1, 1], read as the answer (action + 1) / 2. The last step's
    reward is (4 - sum of absolute errors)^2, and the others' is zero.

    Solved: each pattern, shown to a freshly reset network, falls on its side of 0.5.
    """

    metadata = {"render_modes": ["human", "rgb_array"], "render_fps": 1}  # noqa: RUF012
    drawing = "neat_gym_envs.xor.drawing"
    physics = PHYSICS
    task = Task(
        success=(Trials("patterns", 1, EACH_PATTERN_ALONE, needed=4, passes=on_the_right_side),),
        test_everyone=True,
        deterministic=True,
        needs_memory=False,
        scaled=True,
        observation_names=("a", "b"),
        action_names=("a xor b",),
    )

    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__(render_mode)
        self.observation_space = Box(0.0, 1.0, (2,), np.float32)
        self.action_space = Box(-1.0, 1.0, (1,), np.float32)

    def start(self) -> ArrayLike:
        patterns = self.np_random.permutation(4).tolist()
        errors = [0.0] * 4
        steps_left = 4.0
        return [*patterns, *errors, steps_left]

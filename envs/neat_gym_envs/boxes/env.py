"""The boxes task as a Gymnasium environment, and the placements that it shows."""

import itertools
from dataclasses import replace

import numpy as np
from gymnasium.spaces import Box, Discrete
from numpy.typing import ArrayLike

from neat_gym import Config, InputError, Substrate, Task, grid
from neat_gym._internal.arrays import Ints
from neat_gym.compiled import CompiledEnv
from neat_gym.errors import whole_number
from neat_gym_envs.boxes.physics import PHYSICS
from neat_gym_envs.rendering import Drawn

SIZES = (11, 33, 55)
TASK = Task(
    deterministic=True,
    needs_memory=False,
    scaled=True,
    paper=Config(
        population_size=100,
        excess_coefficient=2.0,
        disjoint_coefficient=2.0,
        weight_coefficient=1.0,
        threshold=6.0,
        target_species=8,
        threshold_step=0.3,
        mutated_weight_share=0.1,
        weight_range=1.0,
        perturbation=2.0,
    ),
)


def training_trials() -> Ints:
    """Rows of small x, y and large x, y, in the 11 x 11 picture.

    For each of 25 places of the small box, the large one is five cells to the right, five down, or
    both. It wraps around the picture's edges, and is then moved in so that all of it shows.
    """
    shifted = {place: min(max((place + 5) % 11, 1), 9) for place in (1, 3, 5, 7, 9)}
    trials = []
    for y, x in itertools.product(shifted, repeat=2):
        trials.append((x, y, shifted[x], y))
        trials.append((x, y, x, shifted[y]))
        trials.append((x, y, shifted[x], shifted[y]))
    return np.array(trials)


def every_placement(size: int, small: int, large: int) -> Ints:
    """All trials in which boxes of these radii are in the picture, with a gap between them."""
    ranges = [
        np.arange(radius, size - radius, dtype=np.int8) for radius in (small, small, large, large)
    ]
    trials = np.stack(np.meshgrid(*ranges, indexing="ij"), axis=-1).reshape(-1, 4)
    separation = np.abs(trials[:, :2] - trials[:, 2:]).max(axis=1)
    return np.asarray(trials[separation >= small + large + 2])


class Boxes(Drawn, CompiledEnv):
    """Point to the centre of the larger of two boxes (Gauci and Stanley 2007).

    Observation: a picture of `size` x `size` cells, 11, 33 or 55, with a box one eleventh of that
    across and another three times as wide. Action: a cell, counted row by row. Each step is one
    trial, and pays max(0, 30 - squared distance in cells from the centre); the first pays 10 more.
    The 75 training trials thus pay 2,260 at best, and 95% of that is the reward threshold.

    `placements="all"` shows instead every placement with a gap between the boxes, and a number
    shows a fixed sample of that many. `reward="error"` pays minus the distance.
    """

    metadata = {"render_modes": ["human", "rgb_array"], "render_fps": 3}  # noqa: RUF012
    drawing = "neat_gym_envs.boxes.drawing"
    physics = PHYSICS

    def __init__(
        self,
        render_mode: str | None = None,
        *,
        size: int = 11,
        placements: str | int = "training",
        reward: str = "fitness",
    ) -> None:
        super().__init__(render_mode)
        if size not in SIZES:
            raise InputError(f"size must be one of {SIZES}, got {size!r}")
        if reward not in ("fitness", "error"):
            raise InputError(f"reward must be 'fitness' or 'error', got {reward!r}")
        self.size = int(size)
        scale = self.size // SIZES[0]
        self.radii = (scale // 2, 3 * scale // 2)
        if placements == "training":
            self.trials = scale * training_trials() + scale // 2
        else:
            self.trials = every_placement(self.size, *self.radii)
            if placements != "all":
                name = "placements, if not 'training' or 'all',"
                count = whole_number(name, placements, 1, len(self.trials))
                self.trials = np.random.default_rng(0).choice(self.trials, count, replace=False)
        settings = [size, *self.radii, reward == "error", len(self.trials)]
        self.parameters = np.concatenate([settings, self.trials.ravel()], dtype=float)
        self.observation_space = Box(0.0, 1.0, (self.size, self.size), np.float32)
        self.action_space = Discrete(self.size**2)
        self.task = replace(TASK, substrate=Substrate([grid(self.size, self.size)] * 2, bias=False))

    def start(self) -> ArrayLike:
        return [0.0, -1.0]  # the first trial, and no answer yet

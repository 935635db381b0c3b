"""The quadruped's walking task as a Gymnasium environment."""

import math
import numbers
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from neat_gym import Config, InputError, Substrate, Task, grid
from neat_gym.compiled import CompiledMujocoEnv
from neat_gym.errors import import_extra
from neat_gym_envs.quadruped.model import JOINTS, PUBLISHED, SPRINGY, Robot, xml
from neat_gym_envs.quadruped.rules import RULES
from neat_gym_envs.rendering import Drawn

import_extra("mujoco", "mujoco")

SHEET = grid(4, 5)
LAST_COLUMN = ("roll", "pitch", "yaw", "clock")

# The paper's output sheet is 4 x 5 too, but only these twelve nodes drive anything.
SUBSTRATE = Substrate(
    [SHEET, SHEET, SHEET.reshape(4, 5, 2)[:, :3].reshape(-1, 2)], bias=False, threshold=0.0
)
# The authors' settings. Their CPPN's weights start within 3, move by up to 1.5 and have a
# coefficient of 1. Ours has more inputs and a steeper sigmoid, so a third of a weight does as much.
HYPERNEAT_SETTINGS = Config(
    excess_coefficient=2.0,
    disjoint_coefficient=2.0,
    weight_coefficient=3.0,
    threshold=6.0,
    target_species=8,
    threshold_step=0.3,
    mutated_weight_share=0.1,
    redrawn_weight_share=0.0,
    weight_range=1.0,
    perturbation=0.5,
    weight_limit=3.0,
)


def _task(robot: Robot, paper: Config) -> Task:
    return Task(
        deterministic=True,
        needs_memory=False,
        scaled=True,
        paper=paper,
        substrate=SUBSTRATE,
        observation_names=tuple(
            name
            for leg, last in zip(robot.legs, LAST_COLUMN, strict=True)
            for name in (*(f"{leg} {part}" for part in (*JOINTS, "foot")), last)
        ),
        action_names=tuple(f"{leg} {joint}" for leg in robot.legs for joint in JOINTS),
    )


class PublishedQuadruped(Drawn, CompiledMujocoEnv):
    """Walk as far as possible in six seconds (Clune, Beckmann, Ofria and Pennock 2009).

    Observation: a row for each leg, with its three joint angles over pi and its foot's contact. A
    last column holds the torso's roll, pitch and yaw over pi, and a sine clock of `clock` hertz.
    Action: for each leg, its three joints' target angles over pi, held for 0.01 s.

    The episode terminates if anything but a shin touches the ground, or if the joints have reversed
    direction more than 960 times. The return is 2^(d^2), where d is the distance from the start in
    metres; each reward is that step's change in it. With `reward="distance"` the return is d.
    """

    metadata = {"render_modes": ["human", "rgb_array"], "render_fps": 100}  # noqa: RUF012
    drawing = "neat_gym_envs.quadruped.drawing"
    rules = RULES
    reads_contact_forces = False
    robot = PUBLISHED
    task = _task(PUBLISHED, HYPERNEAT_SETTINGS)

    def __init__(
        self, render_mode: str | None = None, *, clock: float = 2.0, reward: str = "fitness"
    ) -> None:
        super().__init__(render_mode)
        if reward not in ("fitness", "distance"):
            raise InputError(f"reward must be 'fitness' or 'distance', got {reward!r}")
        if not isinstance(clock, numbers.Real) or not 0 <= float(clock) <= 25:
            raise InputError(f"clock must be a number of hertz from 0 to 25, got {clock!r}")
        self.clock: float = clock
        self.pays_distance: bool = reward == "distance"
        CompiledMujocoEnv.__init__(self, xml(self.robot), self.robot.substeps)
        self.observation_space = Box(-1.0, 1.0, (4, 5), np.float32)
        self.action_space = Box(-1.0, 1.0, (4, 3), np.float32)

    @property
    def parameters(self) -> ArrayLike:  # type: ignore[override]
        return self.clock, self.pays_distance

    def info(self) -> dict[str, Any]:
        return {"distance": math.hypot(*self.data.qpos[:2])}


class Quadruped(PublishedQuadruped):
    """Version 0 of the task: longer legs, springy motors, and an action every 0.02 s.

    Champions and run folders that were made with it name this class, and need its physics.
    """

    metadata = PublishedQuadruped.metadata | {"render_fps": 50}
    robot = SPRINGY
    task = _task(
        SPRINGY,
        Config(target_species=8, mutated_weight_share=0.3, weight_range=0.3, perturbation=0.5),
    )

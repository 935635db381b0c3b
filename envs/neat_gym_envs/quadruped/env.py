"""The quadruped's walking task as a Gymnasium environment."""

import math
import numbers
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from neat_gym import Config, InputError, Substrate, Task, grid
from neat_gym.errors import import_extra
from neat_gym_envs.quadruped.model import JOINTS, LEGS, SUBSTEPS, xml
from neat_gym_envs.rendering import Drawn

mujoco = import_extra("mujoco", "mujoco")

MAX_REVERSALS = 960
STILL = 0.05
"""Radians a second. Slower than this, a joint has no direction to reverse."""
SHEET = grid(4, 5)
LAST_COLUMN = ("roll", "pitch", "yaw", "clock")


class Quadruped(Drawn):
    """Walk as far as possible in six seconds (Clune, Beckmann, Ofria and Pennock 2009).

    Observation: a row for each leg, with its three joint angles over pi and its foot's contact. A
    last column holds the torso's roll, pitch and yaw over pi, and a sine clock of `clock` hertz.
    Action: for each leg, its three joints' target angles over pi, held for 0.02 s.

    The episode terminates if anything but a shin touches the ground, or if the joints have reversed
    direction more than 960 times. The return is 2^(d^2), where d is the distance from the start in
    metres; each reward is that step's change in it. With `reward="distance"` the return is d.
    """

    metadata = {"render_modes": ["human", "rgb_array"], "render_fps": 50}  # noqa: RUF012
    drawing = "neat_gym_envs.quadruped.drawing"
    task = Task(
        deterministic=True,
        needs_memory=False,
        scaled=True,
        paper=Config(
            target_species=8, mutated_weight_share=0.3, weight_range=0.3, perturbation=0.5
        ),
        # The paper's output sheet is 4 x 5 too, but only these twelve nodes drive anything.
        substrate=Substrate(
            [SHEET, SHEET, SHEET.reshape(4, 5, 2)[:, :3].reshape(-1, 2)], bias=False, threshold=0.0
        ),
        observation_names=tuple(
            name
            for leg, last in zip(LEGS, LAST_COLUMN, strict=True)
            for name in (*(f"{leg} {part}" for part in (*JOINTS, "foot")), last)
        ),
        action_names=tuple(f"{leg} {joint}" for leg in LEGS for joint in JOINTS),
    )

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
        self.model: Any = mujoco.MjModel.from_xml_string(xml())
        self.data: Any = mujoco.MjData(self.model)
        self.observation_space = Box(-1.0, 1.0, (4, 5), np.float32)
        self.action_space = Box(-1.0, 1.0, (4, 3), np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        mujoco.mj_resetData(self.model, self.data)
        mujoco.mj_forward(self.model, self.data)
        self._return = 0.0
        self._reversals = 0
        self._directions = [0.0] * 12
        """Each joint's speed when it last started or reversed. Only the sign matters."""
        observation = self._observe(self.data.qpos.tolist(), self.data.sensordata.tolist())
        return observation, {"distance": 0.0}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        # Plain lists are used where possible: on twelve numbers they are quicker than NumPy.
        targets = np.asarray(action, np.float64).ravel()
        if len(targets) != 12 or not math.isfinite(sum(targets.tolist())):
            raise InputError(f"the action must be 4 x 3 finite numbers, not NaN, got {action!r}")
        np.multiply(targets, math.pi, out=self.data.ctrl)
        mujoco.mj_step(self.model, self.data, SUBSTEPS)
        self._count_reversals()
        pose = self.data.qpos.tolist()
        touch = self.data.sensordata.tolist()

        distance = math.hypot(pose[0], pose[1])
        new_return = distance if self.pays_distance else 2.0 ** min(distance**2, 1000)
        reward = new_return - self._return
        self._return = new_return

        has_fallen = any(touch[4:])  # the first four sensors are the shins'
        terminated = has_fallen or self._reversals > MAX_REVERSALS
        return self._observe(pose, touch), reward, terminated, False, {"distance": distance}

    def _count_reversals(self) -> None:
        directions = self._directions
        joint_speeds = self.data.qvel.tolist()[6:]  # the first six are the torso's
        for joint, speed in enumerate(joint_speeds):
            if speed * directions[joint] <= 0 and not -STILL < speed < STILL:
                if directions[joint] != 0:
                    self._reversals += 1
                directions[joint] = speed

    def _observe(self, pose: list[float], touch: list[float]) -> Any:
        """`pose` is the torso's position, its orientation as a quaternion, and the joint angles."""
        w, x, y, z = pose[3:7]
        roll = math.atan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y))
        pitch = math.asin(max(-1.0, min(1.0, 2 * (w * y - z * x))))
        yaw = math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
        clock = math.sin(math.tau * self.clock * self.data.time)
        last_column = (roll / math.pi, pitch / math.pi, yaw / math.pi, clock)
        angles = [(angle / math.pi + 1) % 2 - 1 for angle in pose[7:]]  # wrapped into [-1, 1)
        cells = []
        for leg in range(4):
            cells += angles[3 * leg : 3 * leg + 3]
            cells.append(1.0 if touch[leg] > 0 else 0.0)
            cells.append(last_column[leg])
        if self.render_mode == "human":
            self.render()
        return np.array(cells, np.float32).reshape(4, 5)

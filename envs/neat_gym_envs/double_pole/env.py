"""The two double pole tasks as Gymnasium environments, with their tests of success."""

import itertools
import math
import numbers
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from neat_gym import Config, InputError
from neat_gym.compiled import CompiledEnv
from neat_gym.task import Task, Trials
from neat_gym_envs.double_pole import physics
from neat_gym_envs.rendering import Drawn

LONG_TEST = 100_000
RANDOM_START_RANGE = 0.05
RANDOM_START_TRIALS = 10
SHOVE = 0.1
"""The change in the cart's velocity, in metres a second."""

# The 625 starts of the generalisation test. The cart's position and velocity and the long pole's
# angle and rate each take five values between minus and plus a range. The short pole is upright.
_FRACTIONS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
_RANGES = np.array([2.16, 1.35, 0.06283152, 0.15009752])
_GRID = np.array(list(itertools.product(_FRACTIONS, repeat=4)))
GENERALISATION_STARTS = np.pad(_GRID * 2 * _RANGES - _RANGES, ((0, 0), (0, 2)))
GRID_AXES = ("cart position (m)", "cart velocity (m/s)", "long pole's angle", "its rate")


class DoublePole(Drawn, CompiledEnv):
    """Balance two poles of different lengths on one cart (Stanley and Miikkulainen 2002, 4.3).

    Action: one number in [-1, 1], a force of up to 10 N held for 0.02 s.
    Observation: x / 4.8, x' / 2, then angle / 0.52 and rate / 2 for the long and the short pole.
    Reward: 1 for each step after which |x| <= 2.4 m and both poles are within 36 degrees of
    upright. The first step after which they are not terminates the episode.

    Solved: 100,000 steps from the usual start.

    Keywords: `start_angle` of the long pole, in degrees; the poles' full lengths in metres and
    masses in kilograms; `random_start`, which moves the cart's and the long pole's position and
    velocity by up to 0.05 each. `gym.make` takes the step limit as `max_episode_steps`.
    """

    metadata = {"render_modes": ["human", "rgb_array"], "render_fps": 50}  # noqa: RUF012
    drawing = "neat_gym_envs.double_pole.drawing"
    physics = physics.WITH_VELOCITIES
    sensors: tuple[str, ...] = ("x", "x'", "long", "long'", "short", "short'")
    paper = Config(synchronous=True, inner_weight_scale=0.5)

    def __init__(
        self,
        render_mode: str | None = None,
        *,
        start_angle: float = 1.0,
        long_length: float = 1.0,
        short_length: float = 0.1,
        long_mass: float = 0.1,
        short_mass: float = 0.01,
        random_start: bool = False,
    ) -> None:
        super().__init__(render_mode)
        if not isinstance(random_start, bool | np.bool_):
            raise InputError(f"random_start must be true or false, got {random_start!r}")
        self.start_angle = _within("start_angle", start_angle, -36, 36)
        self.random_start = random_start
        long_length = _within("long_length", long_length)
        short_length = _within("short_length", short_length)
        self.lengths = (long_length, short_length)
        long_pole = physics.pole_parameters(long_length, _within("long_mass", long_mass))
        short_pole = physics.pole_parameters(short_length, _within("short_mass", short_mass))
        self.parameters = np.array([*long_pole, *short_pole])
        limit = physics.OBSERVATION_LIMIT
        self.observation_space = Box(-limit, limit, (len(self.sensors),), np.float32)
        self.action_space = Box(-1.0, 1.0, (1,), np.float32)

    def start(self) -> ArrayLike:
        state = np.array([0.0, 0.0, math.radians(self.start_angle), 0.0, 0.0, 0.0])
        if self.random_start:
            state[:4] += self.np_random.uniform(-RANDOM_START_RANGE, RANDOM_START_RANGE, 4)
        return state

    def shove(self, direction: int) -> None:
        """Knock the cart to the left (-1) or right (1). The poles lag, as after any push."""
        self.state[1] += direction * SHOVE
        for angle_index, length in zip((2, 4), self.lengths, strict=True):
            cosine = math.cos(self.state[angle_index])
            self.state[angle_index + 1] -= 1.5 * direction * SHOVE * cosine / length

    @property
    def task(self) -> Task:
        starts = RANDOM_START_TRIALS if self.random_start else 1
        return Task(
            success=(
                Trials("balance", LONG_TEST, starts, needed=starts),
                Trials("generalisation", 1000, GENERALISATION_STARTS, needed=0, axes=GRID_AXES),
            ),
            winning_return=LONG_TEST,
            deterministic=not self.random_start,
            needs_memory=False,
            scaled=True,
            paper=self.paper,
            observation_names=self.sensors,
            action_names=("force",),
        )


class DoublePoleNoVelocity(DoublePole):
    """The double pole, observed without velocities: x / 4.8 and the two angles / 0.52.

    The return of t balanced steps is Gruau's damping fitness, 0.1 t / 1000 + 0.9 f. f is 0 before
    step 100, and then 0.75 over the sum of |x| + |x'| + |long angle| + |its rate| in the last 100
    steps. Each reward is that step's change in the fitness. `reward="steps"` pays 1 a step instead.

    Solved: 100,000 steps from the usual start, and 1,000 steps from at least 200 of 625 others.
    """

    sensors = ("x", "long", "short")
    paper = DoublePole.paper | Config(
        population_size=1000,
        weight_coefficient=3.0,
        threshold=4.0,
        add_link_rate=0.3,
        # The paper does not state the rest. They are those of its C++.
        add_node_rate=0.01,
        perturbation=1.8,
        parent_share=0.4,
    )

    def __init__(
        self, render_mode: str | None = None, *, reward: str = "damping", **keywords: Any
    ) -> None:
        super().__init__(render_mode, **keywords)
        if reward not in physics.WITHOUT_VELOCITIES:
            raise InputError(f"reward must be 'damping' or 'steps', got {reward!r}")
        self.physics = physics.WITHOUT_VELOCITIES[reward]

    @property
    def task(self) -> Task:
        task = super().task
        balance, generalisation = task.success
        success = (replace(generalisation, needed=200), balance)  # the cheaper test first
        return replace(task, success=success, winning_return=None, needs_memory=True)


def _within(name: str, value: Any, low: float = 0.001, high: float = 1000) -> float:
    if not isinstance(value, numbers.Real) or not low <= float(value) <= high:
        raise InputError(f"{name} must be a number from {low} to {high}, got {value!r}")
    return float(value)

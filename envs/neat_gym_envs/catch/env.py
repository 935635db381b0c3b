"""A small game that is played from its screen."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from neat_gym_envs.rendering import Drawn

# In pixels.
SIDE = 80
BALL = 4
PADDLE_WIDTH = 16
PADDLE_HEIGHT = 4
SPEED = 4
"""Of the ball and of the paddle. The paddle can reach any ball from any start."""

BACKGROUND = (16, 24, 48)
BALL_COLOUR = (230, 159, 0)
PADDLE_COLOUR = (86, 180, 233)


class Catch(Drawn):
    """A ball falls straight down from a random place, and a paddle starts at another.

    The observation is the 80 x 80 x 3 screen. The actions are left, stay and right. An episode is
    one ball, and pays 1 at its last step if the ball touches the paddle, so a score is the share
    of balls caught.
    """

    metadata = {"render_modes": ["human", "rgb_array"], "render_fps": 15}  # noqa: RUF012
    drawing = "neat_gym_envs.catch.drawing"

    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__(render_mode)
        self.observation_space = Box(0, 255, (SIDE, SIDE, 3), np.uint8)
        self.action_space = Discrete(3)
        self._background = np.full((SIDE, SIDE, 3), BACKGROUND, np.uint8)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.ball_x = int(self.np_random.integers(SIDE - BALL + 1))
        self.ball_y = 0
        self.paddle_x = int(self.np_random.integers(SIDE - PADDLE_WIDTH + 1))
        return self._show(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.paddle_x = min(max(self.paddle_x + SPEED * (int(action) - 1), 0), SIDE - PADDLE_WIDTH)
        self.ball_y += SPEED
        has_landed = self.ball_y + BALL >= SIDE - PADDLE_HEIGHT
        is_caught = has_landed and -BALL < self.ball_x - self.paddle_x < PADDLE_WIDTH
        return self._show(), float(is_caught), has_landed, False, {}

    def screen(self) -> np.ndarray:
        screen = self._background.copy()
        screen[-PADDLE_HEIGHT:, self.paddle_x : self.paddle_x + PADDLE_WIDTH] = PADDLE_COLOUR
        screen[self.ball_y : self.ball_y + BALL, self.ball_x : self.ball_x + BALL] = BALL_COLOUR
        return screen

    def _show(self) -> np.ndarray:
        if self.render_mode == "human":
            self.render()
        return self.screen()

"""The screen that the policy sees, enlarged."""

import pygame

from neat_gym_envs.canvas import Surface
from neat_gym_envs.catch.env import Catch

ZOOM = 4


def draw(env: Catch) -> Surface:
    return pygame.transform.scale_by(
        pygame.surfarray.make_surface(env.screen().swapaxes(0, 1)), ZOOM
    )

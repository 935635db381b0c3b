"""What the drawings share."""

import os
from typing import Any

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")

import numpy as np
import pygame

from neat_gym.view.palette import INK, PAPER

Surface = pygame.Surface


def blank(width: int, height: int) -> Surface:
    surface = Surface((width, height))
    surface.fill(PAPER)
    return surface


def write(
    surface: Surface, text: str, centre: tuple[float, float], size: int, colour: str = INK
) -> None:
    # Fonts are not kept: closing a stock Gymnasium environment quits pygame and frees them.
    pygame.font.init()
    image = pygame.font.Font(None, size).render(text, True, colour)
    surface.blit(image, image.get_rect(center=centre))


def pixels(surface: Surface) -> Any:
    """As Gymnasium wants them: an array of rows, columns and RGB."""
    return np.ascontiguousarray(pygame.surfarray.array3d(surface).swapaxes(0, 1))

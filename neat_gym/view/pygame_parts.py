"""What pygame-ce has built in, made from only what the original pygame has too.

Many environments install the original over it.
"""

import math

import pygame
from pygame._sdl2 import video

OVERSAMPLING = 4
Colour = pygame.Color | str


def smooth_circle(
    surface: pygame.Surface, colour: Colour, centre: tuple[float, float], radius: float
) -> None:
    """It is drawn too large and then shrunk, which smooths its edge."""
    side = 2 * math.ceil(radius) + 2
    corner = [math.floor(place) - side // 2 + 1 for place in centre]
    large = pygame.Surface((side * OVERSAMPLING, side * OVERSAMPLING), pygame.SRCALPHA)
    large.fill((*pygame.Color(colour)[:3], 0))  # transparent black would darken the edge
    middle = (pygame.Vector2(centre) - corner) * OVERSAMPLING
    pygame.draw.circle(large, colour, middle, radius * OVERSAMPLING)
    surface.blit(pygame.transform.smoothscale(large, (side, side)), corner)


class Window:
    """A window of its own. That of `pygame.display` is shared with every environment.

    The viewer opens one, and so does each of our environments in the render mode "human".
    """

    def __init__(self, title: str, size: tuple[int, int]) -> None:
        pygame.display.init()
        self._window = video.Window(title, size)
        self._renderer = video.Renderer(self._window, accelerated=0)

    def show(self, picture: pygame.Surface, title: str | None = None) -> None:
        if title is not None:
            self._window.title = title
        video.Texture.from_surface(self._renderer, picture).draw()
        self._renderer.present()

    def close(self) -> None:
        del self._renderer  # it must go before its window does
        self._window.destroy()

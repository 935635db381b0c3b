"""The robot over a chequered floor, from a camera that follows it. It needs no OpenGL."""

import itertools
from collections.abc import Callable
from functools import partial

import numpy as np
import pygame

from neat_gym._internal.arrays import Floats
from neat_gym_envs.canvas import BLUE, FAINT, INK, ORANGE, Surface, blank
from neat_gym_envs.quadruped.env import Quadruped
from neat_gym_envs.quadruped.model import RADIUS, SEGMENT, TORSO

SIZE, OVERSAMPLING = (480, 320), 2
METRE, TILE = 380 * OVERSAMPLING, 0.25
RIGHT, TOWARD = np.array([0.87, 0.5, 0.0]), np.array([0.46, -0.8, 0.39])
CAMERA = np.array([RIGHT, -np.cross(TOWARD, RIGHT), TOWARD])
SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
FIRST_LEG_GEOM = 2


def draw(env: Quadruped) -> Surface:
    surface = blank(*(side * OVERSAMPLING for side in SIZE))
    centres, frames = env.data.geom_xpos, env.data.geom_xmat.reshape(-1, 3, 3)
    focus = np.array([*centres[1, :2], 0.13])

    def on_screen(points: Floats) -> list[list[float]]:
        return list((METRE * (points - focus) @ CAMERA[:2].T + surface.get_rect().center).tolist())

    def capsule(colour: str, ends: Floats) -> None:
        for centre in on_screen(np.linspace(ends[0], ends[1], 16)):
            pygame.draw.circle(surface, colour, centre, RADIUS * METRE)

    for tile in np.round(focus[:2] / TILE) + list(itertools.product(range(-6, 7), repeat=2)):
        if tile.sum() % 2:
            pygame.draw.polygon(
                surface, FAINT, on_screen(np.pad((tile + SQUARE / 2) * TILE, ((0, 0), (0, 1))))
            )

    legs: list[tuple[float, Callable[[], object]]] = []
    for geom in range(FIRST_LEG_GEOM, len(centres)):
        ends = centres[geom] + np.outer([-0.5, 0.5], SEGMENT * frames[geom][:, 2])
        colour = ORANGE if (geom - FIRST_LEG_GEOM) % 3 == 2 else INK
        legs.append((centres[geom] @ TOWARD, partial(capsule, colour, ends)))
    for _, paint in sorted(legs, key=lambda leg: leg[0]):
        paint()
    for axis, side in itertools.product(range(3), (-1, 1)):
        normal = side * frames[1][:, axis]
        if normal @ TOWARD > 0:
            corners = centres[1] + (np.insert(SQUARE, axis, side, axis=1) * TORSO) @ frames[1].T
            shade = pygame.Color(BLUE).lerp(INK, 0.3 * (1 - normal[2]) - 0.1 * min(normal[0], 0))
            pygame.draw.polygon(surface, shade, on_screen(corners))
    return pygame.transform.smoothscale(surface, SIZE)

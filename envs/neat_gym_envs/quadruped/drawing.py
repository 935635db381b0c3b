"""The robot over a chequered floor, from a camera that follows it. It needs no OpenGL."""

import itertools

import numpy as np
import pygame

from neat_gym._internal.arrays import Floats
from neat_gym.view.palette import BLUE, FAINT, INK, ORANGE
from neat_gym_envs.canvas import Surface, blank
from neat_gym_envs.quadruped.env import PublishedQuadruped
from neat_gym_envs.quadruped.model import RADIUS, SEGMENT, TORSO

SIZE = (480, 320)
OVERSAMPLING = 2
"""The picture is drawn this much too large and then shrunk, which smooths its edges."""
PIXELS_PER_METRE = 380 * OVERSAMPLING
TILE_METRES = 0.25
SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])

# Directions in the world: rightward and downward on the screen, and toward the camera.
RIGHT = np.array([0.87, 0.5, 0.0])
TOWARD = np.array([0.46, -0.8, 0.39])
DOWN = -np.cross(TOWARD, RIGHT)
PROJECTION = np.array([RIGHT, DOWN]).T

# MuJoCo's geoms are the floor, the torso, and then a hip, a thigh and a shin for each leg.
TORSO_GEOM = 1
FIRST_LEG_GEOM = 2


def draw(env: PublishedQuadruped) -> Surface:
    surface = blank(SIZE[0] * OVERSAMPLING, SIZE[1] * OVERSAMPLING)
    centres = env.data.geom_xpos
    rotations = env.data.geom_xmat.reshape(-1, 3, 3)
    focus = np.array([*centres[TORSO_GEOM, :2], 0.13])
    _draw_floor(surface, focus)
    _draw_legs(surface, focus, centres[FIRST_LEG_GEOM:], rotations[FIRST_LEG_GEOM:])
    _draw_torso(surface, focus, centres[TORSO_GEOM], rotations[TORSO_GEOM])
    return pygame.transform.smoothscale(surface, SIZE)


def _on_screen(surface: Surface, focus: Floats, points: Floats) -> list[list[float]]:
    """The pixels of points in the world, with `focus` in the middle of the picture."""
    offsets = PIXELS_PER_METRE * (points - focus) @ PROJECTION
    return list((offsets + surface.get_rect().center).tolist())


def _draw_floor(surface: Surface, focus: Floats) -> None:
    middle_tile = np.round(focus[:2] / TILE_METRES)
    for offset in itertools.product(range(-6, 7), repeat=2):
        tile = middle_tile + offset
        if tile.sum() % 2:
            corners = np.column_stack([(tile + SQUARE / 2) * TILE_METRES, np.zeros(4)])
            pygame.draw.polygon(surface, FAINT, _on_screen(surface, focus, corners))


def _draw_legs(surface: Surface, focus: Floats, centres: Floats, rotations: Floats) -> None:
    """Each segment is a row of circles. The farthest comes first, so nearer ones cover it."""
    for segment in sorted(range(len(centres)), key=lambda segment: centres[segment] @ TOWARD):
        top, bottom = centres[segment] + np.outer([-0.5, 0.5], SEGMENT * rotations[segment][:, 2])
        is_shin = segment % 3 == 2
        colour = ORANGE if is_shin else INK
        for pixel in _on_screen(surface, focus, np.linspace(top, bottom, 16)):
            pygame.draw.circle(surface, colour, pixel, RADIUS * PIXELS_PER_METRE)


def _draw_torso(surface: Surface, focus: Floats, centre: Floats, rotation: Floats) -> None:
    """The faces of the box that are turned toward the camera, shaded by their direction."""
    for axis, side in itertools.product(range(3), (-1, 1)):
        normal = side * rotation[:, axis]
        if normal @ TOWARD > 0:
            corners = centre + (np.insert(SQUARE, axis, side, axis=1) * TORSO) @ rotation.T
            shade = pygame.Color(BLUE).lerp(INK, 0.3 * (1 - normal[2]) - 0.1 * min(normal[0], 0))
            pygame.draw.polygon(surface, shade, _on_screen(surface, focus, corners))

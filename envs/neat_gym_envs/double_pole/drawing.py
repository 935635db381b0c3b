"""The track, the cart and both poles, to scale."""

import pygame

from neat_gym.view.palette import BLUE, FAINT, GREY, INK, ORANGE, PAPER
from neat_gym_envs.canvas import Surface, blank
from neat_gym_envs.double_pole.env import DoublePole
from neat_gym_envs.double_pole.physics import TRACK_LIMIT

SIZE = (720, 240)
OVERSAMPLING = 2
"""The picture is drawn this much too large and then shrunk, which smooths its edges."""

# In metres.
CART_WIDTH = 0.5
CART_HEIGHT = 0.16
WHEEL_RADIUS = 0.045
POLE_WIDTH = 0.045


def draw(env: DoublePole) -> Surface:
    width, height = (side * OVERSAMPLING for side in SIZE)
    surface = blank(width, height)
    metre = min(width / (2 * TRACK_LIMIT + 0.8), height / (max(env.lengths) + 0.7))

    def point(x: float, y: float) -> pygame.Vector2:
        """The pixel for a place in metres from the middle of the track."""
        return pygame.Vector2(width / 2 + x * metre, 0.85 * height - y * metre)

    def box(colour: str, x: float, bottom: float, wide: float, high: float) -> None:
        area = pygame.Rect(point(x - wide / 2, bottom + high), (wide * metre, high * metre))
        pygame.draw.rect(surface, colour, area, border_radius=round(0.025 * metre))

    def pole(colour: str, hinge: pygame.Vector2, angle: float, length: float) -> None:
        along = pygame.Vector2(0, -metre).rotate_rad(angle)
        across = along.rotate(90) * POLE_WIDTH / 2
        tip = hinge + along * length
        corners = [hinge - across, hinge + across, tip + across, tip - across]
        pygame.draw.polygon(surface, colour, corners)
        for end in (hinge, tip):
            pygame.draw.circle(surface, colour, end, POLE_WIDTH / 2 * metre)
        pygame.draw.circle(surface, PAPER, hinge, POLE_WIDTH / 5 * metre)

    for mark in range(-2, 3):
        box(FAINT, mark, -0.12, 0.025, 0.12)
    track_end = TRACK_LIMIT + CART_WIDTH / 2 + 0.025
    box(GREY, 0, -0.025, 2 * track_end, 0.025)

    x = env.state[0]
    box(INK, x, WHEEL_RADIUS, CART_WIDTH, CART_HEIGHT)
    for side in (-1, 1):
        box(GREY, side * track_end, -0.025, 0.05, 0.2)
        axle = point(x + side * 0.16, WHEEL_RADIUS)
        pygame.draw.circle(surface, GREY, axle, WHEEL_RADIUS * metre)

    cart_top = WHEEL_RADIUS + CART_HEIGHT
    pole(BLUE, point(x - 0.1, cart_top), env.state[2], env.lengths[0])
    pole(ORANGE, point(x + 0.1, cart_top), env.state[4], env.lengths[1])
    return pygame.transform.smoothscale(surface, SIZE)

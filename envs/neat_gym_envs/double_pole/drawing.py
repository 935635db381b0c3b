"""The track, the cart and both poles, to scale."""

import pygame

from neat_gym_envs.canvas import BLUE, FAINT, GREY, INK, ORANGE, PAPER, Surface, blank
from neat_gym_envs.double_pole.env import DoublePole
from neat_gym_envs.double_pole.physics import TRACK_LIMIT

SIZE = (720, 240)
OVERSAMPLING = 2
CART_WIDTH, CART_HEIGHT, WHEEL, POLE_WIDTH = 0.5, 0.16, 0.045, 0.045


def draw(env: DoublePole) -> Surface:
    width, height = (side * OVERSAMPLING for side in SIZE)
    surface = blank(width, height)
    metre = min(width / (2 * TRACK_LIMIT + 0.8), height / (max(env.lengths) + 0.7))

    def point(x: float, y: float) -> pygame.Vector2:
        return pygame.Vector2(width / 2 + x * metre, 0.85 * height - y * metre)

    def box(colour: str, x: float, bottom: float, wide: float, high: float) -> None:
        area = pygame.FRect(point(x - wide / 2, bottom + high), (wide * metre, high * metre))
        pygame.draw.rect(surface, colour, area, border_radius=round(0.025 * metre))

    for mark in range(-2, 3):
        box(FAINT, mark, -0.12, 0.025, 0.12)
    stop = TRACK_LIMIT + CART_WIDTH / 2 + 0.025
    box(GREY, 0, -0.025, 2 * stop, 0.025)
    x, deck = env.state[0], WHEEL + CART_HEIGHT
    box(INK, x, WHEEL, CART_WIDTH, CART_HEIGHT)
    for side in (-1, 1):
        box(GREY, side * stop, -0.025, 0.05, 0.2)
        pygame.draw.circle(surface, GREY, point(x + side * 0.16, WHEEL), WHEEL * metre)
    for side, angle, length, colour in zip(
        (-1, 1), env.state[2::2], env.lengths, (BLUE, ORANGE), strict=True
    ):
        hinge, along = point(x + side * 0.1, deck), pygame.Vector2(0, -metre).rotate_rad(angle)
        tip, across = hinge + along * length, along.rotate(90) * POLE_WIDTH / 2
        pygame.draw.polygon(
            surface, colour, [hinge - across, hinge + across, tip + across, tip - across]
        )
        for end in (hinge, tip):
            pygame.draw.circle(surface, colour, end, POLE_WIDTH / 2 * metre)
        pygame.draw.circle(surface, PAPER, hinge, POLE_WIDTH / 5 * metre)
    return pygame.transform.smoothscale(surface, SIZE)

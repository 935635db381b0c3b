"""The picture last answered, with the answer marked; before any answer, the first picture."""

import pygame

from neat_gym.view.palette import BLUE, FAINT, ORANGE
from neat_gym.view.pygame_parts import smooth_circle
from neat_gym_envs.boxes.env import Boxes
from neat_gym_envs.boxes.physics import ANSWER, TRIAL
from neat_gym_envs.canvas import Surface, blank

SIDE = 330


def draw(env: Boxes) -> Surface:
    surface = blank(SIDE + 1, SIDE + 1)
    cell = SIDE // env.size
    last_answered = min(max(int(env.state[TRIAL]) - 1, 0), len(env.trials) - 1)
    centres = env.trials[last_answered].reshape(2, 2).tolist()
    for (x, y), radius in zip(centres, env.radii, strict=True):
        side = (2 * radius + 1) * cell
        pygame.draw.rect(surface, BLUE, ((x - radius) * cell, (y - radius) * cell, side, side))
    for place in range(0, SIDE + 1, cell):
        pygame.draw.line(surface, FAINT, (place, 0), (place, SIDE))
        pygame.draw.line(surface, FAINT, (0, place), (SIDE, place))
    if env.state[ANSWER] >= 0:
        y, x = divmod(env.state[ANSWER], env.size)
        centre = ((x + 0.5) * cell, (y + 0.5) * cell)
        smooth_circle(surface, ORANGE, centre, max(cell / 3, 5))
    return surface

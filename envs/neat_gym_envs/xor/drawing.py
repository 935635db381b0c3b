"""The truth table, with the present pattern marked and the answers so far."""

import pygame

from neat_gym.view.palette import FAINT, GREEN, GREY, RED
from neat_gym_envs.canvas import Surface, blank, write
from neat_gym_envs.xor.env import XOR
from neat_gym_envs.xor.physics import ERRORS, STEPS_LEFT

COLUMNS = {"a": 60, "b": 130, "a xor b": 220, "answer": 330}


def draw(env: XOR) -> Surface:
    surface = blank(400, 300)
    state = env.state
    waiting = state[: max(int(state[STEPS_LEFT]), 0)].tolist()
    for title, x in COLUMNS.items():
        write(surface, title, (x, 36), 28, GREY)
    for pattern in range(4):
        y = 90 + 55 * pattern
        a, b = divmod(pattern, 2)
        if waiting and waiting[0] == pattern:
            pygame.draw.rect(surface, FAINT, (20, y - 25, 360, 48), border_radius=8)
        for value, x in zip((a, b, a ^ b), COLUMNS.values(), strict=False):
            write(surface, str(value), (x, y), 36)
        if pattern not in waiting:
            error = state[ERRORS + pattern]
            answer = f"{abs((a ^ b) - error):.2f}"
            write(surface, answer, (COLUMNS["answer"], y), 36, GREEN if error < 0.5 else RED)
    return surface

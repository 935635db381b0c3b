"""One frame: the environment beside the live network, over a line of status."""

import re

import numpy as np
import pygame

from neat_gym._internal.text import number
from neat_gym.view.diagram import Diagram, diagram
from neat_gym.view.palette import BLUE, FAINT, GREY, INK, PAPER, RED
from neat_gym.view.playback import Playback

WORLD_WIDTH, NETWORK_WIDTH, LEAST_HEIGHT, MOST_HEIGHT, STATUS_HEIGHT = 720, 384, 256, 416, 32
OVERSAMPLING = 2


class Scene:
    def __init__(self, playback: Playback, footer: str = "") -> None:
        pygame.font.init()
        self.playback, self.footer = playback, footer
        self._font, self._small = pygame.font.Font(None, 22), pygame.font.Font(None, 18)
        self._world_size, height = self._fit(self._world())
        self.size = (
            self._world_size[0] + NETWORK_WIDTH,
            height + STATUS_HEIGHT * (2 if footer else 1),
        )
        self._height, task = height, playback.task
        self._diagram = diagram(
            playback.agent.network,
            (NETWORK_WIDTH, height),
            task.observation_names,
            task.action_names,
        )
        self._wires = self._draw_wires(self._diagram)

    def _fit(self, world: pygame.Surface | None) -> tuple[tuple[int, int], int]:
        """The environment's size on show, and the picture's height; even, as video needs."""
        crowded = (
            max(self.playback.agent.network.n_inputs, self.playback.agent.network.n_outputs) > 10
        )
        least = MOST_HEIGHT if crowded else LEAST_HEIGHT
        if world is None:
            return (0, 0), least
        scale = min(WORLD_WIDTH / world.width, MOST_HEIGHT / world.height)
        scale = scale // 1 or scale  # whole multiples stay sharp
        size = (
            max(2, round(world.width * scale / 2) * 2),
            max(2, round(world.height * scale / 2) * 2),
        )
        return size, max(size[1], least)

    def _world(self) -> pygame.Surface | None:
        env = self.playback.env
        if env.render_mode not in ("rgb_array", "ansi"):
            return None
        frame = env.render()
        if isinstance(frame, str):
            return self._typeset(frame)
        return (
            None
            if frame is None
            else pygame.surfarray.make_surface(np.asarray(frame, np.uint8)[..., :3].swapaxes(0, 1))
        )

    def _typeset(self, text: str) -> pygame.Surface:
        """Text on a grid, as a terminal would set it."""
        page = pygame.Surface((WORLD_WIDTH, MOST_HEIGHT))
        page.fill(PAPER)
        for row, line in enumerate(re.sub(r"\x1b\[[\d;]*m", "", text).splitlines()):
            for column, character in enumerate(line):
                page.blit(
                    self._font.render(character.strip("\0"), True, INK),
                    (16 + 12 * column, 16 + 20 * row),
                )
        return page

    def _draw_wires(self, layout: Diagram) -> pygame.Surface:
        large = pygame.Surface((NETWORK_WIDTH * OVERSAMPLING, self._height * OVERSAMPLING))
        large.fill(PAPER)
        thickest = 3.2 if len(layout.lines) < 60 else 1.2
        for line in layout.lines:
            colour = pygame.Color(PAPER).lerp(
                BLUE if line.weight > 0 else RED, 0.3 + 0.7 * line.strength
            )
            width = round(OVERSAMPLING * (0.6 + thickest * line.strength))
            points = (line.points * OVERSAMPLING).tolist()
            for index in range(len(points) - 1):
                if (
                    not line.delayed or index % 2 == len(points) % 2
                ):  # dashes, with the last one drawn
                    pygame.draw.line(large, colour, points[index], points[index + 1], width)
        wires = pygame.transform.smoothscale(large, (NETWORK_WIDTH, self._height))
        for dot in layout.dots:
            label, (x, y) = self._small.render(dot.label, True, INK), dot.place
            side = (
                {"midleft": (x + dot.radius + 6, y)}
                if dot.role == "output"
                else {"midright": (x - dot.radius - 6, y)}
            )
            side = {"midtop": (x, y + dot.radius + 2)} if dot.role == "hidden" else side
            wires.blit(label, label.get_rect(**side))
        caption = self._small.render(layout.caption, True, GREY)
        wires.blit(caption, caption.get_rect(midbottom=(NETWORK_WIDTH / 2, self._height - 2)))
        return wires

    def draw(self, status: str = "") -> pygame.Surface:
        frame, playback, left = pygame.Surface(self.size), self.playback, self._world_size[0]
        frame.fill(PAPER)
        if left and (world := self._world()):
            resize = (
                pygame.transform.scale if world.width <= left + 1 else pygame.transform.smoothscale
            )
            frame.blit(
                resize(world, self._world_size), (0, (self._height - self._world_size[1]) // 2)
            )
        frame.blit(self._wires, (left, 0))
        values = playback.agent.cells[:, 0].clip(-1, 1).tolist()
        for dot in self._diagram.dots:
            centre, value = (dot.place[0] + left, dot.place[1]), values[dot.row]
            pygame.draw.aacircle(frame, INK if dot.radius > 3 else GREY, centre, dot.radius)
            # The root makes small values show: a balanced pole's readings are all near zero.
            lit = pygame.Color(PAPER).lerp(BLUE if value > 0 else RED, abs(value) ** 0.5)
            pygame.draw.aacircle(frame, lit, centre, dot.radius - min(1.3, dot.radius / 4))
        frame.fill(FAINT, (0, self._height, *self.size))
        line = f"step {playback.steps:,}     return {number(playback.total)}     {status}"
        frame.blit(self._font.render(line, True, INK), (12, self._height + 9))
        frame.blit(
            self._small.render(self.footer, True, INK), (12, self._height + STATUS_HEIGHT + 6)
        )
        return frame

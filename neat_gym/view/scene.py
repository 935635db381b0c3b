"""One frame: the environment beside the live network, over a line of status."""

import itertools
import math
import re
import warnings

import numpy as np
import pygame

from neat_gym._internal.arrays import Floats
from neat_gym._internal.text import number
from neat_gym.agent.policy import CENTRE, FACTOR
from neat_gym.view.diagram import Dot, diagram
from neat_gym.view.palette import BLUE, FAINT, GREY, INK, PAPER, RED
from neat_gym.view.panels import Group, groups_of
from neat_gym.view.playback import Playback
from neat_gym.view.pygame_parts import smooth_circle

# In pixels.
MAX_ENV_WIDTH = 720
NETWORK_WIDTH = 384
MIN_HEIGHT = 256
MAX_HEIGHT = 420
STATUS_HEIGHT = 32
SMALLEST_ROUND_RADIUS = 1.0

MANY_NODES = 10
"""A network with more inputs or outputs than this gets the full height."""
WORTH_STAYING_SHARP = 0.75
"""A picture is enlarged by a whole multiple if that keeps this share of the size that would fit."""
OVERSAMPLING = 2
"""Links are drawn this much too large and then shrunk, which smooths their edges."""
TERMINAL_COLOUR = re.compile(r"\x1b\[[\d;]*m")


class Scene:
    """Draws the present step of a playback, in frames that all have the same `size`.

    The window and the recorders each make one, and call `draw` for every frame.
    """

    def __init__(self, playback: Playback, footer: str = "") -> None:
        pygame.font.init()
        self.playback = playback
        self.footer = footer
        self._font = pygame.font.Font(None, 22)
        self._small_font = pygame.font.Font(None, 18)

        network = playback.agent.network
        self._env_size = _fitted_size(self._first_picture())
        is_tall = max(network.n_inputs, network.n_outputs) > MANY_NODES
        self._height = max(self._env_size[1], MAX_HEIGHT if is_tall else MIN_HEIGHT)
        status_lines = 2 if footer else 1
        self.size = (self._env_size[0] + NETWORK_WIDTH, self._height + STATUS_HEIGHT * status_lines)

        task = playback.task
        self._diagram = diagram(
            network,
            (NETWORK_WIDTH, self._height),
            task.observation_names,
            task.action_names,
            groups_of(playback.agent.observations),
        )
        # Links and labels never change, so they are drawn once.
        self._background = self._render_links()
        self._draw_labels(self._background)

    def draw(self, status: str = "") -> pygame.Surface:
        frame = pygame.Surface(self.size)
        frame.fill(PAPER)
        self._draw_env(frame)
        frame.blit(self._background, (self._env_size[0], 0))
        self._draw_panels(frame)
        self._draw_nodes(frame)
        self._draw_status(frame, status)
        return frame

    def _first_picture(self) -> pygame.Surface | None:
        """An environment may lack what it draws with, such as OpenGL. The network still shows."""
        try:
            return self._render_env()
        except Exception as error:
            warnings.warn(
                f"{self.playback.title} cannot draw itself here, so only the network is shown: "
                f"{type(error).__name__}: {error}",
                stacklevel=2,
            )
            return None

    def _render_env(self) -> pygame.Surface | None:
        env = self.playback.env
        if env.render_mode not in ("rgb_array", "ansi"):
            return None
        rendered = env.render()
        if rendered is None:
            return None
        if isinstance(rendered, str):
            return self._render_text(rendered)
        pixels = np.asarray(rendered, np.uint8)[..., :3]
        return pygame.surfarray.make_surface(pixels.swapaxes(0, 1))

    def _render_text(self, text: str) -> pygame.Surface:
        """Text on a grid, as a terminal would show it."""
        page = pygame.Surface((MAX_ENV_WIDTH, MAX_HEIGHT))
        page.fill(PAPER)
        for row, line in enumerate(TERMINAL_COLOUR.sub("", text).splitlines()):
            for column, character in enumerate(line):
                glyph = self._font.render(character.strip("\0"), True, INK)
                page.blit(glyph, (16 + 12 * column, 16 + 20 * row))
        return page

    def _render_links(self) -> pygame.Surface:
        large = pygame.Surface((NETWORK_WIDTH * OVERSAMPLING, self._height * OVERSAMPLING))
        large.fill(PAPER)
        thickest = 1.2 if self._diagram.crowded else 3.2
        for line in self._diagram.lines:
            colour = _tint(line.weight, 0.3 + 0.7 * line.strength)
            if line.is_bundle:
                colour = pygame.Color(PAPER).lerp(GREY, 0.3 + 0.7 * line.strength)
            width = round(OVERSAMPLING * (0.6 + thickest * line.strength))
            segments = list(itertools.pairwise((line.points * OVERSAMPLING).tolist()))
            if line.delayed:
                segments = segments[::-2]  # dashes, counted from the target so that one touches it
            for start, end in segments:
                pygame.draw.line(large, colour, start, end, width)
        return pygame.transform.smoothscale(large, (NETWORK_WIDTH, self._height))

    def _draw_labels(self, surface: pygame.Surface) -> None:
        for dot in self._diagram.dots:
            label = self._small_font.render(dot.label, True, INK)
            surface.blit(label, _label_area(label, dot))
        for group, left, top, width, height in self._diagram.panels:
            label = self._small_font.render(group.label, True, INK)
            area = label.get_rect(midtop=(left + width / 2, top + height + 4))
            surface.blit(label, area.clamp(surface.get_rect()))
        caption = self._small_font.render(self._diagram.caption, True, GREY)
        surface.blit(caption, caption.get_rect(midbottom=(NETWORK_WIDTH / 2, self._height - 2)))

    def _draw_env(self, frame: pygame.Surface) -> None:
        width, height = self._env_size
        picture = self._render_env() if width else None
        if picture is None:
            return
        is_shrunk = picture.get_width() > width + 1
        resize = pygame.transform.smoothscale if is_shrunk else pygame.transform.scale
        frame.blit(resize(picture, self._env_size), (0, (self._height - height) // 2))

    def _draw_panels(self, frame: pygame.Surface) -> None:
        agent = self.playback.agent
        inputs = agent.cells[: 2 * agent.network.n_inputs : 2, 0]
        for group, left, top, width, height in self._diagram.panels:
            area = pygame.Rect(left + self._env_size[0], top, width, height)
            pixels = _panel_pixels(group, inputs, agent.scaling).astype(np.uint8)
            picture = pygame.surfarray.make_surface(pixels.swapaxes(0, 1))
            frame.blit(pygame.transform.scale(picture, area.size), area)
            pygame.draw.rect(frame, GREY, area.inflate(2, 2), 1)

    def _draw_nodes(self, frame: pygame.Surface) -> None:
        values = self.playback.agent.cells[:, 0].clip(-1, 1).tolist()
        for dot in self._diagram.dots:
            centre = (dot.place[0] + self._env_size[0], dot.place[1])
            # The square root makes small values show: a balanced pole's are all near zero.
            value = values[dot.row]
            fill = _tint(value, abs(value) ** 0.5)
            if dot.radius < SMALLEST_ROUND_RADIUS:
                frame.fill(fill, (*centre, 2, 2))
                continue
            smooth_circle(frame, INK if dot.radius > 3 else GREY, centre, dot.radius)
            smooth_circle(frame, fill, centre, dot.radius - min(1.3, dot.radius / 4))

    def _draw_status(self, frame: pygame.Surface, status: str) -> None:
        playback = self.playback
        frame.fill(FAINT, (0, self._height, *self.size))
        line = f"step {playback.steps:,}     return {number(playback.total)}     {status}"
        frame.blit(self._font.render(line, True, INK), (12, self._height + 9))
        footer = self._small_font.render(self.footer, True, INK)
        frame.blit(footer, (12, self._height + STATUS_HEIGHT + 6))


def _fitted_size(picture: pygame.Surface | None) -> tuple[int, int]:
    """The size at which to show the environment. Both sides are even, as video needs."""
    if picture is None:
        return 0, 0
    scale = min(MAX_ENV_WIDTH / picture.get_width(), MAX_HEIGHT / picture.get_height())
    if math.floor(scale) > WORTH_STAYING_SHARP * scale:
        scale = math.floor(scale)
    width, height = (max(2, round(side * scale / 2) * 2) for side in picture.get_size())
    return width, height


def _panel_pixels(group: Group, inputs: Floats, scaling: Floats) -> Floats:
    """An image as it was before scaling. Other inputs get the colours that nodes do."""
    if group.is_image:
        factors = np.where(scaling[FACTOR] == 0, 1.0, scaling[FACTOR])
        levels = group.picture(inputs / factors + scaling[CENTRE])
        levels = levels - min(levels.min(), 0.0)
        return np.asarray(255 * levels / (levels.max() or 1.0) * np.ones(3))
    values = np.nan_to_num(group.picture(inputs)).clip(-1, 1)
    blue, red, paper = (np.array(pygame.Color(colour)[:3]) for colour in (BLUE, RED, PAPER))
    return np.asarray(paper + np.sqrt(np.abs(values)) * (np.where(values > 0, blue, red) - paper))


def _tint(signed: float, amount: float) -> pygame.Color:
    """Blue for a positive number and red for any other, from white at 0 to full colour at 1."""
    return pygame.Color(PAPER).lerp(BLUE if signed > 0 else RED, amount)


def _label_area(label: pygame.Surface, dot: Dot) -> pygame.Rect:
    """Below a hidden node, to the right of an output, and to the left of an input."""
    x, y = dot.place
    if dot.role == "hidden":
        return label.get_rect(midtop=(x, y + dot.radius + 2))
    if dot.role == "output":
        return label.get_rect(midleft=(x + dot.radius + 6, y))
    return label.get_rect(midright=(x - dot.radius - 6, y))

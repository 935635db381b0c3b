"""`watch`: the champion in a window, under the keyboard's control."""

import os
from collections.abc import Mapping
from typing import Any

import pygame

from neat_gym._internal.storage import PathLike
from neat_gym.agent.agent import Agent
from neat_gym.errors import InputError, whole_number
from neat_gym.rollout.factory import EnvLike
from neat_gym.view.playback import Playback, playback
from neat_gym.view.pygame_parts import Window
from neat_gym.view.scene import Scene

KEYS = "space pause     N step     up/down speed     R restart     Q quit"
SHOVE_KEYS = "     left/right shove"
SLOWEST, FASTEST = 1 / 16, 64
FRAME_RATE = 60
FINAL_PAUSE_SECONDS = 1.0
MAX_FRAME_SECONDS = 0.1
"""After a longer delay the episode falls behind, rather than jumping to catch up."""


def watch(
    champion: Agent | PathLike,
    env: EnvLike | None = None,
    *,
    seed: int = 0,
    env_args: Mapping[str, Any] | None = None,
) -> None:
    """Play episode after episode in a window, until it is closed."""
    with playback(champion, env, env_args, whole_number("seed", seed, 0)) as playing:
        _open_display()
        viewer = Viewer(playing)
        try:
            viewer.run()
        finally:  # before the environment closes, which may quit pygame
            viewer.window.close()


def _open_display() -> None:
    try:
        pygame.display.init()
        # With no display, SDL falls back on a driver that shows nothing.
        is_visible = pygame.display.get_driver() not in ("offscreen", "dummy")
        found = is_visible or "SDL_VIDEODRIVER" in os.environ
    except pygame.error:
        found = False
    if not found:
        raise InputError(
            "there is no display to open a window on. Write a file instead, "
            "with --record FILE.gif (neat_gym.record in Python)"
        )


class Viewer:
    """A window that shows a playback in real time and obeys the keys in `KEYS`.

    `watch` makes one and calls `run`, which returns when the user closes it.
    """

    def __init__(self, playing: Playback) -> None:
        self.playing = playing
        self.shove = getattr(playing.env.unwrapped, "shove", None)
        self.scene = Scene(playing, KEYS + SHOVE_KEYS if callable(self.shove) else KEYS)
        self.window = Window(playing.title, self.scene.size)
        self.open = True
        self.paused = False
        self.speed = 1.0
        self._step_fraction = 0.0
        """The part of a step that was due at the last frame, carried over to the next."""
        self._seconds_since_end = 0.0

    def run(self) -> None:
        clock = pygame.time.Clock()
        shown_title = None
        while self.open:
            events = pygame.event.get()
            for event in events:
                if event.type in (pygame.QUIT, pygame.WINDOWCLOSE):
                    self.open = False
                elif event.type == pygame.KEYDOWN:
                    self._press(event.key)
            seconds = min(clock.tick(FRAME_RATE) / 1000, MAX_FRAME_SECONDS)
            if not self.paused:
                self._advance(seconds)
            # The title names the step and the status, so it changes whenever the picture does.
            title = self._title()
            if events or title != shown_title:
                self.window.show(self.scene.draw(self._status()), title)
                shown_title = title

    def _title(self) -> str:
        playing = self.playing
        return f"{playing.title} - seed {playing.seed}, step {playing.steps}, {self._status()}"

    def _status(self) -> str:
        if self.playing.ended:
            return "ended"
        if self.paused:
            return "paused"
        return f"speed x{self.speed:g}"

    def _advance(self, seconds: float) -> None:
        self._seconds_since_end = self._seconds_since_end + seconds if self.playing.ended else 0.0
        if self._seconds_since_end > FINAL_PAUSE_SECONDS:
            self.playing.restart()
        steps_due = self._step_fraction + seconds * self.playing.fps * self.speed
        whole_steps, self._step_fraction = divmod(steps_due, 1)
        for _ in range(int(whole_steps)):
            self.playing.step()

    def _press(self, key: int) -> None:
        match key:
            case pygame.K_q | pygame.K_ESCAPE:
                self.open = False
            case pygame.K_SPACE:
                self.paused = not self.paused
            case pygame.K_n:
                self.paused = True
                self.playing.step()
            case pygame.K_UP:
                self.speed = min(self.speed * 2, FASTEST)
            case pygame.K_DOWN:
                self.speed = max(self.speed / 2, SLOWEST)
            case pygame.K_r:
                self.playing.restart()
            case pygame.K_LEFT | pygame.K_RIGHT if callable(self.shove):
                self.shove(1 if key == pygame.K_RIGHT else -1)

"""`watch`: the champion in a window, under the keyboard's control."""

import os
from collections.abc import Mapping
from typing import Any

import pygame

from neat_gym._internal.storage import PathLike
from neat_gym.agent.agent import Agent
from neat_gym.errors import InputError, whole_number
from neat_gym.rollout.source import EnvLike
from neat_gym.view.playback import Playback, playback
from neat_gym.view.scene import Scene

KEYS = "space pause     N step     up/down speed     R restart     Q quit"
SHOVE_KEYS = "     left/right shove"
SLOWEST, FASTEST = 1 / 16, 64
FRAME_RATE, SECONDS_AT_THE_END = 60, 1.0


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
            viewer.window.destroy()


def _open_display() -> None:
    try:
        pygame.display.init()
        found = (
            pygame.display.get_driver() not in ("offscreen", "dummy")
            or "SDL_VIDEODRIVER" in os.environ
        )
    except pygame.error:
        found = False
    if not found:
        raise InputError(
            "there is no display to open a window on. Write a file instead, "
            "with --record FILE.gif (neat_gym.record in Python)"
        )


class Viewer:
    def __init__(self, playing: Playback) -> None:
        self.playing, self.shove = playing, getattr(playing.env.unwrapped, "shove", None)
        self.scene = Scene(playing, KEYS + SHOVE_KEYS * callable(self.shove))
        self.window = pygame.Window(playing.title, self.scene.size)
        self.open, self.paused, self.speed = True, False, 1.0
        self._steps_due = self._seconds_ended = 0.0

    def run(self) -> None:
        clock, shown = pygame.time.Clock(), None
        while self.open:
            for event in pygame.event.get():
                if event.type in (pygame.QUIT, pygame.WINDOWCLOSE):
                    self.open = False
                elif event.type == pygame.KEYDOWN:
                    self._press(event.key)
                shown = None
            seconds = min(clock.tick(FRAME_RATE) / 1000, 0.1)
            if not self.paused:
                self._advance(seconds)
            state = (
                "ended"
                if self.playing.ended
                else "paused"
                if self.paused
                else f"speed x{self.speed:g}"
            )
            if shown != (shown := (self.playing.seed, self.playing.steps, state)):
                self.window.title = "{} - seed {}, step {}, {}".format(self.playing.title, *shown)
                self.window.get_surface().blit(self.scene.draw(state), (0, 0))
                self.window.flip()

    def _advance(self, seconds: float) -> None:
        self._seconds_ended = self._seconds_ended + seconds if self.playing.ended else 0.0
        if self._seconds_ended > SECONDS_AT_THE_END:
            self.playing.restart()
        steps, self._steps_due = divmod(
            self._steps_due + seconds * self.playing.fps * self.speed, 1
        )
        for _ in range(int(steps)):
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
            case pygame.K_UP | pygame.K_DOWN:
                self.speed = min(
                    max(self.speed * (2 if key == pygame.K_UP else 0.5), SLOWEST), FASTEST
                )
            case pygame.K_r:
                self.playing.restart()
            case pygame.K_LEFT | pygame.K_RIGHT if callable(self.shove):
                self.shove(1 if key == pygame.K_RIGHT else -1)

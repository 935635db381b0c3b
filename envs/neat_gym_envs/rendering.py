"""Gymnasium's `render` and `close`, for environments that draw with pygame."""

import importlib
from typing import TYPE_CHECKING, Any, ClassVar

import gymnasium as gym

from neat_gym import InputError

if TYPE_CHECKING:
    from neat_gym.view.pygame_parts import Window


class Drawn(gym.Env[Any, Any]):
    """The base class of our environments that can be rendered.

    A subclass sets `drawing` to the name of a module whose `draw(env)` returns a surface. That
    module and pygame are imported on first use, so training needs neither.
    """

    drawing: ClassVar[str]
    _window: Window | None = None

    def __init__(self, render_mode: str | None = None) -> None:
        modes = self.metadata["render_modes"]
        if render_mode not in (None, *modes):
            raise InputError(f"render_mode must be None or one of {modes}, got {render_mode!r}")
        self.render_mode = render_mode

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        surface = importlib.import_module(self.drawing).draw(self)
        import pygame

        from neat_gym.view.pygame_parts import Window
        from neat_gym_envs.canvas import pixels

        if self.render_mode == "rgb_array":
            return pixels(surface)
        if self._window is None:
            self._window = Window(type(self).__name__, surface.get_size())
            self._clock = pygame.time.Clock()
        pygame.event.pump()
        self._window.show(surface)
        self._clock.tick(self.metadata["render_fps"])
        return None

    def close(self) -> None:
        if self._window is not None:
            self._window.close()
            self._window = None

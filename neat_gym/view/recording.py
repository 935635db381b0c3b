"""`record`: an episode as a GIF or an MP4, written a frame at a time with no display."""

import base64
import contextlib
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import pygame
from PIL import GifImagePlugin, Image, ImageChops

from neat_gym._internal.storage import PathLike, replacing
from neat_gym.agent.agent import Agent
from neat_gym.errors import InputError, import_extra, whole_number
from neat_gym.rollout.factory import EnvLike
from neat_gym.view.playback import Playback, playback
from neat_gym.view.scene import Scene

DEFAULT_SECONDS = 20
MAX_GIF_FPS = 25
GIF_COLOURS = 128
FINAL_PAUSE_MILLISECONDS = 1000
SILENT_MODES = ("rgb_array", "ansi")
"""The render modes that open no window."""


@dataclass(frozen=True)
class Recording:
    """A GIF or MP4 file, as `record` returns it.

    A notebook calls `_repr_html_` to play it inline.
    """

    path: Path

    def _repr_html_(self) -> str:
        data = base64.b64encode(self.path.read_bytes()).decode()
        if self.path.suffix.lower() == ".gif":
            return f'<img src="data:image/gif;base64,{data}">'
        return f'<video controls loop src="data:video/mp4;base64,{data}"></video>'


def record(
    champion: Agent | PathLike,
    path: PathLike,
    env: EnvLike | None = None,
    *,
    steps: int | None = None,
    seed: int = 0,
    env_args: Mapping[str, Any] | None = None,
) -> Recording:
    """Write one episode, or its first `steps` steps: by default, 20 seconds' worth."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".gif", ".mp4"):
        raise InputError(f"cannot tell what to record from the name {path}: end it in .gif or .mp4")
    if steps is not None:
        steps = whole_number("steps", steps, 1)
    seed = whole_number("seed", seed, 0)
    write = write_gif if suffix == ".gif" else _write_mp4
    with playback(champion, env, env_args, seed, SILENT_MODES) as playing, replacing(path) as file:
        write(file, playing, steps or round(DEFAULT_SECONDS * playing.fps))
    return Recording(Path(path))


def _frames(scene: Scene, steps: int, stride: int) -> Iterator[bytes]:
    """Play the episode, and yield RGB pixels at its start and after every `stride` steps."""
    playing = scene.playback
    while True:
        yield pygame.image.tobytes(scene.draw(), "RGB")
        if playing.ended or playing.steps >= steps:
            return
        for _ in range(min(stride, steps - playing.steps)):
            playing.step()


def write_gif(file: IO[bytes], playing: Playback, steps: int) -> None:
    """Pillow's `save` would hold every frame in memory, so this writes them as they come."""
    scene = Scene(playing)
    stride = math.ceil(playing.fps / MAX_GIF_FPS)
    previous = None
    shown_milliseconds = 0
    for count, pixels in enumerate(_frames(scene, steps, stride), 1):
        frame = Image.frombytes("RGB", scene.size, pixels)
        box = _changed_box(frame, previous)
        patch = _with_palette(frame.crop(box))
        if previous is None:
            header, _ = GifImagePlugin.getheader(patch.copy(), info={"loop": 0})
            file.writelines(header)
        # A GIF counts in hundredths of a second. Each frame makes up for the rounding before it.
        milliseconds = 10 * round(100 * count * stride / playing.fps) - shown_milliseconds
        shown_milliseconds += milliseconds
        if playing.ended:
            milliseconds += FINAL_PAUSE_MILLISECONDS
        file.writelines(
            GifImagePlugin.getdata(patch, box[:2], duration=milliseconds, include_color_table=True)
        )
        previous = frame
    file.write(b";")  # the end of a GIF


def _changed_box(frame: Image.Image, previous: Image.Image | None) -> tuple[int, int, int, int]:
    """The part of the frame that must be written. A GIF frame needs at least one pixel."""
    if previous is None:
        return 0, 0, frame.width, frame.height
    return ImageChops.difference(frame, previous).getbbox() or (0, 0, 1, 1)


def _with_palette(image: Image.Image) -> Image.Image:
    image = image.quantize(GIF_COLOURS, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)
    # Quantising averages the white background with pale edges, which would turn it grey.
    image.putpalette([255 if level >= 250 else level for level in image.getpalette() or ()])
    return image


def _write_mp4(file: IO[bytes], playing: Playback, steps: int) -> None:
    scene = Scene(playing)
    ffmpeg = import_extra("imageio_ffmpeg", "video")
    options = {"fps": playing.fps, "macro_block_size": 2, "output_params": ["-f", "mp4"]}
    url = f"file:{file.name}"  # or ffmpeg would take what comes before any colon for a protocol
    with contextlib.closing(ffmpeg.write_frames(url, scene.size, **options)) as writer:
        writer.send(None)  # starts ffmpeg
        for pixels in _frames(scene, steps, 1):
            writer.send(pixels)

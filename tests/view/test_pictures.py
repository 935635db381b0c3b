import base64
import io
import itertools
import os
import pathlib
import re
import shutil
import subprocess
import tracemalloc

import gymnasium as gym
import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image, ImageSequence

import neat_gym
import neat_gym_envs
from neat_gym import plots
from neat_gym.task import Trials
from neat_gym.view.diagram import diagram
from neat_gym.view.panels import groups_of
from neat_gym.view.playback import playback
from neat_gym.view.scene import Scene, pygame
from support import BLIND_POLES, FIXTURES, XOR, Match, drift, drifting


def test_a_gif_holds_the_episode_frame_by_frame(tmp_path):
    recording = neat_gym.record(FIXTURES / "poles.json", tmp_path / "a.gif", steps=40)
    gif = Image.open(recording.path)
    assert (gif.n_frames, gif.info["duration"], gif.info["loop"]) == (21, 40, 0)
    gif.seek(20)
    with playback(FIXTURES / "poles.json", None, None, 0) as playing:
        for _ in range(40):
            playing.step()
        expected = pygame.surfarray.array3d(Scene(playing).draw()).swapaxes(0, 1)
    assert np.abs(np.array(gif.convert("RGB"), int) - expected).mean() < 2  # 128 colours
    assert recording._repr_html_().startswith('<img src="data:image/gif')


def test_a_100000_step_episode_is_recorded_for_20_seconds_in_little_memory(tmp_path):
    neat_gym.record(FIXTURES / "poles.json", tmp_path / "a.mp4", steps=1)
    tracemalloc.start()
    neat_gym.record(FIXTURES / "poles.json", tmp_path / "a.mp4")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert imageio_ffmpeg.count_frames_and_secs(tmp_path / "a.mp4")[0] == 1001 and peak < 30e6
    assert [file.name for file in tmp_path.iterdir()] == ["a.mp4"]


class Talkative(Match):
    metadata = {"render_modes": ["ansi"]}  # noqa: RUF012

    def render(self):
        return f"\x1b[31mstep\x1b[0m {self.steps}\n"


@pytest.mark.parametrize(
    "env", ["FrozenLake-v1", lambda: gym.make("CartPole-v1"), Talkative, Match]
)
def test_any_environment_can_be_recorded(env, tmp_path):
    agent = neat_gym.train(env, seed=0, max_evaluations=1).agent
    gif = Image.open(neat_gym.record(agent, tmp_path / "a.gif", env, steps=3).path)
    assert gif.n_frames > 1 and (gif.width > 400) == (env is not Match)


def test_the_diagram_shows_every_live_part_and_lights_the_right_nodes():
    network = drift(drifting(0, recurrent=True), 25).ask()[0]
    layout, genome = diagram(network, (600, 400), ["a", "b", "c"]), network.genome
    assert len(layout.lines) == genome.n_links
    assert sum(dot.role == "hidden" for dot in layout.dots) == genome.n_hidden > 0
    assert (
        sum(line.delayed for line in layout.lines) == sum(link.delayed for link in genome.links) > 0
    )
    agent = neat_gym.Agent(
        network, gym.spaces.Box(-1, 1, (3,)), gym.spaces.Box(-1, 1, (2,), np.float64)
    )
    action = agent.act([0.1, 0.2, 0.3])
    lit = {dot.label: agent.cells[dot.row, 0] for dot in layout.dots if dot.label}
    assert lit == {"a": 0.1, "b": 0.2, "c": 0.3, "bias": 1, "out 0": action[0], "out 1": action[1]}
    assert all(0 < dot.place[0] < 600 and 0 < dot.place[1] < 400 for dot in layout.dots)


@pytest.mark.parametrize("evaluations", [1, 3000])
def test_plots_are_figures_that_show_in_a_notebook(evaluations):
    result = neat_gym.train(XOR, seed=0, preset="paper", max_evaluations=evaluations)
    figures = [
        plots.fitness(result),
        plots.species(result),
        plots.growth(result),
        result.agent.network.plot(),
        plots.network(result.agent, ["$\\bad{$", "b"]),
    ]
    assert all(
        np.array(Image.open(io.BytesIO(figure._repr_png_()))).std() > 0 for figure in figures
    )
    assert figures[0].axes[0].lines[1].get_ydata().tolist() == [
        record["best"] for record in result.history
    ]


def test_the_map_of_starts_agrees_with_the_test():
    passed = (
        neat_gym.evaluate(FIXTURES / "blind_poles.json", episodes=1).checks["generalisation"].passed
    )
    lasted, won = plots.starts(FIXTURES / "blind_poles.json").axes[0].collections
    assert (lasted.get_array().count(), won.get_array().count()) == (625, passed)


class Ledge(gym.Env):
    """Ends at the second step if the start's numbers add up to more than zero."""

    observation_space = gym.spaces.Box(-1, 1, (1,))
    action_space = gym.spaces.Discrete(2)

    def __init__(self, n_axes, values):
        starts = np.array(list(itertools.product(*values)), float)
        grid = Trials("grid", 5, starts, needed=0, axes=("a", "b", "c", "d")[:n_axes])
        self.task = neat_gym.Task(success=(grid,))

    def reset(self, *, seed=None, options=None):
        self.falls = options is not None and sum(options["state"]) > 0
        self.steps = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        return np.zeros(1, np.float32), 1.0, bool(self.falls and self.steps == 2), False, {}


def map_of(n_axes, values):
    """The map's axes, and its cells from the top: # is passed, a number is the steps lasted."""
    network = neat_gym.Population(1, 1, seed=0).ask()[0]
    agent = neat_gym.Agent(network, Ledge.observation_space, Ledge.action_space)
    figure = plots.starts(agent, Ledge, {"n_axes": n_axes, "values": values})
    assert figure._repr_png_()
    lasted, passed = (mesh.get_array()[::-1] for mesh in figure.axes[0].collections)
    cells = np.where(passed.filled(0), "#", lasted.filled(0).astype(int).astype(str))
    return figure.axes[0], ["".join(row).replace("0", " ") for row in cells]


@pytest.mark.parametrize(
    ("n_axes", "values", "cells"),
    [
        (1, [[1, -1, 0]], ["##2"]),
        (2, [[-1, 0, 1], [0, 1]], ["#22", "##2"]),
        (3, [[-1, 0], [0, 1], [0, 1]], ["#2 22", "     ", "## #2"]),
        (4, [[-1, 0], [0], [0, 1], [0, 1]], ["#2 22", "## #2"]),
        (1, [[-1, 0, 1], [1, 0]], ["#22"]),
    ],
)
def test_a_grid_of_starts_is_mapped_over_one_to_four_axes(n_axes, values, cells):
    axes, found = map_of(n_axes, values)
    assert found == cells
    assert axes.get_xlabel().startswith("a")
    assert axes.get_ylabel() == ("b" if n_axes > 1 else "")


def test_a_fine_grid_of_starts_has_few_ticks_and_they_differ():
    axes, _ = map_of(1, [np.linspace(0.001, 0.002, 101).tolist()])
    labels = [label.get_text() for label in axes.get_xticklabels()]
    assert 3 < len(set(labels)) == len(labels) < 10


def test_starts_with_fewer_numbers_than_axes_are_no_grid():
    with pytest.raises(neat_gym.InputError, match="no grid of test starts"):
        map_of(2, [[0, 1]])


def described_images(page):
    found = re.findall(r'alt="([^"]*)" src="data:image/\w+;base64,([^"]*)"', page)
    return {name for name, data in found if Image.open(io.BytesIO(base64.b64decode(data))).width}


def test_a_report_can_be_made_while_the_run_is_going(tmp_path):
    pages = []

    def look(record):
        if record["generation"] == 2:
            pages.append(neat_gym.report(tmp_path).read_text())

    neat_gym.train(BLIND_POLES, seed=0, out=tmp_path, callback=look, max_evaluations=30)
    assert "In progress" in pages[0]
    assert described_images(pages[0]) == {
        "the champion playing",
        "the network",
        "the test starts",
        "fitness",
        "species",
        "growth",
    }


def test_a_hyperneat_report_shows_the_painted_weights(tmp_path):
    neat_gym.train(
        "NeatGym/Boxes-v0", seed=0, encoding="hyperneat", out=tmp_path, max_evaluations=1
    )
    assert {"the painted weights", "the CPPN that paints them"} < described_images(
        neat_gym.report(tmp_path).read_text()
    )


def test_a_browser_shows_the_report_offline_with_users_names_as_text(tmp_path):
    browser = shutil.which("chromium") or pytest.skip("needs chromium")

    def make():
        return Match()

    make.__name__ = "<i>mine</i> & <script>document.title = 'ran'</script>"
    neat_gym.train(make, seed=0, out=tmp_path, max_evaluations=20)
    flags = [
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        browser,
        *flags,
        f"--screenshot={tmp_path / 'page.png'}",
        "--window-size=1100,1400",
        "--dump-dom",
        neat_gym.report(tmp_path).as_uri(),
    ]
    page = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    assert "<h1>&lt;i&gt;mine&lt;/i&gt; &amp; &lt;script&gt;" in page and "<script" not in page
    assert "name it again with --env" in page and not re.search("https?:", page)
    pixels = np.array(Image.open(tmp_path / "page.png").convert("RGB"))
    assert (pixels == (0, 0x72, 0xB2)).all(axis=2).sum() > 5000  # the species plot's first colour


@pytest.mark.parametrize("fps", [7, 30, 60, 125])
def test_a_gif_plays_at_true_speed(fps, tmp_path):
    class Timed(Match):
        metadata = {"render_fps": fps}  # noqa: RUF012

    agent = neat_gym.train(Match, seed=0, max_evaluations=1).agent
    options = {"steps": 30, "env_args": {"length": 99}}
    gif = Image.open(neat_gym.record(agent, tmp_path / "a.gif", Timed, **options).path)
    durations = [frame.info["duration"] for frame in ImageSequence.Iterator(gif)]
    assert sum(durations[:-1]) == pytest.approx(30_000 / fps, abs=5)


@pytest.mark.parametrize("name", ["run-12:30.mp4", "-y 100%d.mp4", "é" * 125 + ".mp4"])
def test_any_file_name_records(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    neat_gym.record(FIXTURES / "poles.json", name, steps=2)
    assert imageio_ffmpeg.count_frames_and_secs(tmp_path / name)[0] == 3


class SmallScreen(gym.Env):
    """Shows a red square on black, in the screen's top left quarter."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    observation_space = gym.spaces.Dict(
        {
            "memory": gym.spaces.Box(0, 255, (128,), np.uint8),
            "screen": gym.spaces.Box(0, 255, (210, 160, 3), np.uint8),
        }
    )
    action_space = gym.spaces.Discrete(4)

    def render(self):
        screen = np.zeros((210, 160, 3), np.uint8)
        screen[:100, :80, 0] = 255
        return screen

    def reset(self, *, seed=None, options=None):
        return {"memory": np.arange(128, dtype=np.uint8), "screen": self.render()}, {}

    def step(self, action):
        return self.reset()[0], 0.0, True, False, {}


@pytest.mark.parametrize("encoding", ["direct", "hyperneat"])
def test_many_inputs_are_grouped_and_an_image_is_shown_as_one(encoding):
    options = {"max_evaluations": 1, "score_episodes": 1, "encoding": encoding}
    agent = neat_gym.train(SmallScreen, seed=0, **options).agent
    layout = diagram(agent.network, (384, 420), groups=groups_of(agent.observations))
    assert [panel.group.label for panel in layout.panels] == ["memory 128", "screen 21x16x3"]
    assert len(layout.dots) < 20 and len(layout.lines) < 60
    assert len(plots.network(agent).axes[0].images) == 2

    with playback(agent, SmallScreen, None, 0) as playing:
        playing.step()
        frame = Scene(playing).draw()
    assert frame.get_width() == 320 + 384  # the screen is doubled
    _, left, top, width, height = layout.panels[1]
    for share, colour in ((0.25, (255, 0, 0)), (0.75, (0, 0, 0))):
        place = (int(320 + left + share * width), int(top + share * height))
        assert frame.get_at(place)[:3] == pytest.approx(colour, abs=1)


def test_nothing_is_used_that_only_pygame_ce_has():
    """The original pygame has no wheel for our Pythons, so the tests cannot install it."""
    root = pathlib.Path(neat_gym.__file__).parent
    files = [*root.glob("view/*.py"), *pathlib.Path(neat_gym_envs.__file__).parent.rglob("*.py")]
    only_in_ce = r"aacircle|FRect|frect|pygame\.Window|(picture|surface|frame|label)\.(width|size)"
    pygames = [file for file in files if "import pygame\n" in file.read_text()]
    own = [file for file in pygames if file.name != "recording.py"]  # whose frames are Pillow's
    assert len(own) > 5 and not [file for file in own if re.search(only_in_ce, file.read_text())]


def test_an_environment_that_cannot_draw_still_gets_a_report(tmp_path):
    class Blind(Talkative):
        def render(self):
            raise RuntimeError("no OpenGL")

    neat_gym.train(Blind, seed=0, max_evaluations=1, out=tmp_path)
    with pytest.warns(UserWarning, match="only the network is shown: RuntimeError: no OpenGL"):
        assert "the champion playing" in neat_gym.report(tmp_path, Blind).read_text()

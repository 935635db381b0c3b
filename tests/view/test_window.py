import os
import re
import shutil
import subprocess

import pytest

from support import COMMAND, FIXTURES, wait_for

SCREENLESS = {
    key: value
    for key, value in os.environ.items()
    if key not in ("SDL_VIDEODRIVER", "DISPLAY", "WAYLAND_DISPLAY")
}
WATCH = [*COMMAND, "watch", FIXTURES / "poles.json"]


@pytest.fixture
def screen():
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")
    with subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset"],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as server:
        yield SCREENLESS | {"DISPLAY": f":{server.stdout.readline().strip()}"}
        server.terminate()


def test_the_keys_work_in_a_real_window(screen):
    def xdotool(*arguments):
        return subprocess.run(
            ["xdotool", *arguments], env=screen, capture_output=True, text=True
        ).stdout.strip()

    def window():
        """Looked up each time, since SDL may replace its window when it first draws."""
        return xdotool("getmouselocation").rpartition("window:")[2]

    def shows(pattern):
        return wait_for(lambda: re.search(pattern, xdotool("getwindowname", window())))

    with subprocess.Popen(WATCH, env=screen) as watching:
        try:
            shows(r"DoublePole.*step [1-9]\d*, speed x1$")
            xdotool("windowfocus", "--sync", window())
            # One key at a time: X reads a quick second press of a key as auto-repeat.
            for key, title in [
                ("Up", "speed x2$"),
                ("Up", "speed x4$"),
                ("Down", "speed x2$"),
                ("space", "paused"),
                ("r", "seed 1, step 0, paused"),
                ("n", "seed 1, step 1, paused"),
                ("n", "seed 1, step 2, paused"),
            ]:
                xdotool("key", key)
                shows(title)
            xdotool("key", "--delay", "30", *["Right", "n"] * 20)
            shows("seed 1, .*ended")  # unshoved, it balances for 100,000 steps
            xdotool("key", "q")
            assert watching.wait(60) == 0
        finally:
            watching.kill()


def test_with_no_display_it_points_to_record():
    done = subprocess.run(WATCH, env=SCREENLESS, capture_output=True, text=True, timeout=120)
    assert done.returncode == 2 and "no display" in done.stderr and "--record" in done.stderr

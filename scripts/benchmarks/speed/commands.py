"""The command line, each command as a whole process."""

import os
import statistics
import subprocess
import sys
import tempfile

from stopwatch import POLES, SEED, seconds, section


@section("Whole process", "Seconds")
def commands():
    with tempfile.TemporaryDirectory() as folder:

        def run(line):
            command = [sys.executable, "-m", "neat_gym", *line.split()]
            environment = os.environ | {"NEAT_GYM_CACHE": folder}
            return seconds(
                subprocess.run,
                command,
                cwd=folder,
                env=environment,
                check=True,
                capture_output=True,
            )

        train = f"train {POLES} --seed {SEED} --out run --overwrite"
        for preset in ("", " --preset paper"):
            yield f"`train {POLES}{preset}`, compiling what it lacks", run(train + preset)
            yield "The same, compiled", statistics.median(run(train + preset) for _ in range(3))
        for line in (
            "--help",
            "evaluate run --episodes 1",
            "resume run",
            "export run policy.py",
            "report run",
        ):
            yield f"`{line}`", statistics.median(run(line) for _ in range(3))

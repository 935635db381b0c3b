"""Checkpoints, saved networks, reports and exports."""

import contextlib
import random
import statistics
import tempfile
from pathlib import Path

import peer
from ask_tell import Case
from stopwatch import NEVER, SEED, XOR, seconds, section

import neat_gym
from neat_gym import Population
from neat_gym._internal.text import number


def milliseconds(function, *arguments):
    times = []
    while len(times) < 9 and sum(times) < 1:
        times.append(seconds(function, *arguments))
    return 1e3 * statistics.median(times)


@section("Milliseconds, and neat-python's", "Save a population", "Load it", "Save a network")
def checkpoints():
    for case in (
        Case(size=50),
        Case(size=10_000),
        Case(8, 4, recurrent=True),
        Case(1000, 5, size=50),
    ):
        ours = case.population("paper")
        case.all_at_once(ours)
        settings = peer.config(*case[:2], case.size, case.recurrent)
        theirs = peer.evolve(settings, lambda _: random.random(), 1, case.generations)[0]
        their_best = peer.network(theirs.best_genome, settings)
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            pairs = [
                ((ours.save, "ours"), (peer.save, theirs, "theirs")),
                ((Population.load, "ours"), (peer.load, "theirs")),
                ((ours.best.save, "best"), (peer.export, their_best, "their_best")),
            ]
            cells = [[number(milliseconds(*call)) for call in pair] for pair in pairs]
        yield str(case), *(f"{mine} ({other})" for mine, other in cells)


@section(
    "Run folder: seconds",
    "Train",
    "Train and save",
    "Resume",
    "Report",
    "Export .py",
    "Export .onnx",
)
def files():
    for generations in (10, 10_000):
        options = {
            "seed": SEED,
            "preset": "paper",
            "target": NEVER,
            "max_evaluations": 150 * generations,
        }
        with tempfile.TemporaryDirectory() as out:
            # Imports are paid once a process, and `commands` times those.
            neat_gym.train(XOR, out=f"{out}/warm", **options | {"max_evaluations": 300})
            neat_gym.report(f"{out}/warm")
            neat_gym.export(f"{out}/warm", f"{out}/warm.onnx")
            yield (
                f"XOR, {generations:,} generations",
                seconds(neat_gym.train, XOR, **options),
                seconds(neat_gym.train, XOR, out=out, **options),
                seconds(neat_gym.resume, out),
                seconds(neat_gym.report, out),
                *(
                    seconds(neat_gym.export, out, Path(out) / name)
                    for name in ("policy.py", "policy.onnx")
                ),
            )

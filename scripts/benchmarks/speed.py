"""Times each feature through the interfaces that users call. Prints a Markdown table a section."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
import tracemalloc
from pathlib import Path

import gymnasium as gym
import numpy as np
import peer

import neat_gym
from neat_gym import Config, Population, Substrate, grid
from neat_gym.rollout.arena import Arena
from neat_gym.rollout.episodes import Batch, Start
from neat_gym.rollout.source import Source
from neat_gym.text import number

SEED = 10_000
XOR, POLES, BLIND = (f"NeatGym/{name}-v0" for name in ("XOR", "DoublePole", "DoublePoleNoVelocity"))
CLASSIC = ("CartPole-v1", "Pendulum-v1", "Acrobot-v1", "MountainCar-v0", "MountainCarContinuous-v0")
NEVER = 1e18
SECTIONS = {}


def section(*titles):
    def register(function):
        SECTIONS[function.__name__] = function, titles
        return function

    return register


def seconds(function, *arguments, **keywords):
    began = time.perf_counter()
    function(*arguments, **keywords)
    return time.perf_counter() - began


def microseconds(function):
    count = max(1, int(0.02 / max(seconds(function), seconds(function), 1e-6)))
    return 1e6 * min(timeit.repeat(function, number=count, repeat=5)) / count


def rate(result, key, skip=1):
    """Per second, after the first generations, which load kernels and start workers."""
    first, last = result.history[skip], result.history[-1]
    return (last[key] - first[key]) / (last["seconds"] - first["seconds"])


@section("Task", "Search", "Runs", "Median ms a run, one thread", "All cores")
def solving():
    for task, runs in ((XOR, 100), (POLES, 120), (BLIND, 20), (BLIND, 40)):
        for preset in ("paper", None):
            neat_gym.train(task, seed=0, preset=preset)
            medians = [
                1e3
                * statistics.median(
                    seconds(neat_gym.train, task, seed=SEED + run, preset=preset, workers=workers)
                    for run in range(runs)
                )
                for workers in (1, None)
            ]
            yield task, preset or "adaptive", runs, *medians


@section("Double pole, one core", "Hidden nodes", "Million steps/s")
def lanes():
    champions = [neat_gym.train(POLES, seed=SEED + run, preset="paper").agent for run in range(30)]
    with Arena(Source(POLES), workers=1) as arena:
        for hidden, agent in sorted({agent.genome.n_hidden: agent for agent in champions}.items())[
            :4:3
        ]:
            for width in (32, 8, 1):
                batch = Batch(agent.network.as_batch(), agent.scaling, (Start(0),) * width, 100_000)
                yield (
                    f"{width} lanes",
                    hidden,
                    width * 0.1 / min(seconds(arena.play, batch) for _ in range(3)),
                )


@section("`train`", "neat-python", "One core", "Ratio", "All cores", "Ratio")
def training():
    def row(title, theirs, key, task, **options):
        results = (
            neat_gym.train(task, seed=SEED, target=NEVER, workers=count, **options)
            for count in (1, None)
        )
        one, every = (rate(result, key) for result in results)
        return title, theirs, one, one / theirs, every, every / theirs

    for size in (150, 10_000):
        # The same number of generations on both sides, since genomes grow as a run goes on.
        population, theirs = peer.evolve(peer.config(2, 1, size), peer.xor_fitness, 1.5)
        options = {
            "config": Config(population_size=size),
            "max_evaluations": size * max(population.generation, 3),
        }
        yield row(
            f"XOR, 2002 algorithm, population {size:,}: genomes/s",
            theirs,
            "evaluations",
            XOR,
            preset="paper",
            **options,
        )
    for name in CLASSIC:
        yield row(f"{name}: steps/s", peer.steps_per_second(name, 1), "steps", name, max_seconds=1)


def replay_rate(name, agent, duration):
    """The bare environment's steps/s, on the actions that `agent` takes in it."""
    env, episodes = gym.make(name), []
    while sum(map(len, episodes)) < 3000:
        observation, ended = env.reset(seed=len(episodes))[0], False
        episodes.append([])
        while not ended:
            episodes[-1].append(agent.act(observation))
            observation, _, *endings, _ = env.step(episodes[-1][-1])
            ended = any(endings)
    began, steps = time.perf_counter(), 0
    while time.perf_counter() < began + duration:
        for seed, actions in enumerate(episodes):
            env.reset(seed=seed)
            for action in actions:
                env.step(action)
            steps += len(actions)
    return steps / (time.perf_counter() - began)


@section("Steps/s", "Bare environment", "One worker", "Share of bare", "Two workers", "Times one")
def workers():
    for name, evaluations in (("LunarLander-v3", 900), ("Hopper-v5", 200)):
        results = [
            neat_gym.train(
                name, seed=SEED, target=NEVER, workers=count, max_evaluations=evaluations
            )
            for count in (1, 2)
        ]
        one, two = (rate(result, "steps") for result in results)
        bare = replay_rate(name, results[0].agent, 2)
        yield name, bare, one, one / bare, two, two / one


def ask_tell_rate(n_inputs, n_outputs, size, preset, recurrent):
    population = Population(
        n_inputs,
        n_outputs,
        seed=SEED,
        preset=preset,
        config=Config(population_size=size, recurrent=recurrent),
    )
    cases = np.random.default_rng(0).uniform(-1, 1, (4, n_inputs))

    def generation():
        networks = population.ask()
        population.tell(sum(networks(np.tile(case, (size, 1)))[:, 0] * case[0] for case in cases))

    generation()
    times = []
    while len(times) < 30 and sum(times) < 2:
        times.append(seconds(generation))
    return len(times) * size / sum(times), cases


@section(
    "Ask and tell, four cases: genomes/s",
    "2002 algorithm",
    "Adaptive",
    "neat-python",
    "Least ratio",
)
def ask_tell():
    for n_inputs, n_outputs, size, recurrent in [
        (2, 1, 50, False),
        (2, 1, 1000, False),
        (2, 1, 10_000, False),
        (2, 1, 100_000, False),
        (8, 4, 150, True),
        (100, 5, 150, False),
        (1000, 5, 150, False),
    ]:
        (paper, cases), (adaptive, _) = (
            ask_tell_rate(n_inputs, n_outputs, size, preset, recurrent)
            for preset in ("paper", None)
        )
        rows = cases.tolist()
        theirs = peer.evolve(
            peer.config(n_inputs, n_outputs, size, recurrent),
            lambda net, rows=rows: sum(net.activate(row)[0] * row[0] for row in rows),
            0.5,
        )[1]
        yield (
            f"{n_inputs} x {n_outputs}, population {size:,}{', recurrent' * recurrent}",
            paper,
            adaptive,
            theirs,
            min(paper, adaptive) / theirs,
        )


@section("Microseconds", "`Agent.act`", "`network(x)`", "`networks(xs)`, a row", "neat-python")
def acting():
    for n_inputs, n_outputs in ((4, 1), (100, 5), (1000, 5)):
        networks, x = (
            Population(n_inputs, n_outputs, seed=SEED, preset="paper").ask(),
            np.ones(n_inputs, np.float32),
        )
        agent = neat_gym.Agent(
            networks[0], gym.spaces.Box(-1, 1, (n_inputs,)), gym.spaces.Box(-1, 1, (n_outputs,))
        )
        settings, xs, listed = (
            peer.config(n_inputs, n_outputs, 2),
            np.ones((150, n_inputs)),
            x.tolist(),
        )
        theirs = peer.network(
            next(iter(peer.neat.Population(settings).population.values())), settings
        )
        calls = [
            (agent.act, x, 1),
            (networks[0], x, 1),
            (networks, xs, 150),
            (theirs.activate, listed, 1),
        ]
        yield (
            f"{n_inputs} x {n_outputs}",
            *(
                microseconds(lambda call=call, given=given: call(given)) / rows
                for call, given, rows in calls
            ),
        )


def peak_megabytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


@section("Large cases", "Seconds", "Peak MB allocated")
def large():
    humanoid, rng = Population(348, 17, seed=SEED), np.random.default_rng(0)
    champion = neat_gym.train(
        "NeatGym/Boxes-v0",
        seed=SEED,
        preset="paper",
        encoding="hyperneat",
        target=NEVER,
        max_evaluations=10_000,
    ).agent
    big = gym.make("NeatGym/Boxes-v0", size=55)
    cases = {
        "A generation of 348 x 17 networks, adaptive": lambda: humanoid.tell(
            rng.random(len(humanoid.ask().wiring.networks))
        ),
        "Three generations of 100,000 on double pole": lambda: neat_gym.train(
            POLES,
            seed=SEED,
            preset="paper",
            config=Config(population_size=100_000),
            env_args={"max_episode_steps": 1000},
            target=NEVER,
            max_evaluations=300_000,
        ),
        "Repainting at 55 x 55": lambda: champion.repainted(big),
    }
    for title, function in cases.items():
        peak = peak_megabytes(function)
        yield title, seconds(function), peak


@section("HyperNEAT", "neat-gym", "neat-python", "Ratio")
def hyperneat():
    result = neat_gym.train(
        "NeatGym/Boxes-v0",
        seed=SEED,
        preset="paper",
        encoding="hyperneat",
        target=NEVER,
        workers=1,
        max_evaluations=30_000,
    )
    yield "Seconds for 300 generations of boxes, one core", result.seconds, "-", "-"
    genome, substrate = result.agent.genome, Substrate([grid(11, 11)] * 2, bias=False)
    networks = Population(
        121,
        121,
        seed=SEED,
        preset="paper",
        encoding="hyperneat",
        substrate=substrate,
        start_from=genome,
        config=Config(population_size=100),
    ).ask()
    ours = (
        1e3
        * microseconds(lambda: networks.encoding.decode(networks.genomes))
        / 100
        / substrate.n_weights
    )
    same = peer.same_network(genome)
    theirs = 1e3 * microseconds(lambda: same.activate([0.2, -0.4, 0.6, 0.0, 0.4, 0.4, 1.0]))
    yield (
        f"Nanoseconds a weight, CPPN of {genome.n_hidden} hidden nodes and {genome.n_links} links",
        ours,
        theirs,
        theirs / ours,
    )

    import mujoco

    inside, step = [], mujoco.mj_step
    mujoco.mj_step = lambda *arguments: inside.append(seconds(step, *arguments))
    result = neat_gym.train(
        "NeatGym/Quadruped-v0",
        seed=SEED,
        preset="paper",
        encoding="hyperneat",
        workers=1,
        max_evaluations=3000,
    )
    mujoco.mj_step = step
    yield "Share of a quadruped run inside MuJoCo", sum(inside) / result.seconds, "-", "-"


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
    for generations in (10, 1000, 10_000):
        options = {
            "seed": SEED,
            "preset": "paper",
            "target": NEVER,
            "max_evaluations": 150 * generations,
        }
        with tempfile.TemporaryDirectory() as out:
            neat_gym.train(XOR, **options | {"max_evaluations": 300})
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


@section("Whole process", "Seconds")
def commands():
    with tempfile.TemporaryDirectory() as folder:

        def run(line):
            command, environment = (
                [sys.executable, "-m", "neat_gym", *line.split()],
                os.environ | {"NEAT_GYM_CACHE": folder},
            )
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
        for line in ("--help", "evaluate run --episodes 1"):
            yield f"`{line}`", statistics.median(run(line) for _ in range(3))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    for name in parser.parse_args().sections or SECTIONS:
        function, titles = SECTIONS.get(name) or parser.error(f"no section {name!r}")
        print(f"\n| {' | '.join(titles)} |\n|{' --- |' * len(titles)}")
        for row in function():
            print(
                "|",
                " | ".join(cell if isinstance(cell, str) else number(cell) for cell in row),
                "|",
                flush=True,
            )


if __name__ == "__main__":
    main()

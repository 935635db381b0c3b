"""`train`: solving, the lanes, the rate against neat-python, and workers."""

import gymnasium as gym
import numpy as np
import peer
from runs import batches_noted, history_of, rate, sample_of, seconds_in_gymnasium
from stopwatch import BLIND, NEVER, POLES, SEED, XOR, seconds, section

import neat_gym
from neat_gym import Config
from neat_gym.network.batch import Networks
from neat_gym.rollout.episodes import Episodes, Start
from neat_gym.rollout.factory import EnvFactory
from neat_gym.rollout.gym_player import GymPlayer
from neat_gym.rollout.simulator import Simulator

COMPILED = (
    "Pendulum-v1",
    "Acrobot-v1",
    "MountainCar-v0",
    "MountainCarContinuous-v0",
)
PLAIN_PYTHON = ("Blackjack-v1", "FrozenLake-v1", "LunarLander-v3")


@section(
    "Median ms a run", "Runs", "Paper, one thread", "All cores", "Default, one thread", "All cores"
)
def solving():
    ways = [
        {"preset": preset, "workers": count} for preset in ("paper", None) for count in (1, None)
    ]
    for task, runs in ((XOR, 100), (POLES, 120), (BLIND, 20)):
        # Seed by seed, so that the machine's drift falls on every column alike. The first warms up.
        times = [
            [seconds(neat_gym.train, task, seed=seed, **way) for way in ways]
            for seed in (0, *range(SEED, SEED + runs))
        ][1:]
        yield task, runs, *(1e3 * np.median(times, axis=0)).tolist()


@section("Double pole, one core", "Hidden nodes", "Million steps/s")
def lanes():
    champions = [neat_gym.train(POLES, seed=SEED + run, preset="paper").agent for run in range(30)]
    with Simulator(EnvFactory(POLES), workers=1) as simulator:
        for hidden, agent in sorted({agent.genome.n_hidden: agent for agent in champions}.items())[
            :4:3
        ]:
            for width in (32, 8, 1):
                batch = Episodes.of(
                    Networks.of(agent.network), agent.scaling, (Start(0),) * width, 100_000
                )
                yield (
                    f"{width} lanes",
                    hidden,
                    width * 0.1 / min(seconds(simulator.fast.play, batch) for _ in range(3)),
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

    for size, generations in ((50, 100), (150, 100), (10_000, 10), (100_000, 10)):
        theirs = peer.evolve(peer.config(2, 1, size), peer.xor_fitness, 1.5, generations)[1]
        for preset in ("paper", None):
            yield row(
                f"XOR, {generations} generations of {size:,}, {preset or 'default'}: genomes/s",
                theirs,
                "evaluations",
                XOR,
                preset=preset,
                config=Config(population_size=size),
                max_evaluations=size * generations,
            )
    for name in COMPILED:
        yield row(f"{name}: steps/s", peer.steps_per_second(name, 1), "steps", name, max_seconds=1)
    for name in PLAIN_PYTHON:
        yield row(f"{name}: steps/s", peer.steps_per_second(name, 2), "steps", name, max_seconds=4)


@section("Steps/s", "Bare environment", "One worker", "Share of bare", "Two workers", "Times one")
def workers():
    for name, steps in (("LunarLander-v3", 500_000), ("BipedalWalker-v3", 300_000)):
        with batches_noted(GymPlayer) as batches:
            one = rate(history_of(name, steps, workers=1), "steps")
        env = gym.make(name)
        sample = sample_of(batches, env.unwrapped)
        seconds_in_gymnasium(env.unwrapped, sample[:1])
        bare = sum(len(actions) for _, actions in sample) / seconds_in_gymnasium(
            env.unwrapped, sample
        )
        two = rate(history_of(name, steps, workers=2), "steps")
        yield name, bare, one, one / bare, two, two / one


@section("CartPole-v1, steps/s", "neat-python", "One core", "Ratio", "Two cores", "Times one")
def cart_pole():
    for steps in (30_000_000, 300_000_000):
        runs = [
            [
                rate(history_of("CartPole-v1", steps, workers=count, seed=seed), "steps")
                for count in (1, 2)
            ]
            for seed in range(SEED, SEED + 3)
        ]
        one, two = np.median(runs, axis=0).tolist()
        theirs = peer.steps_per_second("CartPole-v1", 2)
        yield f"{steps:,} steps", theirs, one, one / theirs, two, two / one

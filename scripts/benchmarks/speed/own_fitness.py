"""`evolve` and `map`, beside neat-python on the same fitness functions."""

import math
import random
import statistics
import time

import neat
import numpy as np
import peer
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from stopwatch import SEED, microseconds, seconds, section

import neat_gym
from neat_gym import Config, Population

SIZE = 150
CLASSIFIER_SECONDS = 2


@section("Networks x inputs x rows", "map, ms", "Times a loop of networks(xs)", "Times neat-python")
def mapping():
    for n_networks, n_inputs, n_rows in ((200, 24, 3000), (150, 2, 4), (50, 200, 100_000)):
        config = Config(population_size=n_networks)
        networks = Population(n_inputs, 1, seed=SEED, preset="paper", config=config).ask()
        rows = np.random.default_rng(SEED).normal(size=(n_rows, n_inputs))
        settings = peer.config(n_inputs, 1, n_networks)
        theirs = [
            peer.network(one, settings) for one in neat.Population(settings).population.values()
        ]
        few = rows[:300]  # the loops take as long for each row

        def loop(networks=networks, few=few):
            return [networks(np.broadcast_to(row, (len(networks), len(row)))) for row in few]

        def their_loop(theirs=theirs, few=few.tolist()):  # noqa: B008
            return [[network.activate(row) for row in few] for network in theirs]

        ours = microseconds(lambda networks=networks, rows=rows: networks.map(rows))
        loops = microseconds(loop), 1e6 * seconds(their_loop)
        ratios = [one * n_rows / len(few) / ours for one in loops]
        yield f"{n_networks} x {n_inputs} x {n_rows:,}", ours / 1e3, *ratios


def cheap(activate):
    return -sum(abs(activate((a, b))[0] - (2 * (a ^ b) - 1)) for a in (0, 1) for b in (0, 1))


def costly(activate):
    """Steering a particle, with some 100 steps of physics in Python for each decision."""
    place = speed = cost = 0.0
    for step in range(200):
        wanted = math.sin(step / 10)
        force = float(activate((wanted - place, speed))[0])
        for _ in range(100):
            speed += 0.001 * (force - 0.1 * math.sin(speed))
            place += 0.001 * speed
        cost += abs(wanted - place)
    return -cost


def their_cheap(genome, settings):
    return cheap(peer.network(genome, settings).activate)


def their_costly(genome, settings):
    return costly(peer.network(genome, settings).activate)


def _their_rate(function, workers, generations):
    began = time.perf_counter()
    random.seed(SEED)
    population = neat.Population(peer.config(2, 1, SIZE))
    with neat.ParallelEvaluator(workers, function) as evaluator:
        population.run(evaluator.evaluate, generations)
    return SIZE * generations / (time.perf_counter() - began)


def _our_rates(function, preset, workers, generations):
    """Genomes a second: over the whole call, and after the first generation."""
    result = neat_gym.evolve(
        lambda network, seed: function(network),
        2,
        1,
        seed=SEED,
        preset=preset,
        config=Config(population_size=SIZE),
        workers=workers,
        max_evaluations=SIZE * generations,
    )
    first, *_, last = result.history
    later = (last["evaluations"] - first["evaluations"]) / (last["seconds"] - first["seconds"])
    return result.evaluations / result.seconds, later


@section(
    "Genomes/s, start-up included",
    "ParallelEvaluator, 1",
    "2",
    "evolve, 1 worker",
    "2",
    "By default",
    "Two, times one",
    "The same, after generation 1",
)
def evolving():
    for ours, theirs, generations in ((cheap, their_cheap, 200), (costly, their_costly, 60)):
        peers = [_their_rate(theirs, workers, generations) for workers in (1, 2)]
        for preset in (None, "paper"):
            _our_rates(ours, preset, 1, 2)  # loads the kernels
            one, two, usual = (
                _our_rates(ours, preset, count, generations) for count in (1, 2, None)
            )
            name = f"{ours.__name__}, {preset or 'default'}"
            yield name, *peers, one[0], two[0], usual[0], *np.divide(two, one)


def _our_classifier(rows, labels, seed):
    result = neat_gym.evolve(
        lambda networks, _: -((networks.map(rows)[:, :, 0] - labels) ** 2).mean(axis=1),
        rows.shape[1],
        1,
        together=True,
        seed=seed,
        max_seconds=CLASSIFIER_SECONDS,
    )
    return lambda table: result.network.map(table)[:, 0], result.evaluations


def _their_classifier(rows, labels, seed):
    """It is given standardised columns, which it cannot find for itself."""
    random.seed(seed)
    settings = peer.config(rows.shape[1], 1, SIZE)
    population = neat.Population(settings)

    def outputs(genome, table):
        activate = peer.network(genome, settings).activate
        standardised = (table - rows.mean(axis=0)) / rows.std(axis=0)
        return np.array([activate(row)[0] for row in standardised.tolist()])

    def measure(genomes, _):
        for _, genome in genomes:
            genome.fitness = -((outputs(genome, rows) - labels) ** 2).mean()

    end = time.perf_counter() + CLASSIFIER_SECONDS
    while time.perf_counter() < end:
        population.run(measure, 1)
    return lambda table: outputs(population.best_genome, table), SIZE * population.generation


@section("Breast cancer, 2 s, mean of 10 splits", "Genomes", "Training accuracy", "Test accuracy")
def classifier():
    data = load_breast_cancer()
    signs = np.where(data.target == 1, 1.0, -1.0)
    _our_classifier(data.data, signs, 0)  # loads the kernels
    for name, fit in (("neat-gym", _our_classifier), ("neat-python", _their_classifier)):
        results = []
        for seed in range(SEED, SEED + 10):
            rows, test_rows, labels, test_labels = train_test_split(
                data.data, signs, random_state=seed
            )
            predict, genomes = fit(rows, labels, seed)
            training = np.mean(np.sign(predict(rows)) == labels)
            results.append((genomes, training, np.mean(np.sign(predict(test_rows)) == test_labels)))
        yield name, *map(statistics.fmean, zip(*results, strict=True))

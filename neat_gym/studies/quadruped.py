"""HyperNEAT against FT-NEAT on the quadruped (Clune, Beckmann, Ofria and Pennock 2009)."""

import itertools

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure

from neat_gym._internal.arrays import Floats
from neat_gym._internal.jit import kernel
from neat_gym.agent.agent import Agent
from neat_gym.evolution.paper.breeding import Rates
from neat_gym.evolution.population import Population
from neat_gym.genome.crossover import crossed
from neat_gym.genome.genes import alone
from neat_gym.genome.genome import Genome
from neat_gym.genome.mutation import mutate_weights
from neat_gym.genome.rng import new_kernel_rng
from neat_gym.network.network import Network
from neat_gym.studies import Column, Condition, Row, Study, train_once
from neat_gym.view.palette import SERIES
from neat_gym.view.style import new_axes, new_figure

ENV = "NeatGym/Quadruped-v0"
POPULATION = 150
STEPS_PER_SECOND = 50
CHILDREN = 200
"""How many children are bred with each operator, to see how much it changes a gait."""
OPERATORS = {"mutation": 1, "crossover": 2}
"""The number of parents that each takes."""
LEG_NAMES = ("front left", "front right", "back left", "back right")

_mutate_weights = kernel(mutate_weights)


def walk(env: gym.Env[Floats, Floats], network: Network) -> tuple[float, Floats]:
    """The distance that a network walks, and its observations by step and leg."""
    agent = Agent(network, env.observation_space, env.action_space)
    observation, _ = env.reset()
    observations = [observation]
    while True:
        observation, _, terminated, truncated, info = env.step(agent.act(observation))
        observations.append(observation)
        if terminated or truncated:
            return info["distance"], np.array(observations)


def regularity(angles: Floats) -> float:
    """The joint angles' highest correlation with themselves 0.2 to 1.5 s later."""
    moves = (angles - angles.mean(axis=0)).reshape(len(angles), -1)
    lags = range(STEPS_PER_SECOND // 5, min(3 * STEPS_PER_SECOND // 2, len(moves) // 2))
    return max((_correlation(moves[:-lag], moves[lag:]) for lag in lags), default=0.0)


def coordination(angles: Floats) -> float:
    """How alike the legs move, in step or in opposition: the mean over pairs of legs."""
    moves = angles - angles.mean(axis=0)
    pairs = itertools.combinations(range(len(LEG_NAMES)), 2)
    return float(np.mean([abs(_correlation(moves[:, a], moves[:, b])) for a, b in pairs]))


def _correlation(a: Floats, b: Floats) -> float:
    return float((a * b).sum() / max(np.sqrt((a * a).sum() * (b * b).sum()), 1e-12))


def child_of(population: Population, parent: Network, mate: Network | None = None) -> Network:
    """A child by weight mutation alone, or by crossover alone with a less fit `mate`.

    It is bred with the population's settings and random generator, but does not join it.
    """
    packed = parent.genome.packed
    rng = new_kernel_rng(population.rng)
    if mate is None:
        genes = packed.genes.copy()
        _mutate_weights(
            genes, (packed.n_inputs, packed.n_outputs), Rates.of(population.config), rng
        )
    else:
        genes = crossed(packed.genes, mate.genome.packed.genes, rng)
    return Network(Genome(alone(genes, packed.n_inputs, packed.n_outputs)), population.encoding)


def children(env: gym.Env[Floats, Floats], population: Population, seed: int) -> Row:
    """For each operator, how far children walk as a ratio of their parents' distance.

    The parents are drawn at random from the better half of the last generation.
    """
    rng = np.random.default_rng(seed)
    networks = population.ask()
    distances = np.array([walk(env, network)[0] for network in networks])
    better_half = np.argsort(-distances)[: len(networks) // 2]
    row = Row()
    for operator, n_parents in OPERATORS.items():
        ratios = []
        for _ in range(CHILDREN):
            ranks = np.sort(rng.choice(len(better_half), n_parents, replace=False))
            parents = better_half[ranks]  # the fitter one first
            child = child_of(population, *(networks[index] for index in parents))
            ratios.append(walk(env, child)[0] / distances[parents].mean())
        row |= {
            f"{operator}_ratios": ratios,
            f"{operator}_spread": np.std(ratios),
            f"{operator}_gap": np.abs(np.subtract(ratios, 1)).mean(),
        }
    return row


def run(seed: int, encoding: str, generations: int) -> Row:
    result = train_once(
        ENV, seed, preset="paper", encoding=encoding, max_evaluations=generations * POPULATION
    )
    with gym.make(ENV) as env:
        distance, observations = walk(env, result.agent.network)
        row = children(env, result.population, seed)
    # A leg observes its three joint angles, then whether its foot is on the ground. The first
    # second is left out, since the gait has not yet settled.
    angles = observations[min(STEPS_PER_SECOND, len(observations) // 2) :, :, :3]
    contacts = observations[:, :, 3].T.astype(int)
    fitness = [record["champion"] for record in result.history]
    return row | {
        "distance": distance,
        "distances": np.sqrt(np.log2(fitness).clip(min=0)),  # fitness is 2 ** distance ** 2
        "regularity": regularity(angles),
        "coordination": coordination(angles),
        "contacts": contacts,
        "generations": result.generations,
        "seconds": result.seconds,
    }


def details(rows: dict[str, list[Row]]) -> Figure:
    """Above, each encoding's footfalls in its median run. Below, how the children fared."""
    figure = new_figure(11, 6.4)
    for place, (name, runs) in enumerate(rows.items(), 1):
        median_run = sorted(runs, key=lambda row: row["distance"])[len(runs) // 2]
        axes = new_axes(
            figure,
            f"{name}: feet on the ground, median run ({median_run['distance']:.1f} m)",
            "seconds",
            "",
            (2, 2, place),
        )
        for leg, contacts in enumerate(median_run["contacts"]):
            spans = [
                (step / STEPS_PER_SECOND, 1 / STEPS_PER_SECOND) for step in np.flatnonzero(contacts)
            ]
            axes.broken_barh(
                spans, (leg - 0.35, 0.7), facecolor=SERIES[place - 1], antialiased=False
            )
        axes.set(yticks=range(4), yticklabels=LEG_NAMES, xlim=(0, 6), ylim=(3.6, -0.6))
    for place, operator in enumerate(OPERATORS, 3):
        axes = new_axes(
            figure,
            f"Children by {operator}",
            "child's distance over its parents' (more than 2 counted as 2)",
            "children",
            (2, 2, place),
        )
        for colour, (name, runs) in zip(SERIES, rows.items(), strict=False):
            ratios = np.concatenate([row[f"{operator}_ratios"] for row in runs]).clip(max=2)
            axes.hist(
                ratios,
                np.linspace(0, 2, 26).tolist(),
                histtype="step",
                linewidth=1.6,
                color=colour,
                label=name,
            )
        axes.legend(frameon=False)
    return figure


STUDY = Study(
    "Quadruped",
    [
        Condition(name, run=run, runs=8, encoding=encoding, generations=500)
        for name, encoding in (("HyperNEAT", "hyperneat"), ("FT-NEAT", "fixed"))
    ],
    columns=[
        Column("Generations", "generations"),
        Column("Metres [95%]", "distance", "interval"),
        Column("Regularity", "regularity", "interval"),
        Column("Coordination", "coordination", "interval"),
        Column("Spread by mutation", "mutation_spread", "interval"),
        Column("Gap by crossover", "crossover_gap", "interval"),
        Column("Median seconds", "seconds", "median"),
    ],
    curves={"distances": "The champion's distance in metres"},
    figure=details,
    notes=(
        "The paper ran 1,000 generations: --option generations=1000. Regularity is the joint\n"
        "angles' best correlation with their runs past, and coordination that between legs. Of\n"
        "children's distance over their parents', spread is the standard deviation, and gap the\n"
        "mean difference from 1."
    ),
)

"""HyperNEAT against FT-NEAT on the quadruped (Clune, Beckmann, Ofria and Pennock 2009)."""

import itertools
from typing import Any

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure

from neat_gym._internal.arrays import Floats
from neat_gym._internal.jit import kernel
from neat_gym.agent.agent import Agent
from neat_gym.config import Config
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

ENV = "NeatGym/Quadruped-v1"
POPULATION = 150
STEPS_PER_SECOND = 100
SETTINGS = {
    "hyperneat": Config(),
    # The task's are scaled for a CPPN. The substrate's own weights take the authors' sizes.
    "fixed": Config(weight_range=3.0, perturbation=1.5, weight_coefficient=1.0),
}
FINER = 10
"""Each champion walks once more with a time step this many times shorter, which is the paper's."""
CHILDREN = 200
"""How many children are bred with each operator, to see how much it changes a gait."""
OPERATORS = ("mutation", "crossover")
LEG_NAMES = ("front left", "back left", "back right", "front right")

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


def possible_parents(population: Population, distances: Floats) -> dict[str, list[list[int]]]:
    """For each operator, its choices of parents from the better half, the fitter one first.

    Mates are of one species, as nearly all are in the search.
    """
    better_half = np.argsort(-distances)[: len(distances) // 2].tolist()
    species_of = {member: each.id for each in population.species for member in each.members}
    pairs = itertools.combinations(better_half, 2)
    return {
        "mutation": [[parent] for parent in better_half],
        "crossover": [[a, b] for a, b in pairs if species_of[a] == species_of[b]],
    }


def children(env: gym.Env[Floats, Floats], population: Population, seed: int) -> Row:
    """For each operator, how far children walk as a ratio of their parents' distance."""
    rng = np.random.default_rng(seed)
    while True:
        networks = population.ask()
        distances = np.array([walk(env, network)[0] for network in networks])
        choices = possible_parents(population, distances)
        if choices["crossover"]:
            break
        population.tell(2**distances**2)  # the threshold rises, until some species has mates
    row = Row()
    for operator in OPERATORS:
        ratios = []
        for parents in rng.choice(choices[operator], CHILDREN):
            child = child_of(population, *(networks[index] for index in parents))
            ratios.append(walk(env, child)[0] / distances[parents].mean())
        row |= {
            f"{operator}_ratios": ratios,
            f"{operator}_spread": np.std(ratios),
            f"{operator}_gap": np.abs(np.subtract(ratios, 1)).mean(),
        }
    return row


def finely_simulated(network: Network) -> Row:
    """A gait that owes its speed to the errors of a long time step is slower here.

    Gaits are chaotic, so one that merely got through its six seconds by luck ends sooner.
    """
    with gym.make(ENV) as env:
        robot: Any = env.unwrapped
        robot.model.opt.timestep /= FINER
        robot.frame_skip *= FINER
        distance, observations = walk(env, network)
    seconds = (len(observations) - 1) / STEPS_PER_SECOND
    return {"fine_speed": distance / seconds, "fine_seconds": seconds}


def run(seed: int, encoding: str, generations: int) -> Row:
    result = train_once(
        ENV,
        seed,
        preset="paper",
        config=SETTINGS[encoding],
        encoding=encoding,
        max_evaluations=generations * POPULATION,
    )
    with gym.make(ENV) as env:
        distance, observations = walk(env, result.agent.network)
        row = children(env, result.population, seed)
    row |= finely_simulated(result.agent.network)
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
        Condition(name, run=run, runs=8, encoding=encoding, generations=1000)
        for name, encoding in (("HyperNEAT", "hyperneat"), ("FT-NEAT", "fixed"))
    ],
    columns=[
        Column("Generations", "generations"),
        Column("Metres [95%]", "distance", "interval"),
        Column("At 1 ms a step: metres a second", "fine_speed", "median"),
        Column("At 1 ms a step: seconds walked", "fine_seconds", "median"),
        Column("Regularity", "regularity", "interval"),
        Column("Coordination", "coordination", "interval"),
        Column("Spread by mutation", "mutation_spread", "interval"),
        Column("Gap by crossover", "crossover_gap", "interval"),
        Column("Median seconds", "seconds", "median"),
    ],
    curves={"distances": "The champion's distance in metres"},
    figure=details,
    notes=(
        "Regularity is the joint angles' best correlation with their own past, and coordination\n"
        "that between legs. Of children's distance over their parents', spread is the standard\n"
        "deviation, and gap the mean difference from 1. --option generations=100 is quicker."
    ),
)

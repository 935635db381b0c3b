"""HyperNEAT against FT-NEAT on the quadruped (Clune, Beckmann, Ofria and Pennock 2009)."""

import itertools

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure

from neat_gym._internal.arrays import Floats
from neat_gym.agent.agent import Agent
from neat_gym.network.network import Network
from neat_gym.studies import Column, Condition, Row, Study, train_once
from neat_gym.training.result import Result
from neat_gym.view.palette import SERIES
from neat_gym.view.style import new_axes, new_figure

ENV, POPULATION, STEPS_A_SECOND = "NeatGym/Quadruped-v0", 150, 50
CHILDREN = 200
LEG_NAMES = ("front left", "front right", "back left", "back right")
OPERATORS = ("mutation", "crossover")


def walk(env: gym.Env[Floats, Floats], network: Network) -> tuple[float, Floats]:
    """The distance that a network walks, and all that it observes."""
    agent, seen = Agent(network, env.observation_space, env.action_space), [env.reset()[0]]
    while True:
        observation, _, terminated, truncated, info = env.step(agent.act(seen[-1]))
        seen.append(observation)
        if terminated or truncated:
            return info["distance"], np.array(seen)


def regularity(angles: Floats) -> float:
    """The joint angles' highest correlation with themselves 0.2 to 1.5 s on."""
    moves = (angles - angles.mean(axis=0)).reshape(len(angles), -1)
    lags = range(STEPS_A_SECOND // 5, min(3 * STEPS_A_SECOND // 2, len(moves) // 2))
    return max((_correlation(moves[:-lag], moves[lag:]) for lag in lags), default=0.0)


def coordination(angles: Floats) -> float:
    """How alike the legs move, in step or in opposition: the mean over pairs of legs."""
    moves = angles - angles.mean(axis=0)
    return float(
        np.mean(
            [
                abs(_correlation(moves[:, a], moves[:, b]))
                for a, b in itertools.combinations(range(4), 2)
            ]
        )
    )


def _correlation(a: Floats, b: Floats) -> float:
    return float((a * b).sum() / max(np.sqrt((a * a).sum() * (b * b).sum()), 1e-12))


def children(env: gym.Env[Floats, Floats], result: Result, seed: int) -> Row:
    """Children's distance over their parents': any two from the last generation's better half."""
    population, rng = result.population, np.random.default_rng(seed)
    networks = population.ask()
    distances = np.array([walk(env, network)[0] for network in networks])
    better, row = np.argsort(-distances)[: len(networks) // 2], Row()
    for operator in OPERATORS:
        ratios = []
        for _ in range(CHILDREN):
            parents = better[
                np.sort(rng.choice(len(better), 1 + (operator == "crossover"), replace=False))
            ]
            child = population.child_of(*(networks[index] for index in parents))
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
        distance, seen = walk(env, result.agent.network)
        settled = seen[min(STEPS_A_SECOND, len(seen) // 2) :, :, :3]
        row = children(env, result, seed)
    return row | {
        "distance": distance,
        "distances": np.sqrt(
            np.log2([record["champion"] for record in result.history]).clip(min=0)
        ),
        "regularity": regularity(settled),
        "coordination": coordination(settled),
        "contacts": seen[:, :, 3].T.astype(int),
        "generations": result.generations,
        "seconds": result.seconds,
    }


def details(rows: dict[str, list[Row]]) -> Figure:
    figure = new_figure(11, 6.4)
    for place, (name, own) in enumerate(rows.items(), 1):
        typical = sorted(own, key=lambda row: row["distance"])[len(own) // 2]
        axes = new_axes(
            figure,
            f"{name}: feet on the ground, median run ({typical['distance']:.1f} m)",
            "seconds",
            "",
            (2, 2, place),
        )
        for leg, contacts in enumerate(typical["contacts"]):
            spans = [
                (step / STEPS_A_SECOND, 1 / STEPS_A_SECOND) for step in np.flatnonzero(contacts)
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
        for colour, (name, own) in zip(SERIES, rows.items(), strict=False):
            ratios = np.concatenate([row[f"{operator}_ratios"] for row in own]).clip(max=2)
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
        "angles' best correlation with their own past, and coordination that between legs. Of\n"
        "children's distance over their parents', spread is the standard deviation, and gap the\n"
        "mean difference from 1."
    ),
)

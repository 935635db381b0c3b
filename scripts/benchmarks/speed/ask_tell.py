"""`Population` and its networks."""

from typing import NamedTuple

import gymnasium as gym
import numpy as np
import peer
from stopwatch import SEED, microseconds, seconds, section

import neat_gym
from neat_gym import Config, Population

PEER_SECONDS = 1.0
ALL_ALIKE, NONE_ALIKE = 1e6, 1e-6


class Case(NamedTuple):
    """Fit four random cases with fully wired networks."""

    n_inputs: int = 2
    n_outputs: int = 1
    hidden: int = 0
    size: int = 150
    generations: int = 10
    recurrent: bool = False
    threshold: float = 3.0

    def __str__(self):
        shape = " x ".join(map(str, filter(None, (self.n_inputs, self.hidden, self.n_outputs))))
        links = (self.n_inputs + 1) * (self.n_outputs + self.hidden) + self.hidden * self.n_outputs
        return (
            f"{shape}, {links:,} links{', recurrent' * self.recurrent}; "
            f"{self.generations:,} generations of {self.size:,}"
            + {ALL_ALIKE: ", one species", NONE_ALIKE: ", a species each"}.get(self.threshold, "")
        )

    @property
    def inputs(self):
        return np.random.default_rng(SEED).uniform(-1, 1, (4, self.n_inputs))

    def population(self, preset):
        shape, ancestor = (self.n_inputs, self.n_outputs), None
        if self.hidden:
            wide = Config(start="full", start_hidden=self.hidden, weight_range=0.5)
            ancestor = Population(*shape, seed=SEED, preset="paper", config=wide).genomes[0]
        config = Config(
            population_size=self.size, recurrent=self.recurrent, threshold=self.threshold
        )
        return Population(*shape, seed=SEED, preset=preset, config=config, start_from=ancestor)

    def all_at_once(self, population):
        batches = [np.tile(row, (self.size, 1)) for row in self.inputs]
        for _ in range(self.generations):
            networks = population.ask()
            population.tell(-sum((networks(xs)[:, 0] - xs[0, 0] * xs[0, 1]) ** 2 for xs in batches))

    def one_by_one(self, population):
        rows = list(self.inputs)
        wanted = [(row, float(row[0] * row[1])) for row in rows]
        for _ in range(self.generations):
            population.tell([fitness(network, wanted) for network in population.ask()])

    def rate(self, preset, evolve):
        """Genomes a second: the best of three runs, or of as many as fit in a second."""
        times = []
        while len(times) < 3 and sum(times) < 1:
            times.append(seconds(evolve, self, self.population(preset)))
        return self.size * self.generations / min(times)

    def peer_rate(self):
        settings = peer.config(
            *self[:2], self.size, self.recurrent, self.threshold, num_hidden=self.hidden
        )
        wanted = [(row, row[0] * row[1]) for row in self.inputs.tolist()]
        limit = PEER_SECONDS * (1 if self.generations < 1000 else 30)
        return peer.evolve(
            settings, lambda net: fitness(net.activate, wanted), limit, self.generations
        )[1]


def fitness(network, wanted):
    total = 0.0
    for row, answer in wanted:
        total -= (network(row)[0] - answer) ** 2
    return total


CASES = [
    *(Case(size=size) for size in (50, 1000, 100_000)),
    Case(4, 1),
    Case(100, 5),
    Case(1000, 5),
    Case(20, 4, hidden=20),
    Case(50, 4, hidden=87),
    Case(8, 4, recurrent=True),
    Case(1000, 5, recurrent=True),
    *(Case(8, 4, size=500, threshold=threshold) for threshold in (ALL_ALIKE, NONE_ALIKE)),
    Case(size=50, generations=10_000),
]


@section(
    "Ask and tell",
    "neat-python, genomes/s",
    "Times that: `networks(xs)`, paper",
    "Default",
    "`network(x)`, paper",
    "Default",
)
def ask_tell():
    for case in CASES:
        theirs = case.peer_rate()
        ways = (Case.all_at_once, Case.one_by_one)
        rates = (case.rate(preset, way) for way in ways for preset in ("paper", None))
        yield str(case), theirs, *(ours / theirs for ours in rates)


@section("Microseconds", "`Agent.act`", "`network(x)`", "`networks(xs)`, a row", "neat-python")
def acting():
    for n_inputs, n_outputs in ((2, 1), (100, 5), (1000, 5)):
        networks = Population(n_inputs, n_outputs, seed=SEED, preset="paper").ask()
        x = np.ones(n_inputs, np.float32)
        agent = neat_gym.Agent(
            networks[0], gym.spaces.Box(-1, 1, (n_inputs,)), gym.spaces.Box(-1, 1, (n_outputs,))
        )
        settings = peer.config(n_inputs, n_outputs, 2)
        xs = np.ones((150, n_inputs))
        listed = x.tolist()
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

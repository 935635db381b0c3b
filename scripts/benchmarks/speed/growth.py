"""How time and memory grow with the size of the job."""

import itertools

import gymnasium as gym
import numpy as np
from ask_tell import Case
from stopwatch import NEVER, POLES, SEED, boxes_run, peak_megabytes, seconds, section

import neat_gym
from neat_gym import Config, Population

LADDERS = {
    "Population 100 to 100,000": [Case(8, 4, size=10**power) for power in range(2, 6)],
    "Links 5 to 5,000, recurrent": [
        Case(n_inputs, 1, generations=30, recurrent=True) for n_inputs in (4, 49, 499, 4999)
    ],
    "Generations 10 to 10,000": [Case(size=50, generations=10**power) for power in range(1, 5)],
}


def steps_up(values):
    return ", ".join(f"{after / before:.1f}" for before, after in itertools.pairwise(values))


def memory_and_genes(case, preset):
    populations = []

    def evolve():
        populations.append(case.population(preset))
        case.all_at_once(populations[0])

    return peak_megabytes(evolve), populations[0].search.genomes.lengths.mean()


@section(
    "Each step ten times the last",
    "Search",
    "Times the time",
    "Times the memory",
    "Genes a genome at the end",
)
def growth():
    for title, ladder in LADDERS.items():
        for preset in ("paper", None):
            times = [
                case.size * case.generations / case.rate(preset, Case.all_at_once)
                for case in ladder
            ]
            peaks, genes = zip(*(memory_and_genes(case, preset) for case in ladder), strict=True)
            sizes = ", ".join(f"{count:.0f}" for count in genes)
            yield title, preset or "default", steps_up(times), steps_up(peaks), sizes


@section("Large cases", "Seconds", "Peak MB allocated")
def large():
    humanoid, rng = Population(348, 17, seed=SEED), np.random.default_rng(0)
    champion = boxes_run(100).agent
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

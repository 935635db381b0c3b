"""What the history says of a generation."""

import math

from neat_gym.training.champion import Generation, mean_of
from neat_gym.training.result import Record
from neat_gym.training.run import Run


def record_of(run: Run, generation: Generation, n_species: int) -> Record:
    """docs/training.md lists the keys."""
    fitness = generation.fitness
    if run.goal.winning_return < math.inf and run.goal.ends_run:
        fitness = fitness[: generation.fittest + 1]  # the rest were dropped
    known = fitness[fitness == fitness]
    best = generation.fittest
    hidden, links = generation.networks.size_of(best)
    champion = run.champion.mean if run.champion else -math.inf
    return {
        "generation": run.search.generation,
        "evaluations": run.search.evaluations,
        "episodes": run.simulator.tally.episodes,
        "steps": run.simulator.tally.steps,
        "best": float(fitness[best]),
        "mean": mean_of(known),
        "champion": champion if champion > -math.inf else math.nan,
        "species": n_species,
        "hidden": hidden,
        "links": links,
        "hidden_share": generation.networks.hidden_share(),
        "nan_fitness": len(fitness) - len(known),
        "seconds": run.seconds,
    }

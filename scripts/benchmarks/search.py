"""The default search, the 2002 algorithm and plain CMA-ES: a study for `neat-gym reproduce`."""

import numpy as np
from search_tasks import (
    CueThenDelay,
    friedman,
    multiplexer,
    offset_poles,
    parity,
    share_beaten,
    trained,
)

from neat_gym import Config, Population
from neat_gym.agent.policy import unscaled
from neat_gym.genome.genes import NODE
from neat_gym.network.batch import Networks
from neat_gym.rollout.episodes import Episodes, Start
from neat_gym.rollout.factory import EnvFactory
from neat_gym.rollout.simulator import Simulator
from neat_gym.studies import COLUMNS, Column, Condition, Study
from neat_gym.training.trials import take_test


def plain_cma(seed, task, env_args, max_evaluations=30_000):
    """The cmaes package on the minimal network, which it is handed, restarting when it stops."""
    import cmaes

    with Simulator(EnvFactory(task, env_args), workers=1) as simulator:
        info = simulator.info
        n_inputs, rng, evaluations = info.observations.size, np.random.default_rng(seed), 0
        population = Population(n_inputs, 1, config=Config(recurrent=info.task.needs_memory))
        minimal, scaling, optimiser = population.genomes[0], unscaled(n_inputs), None
        while evaluations < max_evaluations:
            if optimiser is None or optimiser.should_stop():
                optimiser = cmaes.CMA(np.zeros(minimal.n_links), 1.0, seed=int(rng.integers(2**31)))
            weights = np.array([optimiser.ask() for _ in range(optimiser.population_size)])
            genomes = minimal.packed.take([0] * len(weights))
            genomes.genes["weight"][genomes.genes["kind"] != NODE] = weights.ravel()
            networks = Networks(genomes)
            batch = Episodes.of(networks, scaling, (Start(0),), info.step_limit)
            fitness = simulator.fast.play(batch).returns
            optimiser.tell(list(zip(weights, -fitness, strict=True)))
            evaluations += len(weights)
            fittest = networks.take([fitness.argmax()])
            if passed := take_test(simulator.fast, info.task, fittest, scaling).passed:
                return passed[0] | {
                    "solved": True,
                    "evaluations": evaluations,
                    "steps": simulator.tally.steps,
                }
    return {"solved": False, "evaluations": evaluations, "steps": simulator.tally.steps}


SEARCHES = {"default": None, "2002 algorithm": "paper"}
POLES = {
    "With velocities": "NeatGym/DoublePole-v0",
    "Without velocities": "NeatGym/DoublePoleNoVelocity-v0",
}

STUDY = Study(
    "The default search",
    [
        *(
            Condition(
                f"{name} at {angle}°, {search}",
                run=run,
                runs=runs,
                task=task,
                env_args={"start_angle": angle},
            )
            for name, task in POLES.items()
            for angle in (1, 4)
            for search, run, runs in (("default", trained, 100), ("plain CMA-ES", plain_cma, 20))
        ),
        *(
            Condition(f"{name}, 0.3 added to each input, default", run=offset_poles, task=task)
            for name, task in POLES.items()
        ),
        Condition("XOR, default", "NeatGym/XOR-v0", runs=100),
        Condition("Friedman-1, default", run=friedman, runs=5),
        Condition("Friedman-1 told ranks, default", run=friedman, runs=5, told=share_beaten),
        Condition(
            "6-input multiplexer told ranks, default", run=multiplexer, runs=10, told=share_beaten
        ),
        *(
            condition
            for search, preset in SEARCHES.items()
            for condition in (
                Condition(f"3-bit parity, {search}", run=parity, preset=preset),
                Condition(
                    f"6-input multiplexer, {search}", run=multiplexer, runs=10, preset=preset
                ),
                Condition(
                    f"Cue then delay, {search}",
                    CueThenDelay,
                    preset=preset,
                    config=Config(recurrent=True),
                    target=1,
                    max_evaluations=100_000,
                ),
            )
        ),
    ],
    columns=[*COLUMNS[:-2], Column("Median steps", "steps", "median")],
    notes="Plain CMA-ES gives up after 30,000 evaluations, Friedman-1 after 200,000, and the last "
    "seven after 100,000.",
)

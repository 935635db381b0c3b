"""The default search with one part at a time taken out: a study for `neat-gym reproduce`.

The conditions that begin "MuJoCo" need that extra.
"""

import contextlib
import math
from unittest import mock

from search_tasks import curve, first_of_many, multiplexer, trained

from neat_gym.evolution.adaptive import cma
from neat_gym.evolution.adaptive.succession import WAYS
from neat_gym.studies import Column, Condition, Study

BUDGET = 20_000


def evaluations(function, *task, budget=BUDGET):
    return lambda seed: function(seed, *task, max_evaluations=budget)["evaluations"]


def score(task, steps):
    return lambda seed: trained(seed, task, max_steps=steps)["score"]


CHEAP = {
    "XOR": evaluations(trained, "NeatGym/XOR-v0"),
    "No velocities": evaluations(trained, "NeatGym/DoublePoleNoVelocity-v0", budget=5000),
    "Multiplexer": evaluations(multiplexer),
    "Curve": evaluations(curve),
    "Pendulum": score("Pendulum-v1", 1_000_000),
    "First card": score(first_of_many, 3_000_000),
}
MUJOCO = {"Hopper": score("Hopper-v5", 400_000), "HalfCheetah": score("HalfCheetah-v5", 500_000)}


def without_ways(*names):
    return {"succession.WAYS": [way for way in WAYS if way.__name__ not in names]}


def undamped(gaussian, samples, fitness, noisy, original=cma.updated):
    return original(gaussian, samples, fitness, noisy=False)


def never_inheriting(founder, structure, born, parent):
    return founder.fresh(structure, born)


IN_ONE_SPECIES = {
    "nothing": {},
    "whitening": {"whitening.Whitening.convert": lambda *arguments: None},
    "the survival discount": {"shaping.SURVIVAL_DISCOUNT": 0.0},
    "short episodes": {"founding.FIRST_HORIZON": math.inf},
    "damping": {"cma.updated": undamped},
    "averaging": {"species.AVERAGED_SHARE": 0.0},
    "the bound on the step": {"species.MAX_STEP": 1e3},
}
"""The parts that can matter to a MuJoCo task, whose run this short has no second species."""
OTHERS = {
    "the rule on biases": {"search.FEW_INPUTS": 0},
    "covariance": {"gaussian.MAX_FULL_DIMENSIONS": 0},
    "mirrored sampling": {"gaussian.MIN_MIRRORED": 10**9},
    "hidden nodes": without_ways("begin_with_nodes", "add_nodes", "begin_with_memory_nodes"),
    "memory nodes": without_ways("begin_with_memory_nodes"),
    "inheritance": {"founding.Founder.from_parent": never_inheriting},
    "restarts": without_ways("restart_first", "restart_leader"),
}


def run(seed, patches, tasks):
    with contextlib.ExitStack() as stack:
        for name, value in patches.items():
            stack.enter_context(mock.patch(f"neat_gym.evolution.adaptive.{name}", value))
        if tasks is MUJOCO:  # a hundred episodes would take as long as the search
            for module in ("run", "scorer"):
                stack.enter_context(mock.patch(f"neat_gym.training.{module}.SCORED_EPISODES", 10))
        return {title: task(seed) for title, task in tasks.items()}


def run_cheap(seed, patches):
    return run(seed, patches, CHEAP)


def run_mujoco(seed, patches):
    return run(seed, patches, MUJOCO)


STUDY = Study(
    "The default search, by the part taken out",
    [
        *(
            Condition(f"Without {name}", run=run_cheap, runs=12, patches=patches)
            for name, patches in (IN_ONE_SPECIES | OTHERS).items()
        ),
        *(
            Condition(f"MuJoCo without {name}", run=run_mujoco, runs=4, patches=patches)
            for name, patches in IN_ONE_SPECIES.items()
        ),
    ],
    columns=[Column(title, title, "interval") for title in CHEAP | MUJOCO],
    notes="The first four are evaluations, or an unsolved run's budget. The rest are scores.",
)

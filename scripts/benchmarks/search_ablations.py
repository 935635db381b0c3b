"""The default search with one part at a time taken out: a study for `neat-gym reproduce`."""

import contextlib
from unittest import mock

from search_tasks import curve, multiplexer, trained

from neat_gym.evolution.adaptive.search import AdaptiveSearch
from neat_gym.studies import Column, Condition, Study

BUDGET = 30_000
TASKS = {
    "XOR": lambda seed: trained(seed, "NeatGym/XOR-v0", max_evaluations=BUDGET),
    "Without velocities": lambda seed: trained(
        seed, "NeatGym/DoublePoleNoVelocity-v0", max_evaluations=BUDGET // 6
    ),
    "Multiplexer": lambda seed: multiplexer(seed, max_evaluations=BUDGET),
    "Curve": lambda seed: curve(seed, max_evaluations=BUDGET),
}


def never_restarting(search, stalled, original=AdaptiveSearch._successor):
    return original(search, stalled._replace(inherited=False))


def never_inheriting(founder, genes, parent, size, born):
    return founder.fresh(genes, size, born)


WITHOUT = {
    "Nothing": {},
    "Covariance between weights": {"gaussian.MAX_FULL_DIMENSIONS": 0},
    "Mirrored sampling": {"gaussian.MIN_MIRRORED": 10**9},
    "Both bounds on the step": {"species.MIN_STEP": 1e-9, "species.MAX_STEP": 1e3},
    "Growth": {"search.AdaptiveSearch._grown": lambda search, genes: genes},
    "Inheritance": {"founding.Founder.from_parent": never_inheriting},
    "Fresh starts": {"search.AdaptiveSearch._successor": never_restarting},
    "Polishing": {"founding.MIN_STEP_SCALE": 1.0},
    "Niches and crossover": {"search.MAX_DORMANT": 1},
}


def run(seed, patches):
    with contextlib.ExitStack() as stack:
        for name, value in patches.items():
            stack.enter_context(mock.patch(f"neat_gym.evolution.adaptive.{name}", value))
        return {title: task(seed)["evaluations"] for title, task in TASKS.items()}


STUDY = Study(
    "Mean evaluations of the default search, by the part taken out",
    [Condition(name, run=run, patches=patches) for name, patches in WITHOUT.items()],
    columns=[Column(title, title, "interval") for title in TASKS],
    notes=f"Unsolved runs count as the budget: {BUDGET:,}, or {BUDGET // 6:,} without velocities.",
)

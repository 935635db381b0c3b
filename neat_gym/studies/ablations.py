"""The ablations of Stanley and Miikkulainen (2002), section 5, on double pole with velocities."""

from neat_gym.config import Config
from neat_gym.studies import Condition, Study

# Each has a name, its settings, the number of runs, and the paper's result.
ABLATIONS = [
    ("Full NEAT", Config(), 120, "120/120; mean 3,600"),
    ("No growth", Config(growth=False, start="full"), 20, "4/20; mean 30,239"),
    ("No speciation", Config(speciation=False, start="random"), 20, "15/20; mean 25,600"),
    ("Random start", Config(start="random"), 20, "19/20; mean 23,033"),
    ("No crossover", Config(crossover_rate=0.0), 120, "120/120; mean 5,557"),
]
VARIANTS = {"": Config(), ", direct and undelayed": Config(start_direct=True, synchronous=False)}
"""The published set-up as we read it, and one that shows what its effects depend on."""

STUDY = Study(
    "Ablations of the 2002 algorithm, within 1,000 generations",
    [
        Condition(
            name + suffix,
            "NeatGym/DoublePole-v0",
            runs=runs,
            published="" if suffix else published,
            preset="paper",
            config=config | variant,
            max_evaluations=150_000,
        )
        for suffix, variant in VARIANTS.items()
        for name, config, runs, published in ABLATIONS
    ],
)

"""What speciation buys on XOR, and what dividing the distance by genome size does to it."""

import itertools

from neat_gym.config import Config
from neat_gym.studies import Column, Condition, Row, Study, train_once
from neat_gym.training.result import Result

XOR = "NeatGym/XOR-v0"
RUNS = 30
POPULATION = 150
UNREACHABLE_RETURN = 17
"""XOR pays at most 16, so a run with this target never ends early."""

# Each has a name, its settings, and the published result.
SPECIATION = [
    ("Threshold 1", Config(threshold=1.0), "30/30; median 4,587"),
    ("Threshold 2", Config(threshold=2.0), "29/30; median 14,609"),
    ("Threshold 3", Config(), "30/30; median 8,348"),
    ("Threshold 4", Config(threshold=4.0), "27/30; median 11,617"),
    ("Threshold 6", Config(threshold=6.0), "26/30; median 23,804"),
    (
        "Stepped toward 10 species",
        Config(target_species=10, threshold_step=0.3),
        "30/30; median 10,895",
    ),
    ("No speciation", Config(speciation=False), "12/30; median 24,523"),
    (
        "No speciation, random start",
        Config(speciation=False, start="random"),
        "29/30; median 1,367",
    ),
]
# The rules for N, by which the distance between two genomes is divided.
DIVISORS = {"one": "N = 1", "size": "N = genome size", "size_from_20": "N = 1 below 20 genes"}
LONG_RUN = 200
"""Generations, far past solving, since it takes that long for genomes to reach 20 genes."""


def measure(result: Result) -> Row:
    counts = [record["species"] for record in result.history]
    return {
        "species_at_20": counts[19] if len(counts) >= 20 else None,
        "most_species": max(counts),
        "hidden_share": [record["hidden_share"] for record in result.history[:100]],
    }


def long_run(seed: int, config: Config) -> Row:
    # The rule for a stalled population also cuts the species to two, so it is off here.
    config |= Config(population_stagnation=LONG_RUN)
    result = train_once(
        XOR,
        seed,
        preset="paper",
        config=config,
        target=UNREACHABLE_RETURN,
        max_evaluations=LONG_RUN * POPULATION,
    )
    counts = [record["species"] for record in result.history]
    collapses = sum(
        before >= 10 and after <= before / 2 for before, after in itertools.pairwise(counts)
    )
    return {"species": counts, "most_species": max(counts), "collapses": collapses}


STUDY = Study(
    "Speciation on XOR, within 1,000 generations",
    [
        Condition(
            name,
            XOR,
            runs=RUNS,
            published=published,
            measure=measure,
            preset="paper",
            config=Config(spare_best_species=True) | config,
            max_evaluations=1000 * POPULATION,
        )
        for name, config, published in SPECIATION
    ]
    + [
        Condition(name, run=long_run, runs=RUNS, config=Config(distance_divisor=rule))
        for rule, name in DIVISORS.items()
    ],
    columns=[
        Column("Evaluations", "evaluations", "quartiles", solved_only=True),
        Column("Generations", "generations", "quartiles", solved_only=True),
        Column("Hidden nodes", "hidden", "quartiles", solved_only=True),
        Column("Species at 20", "species_at_20", "median"),
        Column("Most species", "most_species", "median"),
        Column("Collapses a run", "collapses"),
    ],
    curves={
        "hidden_share": "Share of genomes with a hidden node",
        "species": "Species, by the rule for N",
    },
    notes=(
        "Medians, with quartiles. Species at generation 20 is over the runs still going then.\n"
        f"The last three run for {LONG_RUN} generations. "
        "A collapse is ten or more species halving in one.\n"
        "Published: another implementation, with its own choices where the paper is silent."
    ),
)

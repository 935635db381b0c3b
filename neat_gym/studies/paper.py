"""The three experiments of Stanley and Miikkulainen (2002), sections 4.2 and 4.3."""

from neat_gym.studies import Condition, Study

# Each has a name, its environment, the number of runs, and the paper's result.
TASKS = [
    ("XOR", "NeatGym/XOR-v0", 100, "100/100; mean 4,755; 2.35 hidden"),
    ("With velocities", "NeatGym/DoublePole-v0", 120, "120/120; mean 3,600"),
    (
        "Without velocities",
        "NeatGym/DoublePoleNoVelocity-v0",
        40,
        "20/20; mean 33,184; generalisation 286",
    ),
]


def both_searches(name: str, env: str, runs: int, published: str) -> list[Condition]:
    return [
        Condition(f"{name}, 2002 algorithm", env, runs=runs, preset="paper", published=published),
        Condition(f"{name}, adaptive search", env, runs=runs),
    ]


STUDY = Study(
    "The 2002 task suite",
    [condition for task in TASKS for condition in both_searches(*task)],
    notes="The adaptive search is another algorithm: the published figures are not for it.",
)

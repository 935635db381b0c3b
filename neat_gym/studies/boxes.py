"""HyperNEAT against a fixed encoding at finding the larger box (Gauci and Stanley 2007)."""

from neat_gym.studies import Column, Condition, Row, Study
from neat_gym.training.evaluation import evaluate
from neat_gym.training.result import Result

PLACEMENTS: dict[int, str | int] = {11: "all", 33: 1000, 55: 1000}
"""For each picture size, the placements of the boxes over which the error is measured."""
TRAINING_SIZE = 11
PERFECT = 2260
GENERATIONS = 300
POPULATION = 100


def measure(result: Result) -> Row:
    solved_at = [
        record["evaluations"] for record in result.history if record["champion"] >= 0.95 * PERFECT
    ]
    # A run goes on to the last generation, but is charged only the evaluations it took to solve.
    row: Row = {
        "best": [record["champion"] for record in result.history],
        "solved": bool(solved_at),
        "evaluations": min(solved_at, default=result.evaluations),
    }
    can_be_repainted = result.agent.network.encoding.kind == "hyperneat"
    for size, placements in PLACEMENTS.items():
        if size == TRAINING_SIZE or can_be_repainted:
            keywords = {"size": size, "placements": placements, "reward": "error"}
            evaluation = evaluate(result.agent, episodes=1, workers=1, env_args=keywords)
            row[f"error_{size}"] = -evaluation.mean / evaluation.lengths[0]
    return row


STUDY = Study(
    f"Boxes, {GENERATIONS} generations",
    [
        Condition(
            name,
            "NeatGym/Boxes-v0",
            measure=measure,
            preset="paper",
            encoding=encoding,
            target=PERFECT + 1,  # out of reach, so that no run ends early
            max_evaluations=GENERATIONS * POPULATION,
        )
        for name, encoding in (("HyperNEAT", "hyperneat"), ("Fixed encoding", "fixed"))
    ],
    columns=[
        Column("Training fitness", "score", "quartiles"),
        *(Column(f"Error at {size} x {size}", f"error_{size}", "quartiles") for size in PLACEMENTS),
        Column("Seconds", "seconds", "median"),
    ],
    curves={"best": "Training fitness"},
    notes=(
        "Medians, with quartiles. Solved is 95% of the best training fitness, 2,260. An error is\n"
        "a champion's mean distance in cells: over all placements at 11 x 11, and over a fixed\n"
        "sample of 1,000 at the sizes to which only a CPPN can be repainted."
    ),
)

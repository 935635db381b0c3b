"""`neat-gym evaluate`."""

from argparse import Namespace

from neat_gym.cli.output import NO_GOAL, mean_return, reserving_stdout, say, verdict
from neat_gym.errors import InputError
from neat_gym.training import evaluation
from neat_gym.training.progress import noting_compilation
from neat_gym.training.scorer import SCORED_EPISODES

TOO_FEW = (
    "'solved' takes a reward threshold and at least 100 episodes: give --require a mean return"
)


def evaluate(arguments: Namespace) -> int:
    with reserving_stdout(arguments.json), noting_compilation():
        found = evaluation.evaluate(
            arguments.champion,
            arguments.env,
            episodes=arguments.episodes,
            seed=arguments.seed,
            env_args=dict(arguments.env_arg),
            workers=arguments.workers,
        )
    if arguments.require == "solved" and found.solved is None:
        reason = NO_GOAL if found.episodes >= SCORED_EPISODES else TOO_FEW
        raise InputError(found.why_no_goal or reason)
    lines = [f"Score: {mean_return(found.mean, found.std, found.episodes)}."]
    lines += [note for note in (found.why_no_goal, found.caveat) if note]
    for name, check in found.checks.items():
        needed = f" ({check.needed} needed)" if check.needed else ""
        lines.append(
            f"{name}: {check.passed} of {check.out_of} trials of {check.steps:,} steps{needed}."
        )
    if found.solved is not None:
        lines.append("Solved." if found.solved else "Not solved.")
    values = {
        "mean": found.mean,
        "std": found.std,
        "episodes": found.episodes,
        "solved": found.solved,
        "caveat": found.caveat,
        "checks": {name: check._asdict() for name, check in found.checks.items()},
    }
    say(lines, values, arguments.json)
    return verdict(arguments.require, found.solved, found.mean, found.caveat)

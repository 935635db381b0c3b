"""The command line's grammar."""

import argparse
import json
import math
from typing import Any, NoReturn

from neat_gym.version import __version__

ENV_HELP = "a Gymnasium id, module:Id, or my_env.py:MyEnv (a class or function)"
CHAMPION_HELP = "a champion file or a run folder"


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def assignment(text: str) -> tuple[str, Any]:
    """KEY=VALUE. The value is JSON where it can be, and otherwise text."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not key or not equals:
        raise argparse.ArgumentTypeError(f"expected KEY=VALUE, got {text!r}")
    try:
        return key, json.loads({"True": "true", "False": "false", "None": "null"}.get(value, value))
    except ValueError, RecursionError:
        return key, value


def number(text: str) -> float:
    value = float(text.replace("_", ""))
    if math.isnan(value):
        raise ValueError(text)
    return int(value) if value.is_integer() else value


def positions(text: str) -> list[int]:
    return list(map(int, text.split(",")))


def requirement(text: str) -> float | str:
    return text if text == "solved" else number(text)


def parser() -> Parser:
    root = Parser(prog="neat-gym", description="Evolve neural-network policies with NEAT.")
    root.add_argument("--version", action="version", version=__version__)
    commands = root.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, handler: str, summary: str) -> Parser:
        added = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        added.set_defaults(handler=handler)
        added.add_argument(
            "--plugin", metavar="FILE.py", help="run this first, to register your activations"
        )
        return added

    train = command("train", "training:train", "evolve a policy for an environment")
    train.add_argument("env", metavar="ENV", help=ENV_HELP)
    _add_new_run_options(train)
    _add_env_args(train)
    _add_eval_env(train)
    _add_run_options(train)

    evolve = command("evolve", "training:evolve", "evolve a network for your own fitness function")
    evolve.add_argument("fitness", metavar="FILE.py:FUNCTION", help="function(network, seed)")
    evolve.add_argument("--inputs", type=int, required=True, metavar="N")
    evolve.add_argument("--outputs", type=int, required=True, metavar="N")
    evolve.add_argument(
        "--together", action="store_true", help="it takes many networks, and returns a number each"
    )
    _add_new_run_options(evolve)
    _add_run_options(evolve)

    resume = command("resume", "training:resume", "go on with a run; budgets are totals")
    resume.add_argument("folder", metavar="DIR")
    resume.add_argument("--fitness", metavar="FILE.py:FUNCTION", help="for a run of evolve")
    _add_env(resume)
    _add_eval_env(resume)
    _add_run_options(resume)

    evaluate = command("evaluate", "evaluation:evaluate", "score a champion on new episodes")
    evaluate.add_argument("champion", metavar="CHAMPION", help=CHAMPION_HELP)
    _add_env(evaluate)
    evaluate.add_argument("--episodes", type=number, default=100, metavar="N", help="default: 100")
    evaluate.add_argument("--seed", type=int, default=0, metavar="N", help="of the first episode")
    _add_workers(evaluate)
    _add_verdict(evaluate)

    watch = command("watch", "viewing:watch", "show a champion and its live network")
    watch.add_argument("champion", metavar="CHAMPION", help=CHAMPION_HELP)
    _add_env(watch)
    watch.add_argument("--seed", type=int, default=0, metavar="N", help="of the first episode")
    watch.add_argument(
        "--record", metavar="FILE.gif|FILE.mp4", help="write a file; needs no display"
    )
    watch.add_argument(
        "--steps", type=number, metavar="N", help="to record (default: 20 seconds' worth)"
    )

    report = command("report", "viewing:report", "write DIR/report.html about a run")
    report.add_argument("folder", metavar="DIR")
    _add_env(report)

    export = command("export", "viewing:export", "write a policy that runs without neat-gym")
    export.add_argument("champion", metavar="CHAMPION", help=CHAMPION_HELP)
    export.add_argument("file", metavar="FILE.py|FILE.onnx")
    export.add_argument("--float32", action="store_true", help="for ONNX runtimes without float64")

    reproduce = command("reproduce", "reproduction:reproduce", "run a study, or list the studies")
    reproduce.add_argument("study", nargs="?", metavar="STUDY|FILE.py")
    reproduce.add_argument("--runs", type=int, metavar="N", help="of each condition")
    reproduce.add_argument(
        "--seed", type=int, default=10_000, metavar="N", help="the first (default: 10000)"
    )
    reproduce.add_argument(
        "--only",
        action="append",
        default=[],
        metavar="TEXT",
        help="the conditions with this in their name",
    )
    _add_assignments(reproduce, "--option", "an option of every condition, such as max_evaluations")
    reproduce.add_argument("--out", metavar="DIR", help="runs already finished there are kept")
    _add_workers(reproduce)
    _add_json(reproduce)
    return root


def _add_new_run_options(command: Parser) -> None:
    add = command.add_argument
    add("--seed", type=int, metavar="N", help="fixes the whole run (default: drawn)")
    add("--preset", metavar="paper", help="use the 2002 algorithm")
    add("--encoding", metavar="direct|hyperneat|fixed", help="default: direct")
    add("--config", metavar="FILE.toml", help="settings; none are needed")
    _add_assignments(command, "--set", "one setting, on top of --config")
    add("--out", metavar="DIR", help="the run folder (default: a new one in runs/)")
    add("--overwrite", action="store_true", help="replace a run already in --out")
    add("--start-from", metavar="CHAMPION", help="search around this champion")
    for role in ("inputs", "outputs"):
        summary = f"the positions of the {role} that it lacks (default: the last)"
        add(f"--new-{role}", type=positions, metavar="I,J", help=summary)


def _add_eval_env(command: Parser) -> None:
    command.add_argument(
        "--eval-env", metavar="ENV", help="the true task, on which to choose and score the champion"
    )
    _add_assignments(command, "--eval-env-arg", "a keyword for making that")


def _add_assignments(command: Parser, flag: str, summary: str) -> None:
    command.add_argument(
        flag, type=assignment, action="append", default=[], metavar="KEY=VALUE", help=summary
    )


def _add_env_args(command: Parser) -> None:
    _add_assignments(command, "--env-arg", "a keyword for making the environment")


def _add_env(command: Parser) -> None:
    command.add_argument(
        "--env", metavar="ENV", help=f"{ENV_HELP}; default: the id it was trained on"
    )
    _add_env_args(command)


def _add_workers(command: Parser) -> None:
    command.add_argument(
        "--workers", type=int, metavar="N", help="default: all cores, where that pays"
    )


def _add_json(command: Parser) -> None:
    command.add_argument("--json", action="store_true", help="print the result as one JSON object")


def _add_verdict(command: Parser) -> None:
    command.add_argument(
        "--require",
        type=requirement,
        metavar="X|solved",
        help="exit with 1 unless solved, or the mean return is X",
    )
    _add_json(command)


def _add_run_options(command: Parser) -> None:
    command.add_argument(
        "--max-evaluations",
        type=number,
        metavar="N",
        help="with no budget: 500,000, or 20,000 if there is no goal",
    )
    command.add_argument(
        "--max-steps", type=number, metavar="N", help="simulated steps, checks included"
    )
    command.add_argument("--max-seconds", type=number, metavar="N", help="the score included")
    command.add_argument(
        "--target", type=number, metavar="X", help="the mean return that counts as solved"
    )
    command.add_argument("--score-episodes", type=number, metavar="N", help="default: 100")
    _add_workers(command)
    command.add_argument(
        "--cluster", metavar="ADDRESS", help="play the episodes through a Dask scheduler"
    )
    _add_verdict(command)

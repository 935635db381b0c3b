"""`neat-gym train`, `evolve` and `resume`."""

import contextlib
import math
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from neat_gym._internal.text import counted, number
from neat_gym.activations import registered_names
from neat_gym.agent.champion_file import needs_import
from neat_gym.cli.main import INTERRUPTED
from neat_gym.cli.output import (
    NO_GOAL,
    command_line,
    mean_return,
    output_folder,
    reserving_stdout,
    say,
    verdict,
)
from neat_gym.config import Config
from neat_gym.errors import InputError, import_extra
from neat_gym.rollout.factory import EnvFactory
from neat_gym.rollout.fitness import function_of
from neat_gym.rollout.simulator import Simulator
from neat_gym.training import api, evolving
from neat_gym.training.goal import choose_goal, why_no_goal
from neat_gym.training.result import Result

CONNECT_SECONDS = 10
PARTIAL = "The budget left room for only a part of the score."


def train(arguments: Namespace) -> int:
    new_run = _new_run_options(arguments)
    with (
        output_folder(arguments.out, arguments.env) as folder,
        _shared_options(arguments) as options,
    ):
        options |= _env_options(arguments)
        if arguments.require == "solved" and arguments.target is None:
            judged = "eval_env" if arguments.eval_env else "env"
            factory = EnvFactory(getattr(arguments, judged), options[f"{judged}_args"])
            with Simulator(factory) as simulator:
                goal = choose_goal(simulator.info, None, False, 0)
                if not goal.exists:
                    raise InputError(why_no_goal(simulator.info, goal) or NO_GOAL)
        result = api.train(arguments.env, out=folder, **new_run, **options)
    return _conclude(result, folder, arguments)


def evolve(arguments: Namespace) -> int:
    if arguments.require == "solved" and arguments.target is None:
        raise InputError("--require solved needs a --target")
    with (
        output_folder(arguments.out, arguments.fitness) as folder,
        _shared_options(arguments) as options,
    ):
        # Before the settings are read, since its file may register their activations.
        fitness = function_of(arguments.fitness)
        options |= _new_run_options(arguments) | {"together": arguments.together, "out": folder}
        result = evolving.evolve(fitness, arguments.inputs, arguments.outputs, **options)
    return _conclude(result, folder, arguments)


def resume(arguments: Namespace) -> int:
    with _shared_options(arguments) as options:
        options |= _env_options(arguments) | {"env": arguments.env, "fitness": arguments.fitness}
        result = api.resume(arguments.folder, **options)
    return _conclude(result, arguments.folder, arguments)


def _new_run_options(arguments: Namespace) -> dict[str, Any]:
    from_file = Config.load(arguments.config).given() if arguments.config else {}
    return {
        "seed": arguments.seed,
        "preset": arguments.preset,
        "config": Config(**from_file | dict(arguments.set)),
        "encoding": arguments.encoding,
        "overwrite": arguments.overwrite,
        "start_from": arguments.start_from,
        "new_inputs": arguments.new_inputs,
        "new_outputs": arguments.new_outputs,
    }


def _env_options(arguments: Namespace) -> dict[str, Any]:
    return {
        "env_args": dict(arguments.env_arg),
        "eval_env": arguments.eval_env,
        "eval_env_args": dict(arguments.eval_env_arg),
    }


@contextlib.contextmanager
def _shared_options(arguments: Namespace) -> Iterator[dict[str, Any]]:
    with reserving_stdout(arguments.json), _cluster(arguments.cluster) as client:
        yield {
            "score_episodes": arguments.score_episodes,
            "max_evaluations": arguments.max_evaluations,
            "max_steps": arguments.max_steps,
            "max_seconds": arguments.max_seconds,
            "target": arguments.target,
            "workers": arguments.workers,
            "executor": client,
            "progress": True,
        }


def _cluster(address: str | None) -> contextlib.AbstractContextManager[Any]:
    if address is None:
        return contextlib.nullcontext()
    distributed = import_extra("distributed", "dask")
    try:
        return distributed.Client(address, timeout=CONNECT_SECONDS)  # type: ignore[no-any-return]
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from error


def _conclude(result: Result, folder: str, arguments: Namespace) -> int:
    lines = [
        f"{_outcome(result)} after {counted(result.generations, 'generation')}, "
        f"{result.evaluations:,} evaluations and {result.seconds:.1f} s (seed {result.seed})."
    ]
    has_champion = bool(result.generations or result.score_episodes)
    if has_champion:
        lines.append(f"Champion: {_describe_champion(result)}.")
    if result.caveat and not arguments.json:  # the progress on standard error has it too
        lines.append(result.caveat)
    if result.score_is_partial and has_champion and not result.interrupted:
        lines.append(PARTIAL)

    lines += _next_commands(result, folder, arguments, has_champion)
    say(lines, result.summary() | {"out": folder}, arguments.json)
    if result.interrupted:
        return INTERRUPTED
    doubt = result.caveat or (PARTIAL if result.score_is_partial else None)
    return verdict(arguments.require, result.solved, result.score, doubt)


def _next_commands(
    result: Result, folder: str, arguments: Namespace, has_champion: bool
) -> Iterator[str]:
    given = vars(arguments)
    env = _named_again("--env", given.get("env"))
    eval_env = _named_again("--eval-env", given.get("eval_env"))
    fitness = _named_again("--fitness", given.get("fitness"))
    plugin = ["--plugin", arguments.plugin] if arguments.plugin else []
    if result.interrupted or not (result.solved or result.caveat):
        budget = [] if result.interrupted else _larger_budget(result, arguments)
        code = [*env, *eval_env, *fitness, *plugin]
        yield f"Go on:    {command_line('resume', folder, *code, *budget)}"
    if has_champion and fitness:
        if not plugin and registered_names():
            plugin = ["--plugin", arguments.fitness.rpartition(":")[0]]
        yield f"See it:   {command_line('report', folder, *plugin)}"
    elif has_champion:
        # A champion remembers the task that judged it.
        trained_on = result.agent.environment
        if trained_on is not None and trained_on.replays_alone:
            env = []
        elif eval_env:
            env = ["--env", arguments.eval_env]
        yield f"Watch it: {command_line('watch', folder, *env, *plugin)}"


def _named_again(flag: str, env: str | None) -> list[str]:
    """Later commands must be told any environment that takes an import to make."""
    return [flag, env] if env is not None and needs_import(env) else []


def _larger_budget(result: Result, arguments: Namespace) -> list[object]:
    """Twice the kinds of budget that the user gave."""
    words: list[object] = []
    if arguments.max_seconds:
        words += ["--max-seconds", math.ceil(2 * max(arguments.max_seconds, result.seconds))]
    if arguments.max_steps:
        words += ["--max-steps", 2 * arguments.max_steps]
    if arguments.max_evaluations or not words:
        words += ["--max-evaluations", 2 * max(result.evaluations, len(result.population))]
    return words


def _outcome(result: Result) -> str:
    if result.interrupted:
        return "Interrupted"
    if result.solved:
        return "Solved"
    return "Stopped" if result.caveat else "Budget spent"


def _describe_champion(result: Result) -> str:
    score = "not scored yet"
    if result.score_episodes:
        score = mean_return(result.score, result.score_std, result.score_episodes)
    if result.target is not None:
        score += f", against a target of {number(result.target)}"
    genome = result.agent.genome
    return f"{score}; {counted(genome.n_hidden, 'hidden node')}, {counted(genome.n_links, 'link')}"

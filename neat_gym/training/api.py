"""`train` and `resume`."""

import contextlib
import secrets
from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Any

from neat_gym._internal.storage import PathLike, locked, unpacking
from neat_gym.agent.agent import Agent
from neat_gym.agent.champion_file import TrainedOn
from neat_gym.agent.loading import as_agent
from neat_gym.config import Config
from neat_gym.errors import InputError, whole_number
from neat_gym.rollout.factory import EnvFactory, EnvLike
from neat_gym.rollout.simulator import WARNINGS_ONLY, Notes, Simulator
from neat_gym.substrate import Substrate
from neat_gym.training.budget import Budget, real_number
from neat_gym.training.folder import CHECKPOINT, RunFolder, existing_run
from neat_gym.training.goal import why_no_goal
from neat_gym.training.loop import Callback, TrainingLoop
from neat_gym.training.result import Result
from neat_gym.training.resuming import reconcile
from neat_gym.training.run import Run, spaces_in
from neat_gym.training.setup import first_population

NAMELESS = {"<lambda>", "partial"}


def train(
    env: EnvLike,
    *,
    seed: int | None = None,
    preset: str | None = None,
    config: Config | None = None,
    encoding: str | None = None,
    substrate: Substrate | None = None,
    env_args: Mapping[str, Any] | None = None,
    max_evaluations: int | None = None,
    max_steps: int | None = None,
    max_seconds: float | None = None,
    target: float | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    start_from: Agent | PathLike | None = None,
    progress: bool = False,
    callback: Callback | None = None,
) -> Result:
    """Evolve a policy until the task is solved or the budget is spent.

    Args:
        env: A Gymnasium id, `"my_env.py:MyEnv"`, or a class or function that makes an environment.
        seed: Fixes the whole run. By default one is drawn, and reported in the result.
        preset: `"paper"` for the 2002 algorithm; by default, the adaptive search.
        config: Settings that override the preset's.
        encoding: `"direct"` (the default), `"hyperneat"` or `"fixed"`.
        substrate: For the last two. By default the task's, or else one derived from the spaces.
        env_args: Keywords for making the environment.
        max_evaluations: Genomes to try, at most, though the first generation always runs. With no
            budget given: 500,000 if there is a goal or a registered threshold, else 20,000.
        max_steps: Environment steps to simulate, checks and the final score included.
        max_seconds: No generation starts after this long.
        target: The 100-episode mean return that counts as solved. By default the task's own test
            decides, or else its reward threshold, if nothing has changed the task.
        workers: Threads or processes. By default all cores, where that pays.
        executor: A `concurrent.futures.Executor` or Dask client on which to play the episodes.
        out: A folder for the champion, the history and a checkpoint that `resume` goes on from.
        overwrite: Whether a run already in `out` may be replaced.
        start_from: An agent, champion file or run folder to search around.
        progress: Whether to show progress on standard error.
        callback: Gets each generation's record, and stops the run by returning True.

    Ctrl-C during the search does not raise: the result has what was reached, and
    `interrupted` set.
    """
    budget = Budget(max_evaluations, max_steps, max_seconds)
    target = None if target is None else real_number("target", target)
    seed = secrets.randbits(31) if seed is None else whole_number("seed", seed, 0)
    ancestor = None if start_from is None else as_agent(start_from)
    with contextlib.ExitStack() as stack:
        callbacks, notes = _listeners(stack, progress, callback)
        factory = EnvFactory(env, env_args)
        spaces = ancestor.spaces if ancestor else None
        simulator = stack.enter_context(Simulator(factory, workers, executor, spaces, notes))
        if ancestor is not None:
            ancestor = ancestor.fitted_to(simulator.env, factory.is_that(ancestor.environment))
        population = first_population(
            simulator.info, seed, preset, config, ancestor, encoding, substrate
        )
        run = Run(simulator, population, seed, budget, target)
        if ancestor is not None:
            run.inherit(ancestor)
        folder = None
        if out is not None:
            folder = RunFolder(stack.enter_context(locked(out)))
            folder.claim(overwrite)
        _explain_lost_goal(run)
        return TrainingLoop(run, folder, []).train(callbacks)


def resume(
    path: PathLike,
    *,
    env: EnvLike | None = None,
    env_args: Mapping[str, Any] | None = None,
    max_evaluations: int | None = None,
    max_steps: int | None = None,
    max_seconds: float | None = None,
    target: float | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = False,
    callback: Callback | None = None,
) -> Result:
    """Go on with the run in a folder, exactly as if it had never stopped.

    Some stored episodes are replayed first. If the environment has changed, the champion is scored
    afresh, and the run goes on from there.

    Budgets are totals over the whole run. Those not given, and the target, stay as they were.
    `env` is needed unless the run began from a plain Gymnasium id. The rest is as for `train`.
    """
    budget = Budget(max_evaluations, max_steps, max_seconds)
    target = None if target is None else real_number("target", target)
    with contextlib.ExitStack() as stack:
        callbacks, notes = _listeners(stack, progress, callback)
        folder = RunFolder(stack.enter_context(locked(existing_run(path))))
        state = folder.read_checkpoint()
        with unpacking(folder.path / CHECKPOINT):
            trained = TrainedOn(**state["environment"])
            spaces = spaces_in(state)
        factory = EnvFactory.recall(trained, env, env_args)
        _require_same_task(trained, factory.description)
        simulator = stack.enter_context(Simulator(factory, workers, executor, spaces, notes))
        with unpacking(folder.path / CHECKPOINT):
            run = Run.from_state(simulator, state)
        _explain_lost_goal(run, target)
        run.extend_budget(budget)
        reconcile(run, target)
        history = folder.history_until(run.search.generation)
        return TrainingLoop(run, folder, history).train(callbacks)


def _require_same_task(trained: TrainedOn, now: TrainedOn) -> None:
    """Fitness and the champion's score from one task would be wrong for another."""
    unknowable = trained.id is None and NAMELESS & {trained.name, now.name}
    keywords = [(one.keywords, one.unsaved_keywords) for one in (trained, now)]
    if (trained.name != now.name and not unknowable) or keywords[0] != keywords[1]:
        raise InputError(
            f"this run is of {trained.name} with {trained.keywords}, "
            f"not {now.name} with {now.keywords}. "
            "To change the task, train anew with --start-from (start_from= in Python)"
        )


def _explain_lost_goal(run: Run, new_target: float | None = None) -> None:
    reason = why_no_goal(run.simulator.info, run.goal)
    if reason and new_target is None:
        run.simulator.notify(reason)


def _listeners(
    stack: contextlib.ExitStack, progress: bool, callback: Callback | None
) -> tuple[list[Callback], Notes]:
    """Who gets each generation's record, and where notes go: among the progress, or as warnings."""
    if not (callback is None or callable(callback)):
        raise InputError(f"callback must be a function, got {callback!r}")
    callbacks = [] if callback is None else [callback]
    if not progress:
        return callbacks, WARNINGS_ONLY
    from neat_gym.training.progress import progress_display  # rich is slow to import

    display = stack.enter_context(progress_display())
    return [display.update, *callbacks], Notes(warn=display.say, inform=display.say)

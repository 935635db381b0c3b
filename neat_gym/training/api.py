"""`train` and `resume`."""

import contextlib
import secrets
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from typing import Any

from neat_gym._internal.meter import BudgetSpent, Meter
from neat_gym._internal.storage import PathLike, locked, unpacking
from neat_gym._internal.watchdog import Watchdog
from neat_gym.agent.agent import Agent
from neat_gym.agent.champion_file import StoredInterface, TrainedOn
from neat_gym.agent.interface import Interface
from neat_gym.agent.loading import as_agent
from neat_gym.config import Config, resolve
from neat_gym.errors import InputError, whole_number
from neat_gym.rollout.factory import EnvFactory, EnvLike
from neat_gym.rollout.simulator import WARNINGS_ONLY, Notes
from neat_gym.substrate import Substrate
from neat_gym.training.budget import Budget, real_number
from neat_gym.training.ending import stuck_in
from neat_gym.training.evaluation import MAX_EPISODES
from neat_gym.training.folder import CHECKPOINT, RunFolder, existing_run
from neat_gym.training.goal import why_no_goal
from neat_gym.training.loop import Callback, TrainingLoop
from neat_gym.training.result import Result
from neat_gym.training.resuming import reconcile
from neat_gym.training.run import Run
from neat_gym.training.scorer import SCORED_EPISODES
from neat_gym.training.setup import first_population
from neat_gym.training.simulators import describe_interface, open_simulators

NAMELESS = {"<lambda>", "partial"}
HOW_TO_CHANGE = "To change the task, train anew with --start-from (start_from= in Python)"


def train(
    env: EnvLike,
    *,
    seed: int | None = None,
    preset: str | None = None,
    config: Config | None = None,
    encoding: str | None = None,
    substrate: Substrate | None = None,
    env_args: Mapping[str, Any] | None = None,
    eval_env: EnvLike | None = None,
    eval_env_args: Mapping[str, Any] | None = None,
    max_evaluations: int | None = None,
    max_steps: int | None = None,
    max_seconds: float | None = None,
    target: float | None = None,
    score_episodes: int | None = None,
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
        eval_env: The true task, if `env` is a shaped or normalised one. The champion is chosen and
            scored on it, and its goal is the run's.
        eval_env_args: Keywords for making that.
        max_evaluations: Genomes to try, at most, though the first generation always runs. With no
            budget given: 500,000 if there is a goal or a registered threshold, else 20,000.
        max_steps: Environment steps to simulate, checks and the final score included.
        max_seconds: Wall time, from the call to the result.
        target: The score that counts as solved. By default the task's own test decides, or else
            its reward threshold, if nothing has changed the task.
        score_episodes: How many episodes a score is the mean of; by default 100.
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
    score_episodes = _checked_episodes(score_episodes) or SCORED_EPISODES
    if eval_env is None and eval_env_args:
        raise InputError("eval_env_args are for an eval_env, and none is given")
    meter = Meter()
    ancestor = None if start_from is None else as_agent(start_from)
    with contextlib.ExitStack() as stack:
        callbacks, notes = _listeners(stack, meter, progress, callback)
        starting = stack.enter_context(contextlib.ExitStack())
        starting.enter_context(_starting(meter, budget))
        factory = EnvFactory(env, env_args)
        eval_factory = None if eval_env is None else EnvFactory(eval_env, eval_env_args)
        like = None
        if ancestor is not None:
            like = Interface.for_training(ancestor.spaces, ancestor.interface.image_blocks)
        # A substrate that the user gives has a node for every pixel.
        reduce_images = resolve(preset, config).reduce_images and substrate is None
        simulator, judge = open_simulators(
            stack, factory, eval_factory, workers, executor, like, notes, meter, reduce_images
        )
        describe_interface(simulator)
        if ancestor is not None:
            ancestor = ancestor.fitted_to(simulator.env, factory.is_that(ancestor.environment))
        population = first_population(
            simulator.info, seed, preset, config, ancestor, encoding, substrate
        )
        run = Run(simulator, judge, population, seed, budget, target, score_episodes)
        if ancestor is not None:
            run.inherit(ancestor)
        folder = None
        if out is not None:
            folder = RunFolder(stack.enter_context(locked(out)))
            folder.claim(overwrite)
        _explain_lost_goal(run)
        starting.close()
        return TrainingLoop(run, folder, []).train(callbacks)


def resume(
    path: PathLike,
    *,
    env: EnvLike | None = None,
    env_args: Mapping[str, Any] | None = None,
    eval_env: EnvLike | None = None,
    eval_env_args: Mapping[str, Any] | None = None,
    max_evaluations: int | None = None,
    max_steps: int | None = None,
    max_seconds: float | None = None,
    target: float | None = None,
    score_episodes: int | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = False,
    callback: Callback | None = None,
) -> Result:
    """Go on with the run in a folder, exactly as if it had never stopped.

    Some stored episodes are replayed first. If the environment has changed, the champion is scored
    afresh, and the run goes on from there.

    Budgets are totals over the whole run. Those not given, and the target, stay as they were.
    `env` and any `eval_env` are needed unless they were plain Gymnasium ids. The rest is as for
    `train`.
    """
    budget = Budget(max_evaluations, max_steps, max_seconds)
    target = None if target is None else real_number("target", target)
    score_episodes = _checked_episodes(score_episodes)
    meter = Meter()
    with contextlib.ExitStack() as stack:
        callbacks, notes = _listeners(stack, meter, progress, callback)
        starting = stack.enter_context(contextlib.ExitStack())
        starting.enter_context(_starting(meter, budget))
        folder = RunFolder(stack.enter_context(locked(existing_run(path))))
        state = folder.read_checkpoint()
        with unpacking(folder.path / CHECKPOINT):
            trained = TrainedOn(**state["environment"])
            judged = state["eval_environment"] and TrainedOn(**state["eval_environment"])
            interface = StoredInterface(**state["interface"]).interface()
        factory = _recalled(trained, env, env_args, "env")
        eval_factory = None
        if judged is not None:
            eval_factory = _recalled(judged, eval_env, eval_env_args, "eval_env")
        elif eval_env is not None or eval_env_args:
            raise InputError(f"this run has no eval_env. {HOW_TO_CHANGE}")
        simulator, judge = open_simulators(
            stack, factory, eval_factory, workers, executor, interface, notes, meter
        )
        with unpacking(folder.path / CHECKPOINT):
            run = Run.from_state(simulator, judge, state)
        _explain_lost_goal(run, target)
        run.extend_budget(budget)
        reconcile(run, target, score_episodes)
        history = folder.history_until(run.search.generation)
        starting.close()
        return TrainingLoop(run, folder, history).train(callbacks)


@contextlib.contextmanager
def _starting(meter: Meter, budget: Budget) -> Iterator[None]:
    """What comes before the loop cannot be cut short, but it must not hang past the budget."""
    meter.max_seconds = budget.whole.seconds
    try:
        with meter.not_enforcing():
            yield
    except BudgetSpent as spent:
        stuck = stuck_in(spent)
        raise InputError(f"max_seconds ran out before the run could begin. {stuck}") from None


def _checked_episodes(count: int | None) -> int | None:
    return None if count is None else whole_number("score_episodes", count, 1, MAX_EPISODES)


def _recalled(
    trained: TrainedOn, env: EnvLike | None, keywords: Mapping[str, Any] | None, option: str
) -> EnvFactory:
    """Fitness and the champion's score from one task would be wrong for another."""
    factory = EnvFactory.recall(trained, env, keywords, option)
    now = factory.description
    unknowable = trained.id is None and NAMELESS & {trained.name, now.name}
    given = [(one.keywords, one.unsaved_keywords) for one in (trained, now)]
    if (trained.name != now.name and not unknowable) or given[0] != given[1]:
        raise InputError(
            f"this run is of {trained.name} with {trained.keywords}, "
            f"not {now.name} with {now.keywords}. {HOW_TO_CHANGE}"
        )
    return factory


def _explain_lost_goal(run: Run, new_target: float | None = None) -> None:
    reason = why_no_goal(run.judge.info, run.goal)
    if reason and new_target is None:
        run.simulator.notify(reason)


def _listeners(
    stack: contextlib.ExitStack, meter: Meter, progress: bool, callback: Callback | None
) -> tuple[list[Callback], Notes]:
    """Who gets each generation's record, and where notes go: among the progress, or as warnings.

    It also starts the watchdog, which speaks through the same two.
    """
    if not (callback is None or callable(callback)):
        raise InputError(f"callback must be a function, got {callback!r}")
    callbacks = [] if callback is None else [callback]
    if not progress:
        stack.enter_context(Watchdog(meter, WARNINGS_ONLY.warn, on_tick=lambda: None))
        return callbacks, WARNINGS_ONLY
    from neat_gym.training.progress import progress_display  # rich is slow to import

    display = stack.enter_context(progress_display(meter))
    stack.enter_context(Watchdog(meter, display.say, display.tick))
    return [display.update, *callbacks], Notes(warn=display.say, inform=display.say)

"""`train` and `resume`."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

from neat_gym._internal.storage import PathLike, unpacking
from neat_gym.agent.champion_file import StoredInterface, TrainedOn
from neat_gym.agent.interface import Interface
from neat_gym.agent.spaces import RawOutputs
from neat_gym.config import Config, resolve
from neat_gym.errors import InputError
from neat_gym.evolution.custom import Search
from neat_gym.evolution.operators import Operators
from neat_gym.evolution.population import UsersCode
from neat_gym.rollout.factory import EnvFactory, EnvLike
from neat_gym.rollout.fitness import FitnessFactory, FitnessLike
from neat_gym.substrate import Substrate
from neat_gym.training.ancestor import StartFrom, fitted_ancestor, loaded
from neat_gym.training.budget import Budget
from neat_gym.training.folder import CHECKPOINT, existing_run
from neat_gym.training.goal import why_no_goal
from neat_gym.training.loop import Callback
from neat_gym.training.result import Result
from neat_gym.training.resuming import reconcile
from neat_gym.training.run import Run
from neat_gym.training.scorer import SCORED_EPISODES
from neat_gym.training.session import Aims, Session, given_or_drawn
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
    operators: Operators | None = None,
    search: Search | None = None,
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
    start_from: StartFrom | None = None,
    new_inputs: Sequence[int] | None = None,
    new_outputs: Sequence[int] | None = None,
    progress: bool = False,
    callback: Callback | None = None,
) -> Result:
    """Evolve a policy until the task is solved or the budget is spent.

    Args:
        env: A Gymnasium id, `"my_env.py:MyEnv"`, or a class or function that makes an environment.
        seed: Fixes the whole run. By default one is drawn, and reported in the result.
        preset: `"paper"` for the 2002 algorithm; by default, the adaptive search.
        config: Settings that override the preset's.
        operators: Your own selection, mutation, crossover or distance.
        search: Your own search, in place of both of ours.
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
        start_from: An agent, network, genome, champion file or run folder to search around.
        new_inputs: The positions of the inputs that `start_from` lacks. By default they are last.
        new_outputs: The same, for outputs.
        progress: Whether to show progress on standard error.
        callback: Gets each generation's record, and stops the run by returning True.

    Ctrl-C during the search does not raise: the result has what was reached, and
    `interrupted` set.
    """
    aims = Aims.checked(Budget(max_evaluations, max_steps, max_seconds), target, score_episodes)
    seed = given_or_drawn(seed)
    if eval_env is None and eval_env_args:
        raise InputError("eval_env_args are for an eval_env, and none is given")
    if start_from is None and (new_inputs is not None or new_outputs is not None):
        raise InputError("new_inputs and new_outputs are for a start_from, and none is given")
    with Session(aims.budget, progress, callback) as session:
        factory = EnvFactory(env, env_args)
        eval_factory = None if eval_env is None else EnvFactory(eval_env, eval_env_args)
        agent = None if start_from is None else loaded(start_from)
        like = None
        if agent is not None and not isinstance(agent.action_space, RawOutputs):
            like = Interface.for_training(agent.spaces, agent.interface.image_blocks)
        # A substrate that the user gives has a node for every pixel.
        reduce_images = resolve(preset, config).reduce_images and substrate is None
        simulator, judge = open_simulators(
            session, factory, eval_factory, workers, executor, like, reduce_images
        )
        describe_interface(simulator)
        ancestor = fitted_ancestor(agent, simulator, new_inputs, new_outputs) if agent else None
        population = first_population(
            simulator.info,
            seed,
            preset,
            config,
            ancestor.network if ancestor else None,
            encoding,
            substrate,
            UsersCode(operators, search),
        )
        episodes = aims.score_episodes or SCORED_EPISODES
        run = Run(simulator, judge, population, seed, aims.budget, aims.target, episodes)
        if ancestor is not None:
            run.inherit(ancestor.champion, ancestor.scaling)
        folder = session.new_folder(out, overwrite)
        _explain_lost_goal(run)
        return session.train(run, folder, [])


def resume(
    path: PathLike,
    *,
    fitness: FitnessLike | None = None,
    operators: Operators | None = None,
    search: Search | None = None,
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
    No file holds code. So `env` and any `eval_env` are needed unless they were plain Gymnasium ids,
    and so are any `fitness`, `operators` and `search`. The rest is as for `train`.
    """
    aims = Aims.checked(Budget(max_evaluations, max_steps, max_seconds), target, score_episodes)
    with Session(aims.budget, progress, callback) as session:
        folder = session.locked_folder(existing_run(path))
        state = folder.read_checkpoint()
        with unpacking(folder.path / CHECKPOINT):
            trained = TrainedOn(**state["environment"])
            judged = state["eval_environment"] and TrainedOn(**state["eval_environment"])
            interface = StoredInterface(**state["interface"]).interface()
        if trained.is_fitness:
            factory = _recalled_fitness(trained, fitness, has_env=env is not None or bool(env_args))
        elif fitness is not None:
            raise InputError(f"this run is of {trained.name}, and takes no fitness function")
        else:
            factory = _recalled(trained, env, env_args, "env")
        eval_factory = None
        if judged is not None:
            eval_factory = _recalled(judged, eval_env, eval_env_args, "eval_env")
        elif eval_env is not None or eval_env_args:
            raise InputError(f"this run has no eval_env. {HOW_TO_CHANGE}")
        simulator, judge = open_simulators(
            session, factory, eval_factory, workers, executor, interface
        )
        with unpacking(folder.path / CHECKPOINT):
            run = Run.from_state(simulator, judge, state, UsersCode(operators, search))
        _explain_lost_goal(run, aims.target)
        run.extend_budget(aims.budget)
        reconcile(run, aims.target, aims.score_episodes)
        return session.train(run, folder, folder.history_until(run.search.generation))


def _recalled_fitness(trained: TrainedOn, fitness: FitnessLike | None, has_env: bool) -> EnvFactory:
    """Its name may have changed. Replays show whether it is still the same function."""
    if fitness is None or has_env:
        raise InputError(
            f"this run is of the fitness function {trained.name}, and takes no environment: "
            "name the function again with --fitness (fitness= in Python)"
        )
    keywords: dict[str, Any] = trained.keywords
    return FitnessFactory(fitness, **keywords)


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

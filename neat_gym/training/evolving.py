"""`evolve`: the training loop, for a user's own fitness function."""

from collections.abc import Sequence
from concurrent.futures import Executor

from neat_gym._internal.arrays import Floats
from neat_gym._internal.storage import PathLike
from neat_gym.agent.geometry import derived_substrate
from neat_gym.agent.policy import unscaled
from neat_gym.config import Config, resolve
from neat_gym.evolution.custom import Search
from neat_gym.evolution.operators import Operators
from neat_gym.evolution.origin import fitted_genome
from neat_gym.evolution.population import Population
from neat_gym.genome.genome import Genome
from neat_gym.network.encodings import DIRECT
from neat_gym.network.recording import InputSample, RecordingNetworks
from neat_gym.rollout.episodes import Episodes, Start
from neat_gym.rollout.fitness import FitnessFactory, FitnessLike
from neat_gym.rollout.simulator import Simulator
from neat_gym.substrate import Substrate
from neat_gym.training.ancestor import StartFrom, in_raw_units, loaded
from neat_gym.training.budget import Budget
from neat_gym.training.loop import Callback
from neat_gym.training.result import Result
from neat_gym.training.run import Run
from neat_gym.training.scorer import SCORED_EPISODES
from neat_gym.training.session import Aims, Session, given_or_drawn
from neat_gym.training.simulators import open_simulators

WATCHED_NETWORKS = 4
WATCHED_STARTS = (Start(0), Start(1))


def evolve(
    fitness: FitnessLike,
    n_inputs: int,
    n_outputs: int,
    *,
    together: bool = False,
    input_names: Sequence[str] | None = None,
    seed: int | None = None,
    preset: str | None = None,
    config: Config | None = None,
    operators: Operators | None = None,
    search: Search | None = None,
    encoding: str | None = None,
    substrate: Substrate | None = None,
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
    """Evolve a network for any fitness, until `target` is reached or the budget is spent.

    Args:
        fitness: `fitness(network, seed)` returns a number, and higher is better. The networks of a
            generation share their seeds. It may also be named, as `"my_file.py:function"`.
        n_inputs: How many numbers a network reads.
        n_outputs: How many it gives.
        together: Whether it is `fitness(networks, seed)`, which returns a number for each. It gets
            a whole generation, and also smaller batches, down to a champion alone.
        input_names: For formulas and the report.

    The rest is as for `train`, and a call of the function counts as one step. The champion is
    `result.network`.
    """
    aims = Aims.checked(Budget(max_evaluations, max_steps, max_seconds), target, score_episodes)
    seed = given_or_drawn(seed)
    with Session(aims.budget, progress, callback) as session:
        factory = FitnessFactory(fitness, n_inputs, n_outputs, together, input_names)
        settings = resolve(preset, config)
        simulator, _ = open_simulators(session, factory, None, workers, executor, like=None)
        info = simulator.info
        shape = info.interface.shape
        ancestor = None if start_from is None else in_raw_units(loaded(start_from))
        inherited = DIRECT if ancestor is None else ancestor.encoding
        encoding = encoding or inherited.kind
        if encoding != "direct":
            substrate = substrate or inherited.substrate
            substrate = substrate or derived_substrate(info.observations, info.actions)
        first = None
        if ancestor is not None:
            first = fitted_genome(ancestor, inherited, shape, new_inputs, new_outputs)
        folder = session.new_folder(out, overwrite)

        inputs_like = None
        if encoding == "direct" and settings.scale_observations is not False:
            inputs_like = _watched_inputs(simulator, first, settings, seed)
        population = Population(
            *shape,
            seed=seed,
            preset=preset,
            config=config,
            operators=operators,
            search=search,
            start_from=ancestor,
            new_inputs=new_inputs,
            new_outputs=new_outputs,
            inputs_like=inputs_like,
            encoding=encoding,
            substrate=substrate,
        )
        episodes = aims.score_episodes or SCORED_EPISODES
        run = Run(simulator, simulator, population, seed, aims.budget, aims.target, episodes)
        if first is not None:
            run.inherit(first, unscaled(shape[0]))
        return session.train(run, folder, [])


def _watched_inputs(
    simulator: Simulator, ancestor: Genome | None, settings: Config, seed: int
) -> Floats:
    """A sample of what the function gives to a few networks like those of a first generation."""
    n_inputs, n_outputs = simulator.info.interface.shape
    config = Config(population_size=WATCHED_NETWORKS, output_range=settings.output_range)
    few = Population(n_inputs, n_outputs, seed=seed, config=config, start_from=ancestor)
    sample = InputSample(n_inputs)
    networks = RecordingNetworks(few.ask().genomes, sample)
    simulator.exact.play(Episodes.of(networks, unscaled(n_inputs), WATCHED_STARTS, step_limit=1))
    return sample.rows()

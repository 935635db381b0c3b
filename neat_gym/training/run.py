"""A run's whole state, and the work of one generation."""

import math
import warnings
from dataclasses import asdict
from typing import Any, Self

import numpy as np

from neat_gym._internal.arrays import Floats, nan_last, shaped
from neat_gym._internal.storage import State
from neat_gym.agent.agent import Agent
from neat_gym.agent.policy import unscaled
from neat_gym.agent.spaces import stored_space
from neat_gym.errors import InputError
from neat_gym.evolution.population import Population
from neat_gym.evolution.search import Feedback
from neat_gym.genome.genes import restore_genomes
from neat_gym.network.batch import Networks
from neat_gym.rollout.arena import Arena
from neat_gym.rollout.episodes import Batch, Start
from neat_gym.training import scaling, seeds
from neat_gym.training.judge import Entrant, Judge
from neat_gym.training.plan import Plan
from neat_gym.training.result import Record
from neat_gym.training.sampling import Sampler
from neat_gym.training.success import Doubt


class Run:
    def __init__(self, arena: Arena, population: Population, seed: int, plan: Plan) -> None:
        self.arena, self.population, self.seed, self.plan = arena, population, seed, plan
        config, task = population.config, arena.task
        # Memory that a task has no use for could still make the order of its cases matter.
        self.deterministic = task.deterministic and not (
            config.recurrent and task.needs_memory is False
        )
        self.step_limit = arena.step_limit(config.step_limit)
        self._fitness_is_the_test = (
            self.deterministic
            and task.winning_return is not None
            and all(trials.steps <= self.step_limit for trials in task.success)
        )
        self.judge = Judge(arena, seed, self.step_limit, self.deterministic)
        self.sampler, self.doubt = Sampler(config.episodes), Doubt()
        self.scaling = unscaled(arena.observations.size)
        self.moments = scaling.no_moments(arena.observations.size)
        self.seconds, self.starts_used = 0.0, 0
        self._warned = False

    def inherit(self, ancestor: Agent) -> None:
        """Make the agent that the run starts from its first champion, for others to beat."""
        self.scaling = ancestor.scaling
        self.judge.champion = Entrant(self.population.ask()[:1], self.scaling, np.empty(0))

    @property
    def uses_test(self) -> bool:
        return self.plan.target is None and self.arena.has_test

    @property
    def target(self) -> float | None:
        if self.plan.target is not None or self.uses_test:
            return self.plan.target
        return self.arena.threshold

    @property
    def has_goal(self) -> bool:
        return self.uses_test or self.target is not None

    def finished(self) -> bool:
        """Solved, or out of budget for another whole generation. The first is always run."""
        population = self.population
        return population.generation > 0 and (
            self.judge.solved
            or population.evaluations + len(population) > self.plan.evaluation_budget(self.has_goal)
            or self.seconds >= (self.plan.max_seconds or math.inf)
        )

    def step(self) -> tuple[Record, dict[int, int]]:
        """Evaluate, judge and breed one generation. Returns its record and its species' sizes."""
        population, judge, task = self.population, self.judge, self.arena.task
        if population.generation == 0:
            self._learn_scaling(None)
        networks, census = population.ask(), population.census()
        fitness, winner = self._measure(networks)
        promising, guess = map(networks.like, population.advance(Feedback(fitness)))

        if winner is not None:
            passed = {trials.name: trials.needed for trials in task.success if trials.needed}
            judge.crown(
                Entrant(networks.take([winner]), self.scaling, fitness[winner : winner + 1]), passed
            )
            fitness = fitness[: winner + 1]
        elif self.uses_test and task.test_everyone:
            judge.test(networks, self.scaling, fitness)
        elif self.uses_test:
            progress = 0.0 if self._fitness_is_the_test else judge.test(promising, self.scaling)
            self.doubt, misled = self.doubt.after(progress)
            if misled:
                population.start_over()
        if not judge.solved and self.deterministic:
            judge.consider_fittest(networks, self.scaling, fitness, self.target)
        elif not judge.solved:
            judge.challenge(guess, self.scaling, fitness, self.target)

        if not judge.solved and population.generation in scaling.REFRESH_AFTER:
            self._learn_scaling(guess)
        return self._record(networks, fitness, len(census)), census

    def _measure(self, networks: Networks) -> tuple[Floats, int | None]:
        """Each network's fitness, NaN if it has none, and the first that won outright, if any."""
        if not self.deterministic:
            return self.sampler.fitness(networks, self._returns, self.population.generation), None
        winning = self.arena.task.winning_return if self.uses_test else None
        batch = Batch(
            networks,
            self.scaling,
            (Start(0),),
            self.step_limit,
            math.inf if winning is None else winning,
        )
        fitness = _known(self.arena.play(batch).returns[:, 0])
        if winning is None or not (won := fitness >= winning).any():
            return fitness, None
        # Which later episodes were dropped depends on the threads, so none of them counts.
        winner = int(won.argmax())
        fitness[winner + 1 :] = np.nan
        self.arena.episodes -= len(fitness) - winner - 1
        return fitness, winner

    def _returns(self, networks: Networks, episodes: int) -> Floats:
        batch = Batch(networks, self.scaling, self._new_starts(episodes), self.step_limit)
        return _known(self.arena.play(batch).returns)

    def _new_starts(self, count: int) -> tuple[Start, ...]:
        self.starts_used += count
        return seeds.starts(seeds.TRAINING, self.seed, self.starts_used - count, count)

    def _learn_scaling(self, nominee: Networks | None) -> None:
        measured = self.arena.observations.measured()
        if self.population.config.scale_observations and measured.any():
            agent = None if nominee is None else self.agent(nominee, self.scaling)
            starts = self._new_starts(scaling.WATCHED_EPISODES)
            self.moments = scaling.watched(self.moments, self.arena, starts, self.step_limit, agent)
            self.scaling = scaling.refined(self.scaling, self.moments, measured)

    def _record(self, networks: Networks, fitness: Floats, n_species: int) -> Record:
        known = fitness[fitness == fitness]
        if len(known) < len(fitness) and not self._warned:
            self._warned = True
            warnings.warn(
                "the environment gave NaN or an infinite return; such episodes rank last",
                stacklevel=2,
            )
        best = int(nan_last(fitness).argmax())
        hidden, links = networks.size_of(best)
        champion = self.judge.champion
        return {
            "generation": self.population.generation,
            "evaluations": self.population.evaluations,
            "episodes": self.arena.episodes,
            "steps": self.arena.steps,
            "best": float(fitness[best]),
            "mean": float(known.sum()) / len(known) if len(known) else math.nan,
            "champion": champion.mean if champion and champion.mean > -math.inf else math.nan,
            "species": n_species,
            "hidden": hidden,
            "links": links,
            "hidden_share": networks.hidden_share(),
            "nan_fitness": len(fitness) - len(known),
        }

    def agent(self, networks: Networks, scaling: Floats) -> Agent:
        env, config = self.arena.env, self.population.config
        chosen = {
            "step_limit": config.step_limit if "step_limit" in config.model_fields_set else None,
            "target": self.plan.target if math.isfinite(self.plan.target or 0) else None,
        }
        trained_on = self.arena.source.description.model_copy(update=chosen)
        return Agent(networks[0], env.observation_space, env.action_space, scaling, trained_on)

    def champion(self) -> Agent:
        """Until a generation has been judged, the first genome stands in."""
        champion = self.judge.champion or Entrant(self.population.ask(), self.scaling, np.empty(0))
        return self.agent(champion.networks, champion.scaling)

    def state(self) -> State:
        """Cheap enough to take every generation, so that an interrupted one can be undone."""
        return {
            "population": self.population.state(),
            "judge": self.judge.state(),
            "agreement": self.sampler.agreement,
            "doubt": self.doubt,
            "scaling": self.scaling,
            "moments": self.moments,
            "counters": [self.arena.episodes, self.arena.steps, self.starts_used, self.seconds],
        }

    def identity(self) -> State:
        """What stays the same through a sitting."""
        return {
            "seed": self.seed,
            "plan": asdict(self.plan),
            "environment": self.arena.source.description.model_dump(),
            "spaces": _spaces(self.arena.env),
        }

    @classmethod
    def from_state(cls, arena: Arena, state: State) -> Self:
        """`state` holds the keys of both `state()` and `identity()`."""
        if state["spaces"] != _spaces(arena.env):
            raise InputError(
                f"this run was trained on other spaces than {arena.env.observation_space} "
                f"and {arena.env.action_space}"
            )
        run = cls(
            arena, Population.from_state(state["population"]), state["seed"], Plan(**state["plan"])
        )
        networks, champion = run.population.ask(), state["judge"]["champion"]
        champion = champion and networks.like(restore_genomes(champion[0]))
        for wiring in (networks.wiring, (champion or networks).wiring):
            if (wiring.n_inputs, wiring.n_outputs) != (arena.observations.size, arena.actions.size):
                raise ValueError("the networks do not fit the spaces")
        run.judge.restore(state["judge"], champion)
        run.sampler.agreement, run.doubt = state["agreement"], Doubt(*state["doubt"])
        run.scaling = shaped(state["scaling"], *run.scaling.shape)
        run.moments = shaped(state["moments"], *run.moments.shape)
        arena.episodes, arena.steps, run.starts_used, run.seconds = state["counters"]
        return run

    def extend(self, plan: Plan) -> None:
        """Take new budgets or a new target."""
        old, population = self.plan, self.population
        self.plan = old.renewed(plan, population.evaluations + len(population), self.seconds)
        if self.plan.target != old.target:
            self.judge.reopen(self.target)


def _known(returns: Floats) -> Floats:
    return np.where(np.isfinite(returns), returns, np.nan)


def _spaces(env: Any) -> list[Any]:
    return [
        stored_space(space).model_dump(mode="json")
        for space in (env.observation_space, env.action_space)
    ]

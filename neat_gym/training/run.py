"""A run's parts, and the state that they save."""

from dataclasses import asdict
from typing import Any, NamedTuple, Self

import pydantic

from neat_gym._internal.storage import State
from neat_gym.agent.agent import Agent
from neat_gym.agent.spaces import StoredSpace, stored_space
from neat_gym.errors import InputError
from neat_gym.evolution.population import Population
from neat_gym.rollout.env_info import EnvInfo, Spaces
from neat_gym.rollout.simulator import Simulator
from neat_gym.training.approximation import Approximation, ApproximationState
from neat_gym.training.budget import Budget, Cost
from neat_gym.training.champion import Champion
from neat_gym.training.generation_player import GenerationPlayer
from neat_gym.training.goal import choose_goal
from neat_gym.training.measurer import Measurer, RepeatingMeasurer, SingleEpisodeMeasurer
from neat_gym.training.restarts import RestartPolicy
from neat_gym.training.scaling import Scaler
from neat_gym.training.scorer import SCORED_EPISODES, Scorer, StepLimit
from neat_gym.training.seeds import TrainingStarts
from neat_gym.training.selector import FULL_RACE, ExactSelector, RacingSelector, Selector


class Forecast(NamedTuple):
    """From the last generation, for keeping within a budget of steps."""

    generation_steps: float = 0.0
    """What measuring it took."""
    episode_steps: float = 0.0
    """The length of its fittest network's episodes, or of the champion's if those are longer."""


class Run:
    """The parts of one run, chosen before it starts, and its champion so far.

    `train` and `resume` build one, and `TrainingLoop` drives it.
    """

    def __init__(
        self,
        simulator: Simulator,
        search: Population,
        seed: int,
        budget: Budget,
        target: float | None,
    ) -> None:
        self.simulator = simulator
        self.search = search
        self.seed = seed
        self.budget = budget
        self.champion: Champion | None = None
        self.seconds = 0.0
        self.forecast = Forecast()

        config = search.config
        self.deterministic = is_deterministic(simulator.info, bool(config.recurrent))
        self.step_limit = StepLimit(
            simulator.info.step_limit or config.step_limit, "step_limit" in config.model_fields_set
        )
        self._starts = TrainingStarts(seed)
        learns_scaling = bool(config.scale_observations)
        self.scaler = Scaler(simulator, self.step_limit.steps, self._starts, learns_scaling)
        self.scorer = Scorer(simulator, self.step_limit, seed, self.deterministic)
        self.restarts = RestartPolicy()
        # An approximate return must never be taken for a winning one.
        may_approximate = config.approximate and simulator.info.task.winning_return is None
        self.approximation = Approximation(
            simulator, self.step_limit.steps, self._starts, may_approximate
        )
        # A task's own test is taken by the fittest genome, so that must be fit by the true return.
        task = simulator.info.task
        has_test = bool(task.success) or task.winning_return is not None
        self._generation_player = GenerationPlayer(
            self.approximation,
            simulator.inform,
            may_shorten=config.shorten_episodes and not has_test,
            may_discount=not has_test,
        )
        self._aim_at(target)

    def _aim_at(self, target: float | None) -> None:
        """Choose the goal, and the parts that depend on it."""
        simulator = self.simulator
        limit = self.step_limit.steps
        self.chosen_target = target
        self.goal = choose_goal(simulator.info, target, self.deterministic, limit)
        self.measurer: Measurer
        self.selector: Selector
        if self.deterministic:
            self.measurer = SingleEpisodeMeasurer(
                self._generation_player, simulator.tally, limit, self.goal.winning_return
            )
            self.selector = ExactSelector(simulator, limit)
        else:
            episodes = self.search.config.episodes
            self.measurer = RepeatingMeasurer(
                self._generation_player, limit, self._starts, episodes
            )
            self.selector = RacingSelector(simulator, limit, self.seed, self.goal.validation_target)

    def inherit(self, ancestor: Agent) -> None:
        """Make the agent that the run starts from its first champion, for others to beat."""
        self.scaler.scaling = ancestor.scaling
        self.champion = Champion(self.search.ask()[:1], ancestor.scaling)

    def aim_anew(self, target: float | None) -> None:
        """On resuming: a goal that is not yet reached. The other parts keep their state."""
        measurer_state = self.measurer.state()
        selector_state = self.selector.state()
        self._aim_at(target)
        self.measurer.restore(measurer_state)
        self.selector.restore(selector_state, self.search.ask())

    def extend_budget(self, budget: Budget) -> None:
        self.budget = self.budget.updated(budget, self._cost())

    def prepare(self) -> None:
        """Before the first generation, see the environment while no training has touched it."""
        first = self.search.ask()[:1]
        self.simulator.add_reference(first, self.scaler.scaling, self.step_limit.steps)
        self.scaler.learn(None)

    def within_budget(self) -> bool:
        """Whether another whole generation fits. The first always runs."""
        # A threshold that does not apply still shows that the task is one to be solved.
        had_goal = self.goal.exists or self.simulator.info.threshold is not None
        budget = self.budget.or_default(had_goal)
        return self.search.generation == 0 or budget.allows(self._cost())

    def _cost(self) -> Cost:
        closing_episodes = 2 * FULL_RACE + SCORED_EPISODES * self.scorer.repeats(None)
        if self.deterministic:
            closing_episodes = 1
        return Cost(
            evaluations=self.search.evaluations + len(self.search),
            steps=self.simulator.tally.steps + self.forecast.generation_steps,
            closing_steps=closing_episodes * self.forecast.episode_steps,
            seconds=self.seconds,
        )

    def agent(self) -> Agent:
        """The champion. Until a generation has been judged, the first genome stands in."""
        champion = self.champion or Champion(self.search.ask(), self.scaler.scaling)
        config = self.search.config
        chosen = {
            "step_limit": config.step_limit if self.step_limit.is_chosen else None,
            "target": self.chosen_target,
        }
        info = self.simulator.info
        return Agent(
            champion.networks[0],
            *info.spaces,
            champion.scaling,
            self.simulator.factory.description.model_copy(update=chosen),
        )

    def state(self) -> State:
        """Cheap enough to take every generation, so that an interrupted one can be undone."""
        return {
            "population": self.search.state(),
            "champion": self.champion and self.champion.state(),
            "generation_player": self._generation_player.state(),
            "measurer": self.measurer.state(),
            "selector": self.selector.state(),
            "goal": self.goal.state(),
            "restarts": vars(self.restarts).copy(),
            "approximation": vars(self.approximation.state).copy(),
            "scaler": self.scaler.state(),
            "simulator": self.simulator.state(),
            "forecast": self.forecast._asdict(),
            "starts_used": self._starts.used,
            "seconds": self.seconds,
        }

    def identity(self) -> State:
        """The rest of a checkpoint: what no generation changes."""
        return {
            "seed": self.seed,
            "budget": asdict(self.budget),
            "target": self.chosen_target,
            "environment": self.simulator.factory.description.model_dump(),
            "spaces": _stored_spaces(self.simulator.info),
        }

    @classmethod
    def from_state(cls, simulator: Simulator, state: State) -> Self:
        """`state` holds the keys of both `state()` and `identity()`."""
        info = simulator.info
        if state["spaces"] != _stored_spaces(info):
            raise InputError(
                f"this run was trained on other spaces than {info.observations.space} "
                f"and {info.actions.space}"
            )
        search = Population.from_state(state["population"])
        networks = search.ask()
        shape = networks.wiring.n_inputs, networks.wiring.n_outputs
        if shape != (info.observations.size, info.actions.size):
            raise ValueError("the networks do not fit the spaces")

        run = cls(simulator, search, state["seed"], Budget(**state["budget"]), state["target"])
        run.champion = state["champion"] and Champion.from_state(state["champion"], networks)
        run._generation_player.restore(state["generation_player"])
        run.measurer.restore(state["measurer"])
        run.selector.restore(state["selector"], networks)
        run.goal.restore(state["goal"])
        run.restarts = RestartPolicy(**state["restarts"])
        run.approximation.state = ApproximationState(**state["approximation"])
        run.approximation.state.in_use &= simulator.approximation is not None
        run.scaler.restore(state["scaler"])
        simulator.restore(state["simulator"], networks)
        run.forecast = Forecast(**state["forecast"])
        run._starts.used = state["starts_used"]
        run.seconds = state["seconds"]
        return run


def is_deterministic(info: EnvInfo, recurrent: bool) -> bool:
    """Memory that a task has no use for could still make the order of its cases matter."""
    return info.task.deterministic and not (recurrent and info.task.needs_memory is False)


def spaces_in(state: State) -> Spaces:
    """Those that a checkpoint's run was trained on."""
    stored = pydantic.TypeAdapter(list[StoredSpace]).validate_python(state["spaces"])
    observation_space, action_space = (one.space() for one in stored)
    return observation_space, action_space


def _stored_spaces(info: EnvInfo) -> list[Any]:
    return [stored_space(space).model_dump(mode="json") for space in info.spaces]

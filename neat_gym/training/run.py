"""A run's parts, and the state that they save."""

import math
from dataclasses import asdict
from typing import Any, NamedTuple, Self

from neat_gym._internal.storage import State
from neat_gym.agent.agent import Agent
from neat_gym.agent.spaces import stored_space
from neat_gym.errors import InputError
from neat_gym.evolution.population import Population
from neat_gym.rollout.env_info import EnvInfo
from neat_gym.rollout.simulator import Simulator
from neat_gym.training.budget import Budget, Cost
from neat_gym.training.champion import Champion
from neat_gym.training.goal import choose_goal
from neat_gym.training.measurer import Measurer, RepeatingMeasurer, SingleEpisodeMeasurer
from neat_gym.training.restarts import RestartPolicy
from neat_gym.training.scaling import Scaler
from neat_gym.training.scorer import SCORED_EPISODES, Scorer
from neat_gym.training.seeds import TrainingStarts
from neat_gym.training.selector import HEATS, ExactSelector, RacingSelector, Selector


class Forecast(NamedTuple):
    """From the last generation, for keeping within a budget of steps."""

    generation_steps: float = 0.0
    """What measuring it took."""
    episode_steps: float = 0.0
    """The length of its fittest network's episodes."""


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
        self._deterministic = is_deterministic(simulator.info, bool(config.recurrent))
        self._step_limit = simulator.info.step_limit or config.step_limit
        self._starts = TrainingStarts(seed)
        learns_scaling = bool(config.scale_observations)
        self.scaler = Scaler(simulator, self._step_limit, self._starts, learns_scaling)
        self.scorer = Scorer(simulator, self._step_limit, seed, self._deterministic)
        self.restarts = RestartPolicy()
        self._aim_at(target)

    def _aim_at(self, target: float | None) -> None:
        """Choose the goal, and the parts that depend on it."""
        simulator = self.simulator
        limit = self._step_limit
        self.chosen_target = target
        self.goal = choose_goal(simulator.info, target, self._deterministic, limit)
        self.measurer: Measurer
        self.selector: Selector
        if self._deterministic:
            self.measurer = SingleEpisodeMeasurer(simulator, limit, self.goal.winning_return)
            self.selector = ExactSelector()
        else:
            episodes = self.search.config.episodes
            self.measurer = RepeatingMeasurer(simulator, limit, self._starts, episodes)
            self.selector = RacingSelector(simulator, limit, self.seed, self.goal.target)

    def inherit(self, ancestor: Agent) -> None:
        """Make the agent that the run starts from its first champion, for others to beat."""
        self.scaler.scaling = ancestor.scaling
        self.champion = Champion(self.search.ask()[:1], ancestor.scaling)

    def renew(self, budget: Budget, target: float | None) -> None:
        """On resuming, take the budgets and the target that are given anew."""
        self.budget = self.budget.updated(budget, self._cost())
        if target is None or target == self.chosen_target:
            return
        score = self.goal.score
        measurer_state = self.measurer.state()
        selector_state = self.selector.state()
        self._aim_at(target)
        self.measurer.restore(measurer_state)
        self.selector.restore(selector_state)
        if self._deterministic and self.champion is not None:
            score = self.scorer.score(self.champion)
            self.champion = self.champion._replace(returns=score)
        if score is not None:
            self.goal.take_score(score)

    def within_budget(self) -> bool:
        """Whether another whole generation fits. The first always runs."""
        budget = self.budget.or_default(self.goal.exists)
        return self.search.generation == 0 or budget.allows(self._cost())

    def _cost(self) -> Cost:
        closing_episodes = 1 if self._deterministic else HEATS[-1] + SCORED_EPISODES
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
            "step_limit": config.step_limit if "step_limit" in config.model_fields_set else None,
            "target": self.chosen_target if math.isfinite(self.chosen_target or 0) else None,
        }
        info = self.simulator.info
        return Agent(
            champion.networks[0],
            info.observations.space,
            info.actions.space,
            champion.scaling,
            self.simulator.factory.description.model_copy(update=chosen),
        )

    def state(self) -> State:
        """Cheap enough to take every generation, so that an interrupted one can be undone."""
        return {
            "population": self.search.state(),
            "champion": self.champion and self.champion.state(),
            "measurer": self.measurer.state(),
            "selector": self.selector.state(),
            "goal": self.goal.state(),
            "restarts": vars(self.restarts).copy(),
            "scaler": self.scaler.state(),
            "tally": vars(self.simulator.tally).copy(),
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
        run.measurer.restore(state["measurer"])
        run.selector.restore(state["selector"])
        run.goal.restore(state["goal"])
        run.restarts = RestartPolicy(**state["restarts"])
        run.scaler.restore(state["scaler"])
        simulator.tally.episodes = state["tally"]["episodes"]
        simulator.tally.steps = state["tally"]["steps"]
        run.forecast = Forecast(**state["forecast"])
        run._starts.used = state["starts_used"]
        run.seconds = state["seconds"]
        return run


def is_deterministic(info: EnvInfo, recurrent: bool) -> bool:
    """Memory that a task has no use for could still make the order of its cases matter."""
    return info.task.deterministic and not (recurrent and info.task.needs_memory is False)


def _stored_spaces(info: EnvInfo) -> list[Any]:
    spaces = info.observations.space, info.actions.space
    return [stored_space(space).model_dump(mode="json") for space in spaces]

"""A run's parts, and the state that they save."""

import math
from dataclasses import asdict
from typing import NamedTuple, Self

import numpy as np

from neat_gym._internal.arrays import Floats
from neat_gym._internal.storage import State
from neat_gym.agent.agent import Agent
from neat_gym.agent.champion_file import StoredInterface
from neat_gym.agent.interface import Interface
from neat_gym.agent.policy import with_stand_ins
from neat_gym.config import Config
from neat_gym.errors import InputError
from neat_gym.evolution.population import Population, UsersCode
from neat_gym.evolution.search import Feedback
from neat_gym.genome.genome import Genome
from neat_gym.network.batch import Networks
from neat_gym.network.network import Network
from neat_gym.rollout.env_info import EnvInfo
from neat_gym.rollout.episodes import Episodes
from neat_gym.rollout.simulator import Simulator
from neat_gym.training.approximation import Approximation, ApproximationState
from neat_gym.training.budget import Budget, Cost, Effort
from neat_gym.training.champion import NO_RETURNS, Champion
from neat_gym.training.generation_player import GenerationPlayer
from neat_gym.training.goal import choose_goal
from neat_gym.training.idling import IdleStopper
from neat_gym.training.measurer import Measurer, RepeatingMeasurer, SingleEpisodeMeasurer
from neat_gym.training.noise import is_check_due, shows_noise
from neat_gym.training.restarts import RestartPolicy
from neat_gym.training.scaling import WATCHED_STEPS, Scaler
from neat_gym.training.scorer import Scorer, StepLimit
from neat_gym.training.seeds import TrainingStarts, judging_starts
from neat_gym.training.selector import ExactSelector, RacingSelector, Selector

CHECKING_EPISODES = 8
"""About as many as are replayed after a score, to look for drift."""
SCORE_MARGIN = 1.2
"""A score's episodes may be longer than those before it, unless those reached the step limit."""
SCORE_SHARE = 0.75
"""Of what is left when the search ends, the most that the last race must leave for the score."""


class Forecast(NamedTuple):
    """From the last generation, for keeping within a budget."""

    generation_steps: float = 0.0
    """What measuring it took."""
    episode_steps: float = 0.0
    """The length of its fittest network's episodes, or of the champion's if those are longer."""
    seconds_a_step: float = 0.0
    seconds_a_scored_step: float = 0.0
    """A score has no workers and no compiled twin."""


class Run:
    """The parts of one run, chosen before it starts, and its champion so far.

    `train`, `evolve` and `resume` build one, and `TrainingLoop` drives it.
    """

    def __init__(
        self,
        simulator: Simulator,
        judge: Simulator,
        search: Population,
        seed: int,
        budget: Budget,
        target: float | None,
        score_episodes: int,
    ) -> None:
        self.simulator = simulator
        """The search's."""
        self.judge = judge
        """Where champions are chosen and scored. Without an `eval_env` it is the same one."""
        self.search = search
        self.seed = seed
        self.budget = budget
        self.champion: Champion | None = None
        self.seconds = 0.0
        self.forecast = Forecast()

        config = search.config
        self._meter = simulator.tally.meter
        self.deterministic = judge.is_deterministic(config.has_memory)
        self.judged_limit = _step_limit(judge.info, config)
        self._step_limit = _step_limit(simulator.info, config).steps
        self._starts = TrainingStarts(seed)
        learns_scaling = bool(config.scale_observations)
        self.scaler = Scaler(simulator, self._step_limit, self._starts, learns_scaling)
        self.scorer = Scorer(judge, self.judged_limit, seed, self.deterministic, score_episodes)
        self.restarts = RestartPolicy()
        # An approximate return must never be taken for a winning one.
        may_approximate = config.approximate and simulator.info.task.winning_return is None
        self.approximation = Approximation(
            simulator, self._step_limit, self._starts, may_approximate
        )
        # A task's own test is taken by the fittest genome, so that must be fit by the true return.
        has_test = _has_test(simulator.info)
        self._idle_stopper = IdleStopper(
            self.approximation, _may_stop_idling(simulator.info, config)
        )
        self.generation_player = GenerationPlayer(
            self._idle_stopper,
            simulator.inform,
            may_shorten=config.shorten_episodes and not has_test,
            may_discount=not has_test,
        )
        self._aim_at(target)

    def _aim_at(self, target: float | None) -> None:
        """Choose the goal, and the parts that depend on it."""
        judge = self.judge
        limit = self.judged_limit.steps
        episodes = self.scorer.episodes
        is_trained_on = judge is self.simulator
        self.chosen_target = target
        self.goal = choose_goal(
            judge.info, target, self.deterministic, limit, episodes, is_trained_on
        )
        self.measurer = self._new_measurer()
        self.selector: Selector = (
            ExactSelector(judge, limit, is_trained_on)
            if self.deterministic
            else RacingSelector(
                judge, limit, self.seed, self.goal.validation_target, episodes, is_trained_on
            )
        )

    def _new_measurer(self) -> Measurer:
        config = self.search.config
        player = self.generation_player
        if self.simulator.is_deterministic(config.has_memory):
            tally = self.simulator.tally
            return SingleEpisodeMeasurer(player, tally, self._step_limit, self.goal.winning_return)
        return RepeatingMeasurer(player, self._step_limit, self._starts, config.episodes)

    @property
    def simulators(self) -> list[Simulator]:
        return list(dict.fromkeys([self.simulator, self.judge]))

    def inherit(self, genome: Genome, scaling: Floats) -> None:
        """Make the policy that the run starts from its first champion, for others to beat."""
        self.scaler.scaling = scaling
        self.champion = Champion(self.search.ask().with_genomes(genome.packed), scaling)

    def look_for_noise(self, networks: Networks, feedback: Feedback) -> Feedback:
        """If a fitness function proves noisy, go on with the parts for a noisy task."""
        simulator = self.simulator
        if not (self.deterministic and simulator.may_prove_noisy):
            return feedback
        score_was_noisy = self.champion is not None and len(self.champion.returns) > 1
        if not score_was_noisy and not is_check_due(self.search.generation):
            return feedback
        scaling = self.scaler.scaling
        is_noisy = shows_noise(simulator, networks, scaling, feedback.fitness, self._starts)
        if not (is_noisy or score_was_noisy):
            return feedback

        simulator.inform("The fitness is noisy, so champions are chosen and scored on fresh seeds.")
        simulator.findings.is_noisy = True
        self.deterministic = self.scorer.deterministic = False
        self._aim_at(self.chosen_target)
        self.search.forget_fitness()
        if self.champion is not None and not score_was_noisy:
            self.champion = self.champion._replace(returns=NO_RETURNS)
        return feedback._replace(noisy=True)

    def aim_anew(self, target: float | None) -> None:
        """On resuming: a goal that is not yet reached. The other parts keep their state."""
        measurer_state = self.measurer.state()
        selector_state = self.selector.state()
        self._aim_at(target)
        self.measurer.restore(measurer_state)
        self.selector.restore(selector_state, self.search.ask())

    def extend_budget(self, budget: Budget) -> None:
        if self.search.generation == 0 and budget.is_given:
            self.budget = budget  # the old one did not last for one generation
        else:
            self.budget = self.budget.updated(budget, self._cost(self.seconds))

    def prepare(self) -> None:
        """Before the first generation, see the environment while no training has touched it."""
        first = self.search.ask()[:1]
        for simulator in self.simulators:
            limit = min(_step_limit(simulator.info, self.search.config).steps, WATCHED_STEPS)
            simulator.add_reference(first, self.scaler.scaling, limit)
        self.scaler.learn(None)

    def look_for_missing_readings(self) -> None:
        """Episodes that had no return may only have lacked a reading. Later ones get stand-ins."""
        if self.scaler.may_need_stand_ins:
            episode = self.generation_player.episode_without_return()
            if episode is not None:
                self.scaler.examine(self.simulator, episode)
        assert self.champion is not None
        self.stand_in_for_champion(self.champion.returns, self.champion.block)

    def stand_in_for_champion(self, returns: Floats, block: int) -> bool:
        """Give it stand-ins if the run has them, or if these returns of its own show the need.

        Returns whether it has just got them.
        """
        champion = self.champion
        assert champion is not None
        if self.scaler.may_need_stand_ins and math.isnan(returns.sum()):
            first = int(np.isnan(returns).argmax())
            starts = judging_starts(self.seed, block, range(first, first + 1))
            limit = self.judged_limit.steps
            self.scaler.examine(
                self.judge, Episodes.of(champion.networks, champion.scaling, starts, limit)
            )
        if len(champion.scaling) >= len(self.scaler.scaling):
            return False
        scaling = with_stand_ins(champion.scaling)
        self.champion = champion._replace(scaling=scaling, returns=NO_RETURNS)
        return True

    def start_meter(self) -> None:
        self._meter.began -= self.seconds
        self._meter.max_steps = self.budget.whole.steps
        self._meter.max_seconds = self.budget.whole.seconds

    def spent(self) -> Effort:
        return Effort(self.simulator.tally.steps, self._meter.charged_seconds())

    def within_budget(self) -> bool:
        """Whether another whole generation is likely to fit. The first is always begun."""
        # A threshold that does not apply still shows that the task is one to be solved.
        had_goal = self.goal.exists or self.judge.info.threshold is not None
        budget = self.budget.or_default(had_goal)
        if self.search.generation == 0:
            return True
        if not budget.limits_effort:  # which spares a forecast
            return budget.allows_evaluations(self.search.evaluations + len(self.search))
        return budget.allows(self._cost(self.spent().seconds))

    def update_forecast(self, measuring: Effort, fittest_steps: float) -> None:
        meter = self._meter
        pace = measuring.seconds / max(measuring.steps, 1)
        scoring_pace = pace
        if meter.episode_steps and not self.judge.fast_is_exact:
            scoring_pace = meter.episode_seconds / meter.episode_steps
        episode_steps = max(fittest_steps, self.selector.episode_steps)
        self.forecast = Forecast(measuring.steps, episode_steps, pace, scoring_pace)

    def note_abandoned(self, steps: int) -> None:
        """Record that the next generation does not fit, so that resuming finds the budget spent."""
        if self.search.generation > 0:
            self.forecast = self.forecast._replace(generation_steps=steps + 1)
            self.seconds = self._meter.seconds()

    def keep_back_for_ending(self) -> None:
        if self.budget.limits_effort:
            self._keep_back(self.budget.kept_back(self._ending()))

    def keep_back_for_score(self) -> None:
        left = self.budget.whole - self.spent()
        self._keep_back(self.budget.kept_back(self._scoring()).at_most(SCORE_SHARE, left))

    def _keep_back(self, effort: Effort) -> None:
        self._meter.kept_steps = math.floor(effort.steps)
        self._meter.kept_seconds = effort.seconds

    def _cost(self, seconds: float) -> Cost:
        steps = self.simulator.tally.steps + self.forecast.generation_steps
        evaluations = self.search.evaluations + len(self.search)
        return Cost(evaluations, Effort(steps, seconds), self._ending())

    def _ending(self) -> Effort:
        steps = self.selector.closing_episodes() * self.forecast.episode_steps
        return self._scoring() + Effort(steps, steps * self.forecast.seconds_a_step)

    def _scoring(self) -> Effort:
        if not self.forecast.episode_steps:
            return Effort(math.inf, math.inf)  # nothing is known yet
        episodes = 1 if self.deterministic else self.scorer.episodes * self.scorer.repeats(None)
        if not self.judge.fast_is_exact:
            episodes += CHECKING_EPISODES
        steps = episodes * min(SCORE_MARGIN * self.forecast.episode_steps, self.judged_limit.steps)
        return Effort(steps, steps * self.forecast.seconds_a_scored_step)

    def best_so_far(self) -> Champion:
        """The champion. Until there is one, the best genome played, or else the first."""
        if self.champion is not None:
            return self.champion
        best = self.generation_player.best_episode()
        if best is None:
            return Champion(self.search.ask()[:1], self.scaler.scaling)
        return Champion(best.networks, best.scaling)

    def agent(self) -> Agent:
        champion = self.best_so_far()
        chosen = {
            "step_limit": self.search.config.step_limit if self.judged_limit.is_chosen else None,
            "target": self.chosen_target,
        }
        interface = self.judge.info.interface
        has_masks = interface.masks == "observation" or self.judge.has_seen_mask
        network = Network(Genome(champion.networks.genomes), champion.networks.encoding)
        task = self.judge.info.task
        if len(task.observation_names) == network.n_inputs:
            network.input_names = task.observation_names
        if len(task.action_names) == network.n_outputs:
            network.output_names = task.action_names
        return Agent(
            network,
            *interface.spaces,
            champion.scaling,
            self.judge.factory.description.model_copy(update=chosen),
            interface.image_blocks,
            interface.masks if has_masks else None,
        )

    def close(self) -> None:
        for simulator in self.simulators:
            simulator.close()

    def state(self) -> State:
        """Cheap enough to take every generation, so that an interrupted one can be undone."""
        return {
            "population": self.search.state(),
            "champion": self.champion and self.champion.state(),
            "generation_player": self.generation_player.state(),
            "idle_stopper": self._idle_stopper.state(),
            "measurer": self.measurer.state(),
            "selector": self.selector.state(),
            "goal": self.goal.state(),
            "restarts": vars(self.restarts).copy(),
            "approximation": vars(self.approximation.state).copy(),
            "scaler": self.scaler.state(),
            "simulator": self.simulator.state(),
            "judge": None if self.judge is self.simulator else self.judge.state(),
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
            "eval_environment": (
                None
                if self.judge is self.simulator
                else self.judge.factory.description.model_dump()
            ),
            "score_episodes": self.scorer.episodes,
            "interface": _stored(self.simulator.info.interface),
        }

    @classmethod
    def from_state(
        cls, simulator: Simulator, judge: Simulator, state: State, users_code: UsersCode
    ) -> Self:
        """`state` holds the keys of both `state()` and `identity()`."""
        info = simulator.info
        if state["interface"] != _stored(info.interface):
            raise InputError(
                f"this run was trained on other spaces than {info.observations.space} "
                f"and {info.actions.space}"
            )
        search = Population.from_state(state["population"], users_code)
        networks = search.ask()
        shape = networks.wiring.n_inputs, networks.wiring.n_outputs
        if shape != (info.observations.size, info.actions.size):
            raise ValueError("the networks do not fit the spaces")

        # What the simulators have found out decides which parts the run has.
        simulator.restore(state["simulator"], networks)
        if judge is not simulator:
            judge.restore(state["judge"], networks)
        budget = Budget(**state["budget"])
        episodes = state["score_episodes"]
        run = cls(simulator, judge, search, state["seed"], budget, state["target"], episodes)
        run.champion = state["champion"] and Champion.from_state(state["champion"], networks)
        run.generation_player.restore(state["generation_player"])
        run._idle_stopper.restore(state["idle_stopper"])
        run.measurer.restore(state["measurer"])
        run.selector.restore(state["selector"], networks)
        run.goal.restore(state["goal"])
        run.restarts = RestartPolicy(**state["restarts"])
        run.approximation.state = ApproximationState(**state["approximation"])
        run.approximation.state.in_use &= simulator.approximation is not None
        run.scaler.restore(state["scaler"])
        run.forecast = Forecast(**state["forecast"])
        run._starts.used = state["starts_used"]
        run.seconds = state["seconds"]
        return run


def _may_stop_idling(info: EnvInfo, config: Config) -> bool:
    """Only where nobody has said how long an episode is, or what it must achieve.

    In a deterministic task a fitness is taken for the true return, so it must be whole.
    """
    has_length = info.step_limit is not None or "step_limit" in config.model_fields_set
    needs_whole = has_length or _has_test(info) or info.task.deterministic
    return config.shorten_episodes and not needs_whole


def _has_test(info: EnvInfo) -> bool:
    return bool(info.task.success) or info.task.winning_return is not None


def _step_limit(info: EnvInfo, config: Config) -> StepLimit:
    return StepLimit(info.step_limit or config.step_limit, "step_limit" in config.model_fields_set)


def _stored(interface: Interface) -> State:
    return StoredInterface(**StoredInterface.fields_of(interface)).model_dump(mode="json")

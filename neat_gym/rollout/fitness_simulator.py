"""Choosing the players for a fitness function."""

import dataclasses
from concurrent.futures import Executor

from neat_gym.rollout.audit import AuditedPlayer
from neat_gym.rollout.counting import CountingPlayer
from neat_gym.rollout.episodes import Player
from neat_gym.rollout.fitness import FitnessPlayer, TogetherPlayer
from neat_gym.rollout.gym_player import GymPlayer
from neat_gym.rollout.references import References
from neat_gym.rollout.simulator import Simulator
from neat_gym.rollout.tracing import Tracer


class FitnessSimulator(Simulator):
    """The `Simulator` of a `FitnessFactory`. It has no observations, and nothing to renew.

    The function is taken to be deterministic until `findings` say otherwise.
    """

    has_observations = False
    may_prove_noisy = True

    def _choose_players(self, workers: int | None, executor: Executor | None) -> None:
        local = self._local
        self.info = dataclasses.replace(self.info, step_limit=1)
        self.plays_together = self.factory.keywords["together"]
        self.fast_is_exact = False
        self._needs_checks = False
        # These two play nothing. They give the run's state the same keys as any other's.
        self._gym_player = GymPlayer(local, self.info.interface, for_search=False)
        tracer = Tracer(local, self._gym_player, self.tally)
        self._references = References(tracer, self.findings, self.notify)

        here: Player
        if self.plays_together:  # one call leaves workers nothing to share
            here = TogetherPlayer(local, self.tally)
            elsewhere = None
        else:
            here = CountingPlayer(FitnessPlayer(local), self.tally)
            elsewhere = self._choose_workers(here, workers, executor, compiled=False)
        self.exact = here
        self.fast = self._audited = AuditedPlayer(
            here,
            elsewhere,
            None,
            self.findings,
            self.tally,
            self.notify,
            audits_here=False,
            workers_required=workers is not None or executor is not None,
            noun=self.factory.noun,
        )

    def is_deterministic(self, has_memory: bool) -> bool:
        return not self.findings.is_noisy

"""Opening an environment, and choosing its players."""

import contextlib
import warnings
from collections.abc import Iterator
from concurrent.futures import Executor
from typing import Any, NamedTuple, Self

from neat_gym._internal.arrays import Floats
from neat_gym._internal.processes import usable_cores
from neat_gym._internal.storage import State
from neat_gym.agent.interface import Interface
from neat_gym.errors import InputError, whole_number
from neat_gym.network.batch import Networks
from neat_gym.rollout.approximating import with_approximation
from neat_gym.rollout.audit import AuditedPlayer, AuditSchedule, Workers
from neat_gym.rollout.compiled_players import dependable_form, opened_player
from neat_gym.rollout.counting import CountingPlayer, Tally
from neat_gym.rollout.env_info import EnvInfo
from neat_gym.rollout.episodes import Ending, LocalPlayer, Player, Start
from neat_gym.rollout.factory import Env, EnvFactory
from neat_gym.rollout.gym_player import GymPlayer, Policy, play_episode
from neat_gym.rollout.local_env import LocalEnv
from neat_gym.rollout.references import References
from neat_gym.rollout.renewal import Findings, NewEnvPlayer, Notify, Renewal, RenewingPlayer
from neat_gym.rollout.tracing import Tracer
from neat_gym.rollout.twins import is_built_in
from neat_gym.rollout.worker_player import WorkerPlayer, WorkersWherePaying, worker_spec

MAX_WORKERS = 10_000


class Notes(NamedTuple):
    """Where a run says things. `train` passes others when it shows progress."""

    warn: Notify = warnings.warn
    """For what users should know even if they asked for no output."""
    inform: Notify = lambda text: None


WARNINGS_ONLY = Notes()


class Simulator:
    """One environment and its two players, which `train` and `evaluate` open in a `with` block.

    `fast` is for the search: it may use workers or a compiled twin. `exact` is for scores: it plays
    as a user would, in this process and in a newly made environment.
    """

    has_observations = True
    may_prove_noisy = False
    """Whether being deterministic is only a guess, which the run must keep checking."""
    plays_together = False
    """Whether a return may depend on the other networks of its batch."""

    def __init__(
        self,
        factory: EnvFactory,
        workers: int | None = None,
        executor: Executor | None = None,
        trained_with: Interface | None = None,
        notes: Notes = WARNINGS_ONLY,
        tally: Tally | None = None,
        reduce_images: bool = True,
    ) -> None:
        self.factory = factory
        self.notify = notes.warn
        self.inform = notes.inform
        self.approximation: str | None = None
        """What `fast` does with `Episodes.approximate`, in words. None if it has no cheaper way."""
        self.tally = tally or Tally()
        self.findings = Findings()
        if workers is not None:
            workers = whole_number("workers", workers, 1, MAX_WORKERS)
        elif hasattr(executor, "nthreads"):  # a Dask client
            workers = sum(executor.nthreads().values()) or None  # type: ignore[union-attr]
        executor = _as_executor(executor)
        if executor is not None or (workers or 1) > 1:
            factory.require_copies()
        with contextlib.ExitStack() as self._cleanup:
            self._local = LocalEnv(factory, meter=self.tally.meter)
            self._cleanup.callback(self._local.close)
            self.info = EnvInfo.of(self._local, factory, trained_with, reduce_images)
            self._choose_players(workers, executor)
            self._cleanup = self._cleanup.pop_all()

    @property
    def env(self) -> Env:
        """Valid until the next episode is played, which may replace it."""
        return self._local.env

    def _choose_players(self, workers: int | None, executor: Executor | None) -> None:
        local = self._local
        info = self.info
        compiled = dependable_form(local, self.tally)
        self._gym_player = GymPlayer(local, info.interface, for_search=False)
        real: LocalPlayer = self._gym_player
        here: Player = GymPlayer(local, info.interface, for_search=True)
        if compiled is not None:
            opened = opened_player(local, compiled, workers or usable_cores())
            here = player = self._cleanup.enter_context(opened)
            real = player if compiled is local.env else real

        here, self.approximation = with_approximation(here)
        here = CountingPlayer(here, self.tally)
        self._needs_checks = compiled is None or not is_built_in(compiled)
        self.fast_is_exact = not self._needs_checks and compiled is local.env
        """If so, what the search has measured need not be confirmed."""
        counted = CountingPlayer(real, self.tally)
        self.exact: Player = counted if self.fast_is_exact else NewEnvPlayer(counted, local)
        self._references = References(Tracer(local, real, self.tally), self.findings, self.notify)
        here = RenewingPlayer(here, local, self.findings) if self._needs_checks else here
        self._audited = AuditedPlayer(
            here,
            self._choose_workers(here, workers, executor, compiled is not None),
            self._references if self._needs_checks else None,
            self.findings,
            self.tally,
            self.notify,
            audits_here=compiled is None and local.can_renew,
            workers_required=workers is not None or executor is not None,
            noun=self.factory.noun,
        )
        is_audited = self._needs_checks or executor is not None
        self.fast: Player = self._audited if is_audited else here

    def _choose_workers(
        self, here: Player, workers: int | None, executor: Executor | None, compiled: bool
    ) -> Workers | None:
        count = workers or usable_cores()
        if executor is None and (compiled or count == 1 or self.factory.ready_made):
            return None  # lanes have threads of their own

        def start() -> WorkerPlayer:
            spec = worker_spec(self.factory, self.info.interface, compiled)
            return WorkerPlayer(spec, self.findings, self.tally, count, executor)

        by_default = workers is None and executor is None
        chosen: Workers = (
            WorkersWherePaying(here, start, self.findings, self.notify) if by_default else start()
        )
        self._cleanup.callback(chosen.close)
        return chosen

    def is_deterministic(self, has_memory: bool) -> bool:
        """Memory that a task has no use for could still make the order of its cases matter.

        A task that itself asks for synchronous networks has allowed for that.
        """
        task = self.info.task
        expects_no_memory = task.needs_memory is False and not task.paper.synchronous
        return task.deterministic and not (has_memory and expects_no_memory)

    def add_reference(self, network: Networks, scaling: Floats, step_limit: int) -> None:
        """Record how the task behaves now, and find out whether it keeps state."""
        if self._needs_checks:
            self._references.add(network, scaling, step_limit)

    def has_drifted(self, network: Networks, scaling: Floats, step_limit: int) -> bool:
        """Whether playing has changed the task, in a way that a new environment does not undo."""
        return self._needs_checks and self._references.have_drifted(network, scaling, step_limit)

    def exact_on_workers(self, network: Networks, scaling: Floats, step_limit: int) -> Player:
        """The search's player if it shows no sign of giving other results than `exact`."""
        if not self._needs_checks or self.info.normalises_rewards:
            return self.exact
        self._references.add(network, scaling, step_limit)
        is_stateless = self.findings.repeatable and self.findings.renewal == Renewal.NEVER
        return self.fast if is_stateless else self.exact

    def references_differ(self) -> bool:
        return self._references.have_changed()

    def forget_references(self) -> None:
        self._references.forget()
        self._audited.schedule = AuditSchedule()

    @property
    def seconds_to_renew(self) -> float:
        renews = self._local.can_renew and not self.fast_is_exact
        return self._local.seconds_to_make if renews else 0.0

    @property
    def has_signs_of_drift(self) -> bool:
        """What is known without playing: it has drifted, or keeps state and cannot be renewed."""
        return self.findings.has_drifted or self._local.has_early_copy

    @property
    def has_seen_mask(self) -> bool:
        """In a probe or a score. Those are the same however many workers there are."""
        return self._gym_player.has_seen_mask

    def play_policy(self, act: Policy, start: Start, step_limit: int) -> Ending:
        """One episode of the real environment, in this process."""
        if self.findings.renewal != Renewal.NEVER:
            self._local.renew(start.seed)
        with self._local.running():
            return self.tally.count_one(
                lambda limit: play_episode(self._local, act, start, limit), step_limit
            )

    def state(self) -> State:
        return {
            "tally": self.tally.state(),
            "has_seen_mask": self.has_seen_mask,
            "findings": vars(self.findings).copy(),
            "audits": self._audited.schedule._asdict(),
            "references": self._references.state(),
        }

    def restore(self, state: State, like: Networks) -> None:
        """`like` are networks of the same run. The players hold these objects, so they stay."""
        self.tally.restore(state["tally"])
        self._gym_player.has_seen_mask |= state["has_seen_mask"]
        vars(self.findings).update(vars(Findings(**state["findings"])))
        self.findings.renewal = Renewal(self.findings.renewal)
        self._audited.schedule = AuditSchedule(**state["audits"])
        self._references.restore(state["references"], like)

    @contextlib.contextmanager
    def off_the_record(self, like: Networks) -> Iterator[None]:
        """Play episodes that leave no mark on the run's state, so that it resumes exactly."""
        before = self.state()
        with self.tally.meter.not_enforcing():
            yield
        self.restore(before, like)

    def close(self) -> None:
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _as_executor(executor: Any) -> Executor | None:
    if hasattr(executor, "get_executor"):  # a Dask client; without `pure` it would hash each chunk
        executor = executor.get_executor(pure=False)
    if not isinstance(executor, Executor | None):
        raise InputError(
            f"executor must be a concurrent.futures.Executor or a Dask client, got {executor!r}"
        )
    return executor

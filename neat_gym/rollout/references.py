"""Reference episodes: recorded along a run, and replayed to see whether the task has changed."""

from typing import NamedTuple

import numpy as np

from neat_gym._internal.arrays import Floats, shaped
from neat_gym._internal.storage import State
from neat_gym.network.batch import Networks
from neat_gym.rollout.episodes import Episodes, Start, Trace, restore_policy
from neat_gym.rollout.inspection import QUICK_TO_MAKE, has_normaliser, inspect_state
from neat_gym.rollout.renewal import Findings, Notify, Renewal
from neat_gym.rollout.tracing import Tracer, clearly_differ, same

FIRST_SEED = 2**28
"""Clear of the seeds of training, of judging and of `evaluate`."""
FEWEST_SAMPLES = 12
MOST_SAMPLES = 100
STEPS_FOR_SAMPLES = 5000
"""An episode that no seed fixes is played this often, so that noise can be told from change."""
TRIES_TO_REPEAT = 40
"""An episode may have repeated only by chance. If so, one of this many replays gives it again."""


class Reference(NamedTuple):
    episode: Episodes
    traces: Floats
    """A `Trace` in each row. There is one row, unless the environment is not repeatable."""


class References:
    """A run's reference episodes. Recording one also updates the `findings` on the environment.

    The audited player adds one now and then. The scorer and `resume` have them replayed.
    """

    def __init__(self, tracer: Tracer, findings: Findings, notify: Notify) -> None:
        self._tracer = tracer
        self._local = tracer.local
        self._findings = findings
        self._notify = notify
        self._references: tuple[Reference, ...] = ()

    def add(self, network: Networks, scaling: Floats, step_limit: int) -> None:
        self._references += (self._record(network, scaling, step_limit),)

    def have_changed(self) -> bool:
        return any(map(self._has_changed, self._references))

    def have_drifted(self, network: Networks, scaling: Floats, step_limit: int) -> bool:
        """Whether even a new environment is no longer the task that the run began with.

        `network` is tried too, since it may earn rewards that no earlier one did.
        """
        latest = self._record(network, scaling, step_limit)
        # A difference that seems to be noise may be a drift that is still going on.
        is_drifting = len(latest.traces) > 1 and self._has_changed(latest)
        drifted = is_drifting or self.have_changed() or self._differs_from_early_copy(latest)
        self._findings.has_drifted |= drifted
        return drifted

    def forget(self) -> None:
        """The task was edited. Drift cannot be told from an edit, so its evidence stays."""
        if not self._findings.has_drifted:
            self._references = ()

    def _record(self, network: Networks, scaling: Floats, step_limit: int) -> Reference:
        start = Start(FIRST_SEED + len(self._references))
        episode = Episodes.of(network, scaling, (start,), step_limit)
        findings = self._findings
        found = inspect_state(self._tracer, episode, thorough=not self._references)
        findings.repeatable &= found.repeatable
        if has_normaliser(self._local.env):
            findings.order_matters |= self._local.can_renew
            findings.has_drifted |= not self._local.can_renew
        elif not findings.repeatable:
            found = found._replace(renewal=Renewal.NEVER)
        findings.renew_at_least(found.renewal, self._notify)
        if found.attributes_outlive:
            self._local.keep_early_copy()

        if findings.repeatable:
            return Reference(episode, np.array([found.trace], np.float64))
        affordable = STEPS_FOR_SAMPLES // found.trace.steps
        count = min(max(affordable, FEWEST_SAMPLES), MOST_SAMPLES)
        return Reference(episode, self._sample(episode, count))

    def _sample(self, episode: Episodes, count: int) -> Floats:
        """Each in a new environment, since they may differ. If that is slow, all in one."""
        is_quick = self._local.seconds_to_make < QUICK_TO_MAKE
        trace = self._tracer.trace_in_new_env if is_quick else self._tracer.trace
        self._local.renew()
        return np.array([trace(episode) for _ in range(count)], np.float64)

    def _has_changed(self, reference: Reference) -> bool:
        episode, traces = reference
        if len(traces) > 1:
            return clearly_differ(traces, self._sample(episode, len(traces)))
        is_stateless = self._findings.renewal == Renewal.NEVER
        if is_stateless and same(self._tracer.trace(episode), traces[0]):
            return False
        replays = (self._tracer.trace_in_new_env(episode) for _ in range(TRIES_TO_REPEAT))
        return not any(same(replay, traces[0]) for replay in replays)

    def _differs_from_early_copy(self, reference: Reference) -> bool:
        """For a ready-made environment, a copy from early on shows what its counters have done."""
        if not self._local.has_early_copy:
            return False
        episode, traces = reference
        with self._tracer.tally.paused(), self._local.using_early_copy():
            if len(traces) == 1:
                return not same(self._tracer.trace(episode), traces[0])
            return self._has_changed(reference)

    def state(self) -> list[State]:
        return [
            {
                "genome": episode.networks.genomes.state(),
                "scaling": episode.scaling,
                "seed": episode.starts[0].seed,
                "step_limit": episode.step_limit,
                "traces": traces,
            }
            for episode, traces in self._references
        ]

    def restore(self, state: list[State], like: Networks) -> None:
        """`like` are networks of the same run."""
        self._references = ()
        for stored in state:
            network, scaling = restore_policy(stored, like)
            episode = Episodes.of(network, scaling, (Start(stored["seed"]),), stored["step_limit"])
            traces = shaped(stored["traces"], -1, len(Trace._fields))
            self._references += (Reference(episode, traces),)

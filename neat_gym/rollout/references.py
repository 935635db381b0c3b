"""Reference episodes: recorded along a run, and replayed to see whether the task has changed."""

import time
from typing import Any, NamedTuple

import numpy as np
from gymnasium.wrappers import NormalizeObservation, NormalizeReward

from neat_gym._internal.arrays import Floats, shaped
from neat_gym._internal.storage import State
from neat_gym.network.batch import Networks
from neat_gym.rollout.attributes import attributes_of
from neat_gym.rollout.counting import Tally
from neat_gym.rollout.episodes import Episodes, LocalPlayer, Start, Trace, restore_policy
from neat_gym.rollout.isolation import generators_were_used, isolated
from neat_gym.rollout.local_env import USUAL_SEED, LocalEnv
from neat_gym.rollout.renewal import SCORED_LIFETIME, Habits, Notify, Renewal, skip_episodes
from neat_gym.rollout.wrappers import ADDED_BY_MAKE, ONLOOKERS, layers, updating_normalisers

FIRST_SEED = 2**28
"""Clear of the seeds of training, of judging and of `evaluate`."""
REPEATS = 12
"""Of an episode that its seed does not fix, so that noise can be told from change."""
CLEAR_DIFFERENCE = 5.0
"""Standard errors. Noise alone gives that much about once in 20,000 comparisons."""
QUICK_TO_MAKE = 0.002
"""Seconds."""


class Reference(NamedTuple):
    episode: Episodes
    traces: Floats
    """A `Trace` in each row. There is one row, unless the environment is not repeatable."""


class References:
    """Records reference episodes in this process, and learns the environment's `habits` from them.

    The audited player adds one now and then. The scorer and `resume` have them replayed.
    """

    def __init__(
        self, local: LocalEnv, player: LocalPlayer, habits: Habits, tally: Tally, notify: Notify
    ) -> None:
        self._local = local
        self._player = player
        self._habits = habits
        self._tally = tally
        self._notify = notify
        self._references: tuple[Reference, ...] = ()
        self.keeps_lasting_state = False
        """Whether the environment has shown state that making a new one does not clear."""

    def add(self, network: Networks, scaling: Floats, step_limit: int) -> None:
        self._references += (self._record(network, scaling, step_limit),)

    def have_drifted(self, network: Networks, scaling: Floats, step_limit: int) -> bool:
        """Whether even a new environment is no longer the task that the run began with.

        `network` is tried too, since it may reach states that no earlier one did.
        """
        latest = self._record(network, scaling, step_limit)
        noisy = [] if self._habits.repeatable else [latest]
        drifted = any(map(self._has_changed, (*self._references, *noisy)))
        self.keeps_lasting_state |= drifted
        return drifted

    def have_changed(self) -> bool:
        return any(map(self._has_changed, self._references))

    def forget(self) -> None:
        """The task was edited. Drift cannot be told from an edit, so its evidence stays."""
        self._references = self._references[: 1 if self.keeps_lasting_state else 0]

    def _record(self, network: Networks, scaling: Floats, step_limit: int) -> Reference:
        start = Start(FIRST_SEED + len(self._references))
        episode = Episodes.of(network, scaling, (start,), step_limit)
        traces = [self._trace_in_new_env(episode)]
        attributes = self._attributes()
        began = time.perf_counter()
        repeats = same(self._trace(episode), traces[0])
        seconds = time.perf_counter() - began
        attributes_last = self._attributes() != attributes

        if not self._local.can_renew:
            self._habits.repeatable &= repeats
            self.keeps_lasting_state |= attributes_last or not repeats
        else:
            self._learn_habits(episode, traces[0], repeats, attributes_last, seconds)
        if not self._habits.repeatable:
            traces += [self._trace_in_new_env(episode) for _ in range(REPEATS - 1)]
        return Reference(episode, np.array(traces, np.float64))

    def _learn_habits(
        self, episode: Episodes, first: Trace, repeats: bool, attributes_last: bool, seconds: float
    ) -> None:
        """`repeats` and `attributes_last` are from playing the episode again, in `seconds`."""
        local = self._local
        habits = self._habits
        is_first = not self._references
        if habits.repeatable and (is_first or not repeats):
            habits.repeatable = same(self._trace_in_new_env(episode), first)
        if updating_normalisers(local.env, (NormalizeObservation, NormalizeReward)):
            habits.order_matters = True
            habits.renewal = max(habits.renewal, Renewal.EACH_SERIES)
        elif not habits.repeatable:
            return  # noise hides whatever else a replay might show
        elif not repeats or (is_first and self._varies_later(episode, first, attributes_last)):
            habits.require_order(self._notify)
        elif attributes_last and habits.renewal == Renewal.NEVER:
            # Most such attributes are harmless counters, so they must not cost much time.
            is_quick = local.seconds_to_make <= max(QUICK_TO_MAKE, seconds)
            if is_quick and local.env.render_mode is None:
                habits.renewal = Renewal.EACH_SERIES

    def _varies_later(self, episode: Episodes, first: Trace, attributes_last: bool) -> bool:
        """Whether the episode differs in another instance, or later in this one's life."""
        if not attributes_last and not self._local.draws_when_made:
            return False
        self._local.renew(USUAL_SEED + 1)
        skip_episodes(self._local, SCORED_LIFETIME - 1 if attributes_last else 0)
        return not same(self._trace(episode), first)

    def _has_changed(self, reference: Reference) -> bool:
        episode, traces = reference
        if self._habits.renewal == Renewal.NEVER and same(self._trace(episode), traces[0]):
            return False
        replays = [self._trace_in_new_env(episode)]
        if same(replays[0], traces[0]):
            return False
        replays += [self._trace_in_new_env(episode) for _ in range(REPEATS - 1)]
        is_noisy = not all(same(replay, replays[0]) for replay in replays)
        return not is_noisy or clearly_differ(traces, np.array(replays, np.float64))

    def _trace_in_new_env(self, episode: Episodes) -> Trace:
        self._local.renew()
        return self._trace(episode)

    def _trace(self, episode: Episodes) -> Trace:
        with isolated():
            trace = self._player.trace(episode)
            self._habits.draws_globally |= generators_were_used(episode.starts[0].seed)
        self._tally.add(1, trace.steps)
        return trace

    def _attributes(self) -> dict[str, Any]:
        harmless = ADDED_BY_MAKE + ONLOOKERS
        return attributes_of(*(one for one in layers(self._local.env) if type(one) not in harmless))

    def state(self) -> State:
        return {
            "keeps_lasting_state": self.keeps_lasting_state,
            "episodes": [
                {
                    "genome": episode.networks.genomes.state(),
                    "scaling": episode.scaling,
                    "seed": episode.starts[0].seed,
                    "step_limit": episode.step_limit,
                    "traces": traces,
                }
                for episode, traces in self._references
            ],
        }

    def restore(self, state: State, like: Networks) -> None:
        """`like` are networks of the same run."""
        self.keeps_lasting_state = state["keeps_lasting_state"]
        self._references = ()
        for stored in state["episodes"]:
            network, scaling = restore_policy(stored, like)
            episode = Episodes.of(network, scaling, (Start(stored["seed"]),), stored["step_limit"])
            traces = shaped(stored["traces"], -1, len(Trace._fields))
            self._references += (Reference(episode, traces),)


def same(first: Any, second: Any) -> bool:
    return np.array_equal(first, second, equal_nan=True)


def clearly_differ(first: Floats, second: Floats) -> bool:
    """Welch's test, on each column of two samples."""
    variance = sum(sample.var(axis=0) / max(len(sample) - 1, 1) for sample in (first, second))
    gap = np.abs(first.mean(axis=0) - second.mean(axis=0))
    rounding = 1e-9 * np.abs(first.mean(axis=0))
    return bool((gap > CLEAR_DIFFERENCE * np.sqrt(variance) + rounding).any())

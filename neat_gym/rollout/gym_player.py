"""The player that goes through an environment's own `reset` and `step`."""

import contextlib
import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from neat_gym._internal.arrays import Floats
from neat_gym.agent.actions import Actions
from neat_gym.agent.actor import BatchActor, NoAction
from neat_gym.agent.observations import Observations
from neat_gym.evolution.search import NO_READING
from neat_gym.rollout.episodes import (
    Episodes,
    Played,
    Sampling,
    Start,
    Trace,
    as_reward,
    record_inputs,
)
from neat_gym.rollout.factory import Env
from neat_gym.rollout.isolation import isolated, seed_generators
from neat_gym.rollout.local_env import LocalEnv
from neat_gym.rollout.wrappers import fixed_reward_scale

Policy = Callable[[Any], Any]
"""From an observation to an action."""


class Ending(NamedTuple):
    """One episode's entries in `Played`."""

    total: float
    steps: int
    terminated: bool
    cut: bool


class GymPlayer:
    """Plays any Gymnasium environment in this process, one episode after another.

    With `for_search`, rewards are not normalised. `exclusive` is that of `isolated`.
    """

    def __init__(
        self, local: LocalEnv, observations: Observations, actions: Actions, for_search: bool
    ) -> None:
        self._local = local
        self._observations = observations
        self._actions = actions
        self._for_search = for_search
        self.exclusive = True

    def actor(self, episodes: Episodes) -> BatchActor:
        return BatchActor(
            episodes.networks.wiring, episodes.scaling, self._observations, self._actions
        )

    def play(self, episodes: Episodes) -> Played:
        env = self._local.use()
        played = Played.blank(episodes)
        actor = self.actor(episodes)
        pairs = zip(episodes.seats[:, 0].tolist(), episodes.start_of.tolist(), strict=True)
        rewards = fixed_reward_scale(env) if self._for_search else contextlib.nullcontext()
        with isolated(self.exclusive), rewards:
            for episode, (network, start) in enumerate(pairs):
                actor.select(network)
                act = _recording(actor, episodes.sampling, played.inputs[episode])
                ending = play_episode(
                    env, act, episodes.starts[start], episodes.step_limit, self.exclusive
                )
                played.returns[episode] = ending.total
                played.steps[episode] = ending.steps
                played.terminated[episode] = ending.terminated
                played.cut[episode] = ending.cut
                if episodes.winning_return <= ending.total < math.inf:
                    break
        return played

    def trace(self, episode: Episodes) -> Trace:
        """Play one episode. The caller isolates it."""
        actor = self.actor(episode)
        inputs = np.empty(self._observations.size)
        sums = np.zeros(2)

        def note_and_act(observation: Any) -> Any:
            self._observations.flatten(observation, inputs)
            usable = inputs[np.abs(inputs) < NO_READING]
            sums[0] += usable.sum()
            sums[1] += np.square(usable).sum()
            return actor.act(observation)

        env = self._local.use()
        ending = play_episode(env, note_and_act, episode.starts[0], episode.step_limit)
        return Trace(ending.total, ending.steps, *sums.tolist())


def _recording(actor: BatchActor, sampling: Sampling, samples: Floats) -> Policy:
    """The actor's policy for one episode, which also fills `samples` if any are wanted."""
    if not sampling.n_samples:
        return actor.act
    steps_taken = itertools.count()
    cells = actor.cells[:, 0]

    def act_and_record(observation: Any) -> Any:
        action = actor.act(observation)
        record_inputs(cells, next(steps_taken), sampling.spacing, samples)
        return action

    return act_and_record


def play_episode(
    env: Env, act: Policy, start: Start, step_limit: int, seed_globals: bool = True
) -> Ending:
    """NaN anywhere ends the episode with a NaN return. The caller isolates it."""
    if seed_globals:
        seed_generators(start.seed)
    options = {} if start.state is None else {"options": start.options}
    observation, _ = env.reset(seed=start.seed, **options)
    total = 0.0
    step = env.step
    for steps in range(1, step_limit + 1):
        try:
            action = act(observation)
        except NoAction:
            return Ending(math.nan, steps, terminated=True, cut=False)
        observation, reward, terminated, truncated, _ = step(action)
        total += float(reward) if isinstance(reward, float) else as_reward(reward)
        if terminated or truncated or total != total:
            return Ending(total, steps, bool(terminated) or total != total, False)
    return Ending(total, step_limit, terminated=False, cut=True)

"""The player that goes through an environment's own `reset` and `step`."""

import contextlib
import itertools
import math
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from neat_gym._internal.arrays import Floats
from neat_gym._internal.jit import entry_point
from neat_gym._internal.meter import BudgetSpent
from neat_gym.agent.actor import BatchActor, NoAction
from neat_gym.agent.interface import Interface
from neat_gym.evolution.search import NO_READING
from neat_gym.rollout.atari import LoadedGames
from neat_gym.rollout.episodes import (
    Ending,
    Episodes,
    Played,
    Sampling,
    Start,
    Trace,
    record_inputs,
)
from neat_gym.rollout.factory import Env
from neat_gym.rollout.isolation import seed_generators
from neat_gym.rollout.local_env import LocalEnv
from neat_gym.rollout.old_habits import as_reward, raise_if_old_habit
from neat_gym.rollout.wrappers import fixed_reward_scale

Policy = Callable[[Any, Any], Any]
"""From an observation and its info to an action."""


class GymPlayer:
    """Plays any Gymnasium environment in this process, one episode after another.

    With `for_search`, rewards are not normalised. `exclusive` is that of `isolated`.
    """

    def __init__(self, local: LocalEnv, interface: Interface, for_search: bool) -> None:
        self._local = local
        self._interface = interface
        self._for_search = for_search
        self._loaded_games = LoadedGames()
        self.exclusive = True
        self.has_seen_mask = False

    def play(self, episodes: Episodes) -> Played:
        local = self._local
        played = Played.blank(episodes)
        pairs = zip(episodes.seats[:, 0].tolist(), episodes.start_of.tolist(), strict=True)
        with self._actor(episodes) as actor, local.running(self.exclusive), self._adapted_env():
            for episode, (network, start) in enumerate(pairs):
                actor.select(network)
                act = _recording(actor, episodes.sampling, played.inputs[episode])
                try:
                    ending = play_episode(
                        local,
                        act,
                        episodes.starts[start],
                        episodes.step_limit,
                        episodes.idle_limit,
                        seed_globals=self.exclusive,
                    )
                except BudgetSpent as spent:
                    spent.played = played.first(episode)
                    raise
                played.returns[episode] = ending.total
                played.steps[episode] = ending.steps
                played.terminated[episode] = ending.terminated
                played.cut[episode] = ending.cut
                if episodes.winning_return <= ending.total < math.inf:
                    break
        return played

    def trace(self, episode: Episodes) -> Trace:
        """Play one episode. The caller isolates it."""
        observations = self._interface.observations
        inputs = np.empty(observations.size)
        sums = np.zeros(2)

        def note_and_act(observation: Any, info: Any) -> Any:
            observations.flatten(observation, inputs)
            usable = inputs[np.abs(inputs) < NO_READING]
            sums[0] += usable.sum()
            sums[1] += np.square(usable).sum()
            return actor.respond(observation, info)

        with self._actor(episode) as actor:
            ending = play_episode(self._local, note_and_act, episode.starts[0], episode.step_limit)
        return Trace(ending.total, ending.steps, *sums.tolist())

    @contextlib.contextmanager
    def _adapted_env(self) -> Iterator[None]:
        if not self._for_search:
            yield
            return
        with fixed_reward_scale(self._local.env), self._loaded_games.reused_by(self._local.env):
            yield

    @contextlib.contextmanager
    def _actor(self, episodes: Episodes) -> Iterator[BatchActor]:
        actor = BatchActor(episodes.networks.wiring, episodes.scaling, self._interface)
        try:
            yield actor
        finally:
            self.has_seen_mask |= actor.has_seen_mask


def _recording(actor: BatchActor, sampling: Sampling, samples: Floats) -> Policy:
    """The actor's policy for one episode, which also fills `samples` if any are wanted."""
    if not sampling.n_samples:
        return actor.respond
    steps_taken = itertools.count()
    cells = actor.cells[:, 0]
    record = entry_point(record_inputs, cells, 0, sampling.spacing, samples)

    def act_and_record(observation: Any, info: Any) -> Any:
        action = actor.respond(observation, info)
        record(cells, next(steps_taken), sampling.spacing, samples)
        return action

    return act_and_record


def play_episode(
    local: LocalEnv,
    act: Policy,
    start: Start,
    step_limit: int,
    idle_limit: int | None = None,
    seed_globals: bool = True,
) -> Ending:
    """A NaN that has no stand-in ends the episode with a NaN return. The caller isolates it."""
    meter = local.meter
    meter.check_clock()
    began = time.perf_counter()
    if seed_globals:
        seed_generators(start.seed)
    try:
        ending = _play(local.use(), act, start, step_limit, idle_limit or step_limit, meter.advance)
    except (TypeError, ValueError) as error:
        raise_if_old_habit(local.env, error)
        raise
    meter.episode_seconds += time.perf_counter() - began
    meter.episode_steps += ending.steps
    return ending


def _play(
    env: Env,
    act: Policy,
    start: Start,
    step_limit: int,
    idle_limit: int,
    advance: Callable[[int], None],
) -> Ending:
    options = {} if start.state is None else {"options": start.options}
    observation, info = env.reset(seed=start.seed, **options)
    advance(0)
    total = 0.0
    idle_at = idle_limit
    step = env.step
    for steps in range(1, step_limit + 1):
        try:
            action = act(observation, info)
        except NoAction:
            return Ending(math.nan, steps, terminated=True, cut=False)
        observation, reward, terminated, truncated, info = step(action)
        advance(1)
        total += float(reward) if isinstance(reward, float) else as_reward(reward)
        if terminated or truncated or total != total:
            return Ending(total, steps, bool(terminated) or total != total, False)
        if reward:
            idle_at = steps + idle_limit
        elif steps == idle_at:
            return Ending(total, steps, terminated=False, cut=True)
    return Ending(total, step_limit, terminated=False, cut=True)

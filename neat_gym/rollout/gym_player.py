"""Plays batches through an environment's own `reset` and `step`."""

import math
from collections.abc import Callable
from typing import Any

from neat_gym.agent.actions import Actions
from neat_gym.agent.actor import Cast, NoAction
from neat_gym.agent.observations import Observations
from neat_gym.rollout.episodes import Batch, Start, as_reward
from neat_gym.rollout.source import Env
from neat_gym.task import Outcomes


class GymPlayer:
    def __init__(self, env: Env) -> None:
        self.env = env
        self.observations = Observations(env.observation_space)
        self.actions = Actions(env.action_space)

    def cast(self, batch: Batch) -> Cast:
        return Cast(batch.networks.wiring, batch.scaling, self.observations, self.actions)

    def play(self, batch: Batch, episodes: range) -> Outcomes:
        outcomes, cast = batch.blank_outcomes(), self.cast(batch)
        returns, steps, terminated = outcomes
        for episode in episodes:
            network, start = divmod(episode, len(batch.starts))
            cast.become(network)
            outcome = play_episode(self.env, cast.act, batch.starts[start], batch.step_limit)
            returns[episode], steps[episode], terminated[episode] = outcome
            if batch.winning_return <= outcome[0] < math.inf:
                break
        return outcomes


def play_episode(
    env: Env, act: Callable[[Any], Any], start: Start, step_limit: int
) -> tuple[float, int, bool]:
    """The return, the steps and whether it terminated. NaN anywhere ends it with a NaN return."""
    options = {} if start.state is None else {"options": start.options}
    observation, _ = env.reset(seed=start.seed, **options)
    total, step = 0.0, env.step
    for steps in range(1, step_limit + 1):
        try:
            action = act(observation)
        except NoAction:
            return math.nan, steps, True
        observation, reward, terminated, truncated, _ = step(action)
        total += as_reward(reward)
        if terminated or truncated or total != total:
            return total, steps, bool(terminated) or total != total
    return total, step_limit, False

"""Plays batches through an environment's own `reset` and `step`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from neat_gym.agent.agent import Agent, NoAction
from neat_gym.rollout.episodes import Batch, Start
from neat_gym.rollout.source import Env
from neat_gym.task import Outcomes


class GymPlayer:
    def __init__(self, env: Env) -> None:
        self.env = env

    def play(self, batch: Batch, episodes: range) -> Outcomes:
        outcomes, agent, spaces = (
            batch.blank_outcomes(),
            None,
            (self.env.observation_space, self.env.action_space),
        )
        for episode in episodes:
            network, start = divmod(episode, len(batch.starts))
            if agent is None or start == 0:
                agent = Agent(batch.networks[network], *spaces, batch.scaling)
            agent.reset()
            outcome = play_episode(self.env, agent.act, batch.starts[start], batch.step_limit)
            outcomes.returns[episode], outcomes.steps[episode], outcomes.terminated[episode] = (
                outcome
            )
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
        total += float(reward.item() if type(reward) is np.ndarray else reward)
        if terminated or truncated or total != total:
            return total, steps, bool(terminated) or total != total
    return total, step_limit, False

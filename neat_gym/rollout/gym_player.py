"""The player that goes through an environment's own `reset` and `step`."""

import math
from collections.abc import Callable
from typing import Any

from neat_gym.agent.actions import Actions
from neat_gym.agent.actor import Cast, NoAction
from neat_gym.agent.observations import Observations
from neat_gym.rollout.episodes import Episodes, Played, Start, as_reward
from neat_gym.rollout.source import Env

Policy = Callable[[Any], Any]
"""From an observation to an action."""


class GymPlayer:
    """Plays any Gymnasium environment in this process, one episode after another."""

    def __init__(self, env: Env) -> None:
        self.env = env
        self._observations = Observations(env.observation_space)
        self._actions = Actions(env.action_space)

    def actor(self, episodes: Episodes) -> Cast:
        return Cast(episodes.networks.wiring, episodes.scaling, self._observations, self._actions)

    def play(self, episodes: Episodes) -> Played:
        played = Played.blank(episodes.size)
        actor = self.actor(episodes)
        pairs = zip(episodes.seats[:, 0].tolist(), episodes.start_of.tolist(), strict=True)
        for episode, (network, start) in enumerate(pairs):
            actor.become(network)
            total, steps, terminated = play_episode(
                self.env, actor.act, episodes.starts[start], episodes.step_limit
            )
            played.returns[episode] = total
            played.steps[episode] = steps
            played.terminated[episode] = terminated
            if episodes.winning_return <= total < math.inf:
                break
        return played


def play_episode(env: Env, act: Policy, start: Start, step_limit: int) -> tuple[float, int, bool]:
    """The return, the steps and whether it terminated. NaN anywhere ends it with a NaN return."""
    options = {} if start.state is None else {"options": start.options}
    observation, _ = env.reset(seed=start.seed, **options)
    total = 0.0
    step = env.step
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

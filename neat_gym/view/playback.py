"""A champion in its environment, ready to be shown."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from neat_gym._internal.storage import PathLike
from neat_gym.agent.agent import Agent
from neat_gym.agent.loading import as_agent
from neat_gym.rollout.env_info import peel, step_limit_of, task_of
from neat_gym.rollout.episodes import as_reward
from neat_gym.rollout.source import Env, EnvFactory, EnvLike

RENDER_MODES = ("rgb_array", "ansi", "human")
"""By preference."""


class Playback:
    """One episode at a time, a step at a time."""

    def __init__(self, agent: Agent, env: Env, title: str, seed: int) -> None:
        self.agent, self.env, self.title, self.seed = agent, env, title, seed
        self.task, self.fps = task_of(peel(env)[0]), env.metadata.get("render_fps") or 30
        self._limit = step_limit_of(env) or agent.step_limit
        self.restart(0)

    def restart(self, seed_change: int = 1) -> None:
        self.seed += seed_change
        self.observation = self.env.reset(seed=self.seed)[0]
        self.agent.reset()
        self.steps, self.total, self.ended = 0, 0.0, False

    def step(self) -> None:
        if not self.ended:
            self.observation, reward, terminated, truncated, _ = self.env.step(
                self.agent.act(self.observation)
            )
            self.steps, self.total = self.steps + 1, self.total + as_reward(reward)
            self.ended = terminated or truncated or self.steps >= self._limit


@contextlib.contextmanager
def playback(
    champion: Agent | PathLike,
    env: EnvLike | None,
    env_args: Mapping[str, Any] | None,
    seed: int,
    modes: tuple[str, ...] = RENDER_MODES,
) -> Iterator[Playback]:
    agent = as_agent(champion)
    source = EnvFactory.recall(agent.environment, env, env_args)
    made = source.make()
    try:
        mode = next((mode for mode in modes if mode in made.metadata.get("render_modes", ())), None)
        if mode not in (None, made.render_mode):
            if not source.ready_made:
                made.close()
            made = source.make(mode)
        yield Playback(
            agent.fitted_to(made, source.is_that(agent.environment)).copy(),
            made,
            source.label,
            seed,
        )
    finally:
        if not source.ready_made:
            made.close()

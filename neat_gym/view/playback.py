"""A champion in its environment, ready to be shown."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from neat_gym._internal.storage import PathLike
from neat_gym.agent.agent import Agent
from neat_gym.agent.loading import as_agent
from neat_gym.rollout.env_info import task_of
from neat_gym.rollout.factory import Env, EnvFactory, EnvLike
from neat_gym.rollout.isolation import isolated, seed_generators
from neat_gym.rollout.local_env import LocalEnv
from neat_gym.rollout.old_habits import as_reward, raise_if_old_habit
from neat_gym.rollout.wrappers import peel, step_limit_of

RENDER_MODES = ("rgb_array", "ansi", "human")
"""By preference."""


class Playback:
    """A champion's episodes, one step at a time. The window and the recorder drive it."""

    def __init__(self, agent: Agent, env: Env, title: str, seed: int) -> None:
        self.agent = agent
        self.env = env
        self.title = title
        self.seed = seed
        self.task = task_of(peel(env)[0])
        self.fps = env.metadata.get("render_fps") or 30
        self._limit = step_limit_of(env) or agent.step_limit
        self.restart(0)

    def restart(self, seed_change: int = 1) -> None:
        self.seed += seed_change
        seed_generators(self.seed)
        self.observation, self.info = self.env.reset(seed=self.seed)
        self.agent.reset()
        self.steps = 0
        self.total = 0.0
        self.ended = False

    def step(self) -> None:
        if not self.ended:
            action = self.agent.act(self.observation, self._mask())
            self.observation, reward, terminated, truncated, self.info = self.env.step(action)
            self.steps += 1
            self.total += as_reward(reward)
            self.ended = terminated or truncated or self.steps >= self._limit

    def _mask(self) -> Any:
        """As in training, a step that comes with none allows every move."""
        interface = self.agent.interface
        mask = interface.mask_in(self.observation, self.info)
        return [True] * len(interface.options) if mask is None and interface.masks else mask


@contextlib.contextmanager
def playback(
    champion: Agent | PathLike,
    env: EnvLike | None,
    env_args: Mapping[str, Any] | None,
    seed: int,
    modes: tuple[str, ...] = RENDER_MODES,
) -> Iterator[Playback]:
    agent = as_agent(champion)
    factory = EnvFactory.recall(agent.environment, env, env_args)
    with isolated(), contextlib.closing(LocalEnv(factory, seed)) as local:
        offered = local.made.metadata.get("render_modes", ())
        mode = next((mode for mode in modes if mode in offered), None)
        if mode not in (None, local.made.render_mode):
            local.render_as(mode)
        agent = agent.fitted_to(local.made, factory.is_that(agent.environment))
        try:
            yield Playback(agent.copy(), local.made, factory.label, seed)
        except (TypeError, ValueError) as error:
            raise_if_old_habit(local.env, error)
            raise

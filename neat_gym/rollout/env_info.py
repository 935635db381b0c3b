"""The facts about an environment that stay the same through a run."""

from dataclasses import dataclass

from gymnasium import wrappers

from neat_gym.agent.actions import Actions
from neat_gym.agent.interface import Interface
from neat_gym.agent.observations import Observations
from neat_gym.rollout.factory import Env, EnvFactory
from neat_gym.rollout.local_env import LocalEnv
from neat_gym.rollout.stock import Threshold, registered_threshold
from neat_gym.rollout.wrappers import step_limit_of, updating_normalisers
from neat_gym.task import Task


@dataclass(frozen=True)
class EnvInfo:
    """What training and evaluation need to know of an environment. `Simulator` finds it out."""

    interface: Interface
    step_limit: int | None
    """The environment's own, or None if it has none."""
    threshold: Threshold | None
    task: Task
    normalises_rewards: bool
    """If so, the search is given the rewards as they were before, and only scores are not."""

    @property
    def observations(self) -> Observations:
        return self.interface.observations

    @property
    def actions(self) -> Actions:
        return self.interface.actions

    @staticmethod
    def of(
        local: LocalEnv, factory: EnvFactory, trained_with: Interface | None, reduce_images: bool
    ) -> EnvInfo:
        """With no `trained_with`, the interface is chosen for a new run."""
        spaces = local.env.observation_space, local.env.action_space
        task = task_of(local.env)
        if trained_with is not None:
            interface = trained_with.applied_to(spaces)
        else:
            # A task's own substrate has a node for every pixel.
            may_reduce = reduce_images and task.substrate is None
            interface = Interface.for_training(spaces, None if may_reduce else {})
        return EnvInfo(
            interface,
            step_limit_of(local.made),
            registered_threshold(local, factory),
            task,
            bool(updating_normalisers(local.env, wrappers.NormalizeReward)),
        )


def task_of(env: Env) -> Task:
    """The outermost environment's task. Through a wrapper, only what wrapping leaves true."""
    task = getattr(env, "task", None)
    if isinstance(task, Task):
        return task
    inner = getattr(env.unwrapped, "task", None)
    if isinstance(inner, Task):
        return Task(needs_memory=inner.needs_memory or None, paper=inner.paper)
    return Task()

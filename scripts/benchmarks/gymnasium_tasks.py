"""The default search on Gymnasium's tasks. A study: pass this file to `neat-gym reproduce`.

"Solved" is the champion's mean on 100 further episodes, which the run never saw, at the target.
The last two conditions need the box2d and mujoco extras.
"""

import gymnasium as gym
import numpy as np

import neat_gym
from neat_gym.studies import Column, Condition, Study, row_of, train_once


def cart_pole_without_velocities():
    env = gym.make("CartPole-v1")
    space = gym.spaces.Box(-np.inf, np.inf, (2,), np.float32)
    return gym.wrappers.TransformObservation(env, lambda seen: seen[::2], space)


def run(seed, task, target, episodes=np.inf, max_seconds=None):
    result = train_once(
        task,
        seed,
        target=target,
        max_seconds=max_seconds,
        callback=lambda record: record["episodes"] >= episodes,
    )
    unseen = neat_gym.evaluate(result.agent, task, workers=1).mean
    return row_of(result) | {"solved": unseen >= target, "unseen": unseen}


def condition(task, target, runs, name=None, **budget):
    return Condition(
        f"{name or task} at {target}", run=run, runs=runs, task=task, target=target, **budget
    )


STUDY = Study(
    "The default search on Gymnasium tasks",
    [
        condition("CartPole-v1", 475, 10, max_seconds=9),
        condition("Acrobot-v1", -100, 10, max_seconds=9),
        condition("MountainCar-v0", -110, 10, max_seconds=9),
        condition("MountainCarContinuous-v0", 90, 10, max_seconds=9),
        condition("Pendulum-v1", -200, 10, max_seconds=9),
        condition(
            cart_pole_without_velocities, 475, 10, "CartPole, velocities hidden", episodes=50_000
        ),
        condition("LunarLander-v3", 200, 10, episodes=30_000),
        condition("Swimmer-v5", 340, 5, episodes=1_800),
    ],
    columns=[
        Column("Unseen return", "unseen", "quartiles"),
        Column("Median episodes", "episodes", "median"),
        Column("Mean episodes", "episodes"),
        Column("Median evaluations", "evaluations", "median"),
        Column("Median steps", "steps", "median"),
        Column("Hidden nodes", "hidden"),
        Column("Median seconds", "seconds", "median"),
    ],
)

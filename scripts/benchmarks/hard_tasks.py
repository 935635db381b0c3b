"""The default search, with no settings, on hard tasks: a study for `neat-gym reproduce`.

It needs the box2d and mujoco extras, and `pip install --no-deps flappy-bird-gymnasium popgym`.
Both would otherwise install pygame over pygame-ce.
"""

import gymnasium as gym

import neat_gym
from neat_gym import Config
from neat_gym.studies import Column, Condition, Study, row_of, train_once


def flappy_bird():
    name = "flappy_bird_gymnasium:FlappyBird-v0"
    return gym.make(name, use_lidar=False, max_episode_steps=1000)


def run(seed, task, aim, max_steps, stops_at=None, episodes=100, config=None):
    """`stops_at` ends a slow task's run early. Otherwise the run knows nothing of `aim`."""
    result = train_once(task, seed, max_steps=max_steps, target=stops_at, config=config)
    unseen = result.score
    if result.solved or episodes != result.score_episodes:  # a solving score leans high
        unseen = neat_gym.evaluate(result.agent, task, episodes=episodes, workers=1).mean
    return row_of(result) | {"solved": unseen >= aim, "unseen": unseen}


def condition(name, aim, millions, runs=5, task=None, **options):
    return Condition(
        f"{name}: {aim:,} within {millions}M",
        run=run,
        runs=runs,
        task=task or name,
        aim=aim,
        max_steps=int(millions * 1e6),
        **options,
    )


def popgym(name):
    return condition(name, 0.9, 5, task=f"popgym:popgym-{name}-v0", stops_at=0.92)


STUDY = Study(
    "The default search on hard tasks",
    [
        condition("BipedalWalker-v3", 280, 5, runs=3, stops_at=285),
        condition("Ant-v5", 2700, 5, runs=3),
        condition("Walker2d-v5", 3000, 3, runs=3),
        condition("HalfCheetah-v5", 4500, 1.5),
        condition("Hopper-v5", 3000, 1),
        condition("Hopper, exact", 3000, 1, task="Hopper-v5", config=Config(approximate=False)),
        condition("Pendulum-v1", -200, 1),
        condition("Flappy Bird", 100, 2, task=flappy_bird),
        condition("FrozenLake-v1", 0.7, 2, runs=10, episodes=10_000),
        popgym("RepeatFirstEasy"),
        popgym("NoisyPositionOnlyCartPoleEasy"),
    ],
    columns=[
        Column("Unseen return", "unseen", "quartiles"),
        Column("Median steps", "steps", "median"),
        Column("Hidden nodes", "hidden"),
        Column("Median seconds", "seconds", "median"),
    ],
)

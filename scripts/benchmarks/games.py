"""Catch from its pixels and Breakout from its memory, with no settings and 20 minutes each.

A study for `neat-gym reproduce`, which needs ale-py. Breakout uses every core, so run it with
`--workers 1`.
"""

import gymnasium as gym
import numpy as np

import neat_gym
from neat_gym.studies import Column, Condition, Study, row_of

SECONDS = 20 * 60
UNSEEN_EPISODES = 100
BREAKOUT = "ale_py:ALE/Breakout-v5"


def catch(seed):
    """On one core. The target is above the aim, since a score that ends a run leans high."""
    result = neat_gym.train(
        "NeatGym/Catch-v0", seed=seed, max_seconds=SECONDS, target=0.95, workers=1
    )
    unseen = neat_gym.evaluate(result.agent, episodes=2000, workers=1).mean
    return row_of(result) | {"solved": unseen >= 0.9, "unseen": unseen}


def random_score(env):
    env.action_space.seed(0)
    env.reset(seed=0)
    returns = np.zeros(UNSEEN_EPISODES)
    for episode in range(UNSEEN_EPISODES):
        is_over = False
        while not is_over:
            _, reward, terminated, truncated, _ = env.step(env.action_space.sample())
            returns[episode] += reward
            is_over = terminated or truncated
        env.reset()
    return returns.mean()


def breakout(seed):
    result = neat_gym.train(BREAKOUT, env_args={"obs_type": "ram"}, seed=seed, max_seconds=SECONDS)
    with gym.make(BREAKOUT, obs_type="ram") as env:
        random = random_score(env)
    return row_of(result) | {
        "solved": result.score >= 10 * random,
        "unseen": result.score,
        "scored": result.score_episodes,
        "random": random,
    }


STUDY = Study(
    "Games, within 20 minutes",
    [Condition("Catch", run=catch, runs=3), Condition("Breakout", run=breakout, runs=2)],
    columns=[
        Column("Unseen return", "unseen", "quartiles"),
        Column("Episodes scored", "scored", "median"),
        Column("Random play", "random"),
        Column("Median steps", "steps", "median"),
        Column("Median seconds", "seconds", "median"),
    ],
)

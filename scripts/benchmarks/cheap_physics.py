"""Cheap physics beside exact physics throughout. A study: pass this file to `neat-gym reproduce`.

Its seconds mean something only with `--workers 1` on an idle machine. It needs the mujoco extra.
"""

import time

import neat_gym
from neat_gym import Config
from neat_gym.studies import Column, Condition, Study, row_of, train_once

STEPS = 1_000_000
TASKS = {
    "Swimmer to 340": {"task": "Swimmer-v5", "target": 340},
    "Hopper, no survival bonus": {"task": "Hopper-v5", "env_args": {"healthy_reward": 0}},
}


def run(seed, task, target=1e18, **options):
    began = time.perf_counter()
    result = train_once(
        task, seed, target=target, callback=lambda record: record["steps"] >= STEPS, **options
    )
    wall = time.perf_counter() - began
    row = row_of(result) | {"wall": wall, "cheap": result.approximate_steps / result.steps}
    return row | {"unseen": neat_gym.evaluate(result.agent).mean}


STUDY = Study(
    "Cheap physics, for up to a million steps before the score",
    [
        Condition(f"{name}, {physics}", run=run, runs=10, config=config, **options)
        for name, options in TASKS.items()
        for physics, config in (("default", None), ("exact", Config(approximate=False)))
    ],
    columns=[
        Column("Unseen return", "unseen", "quartiles"),
        Column("Median steps", "steps", "median"),
        Column("Cheap share", "cheap", "median"),
        Column("Median seconds", "wall", "median"),
    ],
)

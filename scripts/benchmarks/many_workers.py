"""How much sooner 64 ideal workers would reach a target: a study for `neat-gym reproduce`.

Time is counted in steps. Each batch of a real run is dealt out in order to whichever worker is
free. Steps that are in no batch are taken one after another. It needs the box2d and mujoco extras.
"""

import heapq
from unittest import mock

from neat_gym import Config
from neat_gym.rollout.counting import CountingPlayer
from neat_gym.studies import Column, Condition, Study, row_of, train_once

WORKERS = 64


def steps_to_finish(lengths):
    busy_until = [0] * WORKERS
    for length in lengths:
        heapq.heapreplace(busy_until, busy_until[0] + length)
    return max(busy_until)


def run(seed, task, **options):
    batches = []
    play = CountingPlayer.play

    def play_and_record(player, episodes):
        played = play(player, episodes)
        batches.append(played.steps.tolist())
        return played

    with mock.patch.object(CountingPlayer, "play", play_and_record):
        result = train_once(task, seed, **options)
    unbatched = result.steps - sum(map(sum, batches))
    return row_of(result) | {"parallel": unbatched + sum(map(steps_to_finish, batches))}


STUDY = Study(
    f"Steps to the target on one worker, and on {WORKERS}",
    [
        Condition(
            f"{task} at {target:,}, {size or 'default'} genomes",
            run=run,
            runs=3,
            task=task,
            target=target,
            max_steps=8_000_000 if size else 3_000_000,
            config=Config(population_size=size),
        )
        for task, target in (("Hopper-v5", 3000), ("LunarLander-v3", 200))
        for size in (None, 256)
    ],
    columns=[
        Column("Generations", "generations", "median"),
        Column("One worker", "steps", "median"),
        Column(f"{WORKERS} workers", "parallel", "median"),
    ],
)

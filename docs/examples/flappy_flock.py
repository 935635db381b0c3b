"""A flock of Flappy Birds in one world. Distances are in pixels, and need no scaling."""

import numpy as np

import neat_gym

PIPES = 20
STEPS_A_PIPE = 40
HALF_GAP = 50


def fly(birds, seed):
    """How many pipes each bird passes, with a part of one for how far it gets toward the next."""
    gaps = np.random.default_rng(seed).uniform(120, 280, PIPES)
    height = np.full(len(birds), 200.0)
    speed = np.zeros(len(birds))
    alive = np.ones(len(birds), bool)
    steps = np.zeros(len(birds))
    for step in range(PIPES * STEPS_A_PIPE):
        pipe, steps_since_pipe = divmod(step, STEPS_A_PIPE)
        distance = np.full(len(birds), 4.0 * (STEPS_A_PIPE - steps_since_pipe))
        flaps = birds(np.column_stack([height - gaps[pipe], speed, distance]))[:, 0] > 0
        speed = np.where(flaps, 9.0, np.maximum(speed - 1.0, -10.0))
        height += speed
        hits_pipe = (distance <= 40) & (abs(height - gaps[pipe]) > HALF_GAP)
        alive &= (height > 0) & (height < 400) & ~hits_pipe
        steps += alive
        if not alive.any():
            break
    return steps / STEPS_A_PIPE


result = neat_gym.evolve(
    fly, 3, 1, together=True, input_names=["above_gap", "speed", "distance"], target=19, seed=0
)
print(f"{result.score:.1f} of {PIPES} pipes, over {result.score_episodes} worlds it had not seen")
print(result.network.formula(outputs=["flap"], digits=3))
assert result.solved

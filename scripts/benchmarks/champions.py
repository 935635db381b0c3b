"""Prints a digest of the champion and of the history for a fixed list of seeded runs.

A change that should alter no behaviour must leave this output as it was. The list covers both
searches, all three encodings, compiled lanes, plain Gymnasium and worker processes.
"""

import hashlib

import gymnasium as gym

import neat_gym
from neat_gym import Config

XOR = "NeatGym/XOR-v0"
POLES = "NeatGym/DoublePole-v0"
BLIND_POLES = "NeatGym/DoublePoleNoVelocity-v0"
BOXES = "NeatGym/Boxes-v0"


def wrapped_cart_pole():
    return gym.wrappers.RecordEpisodeStatistics(gym.make("CartPole-v1", max_episode_steps=60))


RUNS = {
    "xor": (XOR, {}),
    "xor to a target": (XOR, {"target": 15.0}),
    "poles": (POLES, {"workers": 1}),
    "poles from random starts": (POLES, {"env_args": {"random_start": True}, "workers": 1}),
    "blind poles, one thread": (BLIND_POLES, {"workers": 1}),
    "blind poles, two threads": (BLIND_POLES, {"workers": 2}),
    "cart pole": ("CartPole-v1", {}),
    "mountain car": ("MountainCar-v0", {"max_evaluations": 6000}),
    "pendulum, recurrent": (
        "Pendulum-v1",
        {"max_evaluations": 3000, "config": Config(recurrent=True)},
    ),
    "acrobot, hyperneat": ("Acrobot-v1", {"encoding": "hyperneat", "max_evaluations": 600}),
    "boxes, hyperneat": (BOXES, {"encoding": "hyperneat", "max_evaluations": 500}),
    "boxes, fixed": (BOXES, {"encoding": "fixed", "max_evaluations": 300}),
    "blackjack, one process": ("Blackjack-v1", {"workers": 1, "max_evaluations": 600}),
    "blackjack, two processes": ("Blackjack-v1", {"workers": 2, "max_evaluations": 600}),
    "wrapped, to a target": (wrapped_cart_pole, {"workers": 1, "target": 58}),
    "wrapped, fixed, two processes": (
        wrapped_cart_pole,
        {"workers": 2, "encoding": "fixed", "target": 58, "max_evaluations": 450},
    ),
}


def digest(*values):
    return hashlib.sha256(repr(values).encode()).hexdigest()[:12]


def main():
    for name, (env, options) in RUNS.items():
        for preset in (None, "paper"):
            for seed in (0, 1):
                result = neat_gym.train(env, seed=seed, preset=preset, **options)
                agent = result.agent
                champion = digest(agent.genome.nodes, agent.genome.links, agent.scaling.tolist())
                history = digest([record | {"seconds": 0} for record in result.history])
                print(
                    f"{name}, {result.search}, seed {seed}: champion {champion}, "
                    f"history {history}, score {result.score!r}, solved {result.solved}, "
                    f"{result.evaluations} evaluations, {result.steps} steps"
                )


if __name__ == "__main__":
    main()

"""The environments that come with neat-gym. They load when Gymnasium makes one."""

import gymnasium as gym

TWINS = {
    "CartPoleEnv": "cart_pole:CartPole",
    "PendulumEnv": "pendulum:Pendulum",
    "AcrobotEnv": "acrobot:Acrobot",
    "MountainCarEnv": "mountain_car:MountainCar",
    "Continuous_MountainCarEnv": "mountain_car:ContinuousMountainCar",
}
"""For each of Gymnasium's classes that has a compiled twin, the twin's module and class."""


def register() -> None:
    gym.register("NeatGym/XOR-v0", "neat_gym_envs.xor.env:XOR")
    gym.register(
        "NeatGym/DoublePole-v0",
        "neat_gym_envs.double_pole.env:DoublePole",
        max_episode_steps=100_000,
        reward_threshold=100_000,
    )
    gym.register(
        "NeatGym/DoublePoleNoVelocity-v0",
        "neat_gym_envs.double_pole.env:DoublePoleNoVelocity",
        max_episode_steps=1000,
    )
    gym.register(
        "NeatGym/Boxes-v0",
        "neat_gym_envs.boxes.env:Boxes",
        reward_threshold=2147,
        max_episode_steps=10**7,  # an episode of every placement must not be cut short
    )
    gym.register(
        "NeatGym/Quadruped-v0", "neat_gym_envs.quadruped.env:Quadruped", max_episode_steps=300
    )
    for original, twin in TWINS.items():
        gym.register(f"NeatGymTwin/{original}-v0", f"neat_gym_envs.classic.{twin}")

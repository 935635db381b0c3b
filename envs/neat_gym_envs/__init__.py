"""The environments that come with neat-gym. They load when Gymnasium makes one."""

import gymnasium as gym

TWINS = {
    "CartPoleEnv": "classic.cart_pole:CartPole",
    "PendulumEnv": "classic.pendulum:Pendulum",
    "AcrobotEnv": "classic.acrobot:Acrobot",
    "MountainCarEnv": "classic.mountain_car:MountainCar",
    "Continuous_MountainCarEnv": "classic.mountain_car:ContinuousMountainCar",
    "InvertedPendulumEnv": "mujoco_twins.arms:InvertedPendulum",
    "InvertedDoublePendulumEnv": "mujoco_twins.arms:InvertedDoublePendulum",
    "ReacherEnv": "mujoco_twins.arms:Reacher",
    "SwimmerEnv": "mujoco_twins.planar:Swimmer",
    "HalfCheetahEnv": "mujoco_twins.planar:HalfCheetah",
    "HopperEnv": "mujoco_twins.planar:Hopper",
    "Walker2dEnv": "mujoco_twins.planar:Walker2d",
    "AntEnv": "mujoco_twins.spatial:Ant",
    "HumanoidEnv": "mujoco_twins.spatial:Humanoid",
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
    gym.register(
        "NeatGym/Quadruped-v1",
        "neat_gym_envs.quadruped.env:PublishedQuadruped",
        max_episode_steps=600,
    )
    gym.register(
        "NeatGym/Catch-v0",
        "neat_gym_envs.catch.env:Catch",
        reward_threshold=0.9,
        max_episode_steps=18,
    )
    for original, twin in TWINS.items():
        gym.register(f"NeatGymTwin/{original}-v0", f"neat_gym_envs.{twin}")

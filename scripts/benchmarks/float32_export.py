"""How far the float32 ONNX export strays from the agent: a study for `neat-gym reproduce`.

It needs the onnx and mujoco extras, and onnxruntime.
"""

import tempfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import onnxruntime

import neat_gym
from neat_gym.studies import Column, Condition, Study, train_once

EPISODES = 10


def run(seed, task, **options):
    """Both see the same observations, of the agent's own episodes. Each keeps its own memory."""
    agent = train_once(task, seed, score_episodes=1, target=1e9, **options).agent
    with tempfile.TemporaryDirectory() as folder:
        neat_gym.export(agent, Path(folder) / "policy.onnx", float32=True)
        session = onnxruntime.InferenceSession(Path(folder) / "policy.onnx")
    env = gym.make(task)
    gaps = []
    for episode in range(EPISODES):
        observation, _ = env.reset(seed=episode)
        agent.reset()
        memory = np.zeros((1, len(agent.genome.remembered)), np.float32)
        ended = False
        while not ended:
            feed = {"observation": observation[None].astype(np.float32)}
            found, *state = session.run(None, feed | ({"state": memory} if memory.size else {}))
            memory = state[0] if state else memory
            action = agent.act(observation)
            gaps.append(float(np.abs(found[0] - action).max()))
            observation, _, terminated, truncated, _ = env.step(action)
            ended = terminated or truncated
    return {"largest": max(gaps), "share": float(np.mean(np.array(gaps) > 1e-3))}


STUDY = Study(
    "Float32 ONNX beside the agent",
    [
        Condition(
            f"{task}, {preset or 'default'}",
            run=run,
            runs=5,
            task=task,
            preset=preset,
            max_steps=steps,
        )
        for task, preset, steps in (
            ("Acrobot-v1", None, 300_000),
            ("MountainCar-v0", None, 1_000_000),
            ("MountainCar-v0", "paper", 3_000_000),
            ("Pendulum-v1", None, 1_000_000),
            ("HalfCheetah-v5", None, 100_000),
        )
    ],
    columns=[
        Column("Largest difference", "largest", "quartiles"),
        Column("Share of steps above 0.001", "share"),
    ],
)

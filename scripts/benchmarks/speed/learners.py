"""Wall time to the same return, beside Stable-Baselines3's PPO and sb3-contrib's ARS.

Each has all the cores. A peer is checked on 10 episodes now and then, with its clock stopped. Our
own checks are on our clock, and ask for 32 to 100 episodes at the target.
"""

import contextlib
import math
import statistics
import time

import gymnasium as gym
from stopwatch import SEED, section

import neat_gym
from neat_gym._internal.processes import usable_cores

TARGETS = {"Hopper-v5": 3000, "HalfCheetah-v5": 3000, "LunarLander-v3": 200}
RUNS = 3
MOST_SECONDS = 300
STEPS_BETWEEN_CHECKS = 50_000
ARS_SETTINGS = {  # those of RL Baselines3 Zoo, tuned by hand for each task
    "Hopper-v5": {
        "learning_rate": 0.01,
        "delta_std": 0.025,
        "n_delta": 8,
        "n_top": 4,
        "alive_bonus_offset": -1,
    },
    "HalfCheetah-v5": {"learning_rate": 0.02, "delta_std": 0.03, "n_delta": 32, "n_top": 4},
    "LunarLander-v3": {},
}


class Finished(Exception):
    """Stops a peer. ARS on workers ignores a callback's answer."""


def normalised(task, seed):
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    return VecNormalize(make_vec_env(task, seed=seed))


def normalised_for_ars(task, seed):
    import torch

    torch.set_num_threads(1)  # each core has a process of its own
    env = normalised(task, seed)
    env.norm_reward = False
    return env


def ten_episodes(model, task):
    env = gym.make(task)
    total = 0.0
    for seed in range(10):
        observation, _ = env.reset(seed=seed)
        ended = False
        while not ended:
            scaled = model.get_vec_normalize_env().normalize_obs(observation)
            action, _ = model.predict(scaled, deterministic=True)
            observation, reward, terminated, truncated, _ = env.step(action)
            total += reward
            ended = terminated or truncated
    return total / 10


def peer_outcome(model, task, target, **options):
    """The seconds to the target, or infinity; the steps by then; and the best check."""
    from stable_baselines3.common.callbacks import BaseCallback

    class Checks(BaseCallback):
        def __init__(self):
            super().__init__()
            self.began = time.perf_counter()
            self.seconds = 0.0
            self.checked_at = 0
            self.best = -math.inf

        def _on_step(self):
            return True

        def _on_rollout_start(self):
            self.seconds = time.perf_counter() - self.began
            is_late = self.seconds > MOST_SECONDS
            if is_late or model.num_timesteps >= self.checked_at + STEPS_BETWEEN_CHECKS:
                self.checked_at = model.num_timesteps
                self.best = max(self.best, float(ten_episodes(model, task)))
                self.began = time.perf_counter() - self.seconds
            if is_late or self.best >= target:
                raise Finished

    checks = Checks()
    with contextlib.suppress(Finished):
        model.learn(10**9, callback=checks, **options)
    return checks.seconds if checks.best >= target else math.inf, model.num_timesteps, checks.best


def ppo(task, target, seed):
    import torch
    from stable_baselines3 import PPO

    torch.set_num_threads(usable_cores())
    return peer_outcome(PPO("MlpPolicy", normalised(task, seed), seed=seed), task, target)


def ars(task, target, seed):
    from sb3_contrib import ARS
    from sb3_contrib.common.vec_env import AsyncEval

    model = ARS("LinearPolicy", normalised_for_ars(task, seed), seed=seed, **ARS_SETTINGS[task])
    seeds = range(seed * 100, seed * 100 + usable_cores())
    workers = AsyncEval([lambda s=s: normalised_for_ars(task, s) for s in seeds], model.policy)
    try:
        workers.get_obs_rms()  # waits until they have started
        return peer_outcome(model, task, target, async_eval=workers)
    finally:
        workers.close()


def ours(task, target, seed):
    """The clock stops after the first generation whose champion is at the target."""
    began = time.perf_counter()
    best = -math.inf
    outcome = None

    def note(record):
        nonlocal best, outcome
        best = max(best, record["champion"])
        seconds = time.perf_counter() - began
        outcome = seconds if best >= target else math.inf, record["steps"], best
        return best >= target or seconds > MOST_SECONDS

    neat_gym.train(task, seed=seed, target=target, callback=note)
    return outcome


@section("Wall time to a return", "Learner", "Reached", "Seconds", "Each seed", "Steps", "Best")
def learners():
    for task, target in TARGETS.items():
        neat_gym.train(task, seed=0, max_steps=20_000)  # so that compiling is not timed
        for name, learner in (("neat-gym", ours), ("PPO", ppo), ("ARS", ars)):
            outcomes = [learner(task, target, SEED + run) for run in range(RUNS)]
            seconds, steps, best = zip(*outcomes, strict=True)
            reached = f"{sum(map(math.isfinite, seconds))}/{RUNS}"
            each = ", ".join(f"{one:.3g}" for one in seconds)
            medians = [statistics.median(values) for values in (seconds, steps, best)]
            yield f"{task} at {target:,}", name, reached, medians[0], each, *medians[1:]

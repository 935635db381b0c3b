"""MuJoCo: `train` beside bare loops over the same episodes, and two cores beside one."""

import gymnasium as gym
import numpy as np
from runs import batches_noted, history_of, rate, sample_of, seconds_in_gymnasium
from stopwatch import SEED, seconds, section

import neat_gym
from neat_gym import Config
from neat_gym._internal.jit import kernel
from neat_gym.compiled.mujoco_library import timers_off
from neat_gym.compiled.pointers import call
from neat_gym.rollout.mujoco_player import MujocoPlayer
from neat_gym.rollout.twins import compiled_form

EXACT = Config(approximate=False)
BUDGETS = {
    "InvertedPendulum-v5": 2_000_000,
    "InvertedDoublePendulum-v5": 1_000_000,
    "Reacher-v5": 1_500_000,
    "Swimmer-v5": 1_000_000,
    "Hopper-v5": 500_000,
    "Walker2d-v5": 500_000,
    "HalfCheetah-v5": 1_000_000,
    "Ant-v5": 600_000,
    "Humanoid-v5": 150_000,
}
"""Steps, not counting the final score."""


def exact_run(name, workers):
    return history_of(name, BUDGETS[name], config=EXACT, workers=workers)


@kernel
def step_through(engine, data_address, controls, actions):
    for step in range(len(actions)):
        for index in range(len(controls)):
            controls[index] = actions[step, index]
        for _ in range(engine.frame_skip):
            call(engine.functions.mj_step, (engine.model_address, data_address))


def seconds_in_mj_step(env, sample):
    """A compiled loop that only sets the controls and steps. Resets are not counted."""
    engine = env.engine()
    total = 0.0
    for seed, actions in sample:
        env.reset(seed=seed)
        arguments = (engine, env.data._address, env.data.ctrl, actions.astype(np.float64))
        step_through(*arguments[:-1], arguments[-1][:0])  # compiles it
        total += seconds(step_through, *arguments)
        total -= seconds(step_through, *arguments[:-1], arguments[-1][:0])  # Python's part
    return total


@section(
    "Steps/s, exact physics, one core",
    "`train`",
    "Bare `mj_step` loop",
    "Share of it",
    "The loop with MuJoCo's timers off",
    "Share of it",
    "Gymnasium",
    "Times it",
)
def walkers():
    for name in BUDGETS:
        with batches_noted(MujocoPlayer) as batches:
            ours = rate(exact_run(name, workers=1), "steps")
        env = gym.make(name)
        twin = compiled_form(env.unwrapped)
        sample = sample_of(batches, env.unwrapped)
        steps = sum(len(actions) for _, actions in sample)
        bare = steps / seconds_in_mj_step(twin, sample)
        with timers_off():
            untimed = steps / seconds_in_mj_step(twin, sample)
        theirs = steps / seconds_in_gymnasium(env, sample)
        yield name, ours, bare, ours / bare, untimed, ours / untimed, theirs, ours / theirs


@section("Steps/s, exact physics", "One core", "Two cores", "Times one")
def walkers_on_two_cores():
    for name in BUDGETS:
        one, two = (rate(exact_run(name, workers), "steps") for workers in (1, 2))
        yield name, one, two, two / one


@section(
    "Steps/s, defaults, one core",
    "`train`",
    "Share of episodes that are cheap",
    "Gymnasium",
    "Times it",
)
def cheap_physics():
    for name in ("Hopper-v5", "Walker2d-v5", "Ant-v5", "Swimmer-v5"):
        with batches_noted(MujocoPlayer) as batches:
            run = history_of(name, 1_000_000, workers=1)
        cheap = sum(batch.size for batch in batches if batch.approximate)
        env = gym.make(name)
        sample = sample_of(batches, env.unwrapped)
        theirs = sum(len(actions) for _, actions in sample) / seconds_in_gymnasium(env, sample)
        ours = rate(run, "steps")
        yield name, ours, cheap / sum(batch.size for batch in batches), theirs, ours / theirs


def quadruped_share():
    """The time that `mj_step` alone takes over a run's steps, as a share of that run's."""
    name = "NeatGym/Quadruped-v1"
    options = {"preset": "paper", "encoding": "hyperneat", "workers": 1, "max_evaluations": 3000}
    with batches_noted(MujocoPlayer) as batches:
        ours = rate(neat_gym.train(name, seed=SEED, **options), "steps")
    env = gym.make(name).unwrapped
    sample = [
        (seed, np.pi * actions.reshape(len(actions), -1).astype(np.float64))
        for seed, actions in sample_of(batches, env)
    ]
    steps = sum(len(controls) for _, controls in sample)
    with timers_off():
        return ours * seconds_in_mj_step(env, sample) / steps

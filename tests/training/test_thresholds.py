"""A registered reward threshold applies only to the task that it was registered for."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.envs.classic_control import AcrobotEnv, MountainCarEnv
from gymnasium.envs.mujoco.hopper_v5 import HopperEnv
from gymnasium.envs.toy_text import frozen_lake

import neat_gym
from neat_gym.cli.main import main
from neat_gym.rollout.factory import EnvFactory
from neat_gym.rollout.simulator import Simulator
from neat_gym.training import budget
from support import Aim

CAR = "MountainCar-v0"


class BonusAtTheGoal(gym.Wrapper):
    def step(self, action):
        observation, reward, terminated, *rest = super().step(action)
        return observation, reward + 100 * terminated, terminated, *rest


class Doubled(gym.ObservationWrapper):
    def observation(self, observation):
        return 2 * observation


class DoubledWithABonus(Doubled):
    def step(self, action):
        observation, reward, terminated, *rest = super().step(action)
        return observation, reward + 100 * terminated, terminated, *rest


def edited(name, **attributes):
    env = gym.make(name)
    vars(env.unwrapped).update(attributes)
    return env


def patched_outside():
    env = gym.make(CAR)
    step = env.step
    env.step = lambda action: step(action)
    return env


def heavier_hopper():
    env = gym.make("Hopper-v5")
    env.unwrapped.model.body_mass[1] *= 2
    return env


def paying_for_holes():
    env = gym.make("FrozenLake-v1")
    env.unwrapped.P[14][2][0] = (1 / 3, 14, 1.0, True)
    return env


def played_in(name):
    env = gym.make(name)
    env.reset(seed=5)
    while not any(env.step(0)[2:4]):
        pass
    return env


def threshold_of(env, **keywords):
    with Simulator(EnvFactory(env, keywords)) as simulator:
        return simulator.info.threshold


@pytest.mark.parametrize(
    ("env", "keywords", "reason"),
    [
        (CAR, {"max_episode_steps": 100}, "step limit is 100, not 200"),
        (CAR, {"max_episode_steps": -1}, "step limit is none"),
        ("CartPole-v1", {"sutton_barto_reward": True}, "keyword sutton_barto_reward"),
        ("FrozenLake-v1", {"map_name": "8x8"}, "keyword map_name"),
        ("Hopper-v5", {"healthy_reward": 3.0}, "keyword healthy_reward"),
        ("NeatGym/Boxes-v0", {"placements": 500}, "keyword placements"),
        (lambda: gym.make(CAR, goal_velocity=0.01), {}, "keyword goal_velocity"),
        (lambda: wrappers.TimeLimit(Doubled(gym.make(CAR)), 150), {}, "step limit is 150"),
        (lambda: Doubled(gym.make(CAR, max_episode_steps=100)), {}, "step limit is 100"),
        (lambda: gym.make(CAR).unwrapped, {}, "step limit is none"),
        (lambda: BonusAtTheGoal(gym.make(CAR)), {}, "wrapper BonusAtTheGoal"),
        (lambda: Doubled(BonusAtTheGoal(gym.make(CAR))), {}, "wrapper BonusAtTheGoal"),
        (lambda: DoubledWithABonus(gym.make(CAR)), {}, "wrapper DoubledWithABonus"),
        (lambda: wrappers.ClipReward(gym.make("FrozenLake-v1"), 0, 1), {}, "wrapper ClipReward"),
        (lambda: wrappers.MaxAndSkipObservation(gym.make(CAR)), {}, "wrapper MaxAndSkip"),
        (lambda: edited(CAR, goal_position=-0.3), {}, "goal_position is edited"),
        (lambda: edited("Acrobot-v1", LINK_MASS_1=0.1), {}, "LINK_MASS_1 is edited"),
        (lambda: edited("Acrobot-v1", _terminal=lambda: True), {}, "_terminal is edited"),
        (edited(CAR, force=0.01), {}, "force is edited"),
        (patched_outside, {}, "wrapper TimeLimit"),
        (heavier_hopper, {}, "model is edited"),
        (paying_for_holes, {}, r"P[14][2][0]"),
    ],
)
def test_a_changed_task_voids_the_threshold(env, keywords, reason):
    assert reason in threshold_of(env, **keywords).change


@pytest.mark.parametrize(
    ("owner", "name", "value", "env"),
    [
        (AcrobotEnv, "LINK_MASS_1", 0.1, "Acrobot-v1"),
        (MountainCarEnv, "step", lambda self, action: None, CAR),
        (HopperEnv, "is_healthy", property(lambda self: True), "Hopper-v5"),
        (HopperEnv, "do_simulation", lambda *arguments: None, "Hopper-v5"),
        (frozen_lake, "MAPS", {"4x4": ["SG"]}, "FrozenLake-v1"),
    ],
)
def test_so_does_an_edit_to_its_code(monkeypatch, owner, name, value, env):
    monkeypatch.setattr(owner, name, value)
    assert f"{name} is edited" in threshold_of(env).change


@pytest.mark.parametrize(
    ("env", "keywords"),
    [
        (CAR, {}),
        (CAR, {"max_episode_steps": 200, "goal_velocity": 0, "render_mode": "rgb_array"}),
        ("FrozenLake-v1", {"is_slippery": True}),
        ("Hopper-v5", {"width": 64}),
        (lambda: gym.make("Hopper-v5", width=64), {}),
        (lambda: gym.make("Taxi-v4", render_mode="ansi"), {}),
        (lambda: gym.make("NeatGym/Boxes-v0"), {}),
        (lambda: Doubled(wrappers.RecordEpisodeStatistics(gym.make(CAR))), {}),
        (lambda: wrappers.NormalizeObservation(gym.make("CartPole-v1")), {}),
        (lambda: wrappers.FrameStackObservation(gym.make("Acrobot-v1"), 2), {}),
        (lambda: wrappers.TimeAwareObservation(gym.make("CartPole-v1")), {}),
        (lambda: wrappers.StickyAction(gym.make(CAR), 0.1), {}),
        (lambda: wrappers.ClipAction(gym.make("MountainCarContinuous-v0")), {}),
        (lambda: wrappers.RenderCollection(gym.make(CAR, render_mode="rgb_array")), {}),
        (played_in("CartPole-v1"), {}),
        (played_in("FrozenLake-v1"), {}),
    ],
)
def test_what_touches_neither_rewards_nor_endings_keeps_it(env, keywords):
    assert threshold_of(env, **keywords).change is None


def test_wrappers_that_were_registered_with_an_id_are_part_of_its_task(monkeypatch):
    def make():
        return wrappers.TransformReward(Aim(), np.negative)

    spec = gym.envs.registration.EnvSpec("Mine-v0", make, reward_threshold=3.0)
    monkeypatch.setitem(gym.registry, "Mine-v0", spec)
    assert threshold_of("Mine-v0") == threshold_of(lambda: gym.make("Mine-v0")) == (3.0, None)
    assert threshold_of(lambda: wrappers.TransformReward(gym.make("Mine-v0"), abs)).change


def test_a_car_that_never_arrives_is_not_solved_and_keeps_the_budget_for_a_goal(monkeypatch):
    monkeypatch.setattr(budget, "EVALUATIONS_WITHOUT_A_GOAL", 10)
    monkeypatch.setattr(budget, "EVALUATIONS_WITH_A_GOAL", 100)
    with pytest.warns(UserWarning, match="no goal: the step limit is 50"):
        result = neat_gym.train(CAR, seed=0, env_args={"max_episode_steps": 50})
    assert (result.score, result.solved, result.has_goal) == (-50, False, False)
    assert result.evaluations > 80
    assert neat_gym.evaluate(result.agent).solved is None
    assert neat_gym.train(CAR, seed=0, env_args={"max_episode_steps": 50}, target=-50).solved


def test_the_command_says_so_in_its_first_lines(tmp_path, capfd):
    command = ["train", CAR, "--env-arg", "max_episode_steps=50", "--out", str(tmp_path)]
    assert main([*command, "--require", "solved"]) == 2
    assert "the step limit is 50" in capfd.readouterr().err
    assert main([*command, "--max-evaluations", "1"]) == 0
    assert "There is no goal" in "".join(capfd.readouterr().err.splitlines()[:2])

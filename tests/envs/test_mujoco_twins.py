"""The twins of Gymnasium's MuJoCo tasks, against the originals."""

from pathlib import Path

import gymnasium as gym
import mujoco
import numpy as np
import pytest
from gymnasium.envs.mujoco import MujocoEnv
from gymnasium.envs.mujoco.hopper_v5 import HopperEnv

from neat_gym import Agent, Config, Network, Population
from neat_gym.agent.policy import unscaled
from neat_gym.network.batch import Networks
from neat_gym.rollout.compiled_players import dependable_form
from neat_gym.rollout.counting import Tally
from neat_gym.rollout.episodes import Episodes, Start
from neat_gym.rollout.factory import EnvFactory
from neat_gym.rollout.local_env import LocalEnv
from neat_gym.rollout.simulator import Simulator
from neat_gym.rollout.twins import compiled_form

RUNNING = {
    "forward_reward_weight": 2.0,
    "ctrl_cost_weight": 0.3,
    "reset_noise_scale": 0.02,
    "exclude_current_positions_from_observation": False,
    "frame_skip": 3,
}
UPRIGHT = RUNNING | {"healthy_reward": 0.5, "healthy_z_range": (1.1, 1.3)}
CHANGED = {
    "InvertedPendulum-v5": [{"frame_skip": 1, "reset_noise_scale": 0.1}],
    "InvertedDoublePendulum-v5": [{"healthy_reward": 3.0, "frame_skip": 2}],
    "Reacher-v5": [{"reward_dist_weight": 2.0, "reward_control_weight": 0.1}],
    "Swimmer-v5": [RUNNING],
    "HalfCheetah-v5": [RUNNING],
    "Hopper-v5": [
        UPRIGHT | {"healthy_angle_range": (-0.05, 0.1)},
        {"healthy_state_range": (-3, 2), "terminate_when_unhealthy": False},
    ],
    "Walker2d-v5": [
        UPRIGHT | {"healthy_angle_range": (-0.1, 0.2)},
        {"terminate_when_unhealthy": False},
    ],
    "Ant-v5": [
        RUNNING | {"main_body": "aux_1", "contact_force_range": (-0.5, 3), "healthy_reward": 2},
        {"include_cfrc_ext_in_observation": False, "healthy_z_range": (0.5, 0.8)},
        {"include_cfrc_ext_in_observation": False, "contact_cost_weight": 0},
    ],
    "Humanoid-v5": [
        UPRIGHT | {"contact_cost_range": (0.01, 0.02), "terminate_when_unhealthy": False},
        {"include_cinert_in_observation": False, "include_qfrc_actuator_in_observation": False},
        {"include_cvel_in_observation": False, "include_cfrc_ext_in_observation": False},
    ],
}


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    """MuJoCo logs a warning to the working folder when it loads HalfCheetah."""
    monkeypatch.chdir(tmp_path)


def compare_episode(real, twin, act, seed, limit):
    """Step both with the actions that `act` takes. Returns the return, length and ending."""
    observation, _ = real.reset(seed=seed)
    assert twin.reset(seed=seed)[0].tolist() == observation.tolist()
    rewards = []
    terminated = False
    while not terminated and len(rewards) < limit:
        action = act(observation)
        observation, reward, terminated, _, _ = real.step(action)
        found = twin.step(action)
        assert found[0].tolist() == observation.tolist()
        assert abs(found[1] - reward) < 2e-6
        assert found[2] == terminated
        rewards.append(float(reward))
    return sum(rewards), len(rewards), terminated


@pytest.mark.parametrize(
    ("name", "keywords"), [(name, one) for name in CHANGED for one in [{}, *CHANGED[name]]]
)
def test_a_twin_steps_as_gymnasium_does_under_random_actions(name, keywords):
    real = gym.make(name, **keywords).unwrapped
    twin = compiled_form(real)
    real.action_space.seed(0)
    for seed in range(3):
        compare_episode(real, twin, lambda _: real.action_space.sample(), seed, 70)


def trained_agent(simulator, limit, steps):
    """A short search with no final score, which would take longer than the search."""
    info = simulator.info
    sizes = info.observations.size, info.actions.size
    population = Population(*sizes, seed=0, config=Config(population_size=12))
    scaling = unscaled(info.observations.size)
    while simulator.tally.steps < steps:
        networks = population.ask()
        returns = simulator.fast.play(Episodes.of(networks, scaling, (Start(0),), limit)).returns
        best = networks[int(returns.argmax())]
        population.tell(returns)
    return Agent(Network(best.genome), *info.interface.spaces, scaling)


@pytest.mark.parametrize("name", CHANGED)
def test_a_trained_policys_episodes_agree_with_gymnasiums(name):
    limit = 50 if name == "Reacher-v5" else 150
    starts = tuple(map(Start, range(3)))
    with Simulator(EnvFactory(name), workers=2) as simulator:
        agent = trained_agent(simulator, limit, 3000 if name == "Humanoid-v5" else 12_000)
        episodes = Episodes.of(Networks.of(agent.network), agent.scaling, starts, limit)
        played = simulator.fast.play(episodes)
    real = gym.make(name).unwrapped
    twin = compiled_form(real)
    expected = []
    for start in starts:
        agent.reset()
        expected.append(compare_episode(real, twin, agent.act, start.seed, limit))
    assert np.column_stack(played[:3]) == pytest.approx(np.array(expected), abs=1e-4)


def hopper_with(edit):
    def make():
        env = gym.make("Hopper-v5")
        edit(env.unwrapped)
        return env

    return make


def form_of(make):
    return dependable_form(LocalEnv(EnvFactory(make)), Tally())


def test_edits_to_the_model_the_xml_and_the_attributes_are_followed(tmp_path):
    text = Path(HopperEnv().fullpath).read_text()
    (tmp_path / "weak.xml").write_text(text.replace('gear="200.0"', 'gear="90.0"'))

    def make():
        env = HopperEnv(xml_file=str(tmp_path / "weak.xml"))
        env.model.body_mass[1] *= 3
        env.model.opt.gravity[2] = -4
        env.init_qpos[1] += 0.1
        env._healthy_reward = 7.0
        return env

    real = make()
    assert real.model.actuator_gear[0, 0] == 90
    real.action_space.seed(0)
    assert compare_episode(real, form_of(make), lambda _: real.action_space.sample(), 0, 300)[2]


class Subclass(HopperEnv):
    pass


def with_random_mass(env, rng=np.random.default_rng(0)):  # noqa: B008
    env.model.body_mass[1] *= rng.uniform(1, 2)


def with_random_start(env, rng=np.random.default_rng(0)):  # noqa: B008
    env.init_qpos[1] += rng.uniform(0, 0.1)


@pytest.mark.parametrize(
    "make",
    [
        lambda: gym.wrappers.ClipAction(gym.make("Hopper-v5")),
        Subclass,
        lambda: gym.make("Hopper-v4"),
        hopper_with(lambda env: setattr(env, "_a_new_keyword", 1)),
        hopper_with(lambda env: setattr(env, "control_cost", env.control_cost)),
        hopper_with(lambda env: setattr(env, "do_simulation", env.do_simulation)),
        hopper_with(lambda env: setattr(env, "_exclude_current_positions_from_observation", False)),
        hopper_with(with_random_mass),
        hopper_with(with_random_start),
        hopper_with(lambda env: np.random.random()),  # noqa: NPY002
    ],
)
@pytest.mark.filterwarnings("ignore:.*out of date")
def test_what_a_twin_cannot_follow_goes_to_plain_gymnasium(make):
    assert form_of(make) is None


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (HopperEnv, "control_cost"),
        (HopperEnv, "is_healthy"),
        (HopperEnv, "do_simulation"),
        (MujocoEnv, "do_simulation"),
        (MujocoEnv, "dt"),
    ],
)
def test_a_replaced_method_is_seen_even_if_a_short_episode_is_the_same(kind, name, monkeypatch):
    assert form_of("Hopper-v5") is not None
    usual = getattr(kind, name)
    if isinstance(usual, property):
        monkeypatch.setattr(kind, name, property(lambda env: usual.fget(env)))
    else:
        monkeypatch.setattr(kind, name, lambda *arguments: usual(*arguments))
    assert form_of("Hopper-v5") is None


def test_a_global_callback_goes_to_plain_gymnasium():
    env = HopperEnv()
    mujoco.set_mjcb_passive(lambda model, data: None)
    try:
        assert compiled_form(env) is None
    finally:
        mujoco.set_mjcb_passive(None)

"""The MuJoCo player, and the contract for users' own models."""

import copy
import os
import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import mujoco
import numpy as np
import pytest

import neat_gym
from neat_gym import Config, InputError
from neat_gym.compiled import CompiledMujocoEnv, MujocoRules
from neat_gym.rollout.compiled_players import compiled_player
from neat_gym.rollout.episodes import Episodes, Start
from neat_gym.rollout.factory import EnvFactory
from neat_gym.rollout.local_env import LocalEnv
from neat_gym.rollout.simulator import Simulator
from neat_gym.rollout.twins import compiled_form
from support import comparable, drift, drifting, python

QUADRUPED = "NeatGym/Quadruped-v1"
MJCF = """
<mujoco>
  <option timestep="0.01" integrator="RK4"/>
  <worldbody>
    <geom type="plane" size="0 0 1"/>
    <body pos="0 0 0.1">
      <joint name="rail" type="slide" axis="1 0 0"/>
      <joint type="slide" axis="0 0 1"/>
      <geom size="0.1" mass="1"/>
    </body>
  </worldbody>
  <actuator>
    <general joint="rail" gear="30" ctrlrange="-1 1" dyntype="filter" dynprm="0.05"/>
  </actuator>
</mujoco>
"""


def observe(data, parameters, observation):
    observation[0] = data.qpos[0]
    observation[1] = data.act[0] + data.time


def reward(data, action, memory, parameters):
    memory[0] += data.cfrc_ext[1, 5]
    return 1e-3 * memory[0] + data.qpos[0], abs(data.qpos[0]) > parameters[0]


class Puck(CompiledMujocoEnv):
    """It has a contact, an activation and a memory, none of which may outlast an episode."""

    rules = MujocoRules(observe, reward, memory=1)
    parameters = (1.0,)
    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,))

    def __init__(self, model=MJCF):
        super().__init__(model, frame_skip=2)

    def start(self):
        self.data.qpos[0] = self.np_random.uniform(-0.5, 0.5)


def batch_for(env, limit=150, n_starts=3, winning_return=np.inf):
    n_inputs = int(np.prod(env.observation_space.shape))
    n_outputs = int(np.prod(env.action_space.shape))
    networks = drift(drifting(0, n_inputs, n_outputs, recurrent=True), 12).ask()
    scaling = np.array([[0.1], [0.7]]).repeat(n_inputs, axis=1)
    starts = tuple(map(Start, range(n_starts)))
    return Episodes.of(networks, scaling, starts, limit, winning_return)


def player_of(make, threads=1):
    local = LocalEnv(EnvFactory(make))
    return compiled_player(local, compiled_form(local.env), threads), local


def through_step(make, episodes):
    def wrapped():
        return gym.Wrapper(EnvFactory(make).make().unwrapped)

    with Simulator(EnvFactory(wrapped), workers=1) as simulator:
        return simulator.exact.play(episodes)


@pytest.mark.parametrize("make", [Puck, QUADRUPED])
def test_the_player_equals_step_bit_for_bit_on_any_number_of_threads(make):
    episodes = batch_for(player_of(make)[1].env)
    expected = through_step(make, episodes)
    assert len(set(expected.steps)) > 2
    for threads in (1, 2, 5):
        player, _ = player_of(make, threads)
        for _ in range(2):
            np.testing.assert_equal(player.play(episodes), expected)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_win_drops_the_later_episodes_and_no_earlier_one(threads):
    player, local = player_of(Puck, threads)
    episodes = batch_for(local.env)
    winning = episodes._replace(winning_return=player.play(episodes).returns[:12].max())
    played = player.play(winning)
    assert not played.steps[12:].any()
    np.testing.assert_equal(played, through_step(Puck, winning))


def test_one_seed_gives_one_run_on_threads_and_on_an_executor():
    options = {"seed": 1, "max_evaluations": 100, "env_args": {"max_episode_steps": 40}}
    options["target"] = 1e9
    expected = comparable(neat_gym.train("Hopper-v5", workers=1, **options))
    assert comparable(neat_gym.train("Hopper-v5", workers=3, **options)) == expected
    with ThreadPoolExecutor(2) as executor:
        assert comparable(neat_gym.train("Hopper-v5", executor=executor, **options)) == expected


def test_the_search_does_not_step_gymnasium_and_the_score_does():
    with Simulator(EnvFactory("Hopper-v5")) as simulator:
        episodes = batch_for(simulator.env)
        simulator.fast.play(episodes)
        assert simulator.env.data.time == 0
        simulator.exact.play(episodes)
        assert simulator.env.data.time > 0


def test_the_model_is_that_of_the_current_environment():
    player, local = player_of("Hopper-v5")
    players = (player, player.approximation())
    episodes = batch_for(local.env)
    stock = [one.play(episodes).returns.tolist() for one in players]
    local.env.model.opt.gravity[2] = -2
    for one, returns in zip(players, stock, strict=True):
        assert one.play(episodes).returns.tolist() != returns
    local.renew()
    assert [one.play(episodes).returns.tolist() for one in players] == stock


def test_the_approximation_is_euler_on_a_copy():
    player, local = player_of(Puck, threads=2)
    episodes = batch_for(local.env)
    exact = player.play(episodes)
    cheap = player.approximation()
    euler, _ = player_of(lambda: Puck(MJCF.replace("RK4", "Euler")))
    np.testing.assert_equal(cheap.play(episodes), euler.play(episodes))
    np.testing.assert_equal(player.play(episodes), exact)
    assert cheap.play(episodes).returns.tolist() != exact.returns.tolist()
    assert "Euler" in cheap.description
    assert cheap.approximation() is None and euler.approximation() is None


def explosive_hopper():
    env = gym.make("Hopper-v5", max_episode_steps=20, terminate_when_unhealthy=False)
    env.unwrapped.model.actuator_gear[:, 0] = 3e5
    return env


def test_divergence_ends_an_episode_in_silence(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    player, local = player_of(explosive_hopper, threads=2)
    played = player.play(batch_for(local.env, limit=20))
    diverged = np.isnan(played.returns)
    assert diverged.any() and played.terminated[diverged].all()
    assert played.steps[diverged].min() < 20

    env = Puck(MJCF.replace('gear="30"', 'gear="1e15"'))
    env.reset(seed=0)
    _, paid, terminated, _, _ = env.step([1.0])
    assert np.isnan(paid) and terminated
    assert capfd.readouterr() == ("", "") and not list(tmp_path.iterdir())


def test_a_run_reports_divergence_once(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    with pytest.warns(UserWarning) as caught:
        result = neat_gym.train(
            explosive_hopper, seed=0, max_evaluations=60, config=Config(population_size=12)
        )
    assert sum(record["nan_fitness"] for record in result.history) > 1
    assert ["NaN" in str(warning.message) for warning in caught].count(True) == 1
    assert capfd.readouterr() == ("", "") and not list(tmp_path.iterdir())
    assert mujoco.get_mju_user_warning() is None


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_an_endless_episode_and_the_player_goes_on(threads):
    player, local = player_of("Swimmer-v5", threads)
    episodes = batch_for(local.env, limit=40)
    expected = player.play(episodes)
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        player.play(episodes._replace(step_limit=2**62))
    np.testing.assert_equal(player.play(episodes), expected)
    player.close()


class RandomMass(Puck):
    def start(self):
        self.model.body_mass[1] = self.np_random.uniform(1, 2)


class SometimesHeavy(Puck):
    def start(self):
        if self.np_random_seed == 2:
            self.model.body_mass[1] = 2


class Bonus(Puck):
    def step(self, action):
        return super().step(action)


def test_what_threads_cannot_share_is_played_through_step_or_refused():
    assert compiled_form(RandomMass()) is None and compiled_form(Bonus()) is None
    player, local = player_of(SometimesHeavy)
    with pytest.raises(InputError, match="changed the model"):
        player.play(batch_for(local.env))


def test_mistakes_are_named():
    with pytest.raises(InputError, match="cannot load"):
        Puck("<mujoco><nonsense/></mujoco>")
    with pytest.raises(InputError, match="cannot load"):
        Puck("missing.xml")
    with pytest.raises(gym.error.ResetNeeded):
        Puck().step([0.0])
    env = Puck()
    env.reset()
    with pytest.raises(InputError, match="finite"):
        env.step([np.nan])
    env.action_space = gym.spaces.Box(-1, 1, (2,))
    with pytest.raises(InputError, match="1 actuator"):
        env.reset()
    env = Puck()
    env.observation_space = gym.spaces.Box(-1, 1, (1,))
    with pytest.raises(IndexError):
        env.reset()


def test_a_copy_goes_on_from_the_same_step():
    env = Puck()
    env.reset(seed=0)
    env.step([1.0])
    copies = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    expected = env.step([0.5])
    for other in copies:
        np.testing.assert_equal(other.step([0.5]), expected)


def test_mujoco_is_imported_only_for_mujoco_and_its_kernels_are_cached():
    neat_gym.train(QUADRUPED, seed=0, max_evaluations=1)
    code = f"""
import sys, neat_gym, neat_gym.compiled
from numba.core import event
neat_gym.train("CartPole-v1", seed=0, max_evaluations=1)
print("mujoco" in sys.modules)
with event.install_recorder("numba:run_pass") as passes:
    neat_gym.train({QUADRUPED!r}, seed=0, max_evaluations=1)
print(len(passes.buffer))
"""
    assert python(code).split() == ["False", "0"]

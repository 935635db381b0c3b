"""Genomes are ranked on cheap physics while that helps, and judged on the real one always."""

import functools
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import pytest

import neat_gym
from neat_gym import Config, Task
from neat_gym.cli.main import main
from neat_gym.compiled import CompiledMujocoEnv, MujocoRules
from support import comparable, users_returns

pytestmark = pytest.mark.filterwarnings("ignore:The environment gave NaN")

MJCF = """
<mujoco>
  <option timestep="0.1" integrator="RK4" gravity="0 0 0"/>
  <worldbody>
    <body>
      <joint name="rail" type="slide" axis="1 0 0" stiffness="{stiffness}"/>
      <geom size="0.1" mass="1"/>
    </body>
  </worldbody>
  <actuator><motor joint="rail" gear="200" ctrlrange="-1 1"/></actuator>
</mujoco>
"""


def observe(data, parameters, observation):
    observation[0] = 1.0


def reward(data, action, memory, parameters):
    return -abs(parameters[0] * data.qpos[0] + parameters[1] * data.qvel[0] - 0.5), False


class Push(CompiledMujocoEnv):
    """Push a mass to a position or to a speed, in one step.

    Euler gives the right speed, but twice the distance. On a stiff spring it diverges.
    """

    rules = MujocoRules(observe, reward)
    observation_space = gym.spaces.Box(-1e9, 1e9, (1,))

    def __init__(self, weights, stiffness=0.0, frame_skip=1, task=None):
        super().__init__(MJCF.format(stiffness=stiffness), frame_skip=frame_skip)
        self.parameters = weights
        self.task = task

    def start(self):
        self.data.qpos[0] = 0.0 if self.task else self.np_random.uniform(-0.001, 0.001)


def pushing(*arguments, **keywords):
    return lambda: gym.wrappers.TimeLimit(Push(*arguments, **keywords), 1)


FAITHFUL = functools.partial(pushing, (0.0, 0.05))
MISLEADING = functools.partial(pushing, (1.0, 0.0))
UNSTABLE = functools.partial(pushing, (2.0, 0.0), stiffness=600.0, frame_skip=40)


def test_a_faithful_approximation_plays_most_of_the_steps():
    result = neat_gym.train(FAITHFUL(), seed=0, max_evaluations=2000)
    assert result.score > -0.01
    assert result.approximate_steps > 0.7 * result.steps


@pytest.mark.parametrize("task", [None, Task(deterministic=True)])
@pytest.mark.parametrize("model", [MISLEADING, UNSTABLE])
@pytest.mark.parametrize("seed", range(3))
def test_a_misleading_or_unstable_one_is_left_and_costs_only_time(seed, model, task):
    make = model(task=task)
    result = neat_gym.train(make, seed=seed, max_evaluations=5000)
    assert 0 < result.approximate_steps < 0.5 * result.steps
    assert result.score > -0.01
    assert result.score == pytest.approx(users_returns(result.agent, make).mean(), abs=0.002)


def test_one_setting_turns_it_off():
    config = Config(approximate=False)
    assert neat_gym.train(FAITHFUL(), config=config, max_evaluations=50).approximate_steps == 0


@pytest.mark.parametrize("model", [FAITHFUL, MISLEADING])
def test_the_run_is_the_same_when_resumed_and_on_an_executor(model, tmp_path):
    straight = comparable(neat_gym.train(model(), seed=0, workers=1, max_evaluations=1500))
    neat_gym.train(model(), seed=0, max_evaluations=60, out=tmp_path)
    assert comparable(neat_gym.resume(tmp_path, env=model(), max_evaluations=1500)) == straight
    with ThreadPoolExecutor(2) as threads:
        spread = neat_gym.train(model(), seed=0, executor=threads, max_evaluations=1500)
    assert comparable(spread) == straight


def test_the_run_says_what_it_is_doing(capfd, tmp_path):
    neat_gym.train(MISLEADING(), seed=0, max_evaluations=1500, progress=True)
    said = capfd.readouterr().err
    assert "ranked with Euler integration" in said and "now ranked on that" in said
    command = ["train", "InvertedPendulum-v5", "--max-evaluations", "1", "--out", str(tmp_path)]
    assert main(command) == 0 and "ranked with Euler" in capfd.readouterr().err
    assert main([*command, "--overwrite", "--set", "approximate=false"]) == 0
    assert "Euler" not in capfd.readouterr().err

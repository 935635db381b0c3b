"""Environments as other people write and publish them."""

import math
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import neat_gym
from neat_gym import Agent, InputError
from neat_gym.cli.main import main
from neat_gym.rollout import ids
from neat_gym.training.seeds import judging_starts
from support import COMMAND, Aim, comparable, exported_policies, users_returns

pytestmark = pytest.mark.filterwarnings("ignore:Networks read only numbers")


def command(*words, cwd):
    done = subprocess.run([*COMMAND, *words], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize(
    "env", [["MiniGrid-Empty-5x5-v0"], ["ALE/Breakout-v5", "--set", "step_limit=50"]]
)
def test_a_well_known_id_needs_no_module_in_any_command(env, tmp_path):
    said = command("train", *env, "--out", "run", "--max-steps", "500", "--seed", "0", cwd=tmp_path)
    assert "--env" not in said
    assert said.count("observation['mission']") == env[0].startswith("MiniGrid")
    command("resume", "run", "--max-steps", "700", cwd=tmp_path)
    assert "2 episodes" in command("evaluate", "run", "--episodes", "2", cwd=tmp_path)
    command("watch", "run", "--record", "run.gif", "--steps", "2", cwd=tmp_path)
    assert (tmp_path / "run.gif").stat().st_size > 1000


def test_a_missing_package_is_named(monkeypatch):
    family = ids.Family("Moon-", "a_module_that_is_not_installed", "moon-gym")
    monkeypatch.setattr(ids, "FAMILIES", (family,))
    with pytest.raises(InputError, match="pip install moon-gym"):
        neat_gym.train("Moon-v0")


def test_any_other_unknown_id_is_shown_with_a_module():
    with pytest.raises(InputError, match="module:Id, as in my_package:Mars-v0"):
        neat_gym.train("Mars-v0")


@pytest.mark.parametrize("env", ["CartPole", "gymnasium:CartPole", gym.spec("CartPole-v1")])
def test_whatever_gym_make_takes_is_taken(env, tmp_path):
    result = neat_gym.train(env, seed=0, out=tmp_path)
    assert result.solved and result.agent.environment.name == "CartPole-v1"
    assert neat_gym.resume(tmp_path, env=env).solved


def test_the_next_commands_after_module_and_id_run_as_printed(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import gymnasium as gym\n"
        "gym.register('Mine-v0', 'gymnasium.envs.toy_text:FrozenLakeEnv', max_episode_steps=5)\n"
    )
    said = command("train", "mine:Mine-v0", "--out", "run", "--max-steps", "900", cwd=tmp_path)
    go_on, watch = (
        said.split(f"{label} ")[1].splitlines()[0].split()[1:] for label in ("Go on:", "Watch it:")
    )
    assert go_on == ["resume", "run", "--env", "mine:Mine-v0", "--max-steps", "1800"]
    # As the installed command would, this has no working folder on its path.
    subprocess.run([sys.executable, "-P", *COMMAND[1:], *go_on], cwd=tmp_path, check=True)
    command(*watch, "--record", "run.gif", cwd=tmp_path)
    with pytest.raises(InputError, match="--env mine:Mine-v0"):
        neat_gym.evaluate(tmp_path / "run")


class Chatty(Aim):
    observation_space = spaces.Tuple(
        [
            spaces.Text(9),
            spaces.Dict({"cue": Aim.observation_space, "log": spaces.Sequence(spaces.Discrete(2))}),
        ]
    )

    def observe(self):
        return "hello", {"cue": super().observe(), "log": (0, 1)}


def test_what_is_no_number_is_left_out_with_one_line(tmp_path):
    with pytest.warns(
        UserWarning, match=r"observation\[0\] \(Text\), observation\[1\]\['log'\]"
    ) as said:
        result = neat_gym.train(Chatty, seed=0, target=-0.3, out=tmp_path, workers=2)
    assert result.solved and len(said) == 1
    assert neat_gym.evaluate(tmp_path, Chatty).solved
    assert neat_gym.resume(tmp_path, env=Chatty).solved
    observation, _ = Chatty().reset(seed=0)
    for act in exported_policies(Agent.load(tmp_path), tmp_path):
        assert act(observation) == result.agent.act(observation)


class Warming(Aim):
    length = 8

    def is_missing(self):
        return self.steps < 5

    def observe(self):
        observation = super().observe()
        observation[1] = math.nan if self.is_missing() else observation[1]
        return observation


class SeldomMissing(Warming):
    def is_missing(self):
        return self.steps == 3 and self.np_random.random() < 0.1


class MissingOnlyInTheScore(Warming):
    def reset(self, *, seed=None, options=None):
        self.has_gap = seed == judging_starts(0, 1, range(100))[-1].seed
        return super().reset(seed=seed)

    def is_missing(self):
        return self.has_gap and self.steps == 3


@pytest.mark.filterwarnings("ignore:The environment gave NaN")
@pytest.mark.filterwarnings("ignore:Some readings are NaN")
@pytest.mark.parametrize("scales", [True, False])
@pytest.mark.parametrize("env", [Warming, SeldomMissing, MissingOnlyInTheScore])
def test_a_reading_that_is_missing_for_a_while_does_not_cost_the_run(env, scales, tmp_path):
    config = neat_gym.Config(scale_observations=scales, recurrent=False)
    with pytest.warns(UserWarning, match="count as missing"):
        result = neat_gym.train(env, seed=0, config=config, max_evaluations=400, out=tmp_path)
    assert result.score > -0.5 and result.caveat is None
    agent = Agent.load(tmp_path)
    assert users_returns(agent, env).mean() > -0.5
    resumed = neat_gym.resume(tmp_path, env=env, max_evaluations=400)
    assert comparable(resumed) == comparable(result)
    observation = np.array([1, math.nan], np.float32)
    for act in exported_policies(agent, tmp_path):
        assert act(observation) == agent.act(observation)


def test_both_exports_give_a_missing_reading_its_stand_in(tmp_path):
    network = neat_gym.Population(2, 1, seed=0).ask()[0]
    agent = Agent(network, Aim.observation_space, Aim.action_space, [[0, 3], [1, 2], [0, 0.25]])
    expected = network([0.5, 0.25]).astype(np.float32)
    for act in (agent.act, *exported_policies(agent, tmp_path)):
        assert act(np.array([0.5, math.nan], np.float32)) == expected


class BreakingDown(Warming):
    def is_missing(self):
        return self.steps >= 2


class PayingNaN(Aim):
    def pay(self, action):
        return math.nan if self.steps == 3 else 0.0


@pytest.mark.filterwarnings("ignore:The environment gave NaN")
@pytest.mark.parametrize(
    ("env", "cause"),
    [
        (BreakingDown, "entry 1 of the observation is NaN from step 2"),
        (PayingNaN, "reward of step 3 is NaN"),
    ],
)
def test_a_run_with_no_fitness_stops_early_and_names_the_cause(env, cause):
    with pytest.raises(InputError, match=f"in 5 generations: .*{cause}"):
        neat_gym.train(env, seed=0)


class FourValues(Aim):
    def step(self, action):
        return self.observe(), 0.0, True, {}


class NoInfo(Aim):
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observe()


class NoReward(Aim):
    def step(self, action):
        self.steps += 1
        reward = 1.0 if self.steps < 3 else None
        return self.observe(), reward, False, False, {}


@pytest.mark.parametrize(
    "wrap", [lambda env: env, gym.wrappers.ClipAction, gym.wrappers.FlattenObservation]
)
@pytest.mark.parametrize(
    ("env", "line"),
    [
        (FourValues, "return self.observe(), 0.0, True, False, {}"),
        (NoInfo, "return self.observe(), {}"),
        (NoReward, "return self.observe(), reward or 0.0, False, False, {}"),
    ],
)
def test_an_old_habit_is_shown_the_line_to_change(env, line, wrap, tmp_path):
    agent = neat_gym.train(Aim, max_evaluations=1, score_episodes=1).agent
    calls = [
        lambda: neat_gym.train(lambda: wrap(env())),
        lambda: neat_gym.evaluate(agent, env),
        lambda: neat_gym.record(agent, tmp_path / "run.gif", env),
    ]
    for call in calls:
        with pytest.raises(InputError, match=r"Change line \d+ of .*test_other_env") as error:
            call()
        assert f"to:   {line}" in str(error.value)


def test_an_environments_own_error_is_not_taken_for_a_habit():
    class Faulty(Aim):
        def pay(self, action):
            raise ValueError("its own")

    with pytest.raises(ValueError, match="its own") as error:
        neat_gym.train(Faulty)
    assert not isinstance(error.value, InputError)


def test_a_run_with_no_goal_is_not_called_unsolved(tmp_path, capsys):
    assert main(["train", "Pendulum-v1", "--out", str(tmp_path), "--max-steps", "2000"]) == 0
    said = capsys.readouterr().out + neat_gym.report(tmp_path).read_text()
    assert "no goal" in said and "unsolved" not in said and "Not solved" not in said


def test_annotations_may_name_what_is_imported_only_for_type_checking():
    class Annotated(Aim):
        def __init__(self, board: Board | None = None):  # noqa: F821
            pass

        def reset(self, *, seed: Seed = None, options=None):  # noqa: F821
            return super().reset(seed=seed)

    assert neat_gym.train(Annotated, seed=0, target=-0.5, workers=1).solved

import math
import pickle
import random

import gymnasium as gym
import numpy as np
import pytest

import neat_gym
from neat_gym import Config, InputError, Task
from neat_gym.task import Trials
from neat_gym.training import budget
from support import POLES, XOR, Match, comparable


class Watched(Match):
    def __init__(self):
        super().__init__()
        self.seeds, self.total_steps = [], 0

    def reset(self, *, seed=None, options=None):
        self.seeds.append(seed)
        return super().reset(seed=seed)

    def step(self, action):
        self.total_steps += 1
        return super().step(action)


def global_generators():
    return random.getstate(), pickle.dumps(np.random.get_state())  # noqa: NPY002


def test_it_prints_and_writes_nothing_and_leaves_global_generators_alone(
    tmp_path, monkeypatch, capfd
):
    monkeypatch.chdir(tmp_path)
    before = global_generators()
    results = [neat_gym.train(Match, seed=seed, max_evaluations=60) for seed in (0, 0, 1)]
    assert global_generators() == before
    assert comparable(results[0]) == comparable(results[1]) != comparable(results[2])
    assert capfd.readouterr() == ("", "") and not list(tmp_path.iterdir())


def test_a_drawn_seed_is_reported_and_repeats_the_run():
    first = neat_gym.train(XOR, max_evaluations=100)
    assert comparable(neat_gym.train(XOR, seed=first.seed, max_evaluations=100)) == comparable(
        first
    )


def test_everything_simulated_is_counted_and_the_score_is_of_unseen_episodes():
    env = Watched()
    result = neat_gym.train(
        env, seed=0, max_evaluations=100, config=Config(population_size=10, episodes=2)
    )
    assert (result.generations, result.evaluations) == (10, 100)
    assert (result.episodes, result.steps) == (len(env.seeds), env.total_steps)
    played = [seed for seed in env.seeds if seed >= 2**29]  # without the replays that seek drift
    earlier, scored = played[:-100], played[-100:]
    assert len(set(scored)) == 100 and not set(scored) & set(earlier)
    replay = neat_gym.evaluate(result.agent, Match, seed=scored[0])
    assert (result.score, result.score_std) == pytest.approx(
        (replay.mean, replay.returns.std(ddof=1))
    )
    # A generation's genomes share their seeds.
    assert sum(earlier.count(seed) == 10 for seed in set(earlier) if seed >= 2**30) == 20


def test_luck_does_not_solve_a_task():
    def lottery(env, reward):
        return env.np_random.normal()

    result = neat_gym.train(lambda: Match(1, lottery), seed=0, target=0.5, max_evaluations=1500)
    assert max(record["best"] for record in result.history) > 1
    assert not result.solved and abs(result.score) < 0.4


def test_repeat_episodes_go_only_where_they_change_the_ranking():
    def episodes_a_genome(noise):
        def noisy(env, reward):
            return reward + noise * np.random.default_rng(abs(hash(reward))).normal()

        result = neat_gym.train(
            lambda: Match(10, noisy),
            seed=0,
            workers=1,
            max_evaluations=2500,  # repeats are allowed only later in a run
            config=Config(scale_observations=False, growth=False),
        )
        return (result.history[-1]["episodes"] - result.history[0]["episodes"]) / result.evaluations

    assert episodes_a_genome(0) < 1.5 < episodes_a_genome(30)


def test_scaling_is_learned_so_that_units_do_not_matter():
    def in_odd_units():
        space = gym.spaces.Box(-np.inf, np.inf, (4,), np.float64)
        units, offsets = np.array([1e-4, 1e3, 1e5, 1e-3]), np.array([0, 0, 1e7, 0])
        return gym.wrappers.TransformObservation(
            gym.make("CartPole-v1", max_episode_steps=100),
            lambda seen: seen * units + offsets,
            space,
        )

    result = neat_gym.train(in_odd_units, seed=0, target=95, workers=1, max_evaluations=3000)
    assert result.solved and result.agent.scaling[0, 2] == pytest.approx(1e7, rel=0.01)


def test_with_no_goal_a_default_budget_ends_the_run(monkeypatch):
    monkeypatch.setattr(budget, "EVALUATIONS_WITHOUT_A_GOAL", 100)
    result = neat_gym.train(Match, seed=0)
    assert 80 < result.evaluations <= 100 and not result.solved and result.target is None


def test_an_endless_episode_cannot_hang_a_run():
    result = neat_gym.train(
        lambda: Match(math.inf), seed=0, max_evaluations=1, config=Config(step_limit=7)
    )
    assert result.steps == 7 * result.episodes


@pytest.mark.parametrize("poison", [math.nan, math.inf])
@pytest.mark.parametrize("preset", [None, "paper"])
def test_a_nan_reward_cannot_win(poison, preset):
    class Trap(Match):
        def _show(self):
            self.cue = np.ones(2, np.float32)
            return self.cue

    def trap(env, reward):
        return poison if reward > -0.5 else reward

    with pytest.warns(UserWarning, match="NaN"):
        result = neat_gym.train(
            lambda: Trap(1, trap), seed=0, preset=preset, target=0, max_evaluations=900
        )
    assert not result.solved and -1.5 < result.score <= -0.5
    assert any(record["nan_fitness"] for record in result.history)


def test_a_callback_gets_each_record_and_can_stop_the_run():
    seen = []
    result = neat_gym.train(
        Match, seed=0, callback=lambda record: seen.append(record) or len(seen) == 3
    )
    assert seen == result.history and [record["generation"] for record in seen] == [1, 2, 3]
    assert all(type(value) in (int, float) for value in seen[0].values())


def test_max_seconds_ends_a_run():
    result = neat_gym.train(Match, seed=0, max_seconds=1e-9)
    assert (result.generations, result.score_episodes) == (0, 1)


def test_a_target_takes_the_place_of_the_tasks_own_test():
    result = neat_gym.train(POLES, seed=0, target=100)
    assert result.solved and result.score >= 100 and not result.checks


@pytest.mark.parametrize("preset", [None, "paper"])
def test_a_run_can_start_from_a_champion(preset, tmp_path):
    first = neat_gym.train("Acrobot-v1", seed=0, out=tmp_path)
    second = neat_gym.train(
        "Acrobot-v1", seed=1, preset=preset, start_from=tmp_path, max_evaluations=1
    )
    assert second.score > -120 and (second.agent.scaling == first.agent.scaling).all()
    with pytest.raises(InputError, match="the agent observes"):
        neat_gym.train("CartPole-v1", start_from=first.agent)


def test_a_users_task_brings_its_own_test_and_settings():
    class Tested(Match):
        def _show(self):
            super()._show()[1] = 1.0
            return self.cue

        task = Task(
            success=(Trials("close", 5, 10, needed=9, passes=lambda found: found.returns > -1.0),),
            paper=Config(population_size=20),
            needs_memory=False,
        )

    result = neat_gym.train(Tested, seed=0, preset="paper", max_evaluations=5000)
    assert result.solved
    assert result.checks["close"] >= 9
    assert result.evaluations == 20 * result.generations
    assert neat_gym.evaluate(result.agent, Tested).checks["close"].passed == result.checks["close"]


def test_a_wrapper_voids_the_test_of_the_task_inside():
    result = neat_gym.train(
        lambda: gym.wrappers.TransformReward(gym.make(XOR), lambda r: -r),
        seed=0,
        max_evaluations=30,
    )
    assert result.score_episodes == 100 and result.score <= 0 and not result.checks


def test_undeclared_memory_is_grown():
    class Recall(gym.Env):
        observation_space, action_space = gym.spaces.Box(-1, 1, (1,)), gym.spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.cue, self.wait = self.np_random.integers(2), self.np_random.integers(3, 7)
            return np.array([2 * self.cue - 1], np.float32), {}

        def step(self, action):
            self.wait -= 1
            return (
                np.zeros(1, np.float32),
                float(not self.wait and action == self.cue),
                not self.wait,
                False,
                {},
            )

    result = neat_gym.train(Recall, seed=10_000, target=1.0, workers=1, max_evaluations=10_000)
    assert result.solved and result.agent.genome.recurrent


@pytest.mark.parametrize("name", ["FrozenLake-v1", "Taxi-v4", "Blackjack-v1"])
def test_toy_text_needs_no_glue(name):
    result = neat_gym.train(name, seed=0, workers=1, max_evaluations=1)
    assert math.isfinite(neat_gym.evaluate(result.agent, episodes=3).mean)


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        ("CartPol-v1", {}, "unknown environment 'CartPol-v1'.*CartPole"),
        ("nowhere.py:Env", {}, "no file nowhere.py"),
        (lambda: 3, {}, "not a gymnasium.Env"),
        (7, {}, "expected a Gymnasium id"),
        (POLES, {"env_args": {"colour": 1}}, "cannot make .*colour"),
        (Match, {"env_args": {"colour": 1}}, "cannot make Match.*colour"),
        (XOR, {"max_evaluations": 0}, "max_evaluations must be"),
        (XOR, {"max_seconds": -1}, "max_seconds must be"),
        (XOR, {"target": math.nan}, "target must be"),
        (XOR, {"workers": 0}, "workers must be"),
        (XOR, {"executor": "dask"}, "executor must be"),
        (Match(), {"workers": 2}, "pass a function"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(env, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        neat_gym.train(env, out=tmp_path / "run", **options)
    assert not list(tmp_path.iterdir())

"""Environments with no time limit, in which a policy can do nothing for ever."""

import gymnasium as gym
import pytest

import neat_gym
from neat_gym import Config
from neat_gym.agent.policy import unscaled
from neat_gym.rollout.episodes import Episodes, Start
from neat_gym.rollout.factory import EnvFactory
from neat_gym.rollout.simulator import Simulator
from neat_gym.training import idling
from support import Aim, comparable

LIMIT = 20


@pytest.fixture(autouse=True)
def short_idle_limit(monkeypatch):
    monkeypatch.setattr(idling, "FIRST_IDLE_LIMIT", LIMIT)


class Serve(Aim):
    """Nothing happens unless the first action is positive. Then it is paid, and the game ends."""

    def step(self, action):
        self.steps += 1
        has_served = self.steps == 1 and action[0] > 0
        return self.observe(), float(action[0]) * has_served, bool(has_served), self.steps > 999, {}


class Wait(Aim):
    """A positive first action earns 1 at once. A negative one earns more, after a long silence."""

    def step(self, action):
        self.steps += 1
        if self.steps == 1:
            self.waits = action[0] < 0
        is_over = not self.waits or self.steps == 5 * LIMIT
        return self.observe(), (3.0 if self.waits else 1.0) * is_over, bool(is_over), False, {}


class Flat(Aim):
    """Every episode is silent for long, and then pays the first action."""

    def step(self, action):
        self.steps += 1
        if self.steps == 1:
            self.bet = float(action[0])
        is_over = self.steps == 3 * LIMIT
        return self.observe(), self.bet * is_over, is_over, False, {}


def test_idle_genomes_cost_little_and_change_nothing():
    options = {"seed": 0, "workers": 1, "max_evaluations": 20, "score_episodes": 4}
    result = neat_gym.train(Serve, **options)
    whole = neat_gym.train(Serve, config=Config(shorten_episodes=False), **options)
    assert result.score > 0 and result.agent.genome == whole.agent.genome
    assert result.steps < whole.steps / 2


@pytest.mark.parametrize(("env", "least"), [(Wait, 3.0), (Flat, 0.9)])
def test_a_reward_after_a_long_silence_is_still_found(env, least):
    assert neat_gym.train(env, seed=0, workers=1, max_evaluations=150).score >= least


def test_a_step_limit_that_the_user_gave_is_played_out():
    config = Config(step_limit=5 * LIMIT, population_size=20)
    result = neat_gym.train(Serve, seed=0, workers=1, max_evaluations=20, config=config)
    limited = neat_gym.train(
        lambda: gym.wrappers.TimeLimit(Serve(), 5 * LIMIT),
        seed=0,
        workers=1,
        max_evaluations=20,
        config=Config(population_size=20),
    )
    assert result.history[0]["steps"] == limited.history[0]["steps"] > 10 * 5 * LIMIT


def test_the_limit_that_was_learned_is_resumed(tmp_path):
    neat_gym.train(Wait, seed=0, workers=1, max_evaluations=30, out=tmp_path)
    resumed = neat_gym.resume(tmp_path, env=Wait, workers=1, max_evaluations=90)
    whole = neat_gym.train(Wait, seed=0, workers=1, max_evaluations=90)
    assert comparable(resumed) == comparable(whole)


def test_a_tie_that_waiting_does_not_break_leaves_the_limit_alone():
    class Silent(Aim):
        length = 5 * LIMIT

        def pay(self, action):
            return 0.0

    with Simulator(EnvFactory(Silent, None), workers=1) as simulator:
        stopper = idling.IdleStopper(simulator.fast, is_used=True)
        networks = neat_gym.Population(2, 1, seed=0).ask()
        played = stopper.play(Episodes.of(networks, unscaled(2), (Start(0),), 1000))
    assert (played.steps == Silent.length).all()
    assert stopper.state()["limit"] == LIMIT

"""A score is what a user gets who makes the environment once and plays through `Agent.act`."""

import functools
import itertools
import json
import math
import os
import random
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from hypothesis import given, settings
from hypothesis import strategies as st

import neat_gym
from neat_gym import Config, Task
from neat_gym.cli.main import main
from neat_gym.compiled import CompiledEnv, Physics
from neat_gym.task import Trials
from neat_gym.training import seeds
from support import Aim, comparable, users_returns

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def scored_seeds(result, make):
    """The user's returns on the episodes of each block that the run may have scored."""
    for block in itertools.count(1):
        first = seeds.judging_starts(result.seed, block, range(1))[0].seed
        yield users_returns(result.agent, make, first_seed=first)


def assert_is_users_score(result, make):
    means = [returns.mean() for returns in itertools.islice(scored_seeds(result, make), 12)]
    assert any(mean == pytest.approx(result.score, rel=1e-9) for mean in means)


class Curriculum(Aim):
    """Pays a bonus once it has been reset `after` times. The count is wherever `home` keeps it."""

    def __init__(self, after=150, home=None):
        self.after = after
        self.home = home or SimpleNamespace(resets=0)

    def reset(self, **keywords):
        self.home.resets += 1
        return super().reset(**keywords)

    def pay(self, action):
        return super().pay(action) + (self.home.resets > self.after)


def hidden_curriculum():
    """Its count is in an iterator, where only a replay can find it."""
    steps = iter(range(10**9))
    return wrappers.TransformReward(Aim(), lambda reward: reward + (next(steps) > 600))


@pytest.mark.parametrize("make", [Curriculum, lambda: Curriculum(after=50), hidden_curriculum])
def test_state_that_training_leaves_behind_cannot_inflate_the_score(make):
    result = neat_gym.train(make, seed=0, target=3, max_evaluations=400)
    assert not result.solved and result.caveat is None
    assert_is_users_score(result, make)
    assert neat_gym.evaluate(result.agent, make, workers=2).returns.tolist() == (
        users_returns(result.agent, make).tolist()
    )


@pytest.mark.parametrize("make", [Curriculum, lambda: Curriculum(after=1)])
def test_such_a_run_is_the_same_on_workers_and_when_resumed(make, tmp_path):
    straight = neat_gym.train(make, seed=0, workers=1, max_evaluations=300)
    neat_gym.train(make, seed=0, workers=2, max_evaluations=120, out=tmp_path)
    resumed = neat_gym.resume(tmp_path, env=make, workers=1, max_evaluations=300)
    assert comparable(resumed) == comparable(straight)


def test_state_inside_a_simulator_costs_neither_the_workers_nor_exactness(tmp_path):
    class Rounding(Aim):
        def __init__(self):
            self.world = iter(range(10**9))

        def pay(self, action):
            (tmp_path / str(os.getpid())).touch()
            return super().pay(action) + 1e-9 * next(self.world)

    one, two = (neat_gym.train(Rounding, seed=0, workers=n, max_evaluations=60) for n in (1, 2))
    assert comparable(one) == comparable(two) and len(list(tmp_path.iterdir())) > 1


def test_an_environment_that_cycles_through_its_levels_is_trained_on_all_of_them():
    class Levels(Aim):
        resets = 0

        def reset(self, **keywords):
            self.level = self.resets // 50 % 2
            self.goal = (0.5, -0.3)[self.level]
            self.resets += 1
            return super().reset(**keywords)

        def observe(self):
            return np.eye(2, dtype=np.float32)[self.level]

    # A generation sees only one level, so a run needs some luck to get both this close at once.
    options = {"target": -0.05, "max_evaluations": 3000}
    assert any(neat_gym.train(Levels, seed=seed, **options).solved for seed in range(6))


def test_a_normalised_cart_pole_gets_a_champion_that_works():
    def make():
        return wrappers.NormalizeObservation(gym.make("CartPole-v1", max_episode_steps=300))

    result = neat_gym.train(make, seed=0, target=290, workers=1, max_evaluations=2000)
    assert result.solved
    # The first episode can lock the normaliser into a good state or a bad one.
    users = [users_returns(result.agent, make, 5, 100 * user).mean() for user in range(10)]
    assert np.mean(users) > 0.95 * 300


def test_under_normalised_rewards_the_search_improves_the_real_ones():
    def make():
        return wrappers.NormalizeReward(Aim())

    result = neat_gym.train(make, seed=0, max_evaluations=300)
    assert_is_users_score(result, make)
    assert users_returns(result.agent, Aim).mean() > -0.2


def test_a_target_under_normalised_rewards_is_in_their_units():
    def make():
        return wrappers.NormalizeReward(wrappers.TransformReward(Aim(), lambda r: 1000 * (r - 1)))

    result = neat_gym.train(make, seed=0, target=-10, max_evaluations=3000)
    assert result.solved and result.evaluations < 1000
    assert_is_users_score(result, make)


def noisy(env):
    rng = np.random.default_rng()
    return wrappers.TransformReward(env, lambda reward: reward + 0.05 * rng.normal())


@pytest.mark.parametrize("wrap", [lambda env: env, noisy])
@pytest.mark.parametrize("ready_made", [False, True])
def test_drift_that_no_new_environment_undoes_is_not_called_solved(wrap, ready_made, tmp_path):
    home = SimpleNamespace(resets=0)
    env = wrap(Curriculum(300)) if ready_made else lambda: wrap(Curriculum(300, home))
    with pytest.warns(UserWarning, match="present state only"):
        result = neat_gym.train(env, seed=0, target=3, max_evaluations=5000, out=tmp_path)
    assert result.score > 3 and not result.solved and "drifted" in result.caveat
    assert result.evaluations < 4000
    assert not neat_gym.resume(tmp_path, env=env).solved


def test_drift_that_only_the_final_score_finds_is_remembered_on_resuming(tmp_path):
    home = SimpleNamespace(resets=0)
    env = functools.partial(Curriculum, 150, home)
    assert neat_gym.train(env, seed=0, max_evaluations=200, out=tmp_path).caveat
    resumed = neat_gym.resume(tmp_path, env=env, target=3, max_evaluations=1000)
    assert resumed.score > 3 and not resumed.solved


def test_a_ready_made_curriculum_that_pays_only_late_experts_has_drifted():
    class ForExperts(Curriculum):
        def pay(self, action):
            miss = abs(action - self.goal)
            return -miss + (self.home.resets > self.after and miss < 0.02)

    result = neat_gym.train(ForExperts(after=20), seed=0, target=2, max_evaluations=3000)
    assert result.score > 2 and not result.solved


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("keeps_generator", [False, True])
def test_noise_with_few_outcomes_is_not_drift(keeps_generator, seed):
    class Slippery(Aim):
        def __init__(self):
            self.rng = np.random.default_rng() if keeps_generator else None

        def pay(self, action):
            return super().pay(action) - 0.1 * (np.random.default_rng(self.rng).random() < 0.03)

    assert neat_gym.train(Slippery, seed=seed, target=-0.5, max_evaluations=2000).solved


def test_a_ready_made_normaliser_has_drifted_in_train_and_in_evaluate():
    env = wrappers.NormalizeObservation(Aim())
    result = neat_gym.train(env, seed=0, target=-3, max_evaluations=500)
    found = neat_gym.evaluate(result.agent, env)
    assert result.score > -3 and not result.solved and result.caveat
    assert found.mean > -3 and not found.solved and found.caveat


@pytest.mark.parametrize(
    "env", [Aim(), noisy(Aim()), lambda: noisy(Aim()), Curriculum(after=math.inf)]
)
def test_neither_noise_nor_a_harmless_counter_is_drift(env):
    result = neat_gym.train(env, seed=0, target=-0.5, max_evaluations=2000)
    assert result.solved and result.caveat is None


def test_a_test_that_is_passed_only_after_drift_is_not_solved():
    class Tested(Curriculum):
        task = Task(success=(Trials("rich", 4, 3, 3, passes=lambda found: found.returns > 2),))

    home = SimpleNamespace(resets=0)
    drifted = neat_gym.train(lambda: Tested(200, home), seed=0, max_evaluations=1000)
    assert not drifted.solved and drifted.caveat
    assert not neat_gym.train(Tested, seed=0, max_evaluations=400).solved


def test_a_task_that_wrongly_says_it_is_deterministic_is_scored_on_many_episodes():
    class Lucky(Aim):
        task = Task(deterministic=True)

        def pay(self, action):
            return 1.0 if self.np_random_seed == 0 else -1.0

    result = neat_gym.train(Lucky, seed=0, target=0, max_evaluations=1)
    assert (result.solved, result.score, result.score_episodes) == (False, -4, 100)


def pay_the_state(state, action, parameters):
    return state[0], True


def show_one(state, parameters, observation):
    observation[0] = 1.0


def test_a_compiled_environment_is_held_to_the_same_promises():
    class Growing(CompiledEnv):
        physics = Physics(pay_the_state, show_one)
        observation_space = action_space = gym.spaces.Box(-1, 1)
        resets = 0

        def start(self):
            self.resets += 1
            return [10.0 * (self.resets > 120) + random.random()]

    first, second = (neat_gym.train(Growing, seed=0, target=5, max_evaluations=900) for _ in "12")
    assert comparable(first) == comparable(second)
    assert not first.solved and 0.3 < first.score < 0.7


class OneAtATime(Aim):
    """As an emulator, of which a process can hold only one."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    open_now = False
    releases = True

    def __init__(self, render_mode=None):
        if type(self).open_now:
            raise RuntimeError("only one instance at a time")
        type(self).open_now = True
        self.render_mode = render_mode

    def render(self):
        return np.zeros((8, 8, 3), np.uint8)

    def close(self):
        type(self).open_now = not self.releases


def test_an_environment_that_allows_one_instance_trains_and_records(tmp_path):
    result = neat_gym.train(OneAtATime, seed=0, target=-0.5)
    neat_gym.record(result.agent, tmp_path / "a.gif", OneAtATime)
    assert result.solved and not OneAtATime.open_now


def test_so_does_one_that_can_be_made_only_once():
    class OnlyOnce(OneAtATime):
        releases = False

    assert neat_gym.train(OnlyOnce, seed=0, target=-0.5).solved


def test_a_function_that_hands_out_one_instance_does_not_have_it_closed_midway():
    class Closable(Aim):
        def close(self):
            self.reset = None

    env = Closable()
    assert neat_gym.train(lambda: wrappers.ClipAction(env), seed=0, target=-0.5).solved


class Souring(Aim):
    """Has no TimeLimit. It pays 1 a step at first, and then loses 3 until it ends."""

    def __init__(self, turn, length):
        self.turn = turn
        self.length = length

    def observe(self):
        return np.ones(2, np.float32)

    def pay(self, action):
        return 1.0 if self.steps <= self.turn else -3.0


@pytest.fixture
def default_limit_of_20(monkeypatch):
    monkeypatch.setattr(Config.model_fields["step_limit"], "default", 20)
    Config.model_rebuild(force=True)
    yield
    monkeypatch.undo()
    Config.model_rebuild(force=True)


@pytest.mark.usefixtures("default_limit_of_20")
@pytest.mark.parametrize(
    ("turn", "length", "config", "solved", "score"),
    [
        (20, 40, None, False, -40),
        (20, 40, Config(step_limit=20), False, -40),
        (5, 80, Config(step_limit=5), False, -220),
        (40, 40, None, True, 40),
        (20, 20, None, True, 20),
        (math.inf, math.inf, None, False, 20),
        (20, math.inf, Config(step_limit=20), True, 20),
    ],
)
def test_an_episode_that_our_limit_cut_is_not_passed_off_as_whole(
    turn, length, config, solved, score
):
    make = functools.partial(Souring, turn, length)
    result = neat_gym.train(make, seed=0, target=min(turn, 20), config=config)
    found = neat_gym.evaluate(result.agent, make)
    assert (result.solved, result.score) == (found.solved, found.mean) == (solved, score)
    assert result.generations == 1 and (result.caveat is None) == solved


@pytest.mark.usefixtures("default_limit_of_20")
def test_training_goes_on_while_a_better_policy_could_end_the_cut_episodes():
    class EndsOnSuccess(Aim):
        def reset(self, **keywords):
            started = super().reset(**keywords)
            self.tolerance = self.np_random.uniform(0.01, 0.6)
            return started

        def step(self, action):
            hit = abs(action[0] - self.goal) < self.tolerance
            return np.ones(2, np.float32), float(hit), hit, False, {}

        def observe(self):
            return np.ones(2, np.float32)

    result = neat_gym.train(EndsOnSuccess, seed=0, target=0.1, max_evaluations=5000)
    assert result.solved and result.score == 1


class Keyed(Aim):
    def __init__(self, keys):
        self.observation_space = gym.spaces.Dict([(key, gym.spaces.Box(-1, 1)) for key in keys])

    def observe(self):
        self.goal, decoy = self.np_random.uniform(-0.5, 0.5, 2)
        return {"goal": np.array([self.goal], "f"), "decoy": np.array([decoy], "f")}

    def step(self, action):
        reward = self.pay(float(action[0]))
        return self.observe(), reward, True, False, {}


def test_a_dict_whose_keys_come_in_another_order_is_read_alike(tmp_path):
    forward, backward = (
        functools.partial(Keyed, keys) for keys in (["goal", "decoy"], ["decoy", "goal"])
    )
    agent = neat_gym.train(forward, seed=0, max_evaluations=200, out=tmp_path).agent
    expected = users_returns(agent, backward)
    assert expected.mean() > -0.1
    for workers in (1, 2):
        found = neat_gym.evaluate(agent, backward, workers=workers)
        assert found.returns.tolist() == expected.tolist()
    assert neat_gym.train(backward, seed=0, start_from=agent, max_evaluations=1).score > -0.1
    assert comparable(neat_gym.resume(tmp_path, env=backward, max_evaluations=300)) == comparable(
        neat_gym.train(forward, seed=0, max_evaluations=300)
    )


class HomeMade(Aim):
    """Draws from the global generators when it is made, reset and stepped."""

    def __init__(self, tilt=0.0):
        self.tilt = tilt * random.random()

    def observe(self):
        return np.array([1.0, random.uniform(-0.1, 0.1)], np.float32)

    def pay(self, action):
        return super().pay(action) + self.tilt + np.random.normal(0, 0.1)  # noqa: NPY002


def global_generators():
    return random.getstate(), repr(np.random.get_state())  # noqa: NPY002


@pytest.mark.parametrize("tilt", [0.0, 1.0])
def test_a_seed_fixes_a_run_that_draws_from_the_global_generators(tilt, tmp_path):
    options = {"seed": 0, "max_evaluations": 100, "env_args": {"tilt": tilt}}
    np.random.normal()  # noqa: NPY002 - this leaves a second value waiting in the generator
    runs = []
    with ThreadPoolExecutor(3) as threads:
        for how in ({"workers": 1}, {"workers": 2}, {"executor": threads}):
            random.random()
            before = global_generators()
            result = neat_gym.train(HomeMade, **options, **how)
            score = neat_gym.evaluate(result.agent, HomeMade, episodes=5).mean
            neat_gym.record(result.agent, tmp_path / "a.gif", HomeMade)
            assert global_generators() == before
            runs.append((comparable(result), score))
    assert runs[0] == runs[1] == runs[2]


def test_threads_take_turns_once_the_environment_first_draws_from_them():
    class DrawsLate(Aim):
        def pay(self, action):
            time.sleep(0)
            return super().pay(action) + (random.random() if abs(action - 0.5) < 0.05 else 0)

    with ThreadPoolExecutor(3) as threads:
        runs = [
            comparable(neat_gym.train(DrawsLate, seed=0, max_evaluations=200, **how))
            for how in ({"workers": 1}, {"executor": threads, "workers": 3})
        ]
    assert runs[0] == runs[1]


def test_a_callback_draws_from_the_callers_own_stream():
    drawn = []
    random.seed(1)
    neat_gym.train(
        HomeMade, seed=0, max_evaluations=30, callback=lambda _: drawn.append(random.random())
    )
    random.seed(1)
    assert drawn == [random.random() for _ in drawn]


@pytest.mark.parametrize("workers", ["1", "2"])
def test_an_environment_that_exits_is_a_failure_and_the_run_is_saved(workers, tmp_path, capfd):
    (tmp_path / "game.py").write_text(
        "import sys\nfrom support import Aim\n"
        "class Game(Aim):\n"
        "    def pay(self, action):\n"
        "        return sys.exit() if abs(action - 0.5) < 1e-3 else super().pay(action)\n"
    )
    command = ["train", f"{tmp_path}/game.py:Game", "--out", f"{tmp_path}/run", "--seed", "0"]
    assert main([*command, "--workers", workers, "--target", "1", "--require", "solved"]) == 3
    assert "the environment called sys.exit" in capfd.readouterr().err
    assert json.loads((tmp_path / "run/run.json").read_text())["result"] is None


def test_in_python_it_raises_but_an_exit_in_close_is_harmless():
    class Exits(Aim):
        def close(self):
            sys.exit()

    assert neat_gym.train(Exits, seed=0, target=-0.5).solved
    Exits.reset = lambda self, seed: sys.exit(0)
    with pytest.raises(RuntimeError, match=r"sys.exit\(0\)"):
        neat_gym.train(Exits)


def test_threads_can_evaluate_one_hyperneat_agent():
    agent = neat_gym.train(
        "NeatGym/Boxes-v0", seed=0, encoding="hyperneat", max_evaluations=1
    ).agent
    together = threading.Barrier(2)

    def evaluate(_):
        together.wait()
        return neat_gym.evaluate(agent, episodes=100, workers=1).returns

    with ThreadPoolExecutor(2) as threads:
        assert len(np.unique(list(threads.map(evaluate, range(2))))) == 1


class Assorted(Aim):
    """An environment with any mixture of the traits that have misled a trainer."""

    def __init__(self, late_reward, hidden_state, global_generators, length):
        self.late_reward = late_reward
        self.hidden_state = hidden_state
        self.global_generators = global_generators
        self.length = length
        self.total_steps = 0
        self.own_rng = np.random.default_rng(0)

    def pay(self, action):
        self.total_steps += 1
        reward = super().pay(action)
        if self.hidden_state == "threshold":
            reward += 2 * (self.total_steps > 110 * self.length)
        elif self.hidden_state == "ramp":
            reward += self.total_steps / (200 * self.length)
        elif self.hidden_state == "generator":
            reward += self.own_rng.uniform(-0.2, 0.2)
        if self.global_generators:
            reward += random.uniform(-0.1, 0.1) + np.random.uniform(-0.1, 0.1)  # noqa: NPY002
        if self.late_reward:
            return reward * self.length * (self.steps == self.length)
        return reward


WRAPPERS = {
    "limit": lambda env: wrappers.TimeLimit(env, 6),
    "observations": wrappers.NormalizeObservation,
    "rewards": wrappers.NormalizeReward,
    "statistics": wrappers.RecordEpisodeStatistics,
    "scaled": lambda env: wrappers.TransformReward(env, lambda reward: 3 * reward),
}


@settings(max_examples=30)
@given(
    traits=st.fixed_dictionaries(
        {
            "late_reward": st.booleans(),
            "hidden_state": st.sampled_from([None, "threshold", "ramp", "generator"]),
            "global_generators": st.booleans(),
            "length": st.sampled_from([2, 5, 12]),
        }
    ),
    wrapped_in=st.lists(st.sampled_from(sorted(WRAPPERS)), unique=True, max_size=3),
    target=st.sampled_from([None, -1.5, 2.0]),
    seed=st.integers(0, 99),
)
def test_the_score_of_any_such_environment_is_what_its_user_gets(traits, wrapped_in, target, seed):
    def make():
        env = Assorted(**traits)
        for name in wrapped_in:
            env = WRAPPERS[name](env)
        return env

    result = neat_gym.train(make, seed=seed, target=target, workers=1, max_evaluations=150)
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    returns = users_returns(result.agent, make)
    # Both are means of 100 episodes, on other seeds.
    error = 5 * math.hypot(result.score_std, returns.std()) / 10
    assert result.score == pytest.approx(returns.mean(), abs=error + 1e-9)
    assert result.caveat is None
    assert not result.solved or returns.mean() >= target - error

import copy
import itertools
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from neat_gym import InputError
from neat_gym_envs.double_pole.env import GENERALISATION_STARTS
from support import BLIND_POLES, POLES, XOR, python

OURS = [name for name in gym.registry if name.startswith("NeatGym/")]


@pytest.mark.parametrize("name", OURS)
def test_check_env_has_nothing_to_say(name):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", ".*out of date")  # an older version of a task
        check_env(gym.make(name).unwrapped)


@pytest.mark.parametrize("name", OURS)
def test_frames_follow_the_state(name):
    env = gym.make(name, render_mode="rgb_array")
    env.reset(seed=0)
    first = env.render()
    for _ in range(3):
        env.step(env.action_space.high if hasattr(env.action_space, "high") else 0)
    assert first.dtype == np.uint8 and (env.render() != first).any()


def test_importing_is_light_and_an_id_alone_is_enough():
    assert (
        python("import sys, neat_gym; print({'numba', 'pygame', 'matplotlib'} & set(sys.modules))")
        == "set()"
    )
    code = "import sys, gymnasium; gymnasium.make('neat_gym:NeatGym/XOR-v0').reset()"
    assert python(code + "; print('pygame' in sys.modules)") == "False"


@pytest.mark.parametrize(
    ("start", "actions", "expected"),
    [
        (
            None,
            [0] * 20,
            [
                -0.00125995143028,
                -0.0078410794091,
                0.0445640696743,
                0.163352436535,
                0.087512399126,
                1.09235074046,
            ],
        ),
        (
            None,
            [0.25] * 5,
            [
                0.0121233433848,
                0.242869358629,
                0.00034531959963,
                -0.346953258334,
                -0.204536664662,
                -4.56991628978,
            ],
        ),
        (
            [1, -0.5, 0.05, 0.1, -0.02, 0.3],
            [1, -1] * 3,
            [
                0.951460398924,
                -0.503284531696,
                0.0500363884065,
                0.191549260871,
                -0.233337366268,
                -1.59509271103,
            ],
        ),
    ],
)
@pytest.mark.parametrize(("name", "seen"), [(POLES, slice(None)), (BLIND_POLES, slice(0, None, 2))])
def test_the_poles_move_as_in_the_original_code(name, seen, start, actions, expected):
    env = gym.make(name)
    env.reset(options=start and {"state": start})
    for action in actions:
        observation = env.step(np.array([action], np.float32))[0]
    assert env.unwrapped.state == pytest.approx(expected, abs=1e-9)
    assert observation == pytest.approx(
        (np.array(expected) / [4.8, 2, 0.52, 2, 0.52, 2])[seen], rel=1e-6
    )


@pytest.mark.parametrize(
    "state", [[2.39, 1, 0, 0, 0, 0], [0, 0, -0.62, -1, 0, 0], [0, 0, 0, 0, 0.62, 1]]
)
def test_leaving_the_track_or_dropping_a_pole_ends_the_episode_unpaid(state):
    env = gym.make(POLES)
    env.reset(options={"state": state})
    assert env.step(np.zeros(1, np.float32))[1:3] == (0.0, True)


@pytest.mark.parametrize("steps", [60, 100, 137, 1000])
def test_the_return_without_velocities_is_the_damping_fitness(steps):
    env = gym.make(BLIND_POLES, max_episode_steps=steps)
    env.reset(options={"state": [0.3, 0.01, 0, 0, 0, 0]})
    total, motion, done = 0.0, [], False
    while not done:
        _, reward, terminated, done, _ = env.step(np.zeros(1, np.float32))
        assert not terminated
        total += reward
        motion.append(np.abs(env.unwrapped.state[:4]).sum())
    damping = 0.75 / sum(motion[-100:]) if steps >= 100 else 0
    assert len(motion) == steps
    assert total == pytest.approx(0.1 * steps / 1000 + 0.9 * damping, rel=1e-12)


def test_keywords_change_the_task():
    def state_after(**keywords):
        env = gym.make(POLES, **keywords)
        env.reset(seed=0)
        env.step(np.ones(1, np.float32))
        return tuple(env.unwrapped.state)

    changes = [
        {},
        {"start_angle": 4},
        {"long_length": 2},
        {"short_length": 0.2},
        {"long_mass": 1},
        {"short_mass": 1},
        {"random_start": True},
    ]
    assert len({state_after(**keywords) for keywords in changes}) == len(changes)
    env = gym.make(BLIND_POLES, reward="steps")
    env.reset()
    assert env.step(np.zeros(1, np.float32))[1] == 1.0


def test_the_625_starts_are_the_published_grid():
    assert len(np.unique(GENERALISATION_STARTS, axis=0)) == 625
    assert GENERALISATION_STARTS.max(axis=0) == pytest.approx(
        0.9 * np.array([2.16, 1.35, 0.06283152, 0.15009752, 0, 0])
    )


def test_xor_shows_each_pattern_once_in_a_drawn_order():
    env, orders = gym.make(XOR), set()
    for seed in range(10):
        observation, shown, rewards = env.reset(seed=seed)[0], [], []
        for step in range(4):
            shown.append(tuple(observation))
            answer = 0.75 if observation[0] != observation[1] else 0.0
            observation, reward, terminated, _, _ = env.step(np.array([2 * answer - 1], np.float32))
            rewards.append(reward)
            assert terminated == (step == 3)
        assert set(shown) == set(itertools.product([0, 1], repeat=2))
        assert rewards == [
            0,
            0,
            0,
            3.5**2,
        ]
        orders.add(tuple(shown))
    assert len(orders) > 3


def test_a_copy_goes_its_own_way():
    env = gym.make(BLIND_POLES).unwrapped
    env.reset(options={"state": [0.3, 0, 0, 0, 0, 0]})
    for _ in range(99):
        env.step([0.0])
    twin = copy.deepcopy(env)
    assert env.step([0.0])[1] == twin.step([0.0])[1] > 0.01


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda env: env.step([np.nan]), "action must be finite, not NaN"),
        (lambda env: env.step([0, 1]), "action must be 1 number"),
        (lambda env: env.reset(options={"state": [0, 1]}), "state must be 6 numbers"),
        (lambda env: gym.make(POLES, long_length=0), "long_length must be a number"),
        (lambda env: gym.make(BLIND_POLES, reward="points"), "reward must be"),
    ],
)
def test_misuse_names_its_cause(misuse, message):
    env = gym.make(POLES).unwrapped
    env.reset()
    with pytest.raises(InputError, match=message):
        misuse(env)

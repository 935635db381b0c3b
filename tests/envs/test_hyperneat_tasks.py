import itertools

import gymnasium as gym
import numpy as np
import pytest

import neat_gym
from neat_gym import Config
from neat_gym.studies.quadruped import coordination, possible_parents, regularity


def centre_of_large_box(picture, width):
    sums = np.lib.stride_tricks.sliding_window_view(picture, (width, width)).sum(axis=(2, 3))
    y, x = np.unravel_index(sums.argmax(), sums.shape)
    return (y + width // 2) * len(picture) + x + width // 2


@pytest.mark.parametrize(
    ("keywords", "trials"), [({}, 75), ({"size": 33}, 75), ({"size": 55, "placements": 20}, 20)]
)
def test_pointing_at_the_large_box_earns_the_best_fitness(keywords, trials):
    env = gym.make("NeatGym/Boxes-v0", **keywords)
    picture, rewards, ended = env.reset()[0], [], False
    scale = len(picture) // 11
    while not ended:
        assert picture.sum() == 10 * scale**2
        picture, reward, ended, _, _ = env.step(centre_of_large_box(picture, 3 * scale))
        rewards.append(reward)
    assert (len(rewards), sum(rewards)) == (trials, 10 + 30 * trials)


def test_a_miss_costs_its_squared_distance():
    for reward, expected in (("fitness", 10 + 30 - 5), ("error", -(5**0.5))):
        env = gym.make("NeatGym/Boxes-v0", reward=reward)
        assert env.step(centre_of_large_box(env.reset()[0], 3) + 11 + 2)[1] == pytest.approx(
            expected
        )


def test_all_placements_keep_the_boxes_apart():
    trials = gym.make("NeatGym/Boxes-v0", placements="all").unwrapped.trials
    assert np.hypot(*(trials[:, :2] - trials[:, 2:]).T).min() == 3
    assert len(np.unique(trials, axis=0)) == len(trials) > 7000


def walk(policy, version=1):
    env = gym.make(f"NeatGym/Quadruped-v{version}")
    observation, total = env.reset()[0], 0.0
    for step in itertools.count(1):
        observation, reward, terminated, truncated, info = env.step(
            np.broadcast_to(policy(step), (4, 3))
        )
        total += reward
        if terminated or truncated:
            return step, terminated, total, info["distance"], observation


def test_a_standing_quadruped_lasts_six_seconds_on_its_feet():
    steps, terminated, total, _, observation = walk(lambda step: 0.0)
    assert (steps, terminated, total) == (600, False, pytest.approx(1)) and observation[:, 3].all()


def test_falling_or_trembling_ends_the_walk():
    steps, terminated, total, distance, _ = walk(lambda step: [0.9, 0, 0])
    assert terminated and steps < 100 and total == pytest.approx(2**distance**2) and distance > 0.1
    steps, terminated, _, _, observation = walk(lambda step: 0.1 * (-1) ** step)
    assert terminated and 80 < steps < 100 and abs(observation[:2, 4]).max() < 0.05


def test_a_motor_turns_at_twice_its_distance_from_the_target():
    env = gym.make("NeatGym/Quadruped-v1")
    env.reset()
    for _ in range(4):  # it is still falling, so the legs carry no load
        env.step(np.full((4, 3), 0.5))
    data = env.unwrapped.data
    assert data.qvel[6:] == pytest.approx(2 * (np.pi / 2 - data.qpos[7:]), rel=0.05)


@pytest.mark.filterwarnings("ignore:.*out of date")
def test_version_0_keeps_the_physics_that_its_champions_need():
    steps, terminated, _, distance, _ = walk(lambda step: [0.5, 0, 0], version=0)
    assert (steps, terminated, distance) == (15, True, pytest.approx(0.2244, abs=1e-3))


def test_mates_in_the_study_are_of_one_species():
    population = neat_gym.Population(2, 1, seed=0, preset="paper", config=Config(threshold=0.2))
    pairs = possible_parents(population, np.arange(150.0))["crossover"]
    groups = [set(species.members) for species in population.species]
    assert len(groups) > 2 and pairs
    assert all(a > b >= 75 and any({a, b} <= group for group in groups) for a, b in pairs)


def test_the_gait_measures_tell_a_trot_from_noise():
    trot = (
        np.sin(np.arange(250) / 4)[:, None, None] * np.array([1, -1, -1, 1])[:, None] * np.ones(3)
    )
    noise = np.random.default_rng(0).standard_normal(trot.shape)
    for measure in (regularity, coordination):
        assert measure(trot) > 0.95 and measure(noise) < 0.2


def test_every_placement_is_scored_however_many_there_are():
    keywords = {"size": 33, "placements": 10_001}
    options = {"config": Config(population_size=2), "max_evaluations": 1}
    agent = neat_gym.train("NeatGym/Boxes-v0", encoding="hyperneat", **options).agent
    assert neat_gym.evaluate(agent, env_args=keywords, episodes=1).lengths == [10_001]

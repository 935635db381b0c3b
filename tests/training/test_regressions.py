"""Pole balancing and XOR as regression tests."""

import numpy as np
import pytest

import neat_gym
from support import BLIND_POLES, FIXTURES, POLES, XOR


@pytest.mark.parametrize(
    ("file", "parts"),
    [
        ("xor.json", {"patterns"}),
        ("poles.json", {"balance", "generalisation"}),
        ("blind_poles.json", {"balance", "generalisation"}),
    ],
)
def test_committed_champions_still_pass_their_tests(file, parts):
    found = neat_gym.evaluate(FIXTURES / file, episodes=1)
    assert found.solved and set(found.checks) == parts


@pytest.mark.parametrize(
    ("env", "preset", "runs", "budget", "most_mean"),
    [
        (XOR, "paper", 100, 30_000, 3_800),
        (POLES, "paper", 40, 30_000, 2_400),
        (BLIND_POLES, "paper", 10, 200_000, 50_000),
        (XOR, None, 60, 30_000, 2_200),
        (POLES, None, 40, 10_000, 400),
        (BLIND_POLES, None, 20, 200_000, 2_500),
    ],
)
def test_each_search_solves_each_task_within_its_bounds(env, preset, runs, budget, most_mean):
    results = []
    for seed in range(20_000, 20_000 + runs):
        results.append(neat_gym.train(env, seed=seed, preset=preset, max_evaluations=budget))
        assert results[-1].solved, f"seed {seed}"
    assert np.mean([result.evaluations for result in results]) <= most_mean
    assert neat_gym.evaluate(results[0].agent, episodes=1).solved

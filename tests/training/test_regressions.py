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


def solved_runs(env, runs, budget, preset=None):
    results = []
    for seed in range(20_000, 20_000 + runs):
        results.append(neat_gym.train(env, seed=seed, preset=preset, max_evaluations=budget))
        assert results[-1].solved, f"seed {seed}"
    assert neat_gym.evaluate(results[0].agent, episodes=1).solved
    return results


def mean_evaluations(results):
    return np.mean([result.evaluations for result in results])


@pytest.mark.parametrize(
    ("env", "runs", "budget", "most_mean"),
    [(XOR, 60, 30_000, 2_200), (POLES, 40, 10_000, 400), (BLIND_POLES, 20, 200_000, 2_500)],
)
def test_the_default_search_solves_each_task_within_its_bounds(env, runs, budget, most_mean):
    assert mean_evaluations(solved_runs(env, runs, budget)) <= most_mean


@pytest.mark.parametrize(
    ("env", "runs", "budget", "published"),
    [(XOR, 100, 60_000, 4_755), (POLES, 40, 30_000, 3_600), (BLIND_POLES, 12, 200_000, 33_184)],
)
def test_the_2002_algorithm_gives_the_published_figures(env, runs, budget, published):
    results = solved_runs(env, runs, budget, "paper")
    assert 2 / 3 <= mean_evaluations(results) / published <= 1.5
    if env == BLIND_POLES:
        passed = np.mean([result.checks["generalisation"] for result in results])
        assert passed == pytest.approx(286, rel=0.15)

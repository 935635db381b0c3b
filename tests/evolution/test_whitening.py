"""Searching as if the inputs were centred, of a like size and uncorrelated."""

import numpy as np
import pytest

from neat_gym import Population
from neat_gym.evolution.adaptive.whitening import MAX_CORRELATED_INPUTS, Whitening


def effects(inputs):
    """For each weight that the search varies, what one unit of it adds to the output's sum."""
    n_inputs = inputs.shape[1]
    structure = Population(n_inputs, 1, seed=0).search.active.structure
    weights = np.eye(n_inputs + 1)
    Whitening.blank(n_inputs).updated(inputs, 1.0).convert(weights, structure)
    return (inputs @ weights[:, :-1].T + weights[:, -1])[:, :-1]


@pytest.mark.parametrize("n_inputs", [10, MAX_CORRELATED_INPUTS + 1])
def test_every_weight_has_a_like_effect_whatever_the_offsets_and_sizes(n_inputs):
    rng = np.random.default_rng(0)
    inputs = rng.normal(
        rng.uniform(-50, 50, n_inputs), np.geomspace(0.2, 100, n_inputs), (4000, n_inputs)
    )
    found = effects(inputs)
    assert found.mean(axis=0) == pytest.approx(0, abs=1e-9)
    assert found.std(axis=0) == pytest.approx(0.6, rel=0.1)


def test_inputs_that_move_together_are_told_apart():
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((4000, 10)) + rng.standard_normal((4000, 1))
    assert np.corrcoef(inputs.T)[0, 1:].min() > 0.4
    assert np.abs(np.corrcoef(effects(inputs).T) - np.eye(10)).max() < 0.15


def test_a_rare_input_is_not_magnified_and_a_constant_one_does_no_harm():
    inputs = np.random.default_rng(0).standard_normal((4000, 10))
    inputs[:, 0] = np.arange(4000) % 400 == 0
    inputs[:, 1] = 7.0
    found = effects(inputs)
    assert 0.9 < found[:, 0].max() < 1.2
    assert found[:, 1] == pytest.approx(0, abs=1e-9)


def test_moments_taken_in_parts_are_those_of_the_whole():
    rng = np.random.default_rng(0)
    first, second = rng.normal(0, 1, (3000, 3)), rng.normal(4, 2, (1000, 3))
    parts = Whitening.blank(3).updated(first, 3000).updated(second, 1000)
    whole = np.concatenate([first, second])
    assert parts.mean == pytest.approx(whole.mean(axis=0))
    assert parts.covariance == pytest.approx(np.cov(whole.T, bias=True))
    assert parts.fourth_moment == pytest.approx(((whole - parts.mean) ** 4).mean(axis=0), rel=0.05)

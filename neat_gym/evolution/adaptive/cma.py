"""Covariance matrix adaptation: how a Gaussian learns from the ranking of its samples.

Equation numbers are those of Hansen, "The CMA Evolution Strategy: A Tutorial" (2016).
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from neat_gym._internal.arrays import Floats, Ints
from neat_gym._internal.jit import inline, kernel
from neat_gym._internal.maths import exp, squared_length
from neat_gym.evolution.adaptive.gaussian import (
    Gaussian,
    Sample,
    add_outer_product,
    add_scaled,
    scale,
    stride_for,
)

PARENT_SHARE = 1 / 3
"""The share of samples that get a positive weight. With the usual half, a rare good genome on a
plateau would count for too little against the rest."""
DAMPED_RATE = 0.65
"""Under noise, fewer samples than weights give a poor direction. The mean then goes only a part of
the way: this times the root of their ratio. It also moves away from the worst samples."""
PLATEAU_WIDENING = 1.2
"""When all samples tie, the step grows by this factor, to look for a slope further away."""


class Rates(NamedTuple):
    """The constants of CMA-ES for one number of dimensions and of samples.

    `updated` looks them up, and passes them to its kernel.
    """

    positive_sums: Floats
    """Running sums of the positive weights, from zero and then from the best rank on."""
    negative_sums: Floats
    """The same for the negative weights."""
    negative_in_mean: float
    """The factor on the negative weights in the update of the mean. Plain CMA-ES has zero."""
    mean: float  # c_m
    step_path: float  # c_sigma
    damping: float  # d_sigma
    covariance_path: float  # c_c
    rank_one: float  # c_1
    rank_mu: float  # c_mu
    expected_norm: float  # E||N(0, I)||
    stride: int
    """2 if the samples come in opposite pairs, or else 1."""


def _effective_count(weights: Floats) -> float:
    """mu_eff: the number of equal weights that would average out as much noise as these."""
    return float(weights.sum() ** 2 / (weights * weights).sum())


@functools.lru_cache(256)
def _rates(n: int, count: int, diagonal: bool, stride: int, noisy: bool) -> Rates:
    log_ranks = np.array([math.log(rank) for rank in range(1, count + 1)])
    weights = math.log(max(1.5, PARENT_SHARE * (count + 1))) - log_ranks  # (49)
    positive = weights.clip(min=0)
    negative = weights.clip(max=0)
    mu_eff = _effective_count(positive)
    # A diagonal has fewer entries to learn, so it may learn faster (Ros and Hansen 2008).
    speed_up = (n + 2) / 3 if diagonal else 1.0
    rank_one = min(0.5, speed_up * 2 / ((n + 1.3) ** 2 + mu_eff))  # (57)
    rank_mu = 2 * (mu_eff - 1.75 + 1 / mu_eff) / ((n + 2) ** 2 + mu_eff)  # (58)
    rank_mu = min(0.9 - rank_one, speed_up * rank_mu)
    negative_total = min(  # (50 to 53); the last keeps the covariance positive definite
        1 + rank_one / rank_mu,
        1 + 2 * _effective_count(negative) / (mu_eff + 2),
        0.9 * (1 - rank_one - rank_mu) / (n * rank_mu),
    )
    step_path = (mu_eff + 2) / (n + mu_eff + 5)  # (55)
    is_damped = noisy and count < n
    return Rates(
        positive_sums=np.append(0.0, positive / positive.sum()).cumsum(),
        negative_sums=np.append(0.0, -negative_total * negative / negative.sum()).cumsum(),
        negative_in_mean=1 / negative_total if is_damped else 0.0,
        mean=DAMPED_RATE * math.sqrt(count / n) if is_damped else 1.0,
        step_path=step_path,
        damping=1 + 2 * max(0.0, math.sqrt((mu_eff - 1) / (n + 1)) - 1) + step_path,
        covariance_path=(4 + mu_eff / n) / (n + 4 + 2 * mu_eff / n),  # (56)
        rank_one=rank_one,
        rank_mu=rank_mu,
        expected_norm=math.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n)),
        stride=stride,
    )


def updated(gaussian: Gaussian, samples: Sample, fitness: Floats, noisy: bool) -> Gaussian:
    """A new Gaussian, moved toward the fitter samples. The old one is left as it is."""
    worst_first = fitness.argsort()
    if fitness[worst_first[0]] == fitness[worst_first[-1]]:
        return gaussian._replace(step=gaussian.step * PLATEAU_WIDENING)
    mean, step, covariance, step_path, covariance_path = gaussian
    new = Gaussian(mean.copy(), step, covariance.copy(), step_path.copy(), covariance_path.copy())
    count, n = samples.draws.shape
    diagonal = len(covariance) == 1
    rates = _rates(n, count, diagonal, stride_for(count), noisy)
    step = _adapt(new, samples, fitness, worst_first, rates, np.empty((2, count)))
    return Gaussian(new.mean, step, new.covariance, new.step_path, new.covariance_path)


@inline
def _weights_by_rank(fitness: Floats, worst_first: Ints, sums: Floats, weights: Floats) -> None:
    """Write each sample's weight. Tied samples share theirs, so that their order has no effect."""
    order = worst_first[::-1]
    first = 0
    for end in range(1, len(order) + 1):
        if end == len(order) or fitness[order[end]] != fitness[order[first]]:
            for rank in range(first, end):
                weights[order[rank]] = (sums[end] - sums[first]) / (end - first)
            first = end


@inline
def _path_factor(weights: Floats, stride: int) -> float:
    """The factor that makes the weighted sum of draws standard normal under a random ranking.

    For independent samples it is sqrt(mu_eff). Samples come in opposite pairs, which partly cancel.
    The step-size update corrects for that here; otherwise noisy fitness would shrink the step.
    """
    total = 1e-9
    for first in range(0, len(weights), stride):
        is_pair = stride == 2 and first + 1 < len(weights)
        opposite_weight = weights[first + 1] if is_pair else 0.0
        total += (weights[first] - opposite_weight) ** 2
    return 1 / math.sqrt(total)


@inline
def _normalise(gaussian: Gaussian) -> float:
    """Scale the variances to a mean of one, and return the factor on the step that undoes it."""
    covariance = gaussian.covariance
    n = len(gaussian.mean)
    trace = 0.0
    for index in range(n):
        row = covariance[index % len(covariance)]
        # This bounds the condition number. Rounding would otherwise break the factorisation.
        row[index] *= 1 + 1e-12
        trace += row[index]
    for index in range(len(covariance)):
        scale(covariance[index], n / trace)
    scale(gaussian.covariance_path, math.sqrt(n / trace))
    return math.sqrt(trace / n)


@kernel
def _adapt(
    gaussian: Gaussian,
    samples: Sample,
    fitness: Floats,
    worst_first: Ints,
    rates: Rates,
    scratch: Floats,
) -> float:
    """Update the arrays of `gaussian` in place, and return its next step."""
    mean, step, covariance, step_path, covariance_path = gaussian
    n = len(mean)
    positive, negative = scratch[0], scratch[1]
    _weights_by_rank(fitness, worst_first, rates.positive_sums, positive)
    _weights_by_rank(fitness, worst_first, rates.negative_sums, negative)
    path_factor = _path_factor(positive, rates.stride)

    # The mean and the step size.
    c_sigma = rates.step_path
    gain = math.sqrt(c_sigma * (2 - c_sigma))
    scale(step_path, 1 - c_sigma)
    for candidate, weight in enumerate(positive):
        signed_weight = weight + rates.negative_in_mean * negative[candidate]
        add_scaled(mean, rates.mean * step * signed_weight, samples.moves[candidate])  # (42)
        add_scaled(step_path, gain * path_factor * weight, samples.draws[candidate])  # (43)
    path_length = math.sqrt(squared_length(step_path)) / rates.expected_norm
    step *= exp(min(1.0, c_sigma / rates.damping * (path_length - 1)))  # (44)

    # The covariance. Its path takes nothing in while the step is growing fast (h_sigma is 0).
    c_c = rates.covariance_path
    if path_length < 1.4 + 2 / (n + 1):
        gain = math.sqrt(c_c * (2 - c_c))
        withheld = 0.0
    else:
        gain = 0.0
        withheld = c_c * (2 - c_c)
    decay = rates.rank_one * (1 - withheld) + rates.rank_mu * (1 + rates.negative_sums[-1])
    scale(covariance_path, 1 - c_c)
    for index in range(len(covariance)):
        scale(covariance[index], 1 - decay)
    for candidate, weight in enumerate(positive):
        draw, move = samples.draws[candidate], samples.moves[candidate]
        add_scaled(covariance_path, gain * path_factor * weight, move)  # (45)
        negative_weight = negative[candidate] * n / (squared_length(draw) + 1e-12)  # (46)
        add_outer_product(covariance, rates.rank_mu * (weight + negative_weight), move)  # (47)
    add_outer_product(covariance, rates.rank_one, covariance_path)
    return step * _normalise(gaussian)

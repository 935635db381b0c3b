"""Covariance matrix adaptation: how a Gaussian learns from the ranking of its samples.

Equation numbers are those of Hansen, "The CMA Evolution Strategy: A Tutorial" (2016).
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from neat_gym._internal.arrays import Floats, Ints
from neat_gym._internal.jit import inline, kernel
from neat_gym._internal.maths import exp
from neat_gym.evolution.adaptive.gaussian import Gaussian, Sample, add_scaled, scale, stride_for

PARENT_SHARE = 1 / 3
"""Below the usual half, which would outvote a rare good genome on a plateau."""
PLATEAU_WIDENING = 1.2


class Rates(NamedTuple):
    good: Floats
    bad: Floats
    """Running sums from the best rank on: of the positive weights, and of the negative ones."""
    step_path: float
    damping: float
    covariance_path: float
    rank_one: float
    rank_mu: float
    expected_norm: float
    stride: int


@functools.lru_cache(256)
def _rates(n: int, count: int, diagonal: bool, stride: int) -> Rates:
    ranks = np.array([math.log(rank) for rank in range(1, count + 1)])
    weights = math.log(max(1.5, PARENT_SHARE * (count + 1))) - ranks  # (49)
    good, bad = weights.clip(min=0), weights.clip(max=0)
    effective, bad_effective = (float(w.sum() ** 2 / (w * w).sum()) for w in (good, bad))
    speed_up = (n + 2) / 3 if diagonal else 1.0  # Ros and Hansen 2008
    rank_one = min(0.5, speed_up * 2 / ((n + 1.3) ** 2 + effective))  # (57)
    rank_mu = 2 * (effective - 1.75 + 1 / effective) / ((n + 2) ** 2 + effective)  # (58)
    rank_mu = min(0.9 - rank_one, speed_up * rank_mu)
    bad_total = min(  # (50 to 53); the last keeps the covariance positive definite
        1 + rank_one / rank_mu,
        1 + 2 * bad_effective / (effective + 2),
        0.9 * (1 - rank_one - rank_mu) / (n * rank_mu),
    )
    step_path = (effective + 2) / (n + effective + 5)  # (55)
    return Rates(
        good=np.append(0.0, good / good.sum()).cumsum(),
        bad=np.append(0.0, -bad_total * bad / bad.sum()).cumsum(),
        step_path=step_path,
        damping=1 + 2 * max(0.0, math.sqrt((effective - 1) / (n + 1)) - 1) + step_path,
        covariance_path=(4 + effective / n) / (n + 4 + 2 * effective / n),  # (56)
        rank_one=rank_one,
        rank_mu=rank_mu,
        expected_norm=math.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n)),
        stride=stride,
    )


def updated(gaussian: Gaussian, tried: Sample, fitness: Floats) -> Gaussian:
    (count, n), worst_first = tried.draws.shape, fitness.argsort()
    if fitness[worst_first[0]] == fitness[worst_first[-1]]:  # a plateau: look further afield
        return gaussian._replace(step=gaussian.step * PLATEAU_WIDENING)
    mean, step, covariance, step_path, path = gaussian
    new = Gaussian(mean.copy(), step, covariance.copy(), step_path.copy(), path.copy())
    rates, weights = _rates(n, count, len(covariance) == 1, stride_for(count)), np.empty((2, count))
    step = _adapt(new, tried, fitness, worst_first, rates, weights)
    return Gaussian(new.mean, step, *new[2:])


@inline
def _squared_length(values: Floats) -> float:
    total = 0.0
    for value in values:
        total += value * value
    return total


@inline
def _weigh(fitness: Floats, worst_first: Ints, totals: Floats, weights: Floats) -> None:
    """Each candidate's weight. Ties share theirs, so the order asked in decides nothing."""
    order, first = worst_first[::-1], 0
    for end in range(1, len(order) + 1):
        if end == len(order) or fitness[order[end]] != fitness[order[first]]:
            for rank in range(first, end):
                weights[order[rank]] = (totals[end] - totals[first]) / (end - first)
            first = end


@inline
def _reach(good: Floats, stride: int) -> float:
    """What makes the weighted draws standard normal when the ranking is random.

    The two of a pair partly cancel. Ignoring that would shrink the step wherever there is noise.
    """
    total = 1e-9
    for first in range(0, len(good), stride):
        opposed = stride == 2 and first + 1 < len(good)
        total += (good[first] - (good[first + 1] if opposed else 0.0)) ** 2
    return 1 / math.sqrt(total)


@inline
def _stretch(covariance: Floats, weight: float, move: Floats) -> None:
    for index in range(len(move)):
        if len(covariance) == 1:
            covariance[0, index] += weight * move[index] * move[index]
        else:
            add_scaled(covariance[index], weight * move[index], move)


@inline
def _normalise(gaussian: Gaussian) -> float:
    """Make the variances average one, and return the factor that the step must take on."""
    covariance, n, total = gaussian.covariance, len(gaussian.mean), 0.0
    for index in range(n):
        row = covariance[index % len(covariance)]
        row[index] *= 1 + 1e-12  # bounds the condition number, or rounding would end the factoring
        total += row[index]
    for index in range(len(covariance)):
        scale(covariance[index], n / total)
    scale(gaussian.covariance_path, math.sqrt(n / total))
    return math.sqrt(total / n)


@kernel
def _adapt(
    gaussian: Gaussian,
    tried: Sample,
    fitness: Floats,
    worst_first: Ints,
    rates: Rates,
    weights: Floats,
) -> float:
    """Update the arrays of `gaussian` in place, and return its next step."""
    mean, step, covariance, step_path, path = gaussian
    good, bad, n = weights[0], weights[1], len(mean)
    _weigh(fitness, worst_first, rates.good, good)
    _weigh(fitness, worst_first, rates.bad, bad)
    reach = _reach(good, rates.stride)

    c = rates.step_path
    scale(step_path, 1 - c)
    for candidate, weight in enumerate(good):
        add_scaled(mean, step * weight, tried.moves[candidate])  # (42)
        add_scaled(
            step_path, math.sqrt(c * (2 - c)) * reach * weight, tried.draws[candidate]
        )  # (43)
    length = math.sqrt(_squared_length(step_path)) / rates.expected_norm
    step *= exp(min(1.0, c / rates.damping * (length - 1)))  # (44)

    c, steady = rates.covariance_path, length < 1.4 + 2 / (n + 1)
    gain, withheld = (math.sqrt(c * (2 - c)), 0.0) if steady else (0.0, c * (2 - c))
    lost = rates.rank_one * (1 - withheld) + rates.rank_mu * (1 + rates.bad[-1])
    scale(path, 1 - c)
    for index in range(len(covariance)):
        scale(covariance[index], 1 - lost)
    for candidate, weight in enumerate(good):
        draw, move = tried.draws[candidate], tried.moves[candidate]
        add_scaled(path, gain * reach * weight, move)  # (45)
        against = bad[candidate] * n / (_squared_length(draw) + 1e-12)  # (46)
        _stretch(covariance, rates.rank_mu * (weight + against), move)  # (47)
    _stretch(covariance, rates.rank_one, path)
    return step * _normalise(gaussian)

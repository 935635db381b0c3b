"""Covariance matrix adaptation that can change its dimensions and be resumed exactly.

Equation numbers are those of Hansen, "The CMA Evolution Strategy: A Tutorial" (2016).
"""

import contextlib
import functools
import math
from typing import Any, NamedTuple

import numpy as np
import threadpoolctl
from numpy.random import Generator

from neat_gym.arrays import Floats, Ints

MOST_FULL_DIMENSIONS = 200
"""Above this only the diagonal is learned: a full matrix is slow to learn and to factor."""
TOO_SMALL_FOR_THREADS = 400
FEWEST_MIRRORED = 4
PARENT_SHARE = 1 / 3
"""Below the usual half, which would outvote a rare good genome on a plateau."""
PLATEAU_WIDENING = 1.2


class Gaussian(NamedTuple):
    """N(mean, step^2 covariance). A 1-D covariance is a diagonal."""

    mean: Floats
    step: float
    covariance: Floats
    step_path: Floats
    covariance_path: Floats

    @staticmethod
    def around(mean: Floats, variances: Floats) -> "Gaussian":
        covariance = np.diag(variances) if len(mean) <= MOST_FULL_DIMENSIONS else variances
        return Gaussian(mean, 1.0, covariance, np.zeros(len(mean)), np.zeros(len(mean)))

    @property
    def diagonal(self) -> Floats:
        return self.covariance if self.covariance.ndim == 1 else self.covariance.diagonal()

    @property
    def deviation(self) -> float:
        """The root mean square over the dimensions."""
        return self.step * math.sqrt(self.diagonal.sum() / len(self.mean))

    def resized(self, deviation: float) -> "Gaussian":
        """The same shape at another size, which the step alone carries, so neither drifts."""
        unit = self.deviation / self.step
        return Gaussian(
            self.mean,
            deviation,
            self.covariance / unit**2,
            self.step_path,
            self.covariance_path / unit,
        )

    def plus(self, other: "Gaussian", places: Ints) -> "Gaussian":
        """With the covariance of `other` added, whose dimensions are this one's `places`."""
        covariance, scale = self.covariance.copy(), (other.step / self.step) ** 2
        if covariance.ndim == 2:
            covariance[np.ix_(places, places)] += scale * other.covariance
        else:
            covariance[places] += scale * other.diagonal
        return self._replace(covariance=covariance)


@functools.cache
def _blas() -> Any:
    return threadpoolctl.ThreadpoolController().select(user_api="blas")


def _on_one_thread(count: int, n: int) -> contextlib.AbstractContextManager[Any]:
    """BLAS rounds differently on more threads, so a seed's result would depend on the machine."""
    return (
        _blas().limit(limits=1)
        if n * max(n, count) > TOO_SMALL_FOR_THREADS
        else contextlib.nullcontext()
    )


class Sample(NamedTuple):
    """One row a candidate: the standard normal draws, and those shaped by the covariance."""

    draws: Floats
    moves: Floats


def sample(gaussian: Gaussian, count: int, rng: Generator) -> Sample:
    """A candidate is `mean + step * move` (38 to 40)."""
    draws = rng.standard_normal((count, len(gaussian.mean)))
    if count >= FEWEST_MIRRORED:  # opposite pairs cancel much of the sampling noise
        draws[1::2] = -draws[: count - 1 : 2]
    if gaussian.covariance.ndim == 1:
        return Sample(draws, draws * np.sqrt(gaussian.covariance))
    with _on_one_thread(*draws.shape):
        return Sample(draws, draws @ np.linalg.cholesky(gaussian.covariance).T)


class Rates(NamedTuple):
    totals: Floats
    """Running sums, from the best rank on, of the positive weights and of the negative ones."""
    step_path: float
    damping: float
    covariance_path: float
    rank_one: float
    rank_mu: float
    expected_norm: float


@functools.lru_cache(256)
def _rates(n: int, count: int, diagonal: bool) -> Rates:
    weights = math.log(max(1.5, PARENT_SHARE * (count + 1))) - np.log(
        np.arange(1, count + 1)
    )  # (49)
    good, bad = weights.clip(min=0), weights.clip(max=0)
    effective, bad_effective = (float(w.sum() ** 2 / (w @ w)) for w in (good, bad))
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
        totals=np.pad([good / good.sum(), -bad_total * bad / bad.sum()], ((0, 0), (1, 0))).cumsum(
            axis=1
        ),
        step_path=step_path,
        damping=1 + 2 * max(0.0, math.sqrt((effective - 1) / (n + 1)) - 1) + step_path,
        covariance_path=(4 + effective / n) / (n + 4 + 2 * effective / n),  # (56)
        rank_one=rank_one,
        rank_mu=rank_mu,
        expected_norm=math.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n)),
    )


def _by_rank(totals: Floats, fitness: Floats) -> Floats:
    """Each candidate's weights. Ties share theirs, so the order asked in decides nothing."""
    ordered = np.sort(-fitness)
    first, end = ordered.searchsorted(-fitness), ordered.searchsorted(-fitness, "right")
    return np.asarray((totals[:, end] - totals[:, first]) / (end - first))


def updated(gaussian: Gaussian, tried: Sample, fitness: Floats) -> Gaussian:
    if fitness.min() == fitness.max():  # a plateau: look further afield
        return gaussian._replace(step=gaussian.step * PLATEAU_WIDENING)
    with _on_one_thread(*tried.draws.shape):
        return _adapted(gaussian, tried, fitness)


def _adapted(gaussian: Gaussian, tried: Sample, fitness: Floats) -> Gaussian:
    (count, n), diagonal = tried.draws.shape, gaussian.covariance.ndim == 1
    rates = _rates(n, count, diagonal)
    good, bad = _by_rank(rates.totals, fitness)
    move, reach = good @ tried.moves, 1 / math.sqrt(good @ good)  # (41)

    c = rates.step_path
    step_path = (1 - c) * gaussian.step_path + math.sqrt(c * (2 - c)) * reach * (
        good @ tried.draws
    )  # (43)
    length = math.sqrt(step_path @ step_path) / rates.expected_norm
    step = gaussian.step * math.exp(min(1.0, c / rates.damping * (length - 1)))  # (44)

    c, steady = rates.covariance_path, length < 1.4 + 2 / (n + 1)
    path = (1 - c) * gaussian.covariance_path + steady * math.sqrt(
        c * (2 - c)
    ) * reach * move  # (45)
    kept = (
        1
        - rates.rank_one * (1 - (not steady) * c * (2 - c))
        - rates.rank_mu * (1 + rates.totals[1, -1])
    )
    weights = good + bad * n / ((tried.draws**2).sum(axis=1) + 1e-12)  # (46)
    if diagonal:
        learned = rates.rank_one * path**2 + rates.rank_mu * (weights @ tried.moves**2)
    else:
        learned = (
            rates.rank_one * path[:, None] * path
            + (rates.rank_mu * weights * tried.moves.T) @ tried.moves
        )
    covariance = kept * gaussian.covariance + learned  # (47)
    if not diagonal:  # bounds the condition number, or rounding would end the factoring
        covariance.flat[:: n + 1] *= 1 + 1e-12
    return Gaussian(gaussian.mean + gaussian.step * move, step, covariance, step_path, path)

"""A distribution over a species' weights, which can gain dimensions and be resumed exactly.

The linear algebra is written out, because BLAS rounds differently on other processors and on
more threads.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from neat_gym._internal.arrays import Floats, Ints, shaped
from neat_gym._internal.jit import inline, kernel

MOST_FULL_DIMENSIONS = 200
"""Above this only the diagonal is learned: a full matrix is slow to learn and to factor."""
FEWEST_MIRRORED = 4


class Gaussian(NamedTuple):
    """N(mean, step^2 covariance). A covariance of one row is a diagonal.

    The variances average one, so that the step alone carries the size and neither can drift.
    """

    mean: Floats
    step: float
    covariance: Floats
    step_path: Floats
    covariance_path: Floats

    @staticmethod
    def around(mean: Floats, variances: Floats) -> "Gaussian":
        size, n = float(variances.mean()), len(mean)
        covariance = np.diag(variances) if n <= MOST_FULL_DIMENSIONS else variances[None]
        return Gaussian(mean, math.sqrt(size), covariance / size, np.zeros(n), np.zeros(n))

    def plus(self, other: "Gaussian", places: Ints) -> "Gaussian":
        """With the covariance of `other` added, whose dimensions are this one's `places`."""
        covariance, added = self.step**2 * self.covariance, other.step**2 * other.covariance
        if len(covariance) > 1:
            covariance[np.ix_(places, places)] += added
        else:
            covariance[0, places] += added.diagonal() if len(added) > 1 else added[0]
        size = self.step**2 + other.step**2 * len(places) / len(self.mean)
        return self._replace(step=math.sqrt(size), covariance=covariance / size)


def restore_gaussian(parts: Sequence[Any], n: int) -> Gaussian:
    """One of `n` dimensions from a file, checked: kernels trust the shapes."""
    mean, step, covariance, *paths = parts
    shape = (n if n <= MOST_FULL_DIMENSIONS else 1, n)
    return Gaussian(
        shaped(mean, n),
        float(step),
        shaped(covariance, *shape),
        *(shaped(path, n) for path in paths),
    )


class Sample(NamedTuple):
    """One row a candidate: the standard normal draws, and those shaped by the covariance."""

    draws: Floats
    moves: Floats


def stride_for(count: int) -> int:
    """Candidates come in opposite pairs, which cancels much of the sampling noise."""
    return 2 if count >= FEWEST_MIRRORED else 1


def sample(gaussian: Gaussian, count: int, rng: Generator) -> Sample:
    """A candidate is `mean + step * move`."""
    shape, stride = (count, len(gaussian.mean)), stride_for(count)
    tried = Sample(np.empty(shape), np.zeros(shape))
    tried.draws[::stride] = rng.standard_normal(tried.draws[::stride].shape)
    _shape(tried, gaussian.covariance.copy(), stride)
    return tried


@inline
def add_scaled(into: Floats, factor: float, values: Floats) -> None:
    for index in range(len(into)):
        into[index] += factor * values[index]


@inline
def scale(values: Floats, factor: float) -> None:
    for index in range(len(values)):
        values[index] *= factor


@inline
def _factor(matrix: Floats) -> None:
    """Cholesky's method, in place. The root is the upper triangle, or a diagonal's one row."""
    if len(matrix) == 1:
        for index in range(matrix.shape[1]):
            matrix[0, index] = math.sqrt(matrix[0, index])
        return
    for pivot in range(len(matrix)):
        row = matrix[pivot]
        scale(row[pivot:], 1 / math.sqrt(row[pivot]) if row[pivot] > 0 else 0.0)
        for below in range(pivot + 1, len(matrix)):
            add_scaled(matrix[below][below:], -row[below], row[below:])


@kernel
def _shape(tried: Sample, root: Floats, stride: int) -> None:
    """Fill in `tried` from every `stride`-th draw. `root` comes in as the covariance."""
    _factor(root)
    for candidate in range(len(tried.draws)):
        draw, move = tried.draws[candidate], tried.moves[candidate]
        for index in range(len(draw)):
            if candidate % stride:
                draw[index] = -tried.draws[candidate - 1, index]
                move[index] = -tried.moves[candidate - 1, index]
            elif len(root) == 1:
                move[index] = draw[index] * root[0, index]
            else:
                add_scaled(move[index:], draw[index], root[index][index:])

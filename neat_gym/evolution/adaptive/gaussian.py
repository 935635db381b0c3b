"""A distribution over a species' weights, which can gain dimensions and be resumed exactly.

The linear algebra is written out, because BLAS rounds differently depending on the processor and
the number of threads.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neat_gym._internal.arrays import Floats, Ints, shaped
from neat_gym._internal.jit import inline, kernel
from neat_gym._internal.storage import State

MAX_FULL_DIMENSIONS = 200
"""Above this only the diagonal is learned: a full matrix is slow to learn and to factor."""
MIN_MIRRORED = 4
"""From this many samples on, they are drawn in opposite pairs."""


class Gaussian(NamedTuple):
    """The distribution N(mean, step^2 covariance), with the evolution paths of CMA-ES.

    Each species of the adaptive search samples its weights from one, and `cma` updates it.
    """

    mean: Floats
    step: float
    covariance: Floats
    """A full matrix, or one row that holds the diagonal. The variances are kept at a mean of one,
    or the step and the covariance could drift in opposite directions."""
    step_path: Floats
    covariance_path: Floats

    @staticmethod
    def around(mean: Floats, variances: Floats) -> Gaussian:
        """A Gaussian whose dimensions are independent."""
        n = len(mean)
        mean_variance = float(variances.mean())
        covariance = np.diag(variances) if n <= MAX_FULL_DIMENSIONS else variances[None]
        return Gaussian(
            mean, math.sqrt(mean_variance), covariance / mean_variance, np.zeros(n), np.zeros(n)
        )

    def plus(self, other: Gaussian, places: Ints) -> Gaussian:
        """This Gaussian with the covariance of `other` added to it.

        Dimension `i` of `other` is dimension `places[i]` of this one.
        """
        covariance = self.step**2 * self.covariance
        added = other.step**2 * other.covariance
        if len(covariance) > 1:
            covariance[np.ix_(places, places)] += added
        else:
            covariance[0, places] += added.diagonal() if len(added) > 1 else added[0]
        mean_variance = self.step**2 + other.step**2 * len(places) / len(self.mean)
        return self._replace(step=math.sqrt(mean_variance), covariance=covariance / mean_variance)


def restore_gaussian(state: State, n: int) -> Gaussian:
    """A Gaussian of `n` dimensions from a file, checked because kernels trust the shapes."""
    n_rows = n if n <= MAX_FULL_DIMENSIONS else 1
    return Gaussian(
        mean=shaped(state["mean"], n),
        step=float(state["step"]),
        covariance=shaped(state["covariance"], n_rows, n),
        step_path=shaped(state["step_path"], n),
        covariance_path=shaped(state["covariance_path"], n),
    )


class Sample(NamedTuple):
    """One generation's samples from a Gaussian, with a row for each candidate.

    The adaptive search makes genomes from them, and `cma` learns from them once they are ranked.
    """

    draws: Floats
    """Standard normal numbers: z in the CMA-ES literature."""
    moves: Floats
    """The draws, transformed to have the covariance: y in the literature."""


def restore_sample(state: State, gaussian: Gaussian) -> Sample:
    """Samples of `gaussian` from a file, checked because kernels trust the shapes."""
    shape = (len(state["draws"]), len(gaussian.mean))
    return Sample(shaped(state["draws"], *shape), shaped(state["moves"], *shape))


def stride_for(count: int) -> int:
    """2 if candidates come in opposite pairs, which cancels much sampling noise, or else 1."""
    return 2 if count >= MIN_MIRRORED else 1


def sample(gaussian: Gaussian, count: int, rng: Generator) -> Sample:
    """Draw `count` candidates. The weights of each are `mean + step * move`."""
    shape = (count, len(gaussian.mean))
    stride = stride_for(count)
    samples = Sample(np.empty(shape), np.zeros(shape))
    samples.draws[::stride] = rng.standard_normal(samples.draws[::stride].shape)
    _fill_samples(samples, gaussian.covariance.copy(), stride)
    return samples


@inline
def add_scaled(into: Floats, factor: float, values: Floats) -> None:
    for index in range(len(into)):
        into[index] += factor * values[index]


@inline
def scale(values: Floats, factor: float) -> None:
    for index in range(len(values)):
        values[index] *= factor


@inline
def add_outer_product(covariance: Floats, weight: float, move: Floats) -> None:
    """`covariance` is a full matrix, or one row that holds the diagonal."""
    for index in range(len(move)):
        if len(covariance) == 1:
            covariance[0, index] += weight * move[index] * move[index]
        else:
            add_scaled(covariance[index], weight * move[index], move)


@inline
def cholesky(matrix: Floats) -> None:
    """Cholesky factorisation, in place. It writes the upper triangle, or a diagonal's one row."""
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
def _fill_samples(samples: Sample, root: Floats, stride: int) -> None:
    """Compute the moves, and mirror every other candidate if `stride` is 2.

    `root` comes in as a copy of the covariance, and is overwritten with its square root.
    """
    cholesky(root)
    for candidate in range(len(samples.draws)):
        draw, move = samples.draws[candidate], samples.moves[candidate]
        for index in range(len(draw)):
            if candidate % stride:
                draw[index] = -samples.draws[candidate - 1, index]
                move[index] = -samples.moves[candidate - 1, index]
            elif len(root) == 1:
                move[index] = draw[index] * root[0, index]
            else:
                add_scaled(move[index:], draw[index], root[index][index:])

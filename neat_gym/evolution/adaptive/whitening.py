"""Searching as if the inputs were centred, of a like size and uncorrelated.

A species' Gaussian is over the weights that such inputs would have. They are converted to weights
for the real inputs when a genome is made, so every genome is a plain network that needs no more.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np

from neat_gym._internal.arrays import Floats, Ints, shaped
from neat_gym._internal.jit import kernel
from neat_gym._internal.storage import State
from neat_gym.evolution.adaptive.gaussian import add_outer_product, cholesky
from neat_gym.evolution.adaptive.structure import NO_BIAS, Structure
from neat_gym.evolution.search import FAR_FROM_ZERO, INPUT_SIZE, usable_rows

MAX_FACTOR = 5.0
"""The most that an input is magnified. The trainer has already brought it to a moderate size."""
KEPT_CORRELATION = 0.9
"""With all of it, the difference of two inputs that move together would be magnified for ever."""
MAX_CORRELATED_INPUTS = 128
"""Above this, inputs are only centred and scaled."""


@dataclass(frozen=True)
class Whitening:
    """The moments of the inputs that a species has seen, and the weights that follow from them.

    A species that has one replaces it whenever it is shown more inputs.
    """

    steps: float
    """How many steps the moments stand for. If it is infinite, they are final."""
    mean: Floats
    covariance: Floats
    """A full matrix, or one row that holds the diagonal."""
    fourth_moment: Floats

    @staticmethod
    def blank(n_inputs: int) -> Whitening:
        """One that changes no weight until it is shown inputs."""
        n_rows = n_inputs if n_inputs <= MAX_CORRELATED_INPUTS else 1
        zeros = np.zeros(n_inputs)
        return Whitening(0.0, zeros, np.zeros((n_rows, n_inputs)), zeros)

    @staticmethod
    def centred_on(centre: Floats) -> Whitening:
        """One that only subtracts `centre`, whatever it is shown."""
        blank = Whitening.blank(len(centre))
        return Whitening(math.inf, centre, blank.covariance, blank.fourth_moment)

    def updated(self, inputs: Floats, steps: float) -> Whitening:
        """With the rows of `inputs`, which are a sample of this many steps."""
        total = self.steps + steps
        share = steps / total
        shift = share * (inputs.sum(axis=0) / len(inputs) - self.mean)
        mean = self.mean + shift

        # The old moments move to the new mean, as those of a symmetric distribution would.
        old_fourth = self.fourth_moment + shift**2 * (6 * self._variances + shift**2)
        covariance = self.covariance.copy()
        _add_outer_products(covariance, shift[None], 1.0)
        covariance *= 1 - share
        deviations = inputs - mean
        _add_outer_products(covariance, deviations, share / len(inputs))
        new_fourth = np.square(deviations**2).sum(axis=0) / len(inputs)
        fourth_moment = (1 - share) * old_fourth + share * new_fourth
        return Whitening(total, mean, covariance, fourth_moment)

    def convert(self, weights: Floats, structure: Structure) -> None:
        """Turn each row of weights for whitened inputs into weights for the real ones, in place."""
        if not self.steps:
            return
        scratch = np.empty(len(self.mean))
        _convert(weights, structure.input_links, self._root, self._factors, self.mean, scratch)

    @property
    def _variances(self) -> Floats:
        return self.covariance.diagonal() if len(self.covariance) > 1 else self.covariance[0]

    @functools.cached_property
    def _factors(self) -> Floats:
        """What each input is multiplied by. One that has never varied keeps its size."""
        has_varied = self._variances > 1e-18
        variances = np.where(has_varied, self._variances, INPUT_SIZE**2)
        # An input that is seldom far from its mean, such as a contact force, is sized by its peaks.
        # For a normal distribution the two measures agree.
        sizes = np.sqrt(np.maximum(variances, self.fourth_moment / (3 * variances)))
        return np.asarray(np.minimum(INPUT_SIZE / sizes, MAX_FACTOR))

    @functools.cached_property
    def _root(self) -> Floats:
        """The Cholesky factor of the scaled inputs' correlations. It has no rows if unknown."""
        if len(self.covariance) == 1:
            return np.empty((0, len(self.mean)))
        factors = self._factors / INPUT_SIZE
        root: Floats = KEPT_CORRELATION * self.covariance * factors * factors[:, None]
        np.fill_diagonal(root, 1.0)
        _factorise(root)
        return root

    def state(self) -> State:
        return {field: getattr(self, field) for field in self.__dataclass_fields__}

    @staticmethod
    def from_state(state: State, n_inputs: int) -> Whitening:
        """The shapes are checked, because kernels trust them."""
        shape = Whitening.blank(n_inputs).covariance.shape
        return Whitening(
            steps=float(state["steps"]),
            mean=shaped(state["mean"], n_inputs),
            covariance=shaped(state["covariance"], *shape),
            fourth_moment=shaped(state["fourth_moment"], n_inputs),
        )


def is_off_centre(inputs: Floats | None) -> bool:
    """Whether some input varies, but only around a value far from zero."""
    if inputs is None:
        return False
    rows = usable_rows(inputs)
    if not len(rows):
        return False
    deviations = rows.std(axis=0)
    is_far = np.abs(rows.mean(axis=0)) > FAR_FROM_ZERO * deviations
    return bool((is_far & (deviations > 1e-9)).any())


_factorise = kernel(cholesky)


@kernel
def _add_outer_products(covariance: Floats, rows: Floats, weight: float) -> None:
    for row in range(len(rows)):
        add_outer_product(covariance, weight, rows[row])


@kernel
def _convert(
    weights: Floats, input_links: Ints, root: Floats, factors: Floats, mean: Floats, own: Floats
) -> None:
    """`own` is scratch space for one node's weights from the inputs."""
    n_inputs = len(mean)
    for candidate in range(len(weights)):
        for node in range(len(input_links)):
            links = input_links[node]
            for index in range(n_inputs):
                own[index] = weights[candidate, links[index]]
            for index in range(len(root) - 1, -1, -1):  # solve root @ x = own
                for later in range(index + 1, n_inputs):
                    own[index] -= root[index, later] * own[later]
                own[index] /= root[index, index]
            offset = 0.0
            for index in range(n_inputs):
                weight = own[index] * factors[index]
                weights[candidate, links[index]] = weight
                offset += weight * mean[index]
            if links[n_inputs] != NO_BIAS:
                weights[candidate, links[n_inputs]] -= offset

"""How a new species of the adaptive search begins: its Gaussian, its size and its id."""

import math

import numpy as np
from numpy.random import Generator

from neat_gym._internal.arrays import Records
from neat_gym._internal.storage import State
from neat_gym.evolution.adaptive.gaussian import Gaussian
from neat_gym.evolution.adaptive.growth import Grower
from neat_gym.evolution.adaptive.species import SpeciesState
from neat_gym.evolution.search import MAX_FIRST_SIZE
from neat_gym.genome.genes import NODE

SIZE_GROWTH = 1.2
"""Each restart makes new species larger by this factor, to cope with noise and local optima."""
MAX_SIZE_GROWTH = 8.0
INHERITED_DEVIATION = 0.25
"""The deviation added to each weight that comes from a parent, as a share of a typical weight."""
ANCESTOR_DEVIATION = 0.15
"""The same for the weights of a genome that the user gave as `start_from`."""
STEP_SCALE_DECAY = 6
"""The typical `step_scale` of an inheriting species falls by a factor of e in this many species."""
MIN_STEP_SCALE = 1e-4


class Founder:
    """Makes new species from given structures, and counts them.

    `AdaptiveSearch` calls it. A `size` of None lets the founder choose the number of genomes.
    """

    def __init__(self, grower: Grower, rng: Generator) -> None:
        self.grower = grower
        self.rng = rng
        self.n_founded = 0
        self.restarts = 0
        """How often a fresh start has followed a failure of growth. The search adds to it."""

    def fresh(self, genes: Records, size: int | None, born: int) -> SpeciesState:
        """A species that inherits no weights.

        Weights into outputs start at zero. Those into hidden nodes start at random, because at
        zero the hidden nodes would all be alike, and useless.
        """
        scales = self.grower.weight_scales(genes)
        into_hidden = genes["target"][genes["kind"] != NODE] > self.grower.outputs[-1]
        mean = into_hidden * scales * self.rng.standard_normal(len(scales))
        gaussian = Gaussian.around(mean, scales**2)
        return self._found(genes, gaussian, size, born, step_scale=1.0, inherited=False)

    def from_ancestor(self, genes: Records, size: int | None, born: int) -> SpeciesState:
        """A species around the weights in `genes`, a genome that the user gave."""
        mean = genes["weight"][genes["kind"] != NODE]
        variances = self.grower.weight_scales(genes) ** 2
        gaussian = Gaussian.around(mean, ANCESTOR_DEVIATION**2 * variances)
        return self._found(genes, gaussian, size, born, step_scale=1.0, inherited=True)

    def from_parent(
        self, genes: Records, parent: SpeciesState, size: int | None, born: int
    ) -> SpeciesState:
        """A species around the weights in `genes`, which must have all of the parent's links.

        Those links, matched by innovation number, keep the covariance that the parent learned.
        """
        links = genes[genes["kind"] != NODE]
        parent_links = parent.genes["innovation"][parent.genes["kind"] != NODE]
        places = links["innovation"].searchsorted(parent_links)
        variances = self.grower.weight_scales(genes) ** 2
        variances[places] *= INHERITED_DEVIATION**2
        # Early species explore. The later a species comes, the more likely it is to fine-tune.
        step_scale = (1 - self.rng.random()) ** (self.n_founded / STEP_SCALE_DECAY)
        step_scale = max(step_scale, MIN_STEP_SCALE)
        gaussian = Gaussian.around(links["weight"].copy(), step_scale**2 * variances)
        gaussian = gaussian.plus(parent.gaussian, places)
        return self._found(genes, gaussian, size, born, step_scale=step_scale, inherited=True)

    def _found(
        self,
        genes: Records,
        gaussian: Gaussian,
        size: int | None,
        born: int,
        *,
        step_scale: float,
        inherited: bool,
    ) -> SpeciesState:
        species = SpeciesState(
            id=self.n_founded,
            born=born,
            genes=genes,
            gaussian=gaussian,
            size=self._size_for(len(gaussian.mean)) if size is None else size,
            weight_scale=math.sqrt(np.mean(self.grower.weight_scales(genes) ** 2)),
            step_scale=step_scale,
            inherited=inherited,
        )
        self.n_founded += 1
        return species

    def _size_for(self, n_weights: int) -> int:
        """CMA-ES's usual size, or a genome for each weight up to a limit; more after restarts."""
        base = max(4 + 3 * math.log(n_weights), min(n_weights, MAX_FIRST_SIZE))
        growths = min(self.restarts, math.log(MAX_SIZE_GROWTH, SIZE_GROWTH))
        return int(base * SIZE_GROWTH**growths)

    def state(self) -> State:
        return {"n_founded": self.n_founded, "restarts": self.restarts}

    def restore(self, state: State) -> None:
        self.n_founded = state["n_founded"]
        self.restarts = state["restarts"]

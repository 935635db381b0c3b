"""How a new species of the adaptive search begins: its Gaussian, its size and its id."""

import math

import numpy as np
from numpy.random import Generator

from neat_gym._internal.arrays import Bools, Floats, shaped
from neat_gym._internal.limits import MAX_STARTING_LINKS
from neat_gym._internal.storage import State
from neat_gym.config import Config
from neat_gym.evolution.adaptive.gaussian import Gaussian
from neat_gym.evolution.adaptive.shaping import FIRST_HORIZON, USUAL_SIZE
from neat_gym.evolution.adaptive.species import SpeciesState
from neat_gym.evolution.adaptive.structure import Structure
from neat_gym.evolution.adaptive.whitening import Whitening
from neat_gym.evolution.search import MAX_FIRST_SIZE

SIZE_GROWTH = 1.2
"""Each restart makes new species larger by this factor, to cope with noise and local optima."""
MAX_SIZE_GROWTH = 8.0

# Deviations are shares of a typical weight.
DEVIATION_WITH_HIDDEN_NODES = 0.4
"""Of a fresh species. One without hidden nodes starts at 1."""
ANCESTOR_DEVIATION = 0.15
"""Around a genome that the user gave, as `start_from` or through `mutate`."""
CENTRED_BIAS_DEVIATION = 0.2
"""Where inputs are centred on the start, a bias is only needed to correct that centre."""
MAX_NEW_DEVIATION = 0.5
"""Of the links that a child adds to its parent's."""
WIDENING = 3.0
"""Below that limit, a child searches this much more widely than its parent had come to. A line of
descent thus fine-tunes ever more, where the task rewards it."""
INHERITED_SHARE = 0.5
"""The deviation added to a parent's own links, as a share of that of the new ones."""

MAX_LEAK = 0.3
"""A memory node starts by losing up to this share of its value in a step."""
LATCH_LOOP = 2.5
"""A self-loop this strong drives a node to -1 or 1 by its first inputs, and holds it there."""


class Founder:
    """Makes new species from given structures, and counts them. `Succession` calls it."""

    def __init__(self, config: Config, rng: Generator) -> None:
        self._config = config
        self._rng = rng
        self.n_founded = 0
        self.restarts = 0
        """How often a structure has been started again. `Succession` adds to it."""
        self.centre: Floats | None = None
        """If set, fresh species centre their inputs on it, instead of whitening them."""

    def fresh(self, structure: Structure, born: int, is_shaped: bool = True) -> SpeciesState:
        """A species that inherits no weights."""
        mean = self._first_weights(structure, structure.into_hidden)
        deviations = structure.weight_scales.copy()
        if structure.n_hidden:
            deviations *= DEVIATION_WITH_HIDDEN_NODES
        whitening = None
        if self.centre is not None:
            whitening = Whitening.centred_on(self.centre)
            deviations[structure.from_bias] *= CENTRED_BIAS_DEVIATION
        elif structure.from_bias.any() and not structure.n_hidden:
            # Centring needs a bias. With hidden nodes, changing statistics would unsettle them.
            whitening = Whitening.blank(structure.n_inputs)
        gaussian = Gaussian.around(mean, deviations**2)
        return self._found(structure, born, gaussian, whitening, is_shaped)

    def around(self, structure: Structure, born: int) -> SpeciesState:
        """A species around the weights in the structure's genes, which the user gave."""
        variances = (ANCESTOR_DEVIATION * structure.weight_scales) ** 2
        gaussian = Gaussian.around(structure.links["weight"].copy(), variances)
        return self._found(structure, born, gaussian, None, is_shaped=False)

    def from_parent(self, structure: Structure, born: int, parent: SpeciesState) -> SpeciesState:
        """A species that acts as the parent's best guess does. It must have all the parent's links.

        Those links, matched by innovation number, keep the covariance that the parent learned.
        """
        inherited = parent.structure
        places = structure.links["innovation"].searchsorted(inherited.links["innovation"])
        into_new_nodes = ~np.isin(structure.links["target"], inherited.genes["innovation"])
        mean = self._first_weights(structure, into_new_nodes)
        mean[places] = parent.average

        parents_deviation = parent.gaussian.step / inherited.typical_weight
        deviations = min(WIDENING * parents_deviation, MAX_NEW_DEVIATION) * structure.weight_scales
        deviations[places] *= INHERITED_SHARE
        gaussian = Gaussian.around(mean, deviations**2).plus(parent.gaussian, places)
        return self._found(structure, born, gaussian, parent.whitening, is_shaped=False)

    def _first_weights(self, structure: Structure, into_new_nodes: Bools) -> Floats:
        """Zero, except into new hidden nodes. At zero those would all be alike, and useless."""
        draws = self._rng.standard_normal(structure.n_weights)
        weights: Floats = into_new_nodes * structure.weight_scales * draws
        loops = into_new_nodes & structure.hidden_loops
        if loops.any():
            weights[loops] = 1 - MAX_LEAK * self._rng.random(np.count_nonzero(loops))
            weights[loops & structure.latch_loops] = LATCH_LOOP
        return weights

    def _found(
        self,
        structure: Structure,
        born: int,
        gaussian: Gaussian,
        whitening: Whitening | None,
        is_shaped: bool,
    ) -> SpeciesState:
        species = SpeciesState(
            id=self.n_founded,
            born=born,
            structure=structure,
            size=self._size_for(structure),
            gaussian=gaussian,
            average=gaussian.mean,
            whitening=whitening,
            is_shaped=is_shaped,
            horizon=FIRST_HORIZON if is_shaped and not structure.is_small else math.inf,
        )
        self.n_founded += 1
        return species

    def _size_for(self, structure: Structure) -> int:
        """The user's size, or else one that suits the number of weights; more after restarts."""
        if self._config.population_size:
            return self._config.population_size
        n_weights = structure.n_weights
        usual_size = MAX_FIRST_SIZE if structure.is_small else USUAL_SIZE
        usual_for_cma = 4 + 3 * math.log(n_weights)
        for_many_weights = min(1.6 * math.sqrt(n_weights), MAX_FIRST_SIZE)
        base = max(usual_for_cma, min(n_weights, usual_size), for_many_weights)
        growths = min(self.restarts, math.log(MAX_SIZE_GROWTH, SIZE_GROWTH))
        size = min(base * SIZE_GROWTH**growths, max(base, MAX_STARTING_LINKS / n_weights))
        return 2 * int(size / 2)  # samples come in pairs

    def state(self) -> State:
        return {"n_founded": self.n_founded, "restarts": self.restarts, "centre": self.centre}

    def restore(self, state: State, n_inputs: int) -> None:
        self.n_founded = state["n_founded"]
        self.restarts = state["restarts"]
        self.centre = None if state["centre"] is None else shaped(state["centre"], n_inputs)

"""Which species is tried next, when one has stalled."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from neat_gym._internal.arrays import Records
from neat_gym._internal.limits import MAX_STARTING_LINKS
from neat_gym.config import Config
from neat_gym.evolution.adaptive.founding import Founder
from neat_gym.evolution.adaptive.growth import Grower
from neat_gym.evolution.adaptive.species import SpeciesState
from neat_gym.evolution.adaptive.structure import Structure
from neat_gym.evolution.operators import Operators
from neat_gym.genome.adoption import adopted, sound_genes
from neat_gym.genome.genes import NODE
from neat_gym.genome.genome import Genome

NEW_NODES = 6
NEW_NODES_UNDER_NOISE = 8
"""Under noise it takes long to see that an attempt has failed, so each one reaches further."""
FEW_WEIGHTS = 32
"""A network with no more than these and no hidden nodes has little to pass on."""
Growth = Callable[[Records], Records]


class Situation(NamedTuple):
    """What the choice of the next species depends on."""

    leader: SpeciesState
    """The best species so far."""
    generation: int


class Succession:
    """Tries each way of getting further in turn, the cheapest first, and then begins again.

    `AdaptiveSearch` calls it. Each way is a method, which returns None if it does not apply.
    """

    def __init__(
        self,
        config: Config,
        first: Structure,
        grower: Grower,
        founder: Founder,
        operators: Operators,
    ) -> None:
        self._operators = operators
        self._ways = WAYS if operators.mutate is None else WAYS_WITH_MUTATE
        self._config = config
        self._grower = grower
        self._founder = founder
        self.first = first
        """The structure that the run began with."""
        self.turn = 0

    def next_species(self, situation: Situation) -> SpeciesState:
        while True:
            way = self._ways[self.turn % len(self._ways)]
            self.turn += 1
            species = way(self, situation)
            if species is not None:
                return species

    def add_delayed_links(self, situation: Situation) -> SpeciesState | None:
        if not self._config.recurrent:
            return None
        return self._child(situation, self._grower.with_delayed_links)

    def add_nodes(self, situation: Situation) -> SpeciesState:
        """If there can be no more nodes, the child just goes on with the leader's weights."""
        leader = situation.leader
        structure = self._grown(leader, self._more_nodes(situation)) or leader.structure
        return self._founder.from_parent(structure, situation.generation, leader)

    def begin_with_nodes(self, situation: Situation) -> SpeciesState | None:
        return self._child_or_fresh(situation, self._more_nodes(situation))

    def begin_with_memory_nodes(self, situation: Situation) -> SpeciesState | None:
        if not self._config.recurrent:
            return None
        return self._child_or_fresh(situation, self._grower.with_memory_nodes)

    def restart_first(self, situation: Situation) -> SpeciesState:
        """In case the run took a wrong turn early, or lacked only a bias.

        A task that scales its own observations is taken to have put zero where it belongs.
        """
        structure = self.first
        if self._config.growth and self._config.scale_observations is not False:
            structure = structure.with_genes(self._grower.with_biases(structure.genes))
        return self._founder.fresh(structure, situation.generation)

    def restart_leader(self, situation: Situation) -> SpeciesState:
        """On the true return, in case it was the shaping that misled the leader."""
        self._founder.restarts += 1
        return self._founder.fresh(
            situation.leader.structure, situation.generation, is_shaped=False
        )

    def mutate(self, situation: Situation) -> SpeciesState:
        """A species around what the user's operator makes of the leader's best guess."""
        assert self._operators.mutate is not None
        grower = self._grower
        parent = situation.leader.best_guess()
        child = self._operators.mutate(Genome(parent.one(0)), grower.rng)
        genes = sound_genes(child, (parent.n_inputs, parent.n_outputs), "mutate")
        genes, grower.table = adopted(genes, [parent.genes], parent.n_inputs, grower.table)
        genes = genes[genes["enabled"]]
        if (genes["kind"] == NODE).all():  # a Gaussian needs at least one weight
            genes = grower.with_biases(genes)
        return self._founder.around(self.first.with_genes(genes), situation.generation)

    def _more_nodes(self, situation: Situation) -> Growth:
        count = NEW_NODES_UNDER_NOISE if situation.leader.noisy else NEW_NODES
        return functools.partial(self._grower.with_nodes, count=count)

    def _child(self, situation: Situation, grow: Growth) -> SpeciesState | None:
        structure = self._grown(situation.leader, grow)
        if structure is None:
            return None
        return self._founder.from_parent(structure, situation.generation, situation.leader)

    def _child_or_fresh(self, situation: Situation, grow: Growth) -> SpeciesState | None:
        """A small network's weights are soon learned again, and would hold its new nodes back."""
        leader = situation.leader
        if leader.structure.n_hidden or leader.structure.n_weights > FEW_WEIGHTS:
            return self._child(situation, grow)
        structure = self._grown(leader, grow)
        if structure is None:
            return None
        return self._founder.fresh(structure, situation.generation)

    def _grown(self, leader: SpeciesState, grow: Growth) -> Structure | None:
        """The leader's structure and more, unless there is no more to add or no room for it."""
        if not self._config.growth:
            return None
        structure = leader.structure.with_genes(grow(leader.structure.genes))
        has_grown = structure.n_weights > leader.structure.n_weights
        fits = leader.size * structure.n_weights <= MAX_STARTING_LINKS
        return structure if has_grown and fits else None


WAYS = (
    Succession.add_delayed_links,
    Succession.restart_first,
    Succession.begin_with_nodes,
    Succession.begin_with_memory_nodes,
    Succession.restart_leader,
    Succession.add_nodes,
)
WAYS_WITH_MUTATE = (
    Succession.mutate,
    Succession.restart_first,
    Succession.mutate,
    Succession.mutate,
    Succession.restart_leader,
    Succession.mutate,
)
"""The user's operator takes the turn of each of our ways to grow."""

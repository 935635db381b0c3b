"""The default search: NEAT whose species learn how to mutate their weights.

One species is active, and is evaluated for as long as it improves. When it stalls, the better of it
and the leader becomes the leader, and another species takes its turn. docs/algorithm.md has the
reasons and the measurements.
"""

import math

import numpy as np
from numpy.random import Generator

from neat_gym._internal.arrays import Floats, Records, joined
from neat_gym._internal.storage import State
from neat_gym.config import Config
from neat_gym.errors import InputError
from neat_gym.evolution.adaptive.founding import Founder
from neat_gym.evolution.adaptive.gaussian import restore_sample, sample
from neat_gym.evolution.adaptive.growth import Grower
from neat_gym.evolution.adaptive.progress import Progress
from neat_gym.evolution.adaptive.shaping import next_horizon, without_survival_bonus
from neat_gym.evolution.adaptive.species import DUELS_FROM, SpeciesState
from neat_gym.evolution.adaptive.structure import FEW_INPUTS, Structure
from neat_gym.evolution.adaptive.succession import Situation, Succession
from neat_gym.evolution.adaptive.whitening import is_off_centre
from neat_gym.evolution.operators import Operators
from neat_gym.evolution.search import (
    MAX_FIRST_SIZE,
    SPECIES_ROW,
    Candidates,
    Feedback,
    Request,
    SpeciesTable,
    usable_rows,
)
from neat_gym.genome import starters
from neat_gym.genome.genes import GENE, NODE, Genomes, pack, restore_one
from neat_gym.genome.innovations import Innovations, restore_innovations

LEADING_MARGIN = 1.0
"""The margin of duels against the leader above which a species takes the lead."""
FEWEST_SAMPLES = 2
"""A ranking needs two."""
LANDMARK = "landmark"
LEADER = "leader"


class AdaptiveSearch:
    """The default search: each species is one structure, whose weights CMA-ES adapts.

    `Population` calls it. A generation holds samples of the active species, and may end with
    earlier genomes that are measured again.
    """

    def __init__(self, config: Config, rng: Generator, operators: Operators) -> None:
        for name in operators.given:
            if name != "mutate":
                raise InputError(
                    f"the default search has no use for the operator {name}: add the preset 'paper'"
                )
            if not config.growth:
                raise InputError(
                    "the default search grows by the operator mutate, but growth is off"
                )
        self.config = config
        self.operators = operators
        self.rng = rng
        self.generation = 0
        self.leader: SpeciesState | None = None
        """The best species that has stalled. None until one has."""

    def start(self, origin: starters.Origin) -> None:
        genes = self._minimal_genes(origin) if origin.genes is None else origin.genes
        genes = genes[genes["enabled"]]
        self._set_up(origin.n_inputs, origin.n_outputs, starters.begin_history(genes))
        if self.config.recurrent is True:
            genes = self.grower.with_self_loops(genes)
        if origin.inherited and self.config.growth:
            genes = self.grower.with_ends_linked(genes)
        if (genes["kind"] == NODE).all():  # a Gaussian needs at least one weight
            genes = self.grower.with_biases(genes)
        first = Structure(genes, *self.shape)
        self.succession = Succession(self.config, first, self.grower, self.founder, self.operators)

        if origin.inherited:
            self._breed(self.founder.around(first, self.generation))
            self.samples.draws[0] = 0.0  # make the first genome the ancestor itself
            self.samples.moves[0] = 0.0
            self._build_genomes()
        else:
            self._breed(self.founder.fresh(first, self.generation))

    def _set_up(self, n_inputs: int, n_outputs: int, table: Innovations) -> None:
        self.shape = (n_inputs, n_outputs)
        activations = starters.activation_codes(self.config)
        self.grower = Grower(n_inputs, n_outputs, table, activations, self.rng)
        self.founder = Founder(self.config, self.rng)

    def _minimal_genes(self, origin: starters.Origin) -> Records:
        """Every input linked to every output, with no hidden nodes."""
        count = self.config.population_size or MAX_FIRST_SIZE
        genes = starters.first_structure(origin.n_inputs, origin.n_outputs, 0, self.config, count)
        # With few inputs a bias slows a symmetric task severalfold, so it is left for later.
        may_be_symmetric = self.config.output_range is None
        if self.config.growth and origin.n_inputs < FEW_INPUTS and may_be_symmetric:
            bias = origin.n_inputs
            genes = genes[genes["source"] != bias]
        return genes

    def _breed(self, species: SpeciesState, best_guess: Genomes | None = None) -> None:
        """Make `species` the active one, and its next generation."""
        self.active = species
        rivals = self._rivals() if best_guess else {}
        self.rivals = list(rivals)
        """Whom the best guess duels. If there are any, `replays` holds it and then them."""
        self.replays = [best_guess, *rivals.values()] if best_guess and rivals else []
        count = species.size - len(self.replays) if self.config.population_size else species.size
        self.samples = sample(species.gaussian, count, self.rng)
        self._build_genomes()

    def _rivals(self) -> dict[str, Genomes]:
        """The genomes that the best guess is to duel in the next generation, if it is time."""
        species = self.active
        if species.progress is None or species.patience_used < DUELS_FROM:
            return {}
        rivals = {LANDMARK: species.progress.landmark}
        if self.leader is not None:
            rivals[LEADER] = self.leader.best_guess()
        if not self.config.population_size or species.size > len(rivals) + FEWEST_SAMPLES:
            return rivals
        # There is no room for all at once, so samples and each rival take turns.
        turns = [{}, *({name: genome} for name, genome in rivals.items())]
        return turns[self.generation % len(turns)]

    def _build_genomes(self) -> None:
        structure = self.active.structure
        count = len(self.samples.draws)
        lengths = np.full(count + len(self.replays), len(structure.genes))
        lengths[count:] = [len(replay.genes) for replay in self.replays]
        offsets = np.zeros(len(lengths) + 1, np.int64)
        lengths.cumsum(out=offsets[1:])
        genes = np.empty(offsets[-1], GENE)
        structure.write_genomes(self.active.weights_of(self.samples), genes)
        if self.replays:
            genes[offsets[count] :] = joined([replay.genes for replay in self.replays], GENE)
        self.genomes = Genomes(genes, offsets, *self.shape)

    @property
    def whitens_inputs(self) -> bool:
        return self.active.whitening is not None

    def request(self) -> Request:
        species = self.active
        return Request(
            horizon=species.horizon,
            wants_idle_reward=species.is_shaped,
            wants_inputs=species.wants_inputs or self._may_need_centring(),
            most_episodes=species.most_episodes,
        )

    def tell(self, feedback: Feedback) -> Candidates:
        fitness = feedback.fitness
        count = len(self.samples.draws)
        species = self.active
        needs_centring = self._may_need_centring() and is_off_centre(feedback.inputs)

        objective = without_survival_bonus(feedback) if species.is_shaped else fitness
        n_own = count + 1 if self.rivals else count  # the best guess is one of its own
        species = species._replace(
            horizon=next_horizon(species.horizon, feedback, species.structure.n_weights),
            whitening=species.whitening_after(feedback),
            best_fitness=max(species.best_fitness, float(fitness[:n_own].max())),
        )
        if count >= FEWEST_SAMPLES:
            species = species.after_learning(self.samples, objective[:count], feedback.noisy)
        best_guess = species.best_guess()
        progress = self._progress(species, best_guess, objective[count:], fitness[count:])
        species = species._replace(progress=progress)
        most_promising = self.genomes.one(int(fitness[: count or None].argmax()))

        self.generation += 1
        if needs_centring:
            self._breed(self._centred_on_start(feedback))
        elif species.has_stalled and feedback.shortened:
            # Only whole episodes can show that it has stalled, or that it beats the leader.
            self._breed(species._replace(horizon=math.inf, progress=None))
        elif species.has_stalled:
            self._breed(self._successor(species))
        else:
            self._breed(species, best_guess)
        return Candidates(most_promising, best_guess)

    def _progress(
        self, species: SpeciesState, best_guess: Genomes, objective: Floats, fitness: Floats
    ) -> Progress:
        """After this generation's duels. The two arrays are of the replayed genomes.

        A species is held to its own objective, but meets the leader with no survival discount.
        """
        progress = species.progress
        if progress is None:
            return Progress(best_guess, species.age)
        for place, rival in enumerate(self.rivals, start=1):
            if rival == LANDMARK:
                duels = progress.against_landmark.after(objective[0], objective[place])
                progress = progress._replace(against_landmark=duels)
            else:
                duels = progress.against_leader.after(fitness[0], fitness[place])
                progress = progress._replace(against_leader=duels)
        return progress.reviewed(best_guess, species.age)

    def _successor(self, stalled: SpeciesState) -> SpeciesState:
        assert stalled.progress is not None
        if self.leader is None or stalled.progress.against_leader.margin > LEADING_MARGIN:
            self.leader = stalled
        return self.succession.next_species(Situation(self.leader, self.generation))

    def _may_need_centring(self) -> bool:
        """A first species with no bias relies on zero being the inputs' natural centre. Where the
        trainer does not scale them, nothing else checks that."""
        if self.generation > 0 or self.config.scale_observations or not self.config.growth:
            return False
        return self.active.is_shaped and not self.active.structure.from_bias.any()

    def _centred_on_start(self, feedback: Feedback) -> SpeciesState:
        """Begin again with a bias, and with the inputs centred on where episodes start."""
        assert feedback.inputs is not None
        starts = usable_rows(feedback.inputs[:, :1])
        self.founder.centre = starts.sum(axis=0) / max(len(starts), 1)
        first = self.succession.first
        self.succession.first = first.with_genes(self.grower.with_biases(first.genes))
        return self.founder.fresh(self.succession.first, self.generation)

    def species_table(self) -> SpeciesTable:
        """The leader has one member in a generation that replays it."""
        present = [self.active]
        species_of = np.zeros(self.genomes.size, np.int64)
        if self.leader is not None and LEADER in self.rivals:
            present.insert(0, self.leader)
            species_of[:-1] = 1
        rows = [(species.id, species.born, species.best_fitness) for species in present]
        return SpeciesTable(np.array(rows, SPECIES_ROW), species_of)

    def start_over(self) -> None:
        """Drop both species, and make a fresh start from the first structure."""
        self.leader = None
        self.succession.turn = 0
        self._breed(self.founder.fresh(self.succession.first, self.generation))

    def forget_fitness(self) -> None:
        """The leader stays, since it keeps its place only by duels that are yet to come."""
        self.active = self.active._replace(best_fitness=-np.inf, progress=None)
        if self.leader is not None:
            self.leader = self.leader._replace(best_fitness=-np.inf, progress=None)

    def state(self) -> State:
        return {
            "first_structure": self.succession.first.state(),
            "innovations": self.grower.table.history,
            "founder": self.founder.state(),
            "turn": self.succession.turn,
            "active": self.active.state(),
            "leader": self.leader and self.leader.state(),
            "samples": self.samples._asdict(),
            "replays": [replay.state() for replay in self.replays],
            "rivals": self.rivals,
            "generation": self.generation,
        }

    def restore(self, state: State) -> None:
        shape = (state["first_structure"]["n_inputs"], state["first_structure"]["n_outputs"])
        first = Structure.from_state(state["first_structure"], *shape)
        self.active = SpeciesState.from_state(state["active"], *shape)
        self.leader = state["leader"] and SpeciesState.from_state(state["leader"], *shape)
        living = [species.structure.genes for species in (self.active, self.leader) if species]
        table = restore_innovations(state["innovations"], pack([first.genes, *living], *shape))
        self._set_up(*shape, table)
        self.founder.restore(state["founder"], first.n_inputs)
        self.succession = Succession(self.config, first, self.grower, self.founder, self.operators)
        self.succession.turn = state["turn"]
        self.samples = restore_sample(state["samples"], self.active.gaussian)
        self.replays = [restore_one(replay, *shape) for replay in state["replays"]]
        self.rivals = list(state["rivals"])
        if self.rivals and len(self.replays) != 1 + len(self.rivals):
            raise ValueError("a duel lacks its genomes")
        self.generation = state["generation"]
        self._build_genomes()

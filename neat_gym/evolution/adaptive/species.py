"""One species of the adaptive search: a structure, and a distribution over its weights."""

import math
from typing import NamedTuple

from neat_gym._internal.arrays import Floats, shaped
from neat_gym._internal.storage import State
from neat_gym.evolution.adaptive import cma
from neat_gym.evolution.adaptive.gaussian import Gaussian, Sample, restore_gaussian
from neat_gym.evolution.adaptive.progress import Progress
from neat_gym.evolution.adaptive.structure import Structure
from neat_gym.evolution.adaptive.whitening import Whitening
from neat_gym.evolution.search import Feedback, usable_rows
from neat_gym.genome.genes import Genomes

MIN_STEP = 1e-12
"""This only keeps variances from rounding to zero."""
MAX_STEP = 1.3
"""As a share of a typical weight. Without it, weights grow until the nodes saturate."""
AVERAGED_SHARE = 1 / 8
"""The best guess is the average of the Gaussian's means over about this share of its life."""
MOST_AVERAGED_WITHOUT_NOISE = 5
"""Generations. With no noise to remove, a longer average would only cut the corners of a valley."""
FIRST_REPEAT = 20
"""A genome may play one more episode after every this many generations, plus one for each weight.
Until a species has had time to tune all its weights, more generations are worth more."""
GENERATIONS_PER_REPEAT = 50
"""A small species gets at least one more episode for every this many that came before it."""
MIN_PATIENCE = 8
"""Generations without improvement. More are allowed for each entry of the covariance."""
PATIENCE_PER_ENTRY = 0.01
MOST_PATIENCE_FOR_ENTRIES = 50
PATIENCE_UNDER_NOISE = 4
"""A factor on the last two. A duel then says less, and progress is slower."""
PATIENCE_PER_AGE = 0.25
"""An old species may go this share of its age without improvement, if that is longer."""
DUELS_FROM = 0.3
"""The share of its patience after which duels begin. Sooner, a gain would be too small to see."""
ALWAYS_SAMPLED_AGE = 8
"""Up to this age every generation's inputs are sampled. They change ever more slowly after it."""


class SpeciesState(NamedTuple):
    """A network structure, a Gaussian over its weights, and a record of its progress.

    `Founder` makes one, and `AdaptiveSearch` replaces it with an updated copy every generation.
    """

    id: int
    born: int
    structure: Structure
    size: int
    """How many genomes are drawn from its Gaussian in each generation."""
    gaussian: Gaussian
    average: Floats
    """Of the Gaussian's recent means. Noise moves a single mean further than it does this."""
    whitening: Whitening | None
    """If there is one, `gaussian` and `average` are of weights for whitened inputs."""
    is_shaped: bool
    """Whether it is ranked as `shaping` describes, and not on the true return."""
    horizon: float
    age: int = 0
    """How many generations it has been evaluated for."""
    noisy: bool = False
    """Whether its last fitness was."""
    best_fitness: float = -math.inf
    progress: Progress | None = None
    """None until it has a best guess to measure progress from."""

    def weights_of(self, samples: Sample) -> Floats:
        """A row for each sample."""
        return self._converted(self.gaussian.mean + self.gaussian.step * samples.moves)

    def best_guess(self) -> Genomes:
        return self.structure.genome(self._converted(self.average[None].copy())[0])

    def _converted(self, weights: Floats) -> Floats:
        if self.whitening is not None:
            self.whitening.convert(weights, self.structure)
        return weights

    def after_learning(self, samples: Sample, objective: Floats, noisy: bool) -> SpeciesState:
        """This species one generation older, and moved toward the better of its samples."""
        gaussian = cma.updated(self.gaussian, samples, objective, noisy)
        step = min(max(gaussian.step, MIN_STEP), MAX_STEP * self.structure.typical_weight)
        age = self.age + 1
        span = max(AVERAGED_SHARE * age, 1.0)
        if not noisy:
            span = min(span, MOST_AVERAGED_WITHOUT_NOISE)
        average = self.average + (gaussian.mean - self.average) / span
        return self._replace(
            gaussian=gaussian._replace(step=step), average=average, age=age, noisy=noisy
        )

    @property
    def most_episodes(self) -> int:
        repeats = self.age // (FIRST_REPEAT + self.structure.n_weights)
        if self.structure.is_small:  # under much noise, such species stall before they get any
            repeats = max(repeats, self.born // GENERATIONS_PER_REPEAT)
        return 1 + repeats

    @property
    def _sampling_interval(self) -> int:
        return 1 if self.age < ALWAYS_SAMPLED_AGE else max(4, self.age // 16)

    @property
    def wants_inputs(self) -> bool:
        learns = self.whitening is not None and self.whitening.steps < math.inf
        return learns and self.age % self._sampling_interval == 0

    def whitening_after(self, feedback: Feedback) -> Whitening | None:
        """Its whitening, with whatever inputs this generation has shown."""
        if feedback.inputs is None or feedback.steps is None or not self.wants_inputs:
            return self.whitening
        assert self.whitening is not None
        rows = usable_rows(feedback.inputs)
        steps = float(feedback.steps.sum()) * self._sampling_interval
        return self.whitening.updated(rows, steps) if len(rows) else self.whitening

    @property
    def patience_used(self) -> float:
        """The generations since it last improved, as a share of those that it is allowed.

        More weights and more age earn longer.
        """
        if self.progress is None:
            return 0.0
        for_entries = min(
            PATIENCE_PER_ENTRY * self.structure.n_weights**2, MOST_PATIENCE_FOR_ENTRIES
        )
        patience = MIN_PATIENCE + for_entries * (PATIENCE_UNDER_NOISE if self.noisy else 1)
        return (self.age - self.progress.since) / max(patience, PATIENCE_PER_AGE * self.age)

    @property
    def has_stalled(self) -> bool:
        """Under noise, many weights improve too slowly for duels to show it at first. Such a
        species gets at least a generation for each weight."""
        is_too_young = self.noisy and self.age < self.structure.n_weights
        return self.patience_used > 1 and not is_too_young

    def state(self) -> State:
        return self._asdict() | {
            "structure": self.structure.state(),
            "gaussian": self.gaussian._asdict(),
            "whitening": self.whitening and self.whitening.state(),
            "progress": self.progress and self.progress.state(),
        }

    @staticmethod
    def from_state(state: State, n_inputs: int, n_outputs: int) -> SpeciesState:
        structure = Structure.from_state(state["structure"], n_inputs, n_outputs)
        if not (state["size"] >= 2 and 0 < state["gaussian"]["step"] < math.inf):
            raise ValueError("a species has no sound size or step")
        whitening, progress = state["whitening"], state["progress"]
        return SpeciesState(**state)._replace(
            structure=structure,
            gaussian=restore_gaussian(state["gaussian"], structure.n_weights),
            average=shaped(state["average"], structure.n_weights),
            whitening=whitening and Whitening.from_state(whitening, n_inputs),
            progress=progress and Progress.from_state(progress, n_inputs, n_outputs),
        )

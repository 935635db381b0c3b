"""Ranking genomes on a cheaper approximation of their episodes, for as long as that helps."""

from dataclasses import dataclass

import numpy as np

from neat_gym._internal.arrays import Floats, nan_last
from neat_gym.network.batch import Networks
from neat_gym.rollout.episodes import Episodes, Played, Start
from neat_gym.rollout.simulator import Simulator
from neat_gym.training.champion import Champion, Generation, standard_error_of
from neat_gym.training.measurer import rank_agreement
from neat_gym.training.seeds import TrainingStarts

REVIEW_SHARE = 0.04
"""Of all steps, the most that reviews use while they find nothing wrong."""
COMPARED_EPISODES = 4
COMPARED_GENOMES = 6
LEAST_AGREEMENT = 0.3
"""The rank correlation between approximate and exact returns, below which a review fails."""
MOST_FAILURES = 3
"""With no gain on the exact task between them. One review can fail by chance."""


@dataclass
class ApproximationState:
    in_use: bool
    steps: int = 0
    """Those that were played approximately."""
    review_steps: int = 0
    failures: int = 0
    just_failed: bool = False
    champion_return: float | None = None
    """The champion's first return at the last review, which shows whether it has been replaced."""


class Approximation:
    """The measurer's player. It plays approximately until reviews show that gains there are no
    longer gains on the exact task, and exactly from then on. The loop calls `review`."""

    def __init__(
        self, simulator: Simulator, step_limit: int, starts: TrainingStarts, allowed: bool
    ) -> None:
        self._simulator = simulator
        self._step_limit = step_limit
        self._starts = starts
        self.state = ApproximationState(in_use=allowed and simulator.approximation is not None)

    def announce(self) -> None:
        if self.state.in_use:
            self._simulator.inform(
                f"Genomes are ranked with {self._simulator.approximation}, which is cheaper. "
                "Champions are chosen and scored exactly. The setting approximate turns this off."
            )

    def play(self, episodes: Episodes) -> Played:
        if not self.state.in_use:
            return self._simulator.fast.play(episodes)
        played = self._simulator.fast.play(episodes._replace(approximate=True))
        self.state.steps += int(played.steps.sum())
        return played

    def review(self, champion: Champion, generation: Generation) -> bool:
        """Returns whether it has just moved to the exact task, which outdates all old fitness."""
        state = self.state
        tally = self._simulator.tally
        is_due = state.just_failed or state.review_steps <= REVIEW_SHARE * tally.steps
        if not state.in_use or not is_due or not len(champion.returns):
            return False
        is_first = state.champion_return is None
        latest = float(nan_last(champion.returns[:1])[0])
        has_improved = not is_first and latest != state.champion_return
        state.champion_return = latest
        if has_improved:  # on the exact task, so there is nothing to doubt
            state.failures = 0
            state.just_failed = False
            return False

        before = tally.steps
        gain_holds = None if is_first else self._gain_holds(champion, generation)
        passed = self._ranks_agree(generation) if gain_holds is None else gain_holds
        state.review_steps += tally.steps - before
        state.just_failed = not passed
        state.failures = 0 if gain_holds else state.failures + state.just_failed
        if state.failures < MOST_FAILURES:
            return False
        state.in_use = False
        self._simulator.inform(
            f"Gains with {self._simulator.approximation} are no longer gains on the exact task, "
            "so genomes are now ranked on that."
        )
        return True

    def _gain_holds(self, champion: Champion, generation: Generation) -> bool | None:
        """Whether a candidate's approximate lead over the champion is real. None if none leads."""
        starts = self._starts.take(COMPARED_EPISODES)
        to_beat = self._returns(champion.networks, champion.scaling, starts, approximate=True)
        for candidate in (generation.best_guess, generation.fittest_member().networks):
            leads = self._returns(candidate, generation.scaling, starts, approximate=True) - to_beat
            if leads.mean() > 2 * standard_error_of(leads):
                theirs = self._returns(candidate, generation.scaling, starts, approximate=False)
                own = self._returns(champion.networks, champion.scaling, starts, approximate=False)
                return bool(theirs.mean() > own.mean())
        return None

    def _ranks_agree(self, generation: Generation) -> bool:
        """With no gain to check, see whether the approximation could show one at all."""
        ranking = nan_last(generation.fitness).argsort()
        count = min(COMPARED_GENOMES, len(ranking))
        spread = ranking[np.linspace(0, len(ranking) - 1, count).astype(np.int64)]
        networks = generation.networks.take(spread)
        starts = self._starts.take(1)
        cheap, exact = (
            nan_last(self._returns(networks, generation.scaling, starts, approximate))
            for approximate in (True, False)
        )
        if (exact == exact[0]).all():
            return True  # the exact task would teach nothing either
        return (rank_agreement(np.column_stack([cheap, exact])) or 0.0) >= LEAST_AGREEMENT

    def _returns(
        self, networks: Networks, scaling: Floats, starts: tuple[Start, ...], approximate: bool
    ) -> Floats:
        player = self if approximate else self._simulator.fast
        return player.play(Episodes.of(networks, scaling, starts, self._step_limit)).returns

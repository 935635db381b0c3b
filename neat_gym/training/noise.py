"""Finding out whether a fitness function is noisy, by measuring a few networks again."""

import numpy as np

from neat_gym._internal.arrays import Floats, nan_last
from neat_gym.network.batch import Networks
from neat_gym.rollout.episodes import Episodes
from neat_gym.rollout.simulator import Simulator
from neat_gym.rollout.tracing import same
from neat_gym.training.generation_player import finite_or_nan
from neat_gym.training.seeds import TrainingStarts

REMEASURED = 6


def is_check_due(generation: int) -> bool:
    """At 0 and each power of two. The first networks may all fail before luck plays any part."""
    return generation & (generation - 1) == 0


def shows_noise(
    simulator: Simulator,
    networks: Networks,
    scaling: Floats,
    fitness: Floats,
    starts: TrainingStarts,
) -> bool:
    """Whether networks from best to worst get another fitness with another seed.

    Where they are measured together they also have other company, so a fitness that depends on
    that counts as noisy too.
    """
    ranking = (-nan_last(fitness)).argsort(kind="stable")
    count = min(REMEASURED, len(ranking))
    chosen = ranking[np.linspace(0, len(ranking) - 1, count).astype(np.int64)]
    episodes = Episodes.of(networks.take(chosen), scaling, starts.take(1), step_limit=1)
    again = simulator.exact.play(episodes).returns
    if np.isclose(finite_or_nan(again), fitness[chosen], rtol=1e-9, atol=0, equal_nan=True).all():
        return False
    simulator.findings.repeatable &= same(simulator.exact.play(episodes).returns, again)
    return True

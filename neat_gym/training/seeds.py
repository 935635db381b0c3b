"""Episode seeds. Training, judging and `evaluate`'s small seeds lie in separate ranges."""

from collections.abc import Iterable

from neat_gym.rollout.episodes import Start

TRAINING, JUDGING = 2**30, 2**29
"""Each range begins at its constant and is that long."""
BLOCK = 100
"""Judging seeds come in blocks of this many. One block validates, and the next one scores."""
OVERFLOW_STRIDE = 2**20
"""Validation on more than a block takes each further hundred from this far on."""


def _starts(stream: int, run_seed: int, indices: Iterable[int]) -> tuple[Start, ...]:
    origin = (run_seed + 1) * 0x9E3779B97F4A7C15 >> 32
    return tuple(Start(stream + (origin + index) % stream) for index in indices)


def judging_starts(run_seed: int, block: int, episodes: range) -> tuple[Start, ...]:
    first = block * BLOCK
    indices = [first + episode % BLOCK + episode // BLOCK * OVERFLOW_STRIDE for episode in episodes]
    return _starts(JUDGING, run_seed, indices)


class TrainingStarts:
    """Hands out a run's training starts, each one once, to the measurer and the scaler."""

    def __init__(self, run_seed: int) -> None:
        self._run_seed = run_seed
        self.used = 0

    def take(self, count: int) -> tuple[Start, ...]:
        first = self.used
        self.used += count
        return _starts(TRAINING, self._run_seed, range(first, self.used))

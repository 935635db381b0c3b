"""Episode seeds. Training, judging and `evaluate`'s small seeds lie in separate ranges."""

from neat_gym.rollout.episodes import Start

TRAINING, JUDGING = 2**30, 2**29
"""Each range begins at its constant and is that long."""


def starts(stream: int, run_seed: int, first: int, count: int) -> tuple[Start, ...]:
    """Starts `first`, `first + 1` and so on of one run's stream."""
    origin = (run_seed + 1) * 0x9E3779B97F4A7C15 >> 32
    return tuple(Start(stream + (origin + index) % stream) for index in range(first, first + count))

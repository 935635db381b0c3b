"""A batch of episodes: every network from every start."""

from typing import Any, NamedTuple

import numpy as np

from neat_gym._internal.arrays import Floats
from neat_gym.network.batch import Networks
from neat_gym.task import Outcomes


def as_reward(reward: Any) -> float:
    """Environments often pay an array of one element."""
    return float(reward.item() if type(reward) is np.ndarray else reward)


class Start(NamedTuple):
    seed: int
    state: tuple[float, ...] | None = None

    @property
    def options(self) -> dict[str, Floats] | None:
        return None if self.state is None else {"state": np.array(self.state)}


class Batch(NamedTuple):
    """Episode `e` is network `e // len(starts)` from start `e % len(starts)`."""

    networks: Networks
    scaling: Floats
    starts: tuple[Start, ...]
    step_limit: int
    winning_return: float = np.inf
    """Once an episode earns this, those after it may be dropped. Those before it never are."""

    @property
    def size(self) -> int:
        return len(self.networks) * len(self.starts)

    def blank_outcomes(self) -> Outcomes:
        """Flat, and as a dropped episode leaves them."""
        returns = np.empty(size := self.size)
        returns.fill(np.nan)
        return Outcomes(returns, np.zeros(size, np.int64), np.zeros(size, bool))

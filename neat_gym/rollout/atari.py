"""Sparing the search most of the cost of a seeded `reset` in ale-py.

Each one loads the game anew, which takes as long as 400 steps. A generation shares its seeds, so
the search loads once for each seed and restores that state afterwards. Scores always load.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

from neat_gym.rollout.factory import Env

MOST_STATES = 1000
"""Each takes about 15 kB."""


class LoadedGames:
    """The emulator's state just after loading, by seed. The Gymnasium player keeps one."""

    def __init__(self) -> None:
        self._core: Any = None
        self._states: dict[int, Any] = {}

    @contextlib.contextmanager
    def reused_by(self, env: Env) -> Iterator[None]:
        """This does nothing unless `env` is ale-py's own class. A subclass may load otherwise."""
        core: Any = env.unwrapped
        if type(core).__module__ != "ale_py.env" or "load_game" in vars(core):
            yield
            return
        if core is not self._core:  # a new instance may have other settings
            self._core = core
            self._states.clear()
        core.load_game = lambda: self._load(core)
        try:
            yield
        finally:
            del core.load_game

    def _load(self, core: Any) -> None:
        seed = core.ale.getInt("random_seed")
        state = self._states.pop(seed, None)
        if state is None:
            type(core).load_game(core)
            state = core.clone_state(include_rng=True)
        else:
            core.restore_state(state)
        self._states[seed] = state
        if len(self._states) > MOST_STATES:
            del self._states[next(iter(self._states))]  # the one that was used longest ago

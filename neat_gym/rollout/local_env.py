"""The one instance of an environment that a process or thread keeps open."""

import contextlib
import copy
import math
import time
import warnings
from collections.abc import Iterator

from gymnasium.utils import EzPickle

from neat_gym._internal.meter import PATIENCE, Meter
from neat_gym._internal.watchdog import REPORTED_SECONDS, Stuck
from neat_gym.rollout.factory import Env, EnvFactory
from neat_gym.rollout.isolation import generators_were_used, isolated, seed_generators
from neat_gym.rollout.wrappers import peel

LEAST_SECONDS_TO_CLOSE = 1.0
"""A `close` gets at least this long, even if the run's time is up."""
USUAL_SEED = 0
"""For the global generators while an environment is made, so that every copy is the same."""


class LocalEnv:
    """Holds the environment that players use, and replaces it with a new one on request.

    The old one is closed first, since an emulator may allow only one instance in a process.
    """

    made: Env
    env: Env
    """The same, without the wrappers that `gym.make` adds."""

    def __init__(
        self, factory: EnvFactory, seed: int = USUAL_SEED, meter: Meter | None = None
    ) -> None:
        self._factory = factory
        self.meter = meter or Meter()
        self.seconds_to_make = math.inf
        self.draws_when_made = False
        """Whether making it uses the global generators."""
        self._has_renewed = False
        self._early_copy: Env | None = None
        self._make(seed)
        self.can_renew = not factory.ready_made and not factory.already_holds(self.made)

    def use(self) -> Env:
        """The environment to play in."""
        self._is_new = False
        return self.env

    @contextlib.contextmanager
    def running(self, exclusive: bool = True, patience: float | None = None) -> Iterator[None]:
        """Run the environment's code: `isolated`, and with the watchdog waiting for its answers."""
        with self.meter.waiting(self._factory.noun, patience), isolated(exclusive):
            yield

    def renew(self, seed: int = USUAL_SEED) -> None:
        """Have a new instance, if one can be had. `seed` is for the global generators."""
        made_alike = seed == self._seed or not self.draws_when_made
        if not self.can_renew or (self._is_new and made_alike):
            return
        old = self.made.unwrapped
        self.close()
        try:
            self._make(seed)
        except Exception as error:
            if self._has_renewed:
                raise
            # It allows one instance even after `close`, so the old one must serve.
            self.can_renew = False
            self._is_open = True
            warnings.warn(
                f"{self._factory.label} cannot be made a second time ({error}), so the instance "
                "that was closed is used again. If that fails, pass the environment ready made.",
                stacklevel=2,
            )
        else:
            self._has_renewed = True
            self.can_renew = self.made.unwrapped is not old

    def keep_early_copy(self) -> None:
        """If no new instance can be had, keep a copy of this one as it is now, where possible."""
        if self.can_renew or self._early_copy is not None:
            return
        with contextlib.suppress(Exception):  # it may hold a socket, a lock or a window
            self._early_copy = _copy_of(self.env)

    @property
    def has_early_copy(self) -> bool:
        return self._early_copy is not None

    @contextlib.contextmanager
    def using_early_copy(self) -> Iterator[None]:
        """Let players use that copy in this block, which leaves it as it was."""
        assert self._early_copy is not None
        usual = self.env
        self.env = _copy_of(self._early_copy)
        try:
            yield
        finally:
            self.env = usual

    def render_as(self, mode: str | None) -> None:
        """Most environments take their render mode only when they are made."""
        if self.can_renew:
            self.close()
        self._make(self._seed, mode)

    @contextlib.contextmanager
    def set_aside(self) -> Iterator[None]:
        """Make room for another instance, where this one can be replaced afterwards."""
        if self.can_renew:
            self.close()
        yield
        self.renew()

    def _make(self, seed: int, render_mode: str | None = None) -> None:
        with self.running(patience=min(PATIENCE * self.seconds_to_make, REPORTED_SECONDS)):
            seed_generators(seed)
            began = time.perf_counter()
            self.made = self._factory.make(render_mode)
            self._is_open = True
            self.seconds_to_make = min(self.seconds_to_make, time.perf_counter() - began)
            self.draws_when_made = generators_were_used(seed)
        self.env = peel(self.made)[0]
        self._seed: int = seed
        self._is_new = True

    def close(self) -> None:
        """An environment that the user made is theirs to close."""
        self._is_new = False
        if self._is_open and not self._factory.ready_made:
            self._is_open = False
            # Games often end `close` with `sys.exit()`.
            with (
                contextlib.suppress(Stuck),
                self.running(patience=LEAST_SECONDS_TO_CLOSE),
                contextlib.suppress(SystemExit),
            ):
                self.made.close()


def _copy_of(env: Env) -> Env:
    """Copying an `EzPickle` would make a new simulator without any edits, so it is shared."""
    core = env.unwrapped
    return copy.deepcopy(env, {id(core): core} if isinstance(core, EzPickle) else {})

"""Turning what a user names into an environment."""

import annotationlib
import contextlib
import functools
import inspect
import json
import os
import runpy
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import cloudpickle
import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from neat_gym.agent.champion_file import TrainedOn
from neat_gym.errors import InputError
from neat_gym.rollout.ids import full_id, loaded_spec

Env = gym.Env[Any, Any]
EnvLike = str | EnvSpec | Callable[..., Env] | Env
"""What `gym.make` takes, `"my_env.py:MyEnv"`, a class or function, or an environment ready made."""


class EnvFactory:
    """Makes copies of one environment, here or, once pickled, on a worker."""

    noun = "the environment"
    """What messages call the user's code."""

    def __init__(self, env: EnvLike, keywords: Mapping[str, Any] | None = None) -> None:
        env = _spelled_out(env)
        self.keywords = _checked(keywords)
        self.ready_made = isinstance(env, gym.Env)
        self.label = _label(env)
        self.skips_normalisers = False
        """Whether `NormalizeObservation` wrappers are made to pass observations on as they are."""
        self._maker: EnvSpec | Callable[..., Env]
        if isinstance(env, gym.Env):
            if self.keywords:
                raise InputError("keywords cannot change an environment that is already made")
            self._maker = lambda **_: env
        elif isinstance(env, str) and ".py:" in env:
            self._maker = from_file(*env.rsplit(":", 1))
        elif isinstance(env, str):
            self._maker = loaded_spec(env)
        elif isinstance(env, EnvSpec):
            self._maker = functools.partial(gym.make, env, disable_env_checker=True)
        elif callable(env):
            self._maker = env
        else:
            raise InputError(f"expected a Gymnasium id, or a class or function, got {env!r}")

        saved = {key: value for key, value in self.keywords.items() if _survives_json(value)}
        self.description = TrainedOn(
            id=self.label if isinstance(self._maker, EnvSpec) else None,
            name=_name(env),
            keywords=saved,
            unsaved_keywords=sorted(self.keywords.keys() - saved.keys()),
        )

    @staticmethod
    def recall(
        trained: TrainedOn | None,
        env: EnvLike | None,
        keywords: Mapping[str, Any] | None = None,
        option: str = "env",
    ) -> EnvFactory:
        """`env` if the user gave one, else the environment that a file names, if that is safe.

        If it is the one trained on, it gets the same keywords, with `keywords` on top. `option` is
        what errors call `env`.
        """
        flag = f"--{option.replace('_', '-')}"
        if env is None and trained is not None and trained.replays_alone:
            env = trained.id
        if env is None:
            if trained is None:
                raise InputError("this agent names no environment: give --env (env= in Python)")
            if trained.is_fitness:
                raise InputError(
                    "this was evolved for a fitness function, so it has no environment to play in"
                )
            if trained.id is None:
                raise InputError(
                    "this was trained on a class or function, not on a Gymnasium id: "
                    f"name it again with {flag} ({option}= in Python)"
                )
            raise InputError(
                f"this names the environment {trained.id!r}, and making it would import a module. "
                f"If you trust it, pass it again: {flag} {trained.id} ({option}= in Python)"
            )
        env = _spelled_out(env)
        keywords = _checked(keywords)
        if trained is not None and not isinstance(env, gym.Env) and _name(env) == trained.name:
            missing = sorted(set(trained.unsaved_keywords) - keywords.keys())
            if missing:
                raise InputError(
                    f"a file cannot hold the keyword {missing[0]!r}: give it again in {option}_args"
                )
            keywords = trained.keywords | keywords
        return EnvFactory(env, keywords)

    def is_that(self, trained: TrainedOn | None) -> bool:
        """Whether this is the environment trained on, whatever the keywords."""
        return trained is not None and trained.name == self.description.name

    def already_holds(self, env: Env) -> bool:
        """Whether it hands out this instance each time, as `lambda: env` does."""
        if hasattr(self._maker, "cache_info"):  # `functools.cache`
            return True
        maker = getattr(self._maker, "func", self._maker)  # that of a `functools.partial`
        held = [*self.keywords.values(), *getattr(self._maker, "args", ())]
        if inspect.isfunction(maker):
            with contextlib.suppress(ValueError):  # a variable that is not yet assigned
                variables = inspect.getclosurevars(maker)
                held += [*variables.nonlocals.values(), *variables.globals.values()]
        return any(isinstance(one, gym.Env) and one.unwrapped is env.unwrapped for one in held)

    def require_copies(self) -> None:
        if self.ready_made:
            raise InputError(
                "workers need their own copies: pass a function that makes the environment"
            )

    def make(self, render_mode: str | None = None) -> Env:
        keywords = dict(self.keywords)
        maker = self._maker.entry_point if isinstance(self._maker, EnvSpec) else self._maker
        if render_mode is not None and _takes(maker, "render_mode"):
            keywords["render_mode"] = render_mode
        if isinstance(self._maker, EnvSpec):
            env = self._make_registered(self._maker, keywords)
        else:
            try:
                signature_of(self._maker).bind(**keywords)
            except TypeError as error:
                hint = (
                    ". For a fitness function, use evolve" if _takes(self._maker, "network") else ""
                )
                raise InputError(f"cannot make {self.label}: {error}{hint}") from None
            env = self._maker(**keywords)
        if not isinstance(env, gym.Env):
            raise InputError(f"{self.label} made a {type(env).__name__}, not a gymnasium.Env")
        for space in ("observation_space", "action_space"):
            if not hasattr(env, space):
                raise InputError(f"{self.label} has no {space}")
        if not _takes(env.unwrapped.reset, "seed"):
            raise InputError(
                f"{self.label} follows the old Gym API. Change its `def reset` to\n"
                "  def reset(self, *, seed=None, options=None):\n"
                "      super().reset(seed=seed)\n"
                "and end it with `return observation, {}`"
            )
        if self.skips_normalisers:
            _switch_off_normalisers(env)
        if render_mode is not None and env.render_mode is None:
            # A function with no keywords can still draw: most read this as they render.
            env.unwrapped.render_mode = render_mode
        return env

    def _make_registered(self, spec: EnvSpec, keywords: dict[str, Any]) -> Env:
        try:
            return gym.make(spec, disable_env_checker=True, **keywords)
        except (TypeError, ValueError, LookupError, AssertionError) as error:
            if not keywords or isinstance(error, InputError):
                raise
            reason = str(error).partition(" was raised from the environment creator")[0]
            raise InputError(f"cannot make {self.label} with {keywords}: {reason}") from error


def _switch_off_normalisers(env: Env) -> None:
    while isinstance(env, gym.Wrapper):
        if isinstance(env, gym.wrappers.NormalizeObservation):
            env.update_running_mean = False
            env.obs_rms.mean[...] = 0.0
            env.obs_rms.var[...] = 1.0
            env.epsilon = 0.0
        env = env.env


def _checked(keywords: Mapping[str, Any] | None) -> dict[str, Any]:
    if not isinstance(keywords, Mapping | None):
        raise InputError(f"env_args must be a dict of keywords, got {keywords!r}")
    return dict(keywords or {})


def _spelled_out(env: EnvLike) -> EnvLike:
    """An id with its version, so that a later release of its package cannot change the task."""
    return full_id(env) if isinstance(env, str) and ".py:" not in env else env


def signature_of(function: Any) -> inspect.Signature:
    """Its annotations are not evaluated, as they may name what is imported only for type checks."""
    return inspect.signature(function, annotation_format=annotationlib.Format.STRING)


def _takes(function: Any, keyword: str) -> bool:
    parameters = signature_of(function).parameters
    return keyword in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


def _label(env: EnvLike) -> str:
    if isinstance(env, EnvSpec):
        return env.id
    return env if isinstance(env, str) else str(getattr(env, "__name__", type(env).__name__))


def _name(env: EnvLike) -> str:
    """What stays the same however the environment is reached: no module, no file."""
    return _label(env).rpartition(":")[2]


def _survives_json(value: Any) -> bool:
    try:
        TrainedOn(id=None, name="", keywords={"": value}, unsaved_keywords=[])
        return bool(json.loads(json.dumps(value, allow_nan=False)) == value)
    except TypeError, ValueError, RecursionError:
        return False


def local_registrations() -> list[bytes]:
    """The pickled specs of ids that a script has registered, which a worker could not import."""
    pickled = []
    for name, spec in gym.registry.items():
        if not isinstance(spec.entry_point, str) or spec.entry_point.startswith("__main__:"):
            with contextlib.suppress(Exception):  # it may well have nothing to do with this run
                pickled.append(cloudpickle.dumps(loaded_spec(name)))
    return pickled


def from_file(file: str, name: str) -> Callable[..., Env]:
    maker = run_file(file).get(name)
    if not callable(maker):
        raise InputError(f"{file} has no class or function named {name!r}")
    return maker  # type: ignore[no-any-return]


def run_file(file: str) -> dict[str, Any]:
    """A Python file's globals. It can import its neighbours, as it could when run as a script."""
    if not Path(file).is_file():
        raise InputError(f"there is no file {file}")
    folder = os.fspath(Path(file).resolve().parent)
    if folder not in sys.path:
        sys.path.insert(0, folder)
    return runpy.run_path(file, run_name="neat_gym_user_file")

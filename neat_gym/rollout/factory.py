"""Turning what a user names into an environment."""

import contextlib
import dataclasses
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
from gymnasium.envs.registration import EnvSpec, load_env_creator

from neat_gym.agent.champion_file import TrainedOn
from neat_gym.errors import InputError, install_hint

Env = gym.Env[Any, Any]
EnvLike = str | Callable[..., Env] | Env
"""A Gymnasium id, `"my_env.py:MyEnv"`, a class or function that makes one, or one ready made."""


class EnvFactory:
    """Makes copies of one environment, here or, once pickled, on a worker."""

    def __init__(self, env: EnvLike, keywords: Mapping[str, Any] | None = None) -> None:
        self.keywords = _checked(keywords)
        self.ready_made = isinstance(env, gym.Env)
        self.label = _label(env)
        self._maker: EnvSpec | Callable[..., Env]
        if isinstance(env, gym.Env):
            if self.keywords:
                raise InputError("keywords cannot change an environment that is already made")
            self._maker = lambda **_: env
        elif isinstance(env, str) and ".py:" in env:
            self._maker = _from_file(*env.rsplit(":", 1))
        elif isinstance(env, str):
            self._maker = _registered(env)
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
        trained: TrainedOn | None, env: EnvLike | None, keywords: Mapping[str, Any] | None = None
    ) -> "EnvFactory":
        """`env` if the user gave one, else the environment that a file names, if that is safe.

        If it is the one trained on, it gets the same keywords, with `keywords` on top.
        """
        if env is None and trained is not None and trained.replays_alone:
            env = trained.id
        if env is None:
            if trained is None:
                raise InputError("this agent names no environment: give --env (env= in Python)")
            if trained.id is None:
                raise InputError(
                    "this was trained on a class or function, not on a Gymnasium id: "
                    "name it again with --env (env= in Python)"
                )
            raise InputError(
                f"this names the environment {trained.id!r}, and making it would import a module. "
                "If you trust that module, pass the environment with --env (env= in Python)"
            )
        keywords = _checked(keywords)
        if trained is not None and not isinstance(env, gym.Env) and _name(env) == trained.name:
            missing = sorted(set(trained.unsaved_keywords) - keywords.keys())
            if missing:
                raise InputError(
                    f"a file cannot hold the keyword {missing[0]!r}: give it again in env_args"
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
                inspect.signature(self._maker).bind(**keywords)
            except TypeError as error:
                raise InputError(f"cannot make {self.label}: {error}") from None
            env = self._maker(**keywords)
        if not isinstance(env, gym.Env):
            raise InputError(f"{self.label} made a {type(env).__name__}, not a gymnasium.Env")
        for space in ("observation_space", "action_space"):
            if not hasattr(env, space):
                raise InputError(f"{self.label} has no {space}")
        if not _takes(env.unwrapped.reset, "seed"):
            raise InputError(
                f"{self.label} follows the old Gym API: Gymnasium's is reset(*, seed, options)"
            )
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


def _checked(keywords: Mapping[str, Any] | None) -> dict[str, Any]:
    if not isinstance(keywords, Mapping | None):
        raise InputError(f"env_args must be a dict of keywords, got {keywords!r}")
    return dict(keywords or {})


def _registered(env_id: str) -> EnvSpec:
    """The id's spec with its class in hand, so that a worker needs no registry."""
    module, _, name = env_id.rpartition(":")
    try:
        if module:
            __import__(module)
        spec = gym.spec(name)
        creator: Any = spec.entry_point
        if isinstance(creator, str):
            creator = load_env_creator(creator)
    except gym.error.DependencyNotInstalled as error:
        extra = next((extra for extra in ("box2d", "mujoco") if extra in str(error).lower()), None)
        reason = f"{env_id} needs {extra}. {install_hint(extra)}" if extra else f"{env_id}: {error}"
        raise InputError(reason) from error
    except (gym.error.Error, ImportError) as error:
        hint = " Name the class too, as in my_env.py:MyEnv" if env_id.endswith(".py") else ""
        raise InputError(f"unknown environment {env_id!r}: {error}{hint}") from error
    return dataclasses.replace(spec, entry_point=creator)


def _takes(function: Any, keyword: str) -> bool:
    parameters = inspect.signature(function).parameters
    return keyword in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


def _label(env: EnvLike) -> str:
    return env if isinstance(env, str) else str(getattr(env, "__name__", type(env).__name__))


def _name(env: EnvLike) -> str:
    """What stays the same however the environment is reached: no module, no file."""
    return _label(env).rpartition(":")[2]


def _survives_json(value: Any) -> bool:
    try:
        TrainedOn(id=None, name="", keywords={"": value}, unsaved_keywords=[])
        return bool(json.loads(json.dumps(value, allow_nan=False)) == value)
    except (TypeError, ValueError, RecursionError):
        return False


def local_registrations() -> list[bytes]:
    """The pickled specs of ids that a script has registered, which a worker could not import."""
    pickled = []
    for name, spec in gym.registry.items():
        if not isinstance(spec.entry_point, str) or spec.entry_point.startswith("__main__:"):
            with contextlib.suppress(Exception):  # it may well have nothing to do with this run
                pickled.append(cloudpickle.dumps(_registered(name)))
    return pickled


def _from_file(file: str, name: str) -> Callable[..., Env]:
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

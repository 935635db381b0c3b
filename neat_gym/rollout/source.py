"""Turning what a user names into an environment."""

import dataclasses
import inspect
import json
import os
import runpy
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from neat_gym.agent.champion_file import EnvironmentName
from neat_gym.errors import InputError, install_hint

Env = gym.Env[Any, Any]
EnvLike = str | Callable[..., Env] | Env
"""A Gymnasium id, `"my_env.py:MyEnv"`, a class or function that makes one, or one ready made."""


class Source:
    """Makes copies of one environment, here or, once pickled, on a worker."""

    def __init__(self, env: EnvLike, keywords: Mapping[str, Any] | None = None) -> None:
        self.keywords = dict(keywords or {})
        self.name: EnvironmentName | None = None
        self.ready_made = isinstance(env, gym.Env)
        self.label = env if isinstance(env, str) else getattr(env, "__name__", type(env).__name__)
        self._maker: EnvSpec | Callable[..., Env]
        if isinstance(env, gym.Env):
            if self.keywords:
                raise InputError("keywords cannot change an environment that is already made")
            self._maker = lambda **_: env
        elif isinstance(env, str) and ".py:" in env:
            self._maker = _from_file(*env.rsplit(":", 1))
        elif isinstance(env, str):
            self._maker, self.name = _registered(env), _name(env, self.keywords)
        elif callable(env):
            self._maker = env
        else:
            raise InputError(f"expected a Gymnasium id, or a class or function, got {env!r}")

    @staticmethod
    def recall(
        name: EnvironmentName | None, env: EnvLike | None, keywords: Mapping[str, Any] | None = None
    ) -> "Source":
        """`env` if the user gave one, else the environment that a file names, if that is safe."""
        if env is not None:
            same = (
                name is not None
                and isinstance(env, str)
                and env.split(":")[-1] == name.id.split(":")[-1]
            )
            return Source(env, (name.keywords if name and same else {}) | dict(keywords or {}))
        if name is None:
            raise InputError(
                "this was trained on a class or function, not on a Gymnasium id: "
                "name it again with --env (env= in Python)"
            )
        if name.imports_a_module:
            raise InputError(
                f"this names the environment {name.id!r}, and making it would import a module. "
                "If you trust that module, pass the environment with --env (env= in Python)"
            )
        return Source(name.id, name.keywords | dict(keywords or {}))

    def require_copies(self) -> None:
        if self.ready_made:
            raise InputError(
                "workers need their own copies: pass a function that makes the environment"
            )

    def make(self, render_mode: str | None = None) -> Env:
        keywords = dict(self.keywords)
        if render_mode is not None and self._takes("render_mode"):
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
        if render_mode is not None and env.render_mode is None:
            # A function with no keywords can still draw: most read this as they render.
            env.unwrapped.render_mode = render_mode
        return env

    def _takes(self, keyword: str) -> bool:
        maker = self._maker.entry_point if isinstance(self._maker, EnvSpec) else self._maker
        parameters = inspect.signature(maker).parameters  # type: ignore[arg-type]
        return keyword in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())

    def _make_registered(self, spec: EnvSpec, keywords: dict[str, Any]) -> Env:
        try:
            return gym.make(spec, disable_env_checker=True, **keywords)
        except (TypeError, ValueError, AssertionError) as error:
            if not keywords or isinstance(error, InputError):
                raise
            reason = str(error).partition(" was raised from the environment creator")[0]
            raise InputError(f"cannot make {self.label} with {keywords}: {reason}") from error


def _registered(env_id: str) -> EnvSpec:
    """The id's spec with its class in hand, so that a worker needs no registry."""
    module, _, name = env_id.rpartition(":")
    try:
        if module:
            __import__(module)
        spec = gym.spec(name)
        creator = (
            load_env_creator(spec.entry_point)
            if isinstance(spec.entry_point, str)
            else spec.entry_point
        )
    except gym.error.DependencyNotInstalled as error:
        extra = next((extra for extra in ("box2d", "mujoco") if extra in str(error).lower()), None)
        reason = f"{env_id} needs {extra}. {install_hint(extra)}" if extra else f"{env_id}: {error}"
        raise InputError(reason) from error
    except (gym.error.Error, ImportError) as error:
        hint = " Name the class too, as in my_env.py:MyEnv" if env_id.endswith(".py") else ""
        raise InputError(f"unknown environment {env_id!r}: {error}{hint}") from error
    return dataclasses.replace(spec, entry_point=creator)  # type: ignore[arg-type]


def _name(env_id: str, keywords: dict[str, Any]) -> EnvironmentName | None:
    """None if a file cannot hold the keywords: replaying without them would be another task."""
    try:
        return EnvironmentName(
            id=env_id, keywords=json.loads(json.dumps(keywords, allow_nan=False))
        )
    except (TypeError, ValueError):
        return None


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

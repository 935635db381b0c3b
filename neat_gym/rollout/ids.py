"""Finding what a Gymnasium id names, also in packages that Gymnasium does not import itself."""

import dataclasses
import importlib
import importlib.util
import re
from typing import Any, NamedTuple

import gymnasium as gym
from gymnasium.envs.registration import (
    EnvSpec,
    find_highest_version,
    get_env_id,
    load_env_creator,
    parse_env_id,
)

from neat_gym.errors import InputError, install_hint


class Family(NamedTuple):
    """Ids that one package registers when it is imported."""

    pattern: str
    """Matches the start of each id."""
    module: str
    package: str
    """For `pip install`. One asks for the original pygame, which has no wheel for our Pythons."""


FAMILIES = (
    Family(r"ALE/|\w+NoFrameskip-v[04]|(Breakout|Pong|SpaceInvaders)-v[04]", "ale_py", "ale-py"),
    Family(r"MiniGrid-|BabyAI-", "minigrid", "minigrid"),
    Family(
        r"(highway|merge|roundabout|parking|intersection|racetrack|two-way|u-turn|exit|lane-keeping)"
        r"(-|$)",
        "highway_env",
        "highway-env",
    ),
    Family(r"FlappyBird(-|$)", "flappy_bird_gymnasium", "flappy-bird-gymnasium --no-deps"),
    Family(r"popgym-", "popgym", "popgym"),
    Family(
        r"Fetch[A-Z]|Hand(Reach|Manipulate)|AdroitHand|(Point|Ant)Maze_|FrankaKitchen",
        "gymnasium_robotics",
        "gymnasium-robotics",
    ),
    Family(r"(stocks|forex)(-|$)", "gym_anytrading", "gym-anytrading"),
    Family(r"(MultiDataset)?TradingEnv(-|$)", "gym_trading_env", "gym-trading-env"),
)
"""A saved file can cause only these modules to be imported, whatever it names."""


def full_id(env_id: str) -> str:
    """The id, with the latest version if it has none. Imports the package that registers it."""
    module, colon, name = env_id.rpartition(":")
    try:
        if module:
            importlib.import_module(module)
        elif name not in gym.registry:
            _import_family(name)
        namespace, base, version = parse_env_id(name)
        if name not in gym.registry and version is None:
            name = get_env_id(namespace, base, find_highest_version(namespace, base))
        gym.spec(name)
    except (gym.error.Error, ImportError, TypeError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        reason = str(error).rstrip(".")
        raise InputError(f"unknown environment {env_id!r}: {reason}.{_hint(env_id)}") from error
    return f"{module}{colon}{name}"


def _import_family(name: str) -> None:
    for family in FAMILIES:
        if re.match(family.pattern, name):
            if importlib.util.find_spec(family.module) is None:
                raise InputError(
                    f"{name} comes with another package. To install it, run: "
                    f"pip install {family.package}"
                )
            importlib.import_module(family.module)


def _hint(env_id: str) -> str:
    if env_id.endswith(".py"):
        return " Name the class too, as in my_env.py:MyEnv"
    if ":" in env_id:
        return ""
    return f" If a package registers it, use the form module:Id, as in my_package:{env_id}"


def loaded_spec(env_id: str) -> EnvSpec:
    """A `full_id`'s spec with its class in hand, so that a worker needs no registry."""
    spec = gym.spec(env_id.rpartition(":")[2])
    creator: Any = spec.entry_point
    try:
        if isinstance(creator, str):
            creator = load_env_creator(creator)
    except (gym.error.Error, ImportError) as error:
        extra = next((extra for extra in ("box2d", "mujoco") if extra in str(error).lower()), None)
        if extra and isinstance(error, gym.error.DependencyNotInstalled):
            tools = " Building it takes SWIG and a C++ compiler." if extra == "box2d" else ""
            raise InputError(f"{env_id} needs {extra}.{tools} {install_hint(extra)}") from error
        raise InputError(f"cannot load {env_id}: {error}") from error
    return dataclasses.replace(spec, entry_point=creator)

"""Explaining a failure that comes from writing an environment as the old Gym package wanted."""

import ast
import contextlib
import copy
import inspect
import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np

from neat_gym.errors import InputError
from neat_gym.rollout.factory import Env
from neat_gym.rollout.wrappers import layers

STEP_RESULT = "return observation, reward, terminated, truncated, info"


class BadReward(TypeError):
    """A reward is no number. Its text is the reward's `repr`."""


def as_reward(reward: Any) -> float:
    """Environments often pay an array of one element."""
    try:
        return float(reward.item() if type(reward) is np.ndarray else reward)
    except TypeError, ValueError:
        raise BadReward(repr(reward)) from None


def raise_if_old_habit(env: Env, error: TypeError | ValueError) -> None:
    """Such a habit fails far from its cause, often inside a wrapper. So after an error, each layer
    is tried by itself, from the innermost out."""
    explanation = None
    with contextlib.suppress(Exception):  # then the first error stands
        explanation = next(filter(None, map(_habit_of, reversed(list(layers(env))))), None)
    if explanation is None and isinstance(error, BadReward):
        explanation = _bad_reward(env.unwrapped, str(error))
    if explanation is not None:
        raise InputError(explanation) from error


def _habit_of(layer: Env) -> str | None:
    name = type(layer).__name__
    result: Any = layer.reset(seed=0)
    if not _has_length(result, 2) or not isinstance(result[1], dict | None):
        return _with_lines(
            f"{name}.reset must return an observation and an info dict.",
            layer.reset,
            lambda values: f"return {_as_one(values)}, {{}}",
            "return observation, {}",
        )
    actions = copy.deepcopy(layer.action_space)
    result = layer.step(actions.sample())
    if not _has_length(result, 5):
        found = f"{len(result)}" if isinstance(result, tuple | list) else repr(result)
        return _with_lines(
            f"{name}.step must return five values, not {found}: `done` has become `terminated` "
            "and `truncated`.",
            layer.step,
            _with_truncated,
            STEP_RESULT,
        )
    return _bad_reward(layer, "None") if result[1] is None else None


def _bad_reward(layer: Env, reward: str) -> str:
    text = f"{type(layer).__name__}.step gave the reward {reward}, which must be a number."
    corrected = _with_zero_reward if reward == "None" else _with_float_reward
    return _with_lines(text, layer.step, corrected, STEP_RESULT)


def _has_length(result: Any, length: int) -> bool:
    return isinstance(result, tuple | list) and len(result) == length


def _as_one(values: list[str]) -> str:
    return values[0] if len(values) == 1 else f"({', '.join(values)})"


def _with_truncated(values: list[str]) -> str | None:
    if len(values) != 4:
        return None
    return f"return {', '.join([*values[:3], 'False', values[3]])}"


def _with_zero_reward(values: list[str]) -> str | None:
    if len(values) != 5:
        return None
    reward = "0.0" if values[1] == "None" else f"{values[1]} or 0.0"
    return f"return {', '.join([values[0], reward, *values[2:]])}"


def _with_float_reward(values: list[str]) -> str | None:
    if len(values) != 5:
        return None
    return f"return {', '.join([values[0], '<one number>', *values[2:]])}"


def _with_lines(
    text: str, method: Any, corrected: Callable[[list[str]], str | None], model: str
) -> str:
    """`text`, then each `return` of the method and its correction, or else `model`."""
    changes = []
    with contextlib.suppress(OSError, TypeError, SyntaxError):  # its source may not be on disk
        lines, first_line = inspect.getsourcelines(method)
        for node in ast.walk(ast.parse(textwrap.dedent("".join(lines)))):
            if isinstance(node, ast.Return) and node.value is not None:
                values = node.value.elts if isinstance(node.value, ast.Tuple) else [node.value]
                new = corrected([ast.unparse(value) for value in values])
                if new is not None:
                    place = f"line {first_line + node.lineno - 1} of {inspect.getfile(method)}"
                    changes.append(f"Change {place}\n  from: {lines[node.lineno - 1].strip()}")
                    changes.append(f"  to:   {new}")
    return "\n".join([text, *changes]) if changes else f"{text} End it with\n  {model}"

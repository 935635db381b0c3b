"""Keeping a network to the legal moves, by overruling the outputs of the others."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from neat_gym._internal.arrays import Bools, Floats, Records
from neat_gym._internal.jit import inline, kernel
from neat_gym.agent.actions import Actions, choose_actions
from neat_gym.agent.spaces import Path, choices

MASK_KEY = "action_mask"
OPTION = np.dtype([("output", "i8"), ("if_illegal", "f8")])
"""For an entry of a mask: the output that decides its option, and a value that rules it out."""


def choice_paths(actions: Actions) -> list[Path]:
    """The parts of an action that a mask covers: the Discrete and MultiDiscrete ones."""
    return [path for path, leaf in actions.leaves if choices(leaf) is not None]


def options_of(actions: Actions) -> Records:
    return np.array(list(_options(actions)), OPTION)


def _options(actions: Actions) -> Iterator[tuple[int, float]]:
    widths = iter(actions.heads["n_outputs"].tolist())
    output = 0
    for _, leaf in actions.leaves:
        categories = choices(leaf)
        counts = [0] * int(np.prod(leaf.shape or ())) if categories is None else categories[1]
        for count in counts:
            if count == 2:  # the sign of one output chooses between two options
                yield from ((output, 1.0), (output, -1.0))
            else:
                yield from ((output + option, -np.inf) for option in range(count))
            output += next(widths)


def flat_mask(mask: Any, paths: list[Path], count: int) -> Bools:
    """Which options are legal, from one array, or from a tuple or dict with one for each part."""
    if isinstance(mask, dict):
        mask = [part_at(mask, path) for path in paths]
    legal = flattened(mask).astype(np.float64) != 0
    if len(legal) != count:
        raise ValueError(f"it has {len(legal)} entries, but there are {count} options")
    return np.asarray(legal)


def part_at(whole: Any, path: Path) -> Any:
    for key in path:
        whole = whole[key]
    return whole


def flattened(mask: Any) -> np.ndarray:
    if isinstance(mask, tuple | list) and len(mask) and not np.isscalar(mask[0]):
        return np.concatenate([flattened(part) for part in mask])
    return np.ravel(mask)


@inline
def overrule(outputs: Floats, legal: Bools, options: Records) -> None:
    """If no option of a choice is legal, this leaves the first, as Gymnasium's `sample` does."""
    for index in range(len(options)):
        if not legal[index]:
            outputs[options[index]["output"]] = options[index]["if_illegal"]


def random_legal_action(actions: Actions, options: Records, legal: Bools, rng: Generator) -> Any:
    outputs = rng.uniform(-1.0, 1.0, (actions.size, 1))
    numbers = np.empty((len(actions.heads), 1))
    _choose_legally(actions.heads, outputs, legal, options, numbers)
    return actions.unflatten(numbers[:, 0])


@kernel
def _choose_legally(
    heads: Records, outputs: Floats, legal: Bools, options: Records, numbers: Floats
) -> None:
    overrule(outputs[:, 0], legal, options)
    choose_actions(heads, outputs, numbers, 1)

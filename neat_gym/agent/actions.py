"""From a network's outputs, each in [-1, 1], to an action that is always inside its space."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from neat_gym._internal.arrays import Floats, Records
from neat_gym._internal.jit import inline
from neat_gym._internal.limits import MAX_OUTPUTS
from neat_gym._internal.maths import clip
from neat_gym.agent.spaces import Leaf, choices, leaves
from neat_gym.errors import InputError

BOUNDED, ONE_SIDED, UNBOUNDED, CHOICE = range(4)
EXACT, SINGLE, WHOLE = range(3)
HEAD = np.dtype(
    [
        ("kind", "u2"),
        ("rounding", "u2"),
        ("n_outputs", "u4"),
        ("origin", "f8"),
        ("reach", "f8"),
        ("low", "f8"),
        ("high", "f8"),
    ]
)
"""How one number of an action comes from the next `n_outputs` outputs."""

NO_FLOAT_BOUND = 1e30
"""Spaces say "unbounded" with their type's largest value as well as with infinity."""
STRETCH = 1.001
"""y / (STRETCH - |y|) is close to y for small outputs, and reaches 1,000 for the largest."""


@inline
def choose_actions(heads: Records, outputs: Floats, actions: Floats, live: int) -> None:
    """Both arrays have a row for each number and a column for each lane. Spoils `outputs`."""
    first = 0
    for index in range(len(heads)):
        head, row, action = heads[index], outputs[first], actions[index]
        if head.kind == CHOICE:
            for lane in range(live):
                action[lane] = 0.0
            for option in range(1, head.n_outputs):
                for lane in range(live):
                    better = outputs[first + option, lane] > row[lane]
                    action[lane] = option if better else action[lane]
                    row[lane] = outputs[first + option, lane] if better else row[lane]
            row = action
        elif head.kind != BOUNDED:
            for lane in range(live):
                y = 0.5 * (row[lane] + 1.0) if head.kind == ONE_SIDED else row[lane]
                row[lane] = y / (STRETCH - abs(y))
        origin = head.origin
        reach = head.reach
        low = head.low
        high = head.high
        rounding = head.rounding
        for lane in range(live):
            value = clip(origin + reach * row[lane], low, high)
            rounded = np.float64(np.float32(value)) if rounding == SINGLE else np.rint(value)
            action[lane] = value if rounding == EXACT else rounded
        first += head.n_outputs


class Actions:
    def __init__(self, space: Space[Any]) -> None:
        self.space = space
        self.leaves = list(leaves(space, "action"))
        too_many = InputError(f"the action space must need from 1 to {MAX_OUTPUTS:,} outputs")
        if sum(math.prod(leaf.shape or ()) for _, leaf in self.leaves) > MAX_OUTPUTS:
            raise too_many
        heads = [head for _, leaf in self.leaves for head in _heads(leaf)]
        self.size = sum(head[2] for head in heads)
        if not 1 <= self.size <= MAX_OUTPUTS:
            raise too_many
        self.heads = np.array(heads, HEAD)
        self._plain = (space.dtype, space.shape) if isinstance(space, spaces.Box) else None

    def unflatten(self, numbers: Floats) -> Any:
        """The action whose numbers `choose_actions` wrote, or a batch for rows of them."""
        if self._plain is not None and numbers.ndim == 1:
            dtype, shape = self._plain
            return (numbers if len(shape) == 1 else numbers.reshape(shape)).astype(dtype)
        return _assemble(self.space, numbers, 0)[0]


def _assemble(space: Any, numbers: Floats, first: int) -> tuple[Any, int]:
    if numbers.ndim == 1 and type(space) is spaces.Discrete:
        return space.dtype.type(numbers.item(first)), first + 1
    if space.shape is not None:
        end = first + math.prod(space.shape)
        shape = numbers.shape[:-1] + space.shape
        return numbers[..., first:end].astype(space.dtype).reshape(shape), end
    parts = []
    for part in space.values() if isinstance(space, spaces.Dict) else space:
        action, first = _assemble(part, numbers, first)
        parts.append(action)
    whole = dict(zip(space, parts, strict=True)) if isinstance(space, spaces.Dict) else tuple(parts)
    return whole, first


Head = tuple[int, int, int, float, float, float, float]


def _heads(leaf: Leaf) -> Iterator[Head]:
    if isinstance(leaf, spaces.Box):
        rounding = (
            WHOLE if leaf.dtype.kind != "f" else SINGLE if leaf.dtype == np.float32 else EXACT
        )
        wide_integers = leaf.dtype.kind in "iu" and leaf.dtype.itemsize >= 4
        no_bound = 0.99 * np.iinfo(leaf.dtype.name).max if wide_integers else NO_FLOAT_BOUND
        for low, high in zip(leaf.low.ravel().tolist(), leaf.high.ravel().tolist(), strict=True):
            yield _range_head(low, high, rounding, no_bound)
    elif categories := choices(leaf):
        for start, count in zip(*(part.tolist() for part in categories), strict=True):
            last = start + count - 1
            # Two options need only one output's sign.
            yield (
                (CHOICE, WHOLE, count, start, 1, start, last)
                if count > 2
                else _range_head(start, last, WHOLE)
            )
    else:
        yield from [_range_head(0, 1, WHOLE)] * math.prod(leaf.shape or ())


def _range_head(low: float, high: float, rounding: int, no_bound: float = math.inf) -> Head:
    has_low, has_high = low > -no_bound, high < no_bound
    if has_low and has_high:
        # Whole numbers get half a step more at each end, so that every value has an equal share.
        reach = (high - low + (rounding == WHOLE)) / 2
        return BOUNDED, rounding, 1, (low + high) / 2, reach, low, high
    if has_low or has_high:
        return ONE_SIDED, rounding, 1, low if has_low else high, 1 if has_low else -1, low, high
    return UNBOUNDED, rounding, 1, 0, 1, low, high

"""From a network's outputs to an action that is always inside its space, which [-1, 1] spans."""

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces

from neat_gym._internal.arrays import Floats, Records
from neat_gym._internal.jit import inline
from neat_gym._internal.limits import MAX_OUTPUTS
from neat_gym._internal.maths import clip
from neat_gym.agent.spaces import Leaf, RawOutputs, choices, leaves
from neat_gym.errors import InputError

BOUNDED, ONE_SIDED, UNBOUNDED, CHOICE = range(4)
"""The kinds of head: a range with two bounds, one or none, or the largest of several outputs."""
UNROUNDED, FLOAT32, WHOLE = range(3)
"""How a head rounds its number."""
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
"""A `Head`, as kernels read it."""

NO_FLOAT_BOUND = 1e30
"""Spaces say "unbounded" with their type's largest value as well as with infinity."""
STRETCH = 1.001


class Head(NamedTuple):
    """How one number of an action comes from the network's next `n_outputs` outputs.

    `Actions` makes one for each number. The outputs give a value y, in a way that depends on
    `kind`. The number is `origin + reach * y`, clipped to its bounds and then rounded.
    """

    kind: int
    rounding: int
    n_outputs: int
    origin: float
    reach: float
    low: float
    high: float


@inline
def stretch(y: float) -> float:
    """Spread [-1, 1] over [-1000, 1000], leaving small values almost as they are."""
    y = clip(y, -1.0, 1.0)
    return y / (STRETCH - abs(y))


@inline
def stretch_one_sided(y: float) -> float:
    """Spread [-1, 1] over [0, 1000]."""
    return stretch(0.5 * (y + 1.0))


@inline
def choose_actions(heads: Records, outputs: Floats, actions: Floats, live: int) -> None:
    """Turn `outputs` into `actions`, overwriting `outputs` on the way.

    Both arrays have a row for each number and a column for each lane.
    """
    first = 0
    for index in range(len(heads)):
        head = heads[index]
        row = outputs[first]
        action = actions[index]
        if head.kind == CHOICE:  # `row` holds the largest output so far; the first wins a tie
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
                y = row[lane]
                row[lane] = stretch_one_sided(y) if head.kind == ONE_SIDED else stretch(y)
        origin = head.origin
        reach = head.reach
        low = head.low
        high = head.high
        rounding = head.rounding
        for lane in range(live):
            value = clip(origin + reach * row[lane], low, high)
            rounded = np.float64(np.float32(value)) if rounding == FLOAT32 else np.rint(value)
            action[lane] = value if rounding == UNROUNDED else rounded
        first += head.n_outputs


class Actions:
    """An action space as a list of heads, and the number of network outputs that they need.

    Agents, players and exports each build one from the space.
    """

    def __init__(self, space: Space[Any]) -> None:
        self.space = space
        self.leaves = list(leaves(space, "action"))
        wrong_size = InputError(f"the action space must need from 1 to {MAX_OUTPUTS:,} outputs")
        # Checked first, so that no heads are built for a huge space.
        if sum(math.prod(leaf.shape or ()) for _, leaf in self.leaves) > MAX_OUTPUTS:
            raise wrong_size
        heads = [head for _, leaf in self.leaves for head in _heads(leaf)]
        self.size = sum(head.n_outputs for head in heads)
        if not 1 <= self.size <= MAX_OUTPUTS:
            raise wrong_size
        self.heads = np.array(heads, HEAD)
        self._box = (space.dtype, space.shape) if isinstance(space, spaces.Box) else None

    def unflatten(self, numbers: Floats) -> Any:
        """The action whose numbers `choose_actions` wrote, or a batch for rows of them."""
        if self._box is not None and numbers.ndim == 1:  # a fast path for the common case
            dtype, shape = self._box
            return (numbers if len(shape) == 1 else numbers.reshape(shape)).astype(dtype)
        if self._options is not None and numbers.ndim == 1:
            return self._options[numbers.item()]
        return _assemble(self.space, numbers, 0)[0]

    @functools.cached_property
    def _options(self) -> dict[float, Any] | None:
        """For a Discrete space, its members by number. Making a NumPy integer takes far longer."""
        space = self.space
        if type(space) is not spaces.Discrete:
            return None
        return {float(one): one for one in space.start + np.arange(space.n, dtype=space.dtype)}


def _assemble(space: Any, numbers: Floats, first: int) -> tuple[Any, int]:
    """The action made of the numbers from `first` on, and the index after its last number."""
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
    if isinstance(space, spaces.Dict):
        return dict(zip(space, parts, strict=True)), first
    return tuple(parts), first


def _heads(leaf: Leaf) -> Iterator[Head]:
    categories = choices(leaf)
    if isinstance(leaf, RawOutputs):
        unchanged = Head(BOUNDED, UNROUNDED, 1, origin=0, reach=1, low=-math.inf, high=math.inf)
        yield from [unchanged] * leaf.shape[0]
    elif isinstance(leaf, spaces.Box):
        rounding = _rounding(leaf.dtype)
        wide_integers = leaf.dtype.kind in "iu" and leaf.dtype.itemsize >= 4
        no_bound = 0.99 * np.iinfo(leaf.dtype.name).max if wide_integers else NO_FLOAT_BOUND
        for low, high in zip(leaf.low.ravel().tolist(), leaf.high.ravel().tolist(), strict=True):
            yield _range_head(low, high, rounding, no_bound)
    elif categories is not None:
        starts, counts = categories
        for start, count in zip(starts.tolist(), counts.tolist(), strict=True):
            last = start + count - 1
            if count > 2:
                yield Head(CHOICE, WHOLE, count, origin=start, reach=1, low=start, high=last)
            else:  # one output's sign is enough to choose between two options
                yield _range_head(start, last, WHOLE)
    else:  # MultiBinary
        yield from [_range_head(0, 1, WHOLE)] * math.prod(leaf.shape or ())


def _rounding(dtype: np.dtype[Any]) -> int:
    if dtype.kind != "f":
        return WHOLE
    return FLOAT32 if dtype == np.float32 else UNROUNDED


def _range_head(low: float, high: float, rounding: int, no_bound: float = math.inf) -> Head:
    """The head of a number in a range. A bound as large as `no_bound` counts as none."""
    has_low = low > -no_bound
    has_high = high < no_bound
    if has_low and has_high:
        # Whole numbers get half a step more at each end, so that every value has an equal share.
        reach = (high - low + (rounding == WHOLE)) / 2
        return Head(BOUNDED, rounding, 1, origin=(low + high) / 2, reach=reach, low=low, high=high)
    if has_low:
        return Head(ONE_SIDED, rounding, 1, origin=low, reach=1, low=low, high=high)
    if has_high:
        return Head(ONE_SIDED, rounding, 1, origin=high, reach=-1, low=low, high=high)
    return Head(UNBOUNDED, rounding, 1, origin=0, reach=1, low=low, high=high)

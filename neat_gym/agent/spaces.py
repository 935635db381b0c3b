"""Which Gymnasium spaces are supported, and how files hold them."""

import math
from collections.abc import Iterator
from typing import Annotated, Any, Literal

import numpy as np
from gymnasium import Space, spaces
from pydantic import Field

from neat_gym._internal.limits import MAX_BOX_ENTRIES, MAX_INPUTS, MAX_OUTPUTS, MAX_SPACE_NESTING
from neat_gym._internal.storage import Schema
from neat_gym.errors import InputError

Leaf = spaces.Box | spaces.Discrete[Any] | spaces.MultiDiscrete | spaces.MultiBinary
Path = tuple[str | int, ...]
LEAVES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
CONTAINERS = (spaces.Dict, spaces.Tuple)


class LeftOut(Space[Any]):
    """In a champion that was loaded, a part of the observation that it does not read."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Space) and not isinstance(other, (*LEAVES, *CONTAINERS))

    def __repr__(self) -> str:
        return "LeftOut()"


class RawOutputs(spaces.Box):
    """The action space of an agent whose actions are its network's outputs, just as they are."""

    def __init__(self, size: int) -> None:
        super().__init__(-np.inf, np.inf, (size,), np.float64)


def raw_inputs(size: int) -> spaces.Box:
    """The observation space that goes with `RawOutputs`."""
    return spaces.Box(-np.inf, np.inf, (size,), np.float64)


def simple_parts(space: Space[Any], role: str, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """The spaces inside `space` that hold no others, in order, each with the keys to it."""
    if len(path) > MAX_SPACE_NESTING:
        raise InputError(f"the {role} space is nested more than {MAX_SPACE_NESTING} deep")
    if not isinstance(space, CONTAINERS):
        yield path, space
        return
    parts = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
    for key, part in parts:
        if not isinstance(key, str | int):
            raise InputError(f"the {role} space's keys must be text or integers, not {key!r}")
        yield from simple_parts(part, role, (*path, key))


def leaves(space: Space[Any], role: str) -> list[tuple[Path, Leaf]]:
    """The `simple_parts` that are a fixed count of numbers. An observation may have others too."""
    parts = list(simple_parts(space, role))
    usable = [(path, part) for path, part in parts if isinstance(part, LEAVES)]
    if len(usable) < len(parts) and (role == "action" or not usable):
        path, part = next(one for one in parts if not isinstance(one[1], LEAVES))
        raise InputError(
            f"the {role} space{subscripts(path)} is a {type(part).__name__}, which is not "
            "supported: use Box, Discrete, MultiDiscrete, MultiBinary, or a Tuple or Dict of them"
        )
    return usable


def ordered_like(space: Space[Any], model: Space[Any]) -> Space[Any]:
    """`space`, with the keys of every Dict inside it in the order that they have in `model`.

    Gymnasium calls two Dicts equal whatever the order of their keys, but that order decides which
    input or output of a network means what. A Dict with other keys than the model's is left alone.
    """
    if isinstance(space, spaces.Dict) and isinstance(model, spaces.Dict):
        if space.spaces.keys() == model.spaces.keys():
            # Given a mapping rather than pairs, Gymnasium would sort the keys.
            return spaces.Dict([(key, ordered_like(space[key], model[key])) for key in model])
    elif isinstance(space, spaces.Tuple) and isinstance(model, spaces.Tuple):
        same_length = len(space) == len(model)
        if same_length:
            return spaces.Tuple(map(ordered_like, space.spaces, model.spaces, strict=True))
    return space


def subscripts(path: Path) -> str:
    return "".join(f"[{key!r}]" for key in path)


def choices(leaf: Leaf) -> tuple[np.ndarray, np.ndarray] | None:
    """For a space of categories, each entry's first value and number of values."""
    if isinstance(leaf, spaces.Discrete | spaces.MultiDiscrete):
        counts = leaf.n if isinstance(leaf, spaces.Discrete) else leaf.nvec
        return np.ravel(leaf.start).astype(np.int64), np.ravel(counts).astype(np.int64)
    return None


Shape = Annotated[tuple[Annotated[int, Field(ge=0)], ...], Field(max_length=32)]
Whole = Annotated[int, Field(ge=-(2**63), lt=2**63)]
Bound = int | float | None
"""None is no bound: JSON has no infinity."""


class StoredBox(Schema):
    """A Box, as a file holds it.

    `stored_space` makes this and the classes below, and each one's `space` reverses that.
    """

    kind: Literal["Box"] = "Box"
    shape: Shape
    dtype: str
    low: list[Bound]
    """A bound for each entry, or a single bound for all of them. The same goes for `high`."""
    high: list[Bound]

    def space(self) -> Space[Any]:
        if math.prod(self.shape) > MAX_BOX_ENTRIES:
            raise ValueError(
                f"a Box of shape {self.shape} passes the limit of {MAX_BOX_ENTRIES:,} entries"
            )
        low = self._array(self.low, -np.inf)
        high = self._array(self.high, np.inf)
        return spaces.Box(low, high, self.shape, np.dtype(self.dtype).type)

    def _array(self, bounds: list[Bound], missing: float) -> np.ndarray:
        values = np.array([missing if bound is None else bound for bound in bounds], self.dtype)
        return np.broadcast_to(values, math.prod(self.shape)).reshape(self.shape)


class StoredChoices(Schema):
    """A Discrete or MultiDiscrete, as `stored_space` writes it to a file."""

    kind: Literal["Discrete", "MultiDiscrete"]
    shape: Shape
    dtype: str
    start: list[Whole]
    n: list[Annotated[int, Field(ge=1, le=MAX_INPUTS)]]

    def space(self) -> Space[Any]:
        n = np.reshape(self.n, self.shape)
        start = np.reshape(self.start, self.shape)
        if self.kind == "Discrete":
            return spaces.Discrete(n.item(), start=start.item(), dtype=self.dtype)
        return spaces.MultiDiscrete(n, start=start, dtype=self.dtype)


class StoredMultiBinary(Schema):
    """A MultiBinary, as `stored_space` writes it to a file."""

    kind: Literal["MultiBinary"] = "MultiBinary"
    shape: Shape

    def space(self) -> Space[Any]:
        return spaces.MultiBinary(self.shape[0] if len(self.shape) == 1 else self.shape)


class StoredRawOutputs(Schema):
    """The action space of a fitness function's champion."""

    kind: Literal["RawOutputs"] = "RawOutputs"
    size: Annotated[int, Field(ge=1, le=MAX_OUTPUTS)]

    def space(self) -> Space[Any]:
        return RawOutputs(self.size)


class StoredLeftOut(Schema):
    """Text, or any other part of an observation that is no fixed count of numbers."""

    kind: Literal["LeftOut"] = "LeftOut"

    def space(self) -> Space[Any]:
        return LeftOut()


class StoredTuple(Schema):
    """A Tuple, as `stored_space` writes it to a file."""

    kind: Literal["Tuple"] = "Tuple"
    spaces: list[StoredSpace]

    def space(self) -> Space[Any]:
        return spaces.Tuple([part.space() for part in self.spaces])


class StoredDict(Schema):
    """A Dict, as `stored_space` writes it to a file.

    It is a list of pairs, because the order of the keys is the order of the network's inputs.
    """

    kind: Literal["Dict"] = "Dict"
    spaces: list[tuple[str | int, StoredSpace]]

    def space(self) -> Space[Any]:
        pairs: list[Any] = [(key, part.space()) for key, part in self.spaces]
        return spaces.Dict(pairs)


StoredSpace = Annotated[
    StoredBox
    | StoredChoices
    | StoredMultiBinary
    | StoredRawOutputs
    | StoredLeftOut
    | StoredTuple
    | StoredDict,
    Field(discriminator="kind"),
]


def stored_space(space: Any) -> StoredSpace:
    if isinstance(space, spaces.Dict):
        return StoredDict(spaces=[(key, stored_space(part)) for key, part in space.spaces.items()])
    if isinstance(space, spaces.Tuple):
        return StoredTuple(spaces=[stored_space(part) for part in space.spaces])
    if isinstance(space, spaces.MultiBinary):
        return StoredMultiBinary(shape=space.shape)
    if isinstance(space, RawOutputs):
        return StoredRawOutputs(size=space.shape[0])
    if isinstance(space, spaces.Box):
        low, high = _bounds(space.low), _bounds(space.high)
        return StoredBox(shape=space.shape, dtype=str(space.dtype), low=low, high=high)
    categories = choices(space)
    if categories is None:
        return StoredLeftOut()
    start, n = categories
    return StoredChoices(
        kind="Discrete" if isinstance(space, spaces.Discrete) else "MultiDiscrete",
        shape=space.shape,
        dtype=str(space.dtype),
        start=start.tolist(),
        n=n.tolist(),
    )


def _bounds(array: np.ndarray) -> list[Bound]:
    values = array.ravel()
    if (values == values[:1]).all():
        values = values[:1]
    # Adding zero turns a boolean bound into an integer.
    return [value + 0 if math.isfinite(value) else None for value in values.tolist()]


def form(space: Space[Any], role: str) -> dict[Path, Any]:
    """What must match for a policy made for one space to read another: all but a Box's bounds."""
    return {
        path: (leaf.shape, [part.tolist() for part in choices(leaf) or ()])
        for path, leaf in leaves(space, role)
    }

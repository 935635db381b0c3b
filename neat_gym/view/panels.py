"""Drawing many inputs as a few panels, with a square for each input and an image as an image."""

import math
from typing import NamedTuple

import numpy as np

from neat_gym._internal.arrays import Floats
from neat_gym.agent.observations import Observations

MOST_SINGLE_INPUTS = 48
MOST_PANELS = 5
"""An observation with more parts is drawn as one panel."""
MOST_LABEL_LENGTH = 12

# In pixels.
PANEL_WIDTH = 128
LABEL_HEIGHT = 20
LARGEST_SQUARE = 14


class Group(NamedTuple):
    """Consecutive inputs that are drawn together."""

    label: str
    inputs: slice
    shape: tuple[int, ...]
    """Of the first of them. Of a pyramid, only the finest level is drawn."""

    @property
    def is_image(self) -> bool:
        return len(self.shape) > 1

    def picture(self, values: Floats) -> Floats:
        """This group's share of a value for every input, by row, column and colour.

        It has one colour or three. A vector is wrapped into rows, and NaN fills up the last.
        """
        own = values[self.inputs][: math.prod(self.shape)].reshape(self.shape)
        if not self.is_image:
            width = math.ceil(math.sqrt(own.size))
            return np.pad(own, (0, -own.size % width), constant_values=np.nan).reshape(-1, width, 1)
        while own.ndim > 3:  # of stacked frames, the latest
            own = own[-1]
        if own.ndim == 2:
            return own[:, :, None]
        if own.shape[1] != own.shape[0] < own.shape[2]:  # the colours come first
            own = own.transpose(1, 2, 0)
        return own if own.shape[2] == 3 else own.mean(axis=2, keepdims=True)


class Panel(NamedTuple):
    """A group's rectangle on the page. Its label goes underneath."""

    group: Group
    left: float
    top: float
    width: float
    height: float


def groups_of(observations: Observations) -> list[Group]:
    """Empty if the inputs are few enough to be drawn one by one."""
    if observations.size <= MOST_SINGLE_INPUTS:
        return []
    parts = [part for part in observations.parts if part.inputs.stop > part.inputs.start]
    if len(parts) > MOST_PANELS:
        size = observations.size
        return [Group(f"{size:,} inputs", slice(0, size), (size,))]
    groups = []
    for part in parts:
        shape = tuple(length for length in part.input_shapes[0] if length > 1) or (1,)
        name = shortened(part.path[-1], MOST_LABEL_LENGTH) if part.path else "inputs"
        groups.append(Group(f"{name} {'x'.join(map(str, shape))}", part.inputs, shape))
    return groups


def stacked(groups: list[Group], left: float, top: float, height: float) -> list[Panel]:
    """One above the other, and centred in a column of PANEL_WIDTH."""
    blank = np.zeros(groups[-1].inputs.stop)
    shapes = [group.picture(blank).shape[:2] for group in groups]
    squares = [min(PANEL_WIDTH / n_columns, LARGEST_SQUARE) for _, n_columns in shapes]
    sizes = np.array(shapes, float) * np.array(squares)[:, None]
    room = height - LABEL_HEIGHT * len(groups)
    sizes *= min(room / sizes[:, 0].sum(), 1.0)
    y = top + (room - sizes[:, 0].sum()) / 2
    panels = []
    for group, (own_height, width) in zip(groups, sizes.clip(min=2).tolist(), strict=True):
        panels.append(Panel(group, left + (PANEL_WIDTH - width) / 2, y, width, own_height))
        y += own_height + LABEL_HEIGHT
    return panels


def shortened(name: object, length: int) -> str:
    text = "".join(character if character.isprintable() else " " for character in str(name))
    return text if len(text) <= length else text[: length - 1] + "…"

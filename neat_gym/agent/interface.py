"""How a network meets an environment: what it reads, what it decides, and which moves are legal."""

import functools
import math
from collections.abc import Mapping
from typing import Any, Literal

from gymnasium import Space

from neat_gym._internal.arrays import Bools, Records
from neat_gym.agent.actions import Actions
from neat_gym.agent.images import Blocks, blocks_for
from neat_gym.agent.masks import MASK_KEY, choice_paths, flat_mask, options_of, part_at
from neat_gym.agent.observations import Observations
from neat_gym.agent.spaces import Path, leaves, ordered_like, subscripts
from neat_gym.errors import InputError

Spaces = tuple[Space[Any], Space[Any]]
"""Of observations, and of actions."""
MaskSource = Literal["info", "observation"] | None
ImageBlocks = Mapping[str, Blocks]
"""For each image that is reduced, by its subscripts, such as "['screen']" or ""."""


class Interface:
    """Two spaces, and the choices that a run made about them. A champion keeps these for good.

    Agents, players and exports each hold one.
    """

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        image_blocks: ImageBlocks | None = None,
        masks: MaskSource = None,
    ) -> None:
        self.image_blocks = dict(image_blocks or {})
        self.masks = masks
        self.observations = Observations(observation_space, self.image_blocks)
        self.actions = Actions(action_space)
        if masks == "observation":
            self._check_observed_mask()

    @staticmethod
    def for_training(spaces: Spaces, image_blocks: ImageBlocks | None) -> Interface:
        """It obeys any mask that it comes across. With no `image_blocks`, it chooses them."""
        observed = list(leaves(spaces[0], "observation"))
        if image_blocks is None:
            chosen = {subscripts(path): blocks_for(leaf) for path, leaf in observed}
            image_blocks = {name: blocks for name, blocks in chosen.items() if blocks}
        masks: MaskSource = None
        if choice_paths(Actions(spaces[1])):
            is_observed = any(path[:1] == (MASK_KEY,) for path, _ in observed)
            masks = "observation" if is_observed else "info"
        return Interface(*spaces, image_blocks, masks)

    def applied_to(self, spaces: Spaces) -> Interface:
        """The same choices. Dicts take this one's order of keys, on which a network depends."""
        ordered = map(ordered_like, spaces, self.spaces, strict=True)
        other = Interface(next(ordered), next(ordered), self.image_blocks, self.masks)
        for own, part in zip(self.observations.parts, other.observations.parts, strict=False):
            if own.pyramid and part.pyramid and own.pyramid.brightest != part.pyramid.brightest:
                raise InputError(
                    f"the image in observation{subscripts(own.path)} must keep its range of "
                    f"levels: it was {self.spaces[0]}, and is {spaces[0]}"
                )
        return other

    @property
    def spaces(self) -> Spaces:
        return self.observations.space, self.actions.space

    @property
    def shape(self) -> tuple[int, int]:
        """The inputs and the outputs that a network needs."""
        return self.observations.size, self.actions.size

    @functools.cached_property
    def options(self) -> Records:
        """A row of `masks.OPTION` for each entry of a mask."""
        return options_of(self.actions)

    @functools.cached_property
    def choice_paths(self) -> list[Path]:
        return choice_paths(self.actions)

    @functools.cached_property
    def mask_paths(self) -> list[Path]:
        """The parts of an observation that make up its mask, in the order of the action's."""
        found = [part.path for part in self.observations.parts if part.path[:1] == (MASK_KEY,)]
        like_action = [(MASK_KEY, *path) for path in self.choice_paths]
        return like_action if set(like_action) == set(found) else found

    def mask_in(self, observation: Any, info: Any) -> Any:
        """The mask to obey at this step, or None."""
        if self.masks == "observation":
            return self.observed_mask(observation)
        return info.get(MASK_KEY) if self.masks and isinstance(info, dict) else None

    def observed_mask(self, observation: Any) -> list[Any]:
        return [part_at(observation, path) for path in self.mask_paths]

    def legal(self, mask: Any) -> Bools:
        if not len(self.options):
            raise InputError(f"a mask needs Discrete actions, not {self.actions.space}")
        try:
            return flat_mask(mask, self.choice_paths, len(self.options))
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(f"bad {MASK_KEY} for {self.actions.space}: {error}") from None

    def _check_observed_mask(self) -> None:
        parts = [part for part in self.observations.parts if part.path in self.mask_paths]
        self.legal([True] * sum(math.prod(part.shape) for part in parts))

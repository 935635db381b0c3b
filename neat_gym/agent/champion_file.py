"""The champion file: plain data that is enough to act in a new process."""

import math
from pathlib import Path
from typing import Annotated, Any, Self

import pydantic

from neat_gym._internal.arrays import Floats
from neat_gym._internal.storage import PathLike, Schema, describe_faults, read_json
from neat_gym.agent.interface import Interface, MaskSource
from neat_gym.agent.policy import CENTRE, FACTOR, STAND_IN
from neat_gym.agent.spaces import StoredSpace, stored_space
from neat_gym.errors import InputError
from neat_gym.genome.link_table import pack_link, unpack_links
from neat_gym.network.network import Network, StoredNetwork

CHAMPION_NAME = "champion.json"
Numbers = Annotated[list[float], pydantic.Field(fail_fast=True)]


class TrainedOn(Schema):
    """Enough about an environment to make it again, or to notice that another is not the same.

    The trainer fills it in. `evaluate`, `resume` and the viewers read it.
    """

    id: str | None
    """A Gymnasium id as the user gave it. None for a class or function."""
    name: str
    """The id without any module, or the class's or function's name."""
    keywords: dict[str, pydantic.JsonValue]
    unsaved_keywords: list[str]
    """The names of keywords whose values JSON cannot hold. The user must give these again."""
    step_limit: pydantic.PositiveInt | None = None
    target: Annotated[float, pydantic.Field(allow_inf_nan=True, ge=-math.inf)] | None = None
    """This and `step_limit` are None unless the user chose them."""
    is_fitness: bool = False
    """Whether it is a fitness function. Its keywords are then those given to `evolve`."""

    @pydantic.field_serializer("target")
    def _infinity_as_text(self, target: float | None) -> float | str | None:
        """JSON has no infinity, and null would mean that the user chose no target."""
        return str(target) if target is not None and math.isinf(target) else target

    @property
    def input_names(self) -> list[str]:
        names = self.keywords.get("input_names") if self.is_fitness else None
        return list(map(str, names)) if isinstance(names, list) else []

    @property
    def replays_alone(self) -> bool:
        """Whether it can be made without an import, which a stranger's file must never cause."""
        return self.id is not None and not needs_import(self.id)


def needs_import(env_id: str) -> bool:
    """Whether it names a module or a file."""
    return ":" in env_id.removeprefix("neat_gym:")


class StoredScaling(Schema):
    """The part of a champion file that scales observations.

    An input is (observation - centre) * factor, or its stand-in if the observation is NaN.
    """

    centre: Numbers
    factor: Numbers
    stand_in: Numbers | None = None

    def rows(self) -> list[list[float]]:
        return [self.centre, self.factor, *([] if self.stand_in is None else [self.stand_in])]


class StoredInterface(Schema):
    """The keys of a champion file or a checkpoint that hold an `Interface`."""

    observation_space: StoredSpace
    action_space: StoredSpace
    image_blocks: dict[str, tuple[pydantic.PositiveInt, ...]] = pydantic.Field(default_factory=dict)
    masks: MaskSource = None

    @staticmethod
    def fields_of(interface: Interface) -> dict[str, Any]:
        return {
            "observation_space": stored_space(interface.observations.space),
            "action_space": stored_space(interface.actions.space),
            "image_blocks": interface.image_blocks,
            "masks": interface.masks,
        }

    def interface(self) -> Interface:
        try:
            spaces = self.observation_space.space(), self.action_space.space()
        except (TypeError, OverflowError) as error:
            raise ValueError(f"a space is invalid: {error}") from None
        return Interface(*spaces, self.image_blocks, self.masks)


class StoredChampion(StoredInterface):
    """A whole champion file, whose parts are checked against each other.

    `Agent.save` makes one with `of`, and `Agent.load` gets one from `read`.
    """

    environment: Annotated[TrainedOn | None, pydantic.BeforeValidator(unpack_links)]
    """A keyword can hold objects that `pack_link` takes for links."""
    scaling: StoredScaling
    network: StoredNetwork

    @classmethod
    def of(
        cls,
        network: Network,
        interface: Interface,
        scaling: Floats,
        environment: TrainedOn | None,
    ) -> Self:
        """Raises InputError for anything that could not be read back."""
        try:
            return cls(
                environment=environment and TrainedOn(**dict(environment)),
                **cls.fields_of(interface),
                scaling=StoredScaling(
                    centre=scaling[CENTRE].tolist(),
                    factor=scaling[FACTOR].tolist(),
                    stand_in=scaling[STAND_IN].tolist() if len(scaling) > STAND_IN else None,
                ),
                network=network.stored(),
            )
        except pydantic.ValidationError as error:
            raise InputError(f"cannot save this agent: {describe_faults(error)}") from None

    @classmethod
    def read(cls, path: PathLike) -> Self:
        """From a champion file, or from the one in a run folder."""
        file = Path(path) / CHAMPION_NAME if Path(path).is_dir() else path
        return read_json(file, "champion", cls, pack_link)

    @pydantic.model_validator(mode="after")
    def _parts_fit(self) -> Self:
        needed = self.interface().shape
        if self.network.shape != needed:
            raise ValueError(
                f"the spaces need {needed} inputs and outputs, the network has {self.network.shape}"
            )
        if any(len(row) != needed[0] for row in self.scaling.rows()):
            raise ValueError(f"the scaling must have {needed[0]} centres and factors")
        return self

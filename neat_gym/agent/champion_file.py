"""The champion file: plain data that is enough to act in a new process."""

import math
from pathlib import Path
from typing import Annotated, Any, Self

import pydantic
from gymnasium import Space

from neat_gym._internal.arrays import Floats
from neat_gym._internal.storage import PathLike, Schema, describe_faults, read_json
from neat_gym.agent.actions import Actions
from neat_gym.agent.observations import Observations
from neat_gym.agent.policy import CENTRE, FACTOR
from neat_gym.agent.spaces import StoredSpace, stored_space
from neat_gym.errors import InputError
from neat_gym.genome.link_table import pack_link, unpack_links
from neat_gym.network.network import Network, StoredNetwork

CHAMPION_NAME = "champion.json"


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

    @pydantic.field_serializer("target")
    def _infinity_as_text(self, target: float | None) -> float | str | None:
        """JSON has no infinity, and null would mean that the user chose no target."""
        return str(target) if target is not None and math.isinf(target) else target

    @property
    def replays_alone(self) -> bool:
        """Whether it can be made without an import, which a stranger's file must never cause."""
        return self.id is not None and ":" not in self.id.removeprefix("neat_gym:")


class StoredScaling(Schema):
    """The part of a champion file that scales observations.

    An input is (observation - centre) * factor.
    """

    centre: Annotated[list[float], pydantic.Field(fail_fast=True)]
    factor: Annotated[list[float], pydantic.Field(fail_fast=True)]


class StoredChampion(Schema):
    """A whole champion file, whose parts are checked against each other.

    `Agent.save` makes one with `of`, and `Agent.load` gets one from `read`.
    """

    environment: Annotated[TrainedOn | None, pydantic.BeforeValidator(unpack_links)]
    """A keyword can hold objects that `pack_link` takes for links."""
    observation_space: StoredSpace
    action_space: StoredSpace
    scaling: StoredScaling
    network: StoredNetwork

    @classmethod
    def of(
        cls,
        network: Network,
        observation_space: Space[Any],
        action_space: Space[Any],
        scaling: Floats,
        environment: TrainedOn | None,
    ) -> Self:
        """Raises InputError for anything that could not be read back."""
        try:
            return cls(
                environment=environment and TrainedOn(**dict(environment)),
                observation_space=stored_space(observation_space),
                action_space=stored_space(action_space),
                scaling=StoredScaling(
                    centre=scaling[CENTRE].tolist(), factor=scaling[FACTOR].tolist()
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
        try:
            observation_space = self.observation_space.space()
            action_space = self.action_space.space()
        except (TypeError, OverflowError) as error:
            raise ValueError(f"a space is invalid: {error}") from None
        n_inputs = Observations(observation_space).size
        needed = (n_inputs, Actions(action_space).size)
        if self.network.shape != needed:
            raise ValueError(
                f"the spaces need {needed} inputs and outputs, the network has {self.network.shape}"
            )
        if not len(self.scaling.centre) == len(self.scaling.factor) == n_inputs:
            raise ValueError(f"the scaling must have {n_inputs} centres and factors")
        return self

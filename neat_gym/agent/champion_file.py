"""The champion file: plain data that is enough to act in a new process."""

from typing import Self

import pydantic

from neat_gym._internal.storage import Schema
from neat_gym.agent.actions import Actions
from neat_gym.agent.observations import Observations
from neat_gym.agent.spaces import StoredSpace
from neat_gym.network.network import StoredNetwork

CHAMPION_NAME = "champion.json"


class TrainedOn(Schema):
    """Enough about an environment to play the same task again, or to notice that one is not."""

    id: str | None
    """A Gymnasium id as the user gave it. None for a class or function."""
    name: str
    """The id without any module, or the class's or function's name."""
    keywords: dict[str, pydantic.JsonValue]
    unsaved_keywords: list[str]
    """Those whose values JSON would alter, which must be given again too."""
    step_limit: pydantic.PositiveInt | None = None
    target: float | None = None
    """This and `step_limit` are None unless the user chose them."""

    @property
    def replays_alone(self) -> bool:
        """Whether making it needs no import. A file from a stranger must not cause one."""
        return self.id is not None and ":" not in self.id.removeprefix("neat_gym:")


class StoredScaling(Schema):
    centre: list[float]
    factor: list[float]


class StoredChampion(Schema):
    environment: TrainedOn | None
    observation_space: StoredSpace
    action_space: StoredSpace
    scaling: StoredScaling
    network: StoredNetwork

    @pydantic.model_validator(mode="after")
    def _parts_fit(self) -> Self:
        try:
            spaces = self.observation_space.space(), self.action_space.space()
        except (TypeError, OverflowError) as error:
            raise ValueError(f"a space is invalid: {error}") from None
        needed = Observations(spaces[0]).size, Actions(spaces[1]).size
        if self.network.shape != needed:
            raise ValueError(
                f"the spaces need {needed} inputs and outputs, the network has {self.network.shape}"
            )
        if not len(self.scaling.centre) == len(self.scaling.factor) == needed[0]:
            raise ValueError(f"the scaling must have {needed[0]} centres and factors")
        return self

"""The champion file: plain data that is enough to act in a new process."""

from typing import Self

import pydantic

from neat_gym.agent.actions import Actions
from neat_gym.agent.observations import Observations
from neat_gym.agent.spaces import StoredSpace
from neat_gym.network.network import StoredNetwork
from neat_gym.storage import Schema

CHAMPION_NAME = "champion.json"


class EnvironmentName(Schema):
    """A Gymnasium id as the user gave it, with the keywords for `gym.make`."""

    id: str
    keywords: dict[str, pydantic.JsonValue] = pydantic.Field(default_factory=dict)

    @property
    def imports_a_module(self) -> bool:
        return ":" in self.id.removeprefix("neat_gym:")


class StoredScaling(Schema):
    centre: list[float]
    factor: list[float]


class StoredChampion(Schema):
    environment: EnvironmentName | None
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

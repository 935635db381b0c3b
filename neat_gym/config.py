"""The settings: one validated model behind `Config(...)`, TOML files and `--set`."""

import json
import re
import tomllib
from typing import Annotated, Any, Literal, Self, get_args

import numpy as np
import pydantic
from pydantic import Field

from neat_gym._internal.limits import MAX_CONFIG_BYTES, MAX_POPULATION
from neat_gym._internal.storage import PathLike, read_text, replacing
from neat_gym.activations import Activation
from neat_gym.errors import InputError, nearest

PAPER_ONLY = "a setting of the 2002 algorithm alone"
"""Marks the fields of `Config` that the default search does not read."""
NONE_KEEPS_DEFAULT = ("population_size", "recurrent", "scale_observations")
"""For these settings, None keeps the task's or the preset's value. For others it overrides."""
Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0, le=1e9)]
Coefficient = Annotated[float, Field(ge=0)]
Bounds = Annotated[tuple[Annotated[float, Field(ge=-1e20, le=1e20)], ...], Field(min_length=1)]
Count = Annotated[int, Field(ge=1, le=10**9)]


class Config(pydantic.BaseModel):
    """Settings to override. Only the fields given count: the rest come from the preset.

    Users pass one to `train` or `Population`. docs/settings.md says what each setting does.
    """

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    population_size: Annotated[int, Field(ge=2, le=MAX_POPULATION)] | None = None
    recurrent: bool | Literal["if_needed"] | None = None
    growth: bool = True
    activations: Annotated[tuple[Activation, ...], Field(min_length=1)] = ("tanh",)
    output_range: tuple[Bounds, Bounds] | None = None
    """(low, high). Each is one number for all outputs, or one for each."""
    activation_mutation_rate: Annotated[Share, PAPER_ONLY] = 0.1

    episodes: Annotated[int, Field(ge=1, le=10_000)] | None = None
    step_limit: Count = 10_000
    scale_observations: bool | None = None
    reduce_images: bool = True
    approximate: bool = True
    shorten_episodes: bool = True

    excess_coefficient: Coefficient = 1.0
    disjoint_coefficient: Coefficient = 1.0
    weight_coefficient: Coefficient = 0.4
    activation_coefficient: Coefficient = 1.0
    distance_divisor: Literal["one", "size", "size_from_20"] = "one"
    threshold: Positive = 3.0

    speciation: Annotated[bool, PAPER_ONLY] = True
    target_species: Annotated[Count | None, PAPER_ONLY] = None
    threshold_step: Annotated[Positive | None, PAPER_ONLY] = None
    threshold_min: Annotated[Positive, PAPER_ONLY] = 0.001
    threshold_max: Annotated[Positive, PAPER_ONLY] = 1000.0

    start: Annotated[Literal["minimal", "random", "full"], PAPER_ONLY] = "minimal"
    start_hidden: Annotated[int, Field(ge=1, le=1000), PAPER_ONLY] = 10
    start_direct: Annotated[bool, PAPER_ONLY] = False
    synchronous: Annotated[bool, PAPER_ONLY] = False

    weight_range: Annotated[Positive, PAPER_ONLY] = 1.0
    weight_limit: Annotated[Positive, PAPER_ONLY] = 8.0
    inner_weight_scale: Annotated[Positive, PAPER_ONLY] = 1.0
    perturbation: Annotated[Positive, PAPER_ONLY] = 2.5
    perturbation_skew: Annotated[Coefficient, PAPER_ONLY] = 0.0
    weight_mutation_rate: Annotated[Share, PAPER_ONLY] = 0.8
    mutated_weight_share: Annotated[Share, PAPER_ONLY] = 1.0
    redrawn_weight_share: Annotated[Share, PAPER_ONLY] = 0.1
    add_node_rate: Annotated[Share, PAPER_ONLY] = 0.03
    add_link_rate: Annotated[Share, PAPER_ONLY] = 0.05
    delayed_link_share: Annotated[Share, PAPER_ONLY] = 0.2
    disable_rate: Annotated[Share, PAPER_ONLY] = 0.0
    enable_rate: Annotated[Share, PAPER_ONLY] = 0.0

    crossover_rate: Annotated[Share, PAPER_ONLY] = 0.75
    averaging_rate: Annotated[Share, PAPER_ONLY] = 0.4
    stay_disabled_rate: Annotated[Share, PAPER_ONLY] = 0.75
    interspecies_rate: Annotated[Share, PAPER_ONLY] = 0.001
    parent_share: Annotated[float, Field(gt=0, le=1), PAPER_ONLY] = 0.2
    elite_species_size: Annotated[Count, PAPER_ONLY] = 6
    species_stagnation: Annotated[Count, PAPER_ONLY] = 15
    population_stagnation: Annotated[Count, PAPER_ONLY] = 20
    spare_best_species: Annotated[bool, PAPER_ONLY] = False
    retire_worst_after: Annotated[Count | None, PAPER_ONLY] = None

    def __init__(self, /, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except pydantic.ValidationError as error:
            raise InputError("; ".join(map(_describe, error.errors()))) from None

    @pydantic.model_validator(mode="after")
    def _bounds_in_order(self) -> Self:
        if self.threshold_min > self.threshold_max:
            raise ValueError("threshold_min is above threshold_max")
        if self.output_range is not None:
            low, high = self.output_range
            if len(low) != len(high) or not (np.subtract(high, low) > 1e-20).all():
                raise ValueError(f"output_range needs a high above each low, got {low} and {high}")
        return self

    @property
    def has_memory(self) -> bool:
        """Whether networks may have delayed links."""
        return bool(self.recurrent) or self.synchronous

    def given(self) -> dict[str, Any]:
        """The fields that were set, as plain data."""
        return self.model_dump(mode="json", exclude_unset=True)

    def in_use(self, preset: str | None) -> dict[str, Any]:
        """Every field that the preset's search reads, as plain data."""
        unused = None if preset else PAPER_FIELDS
        return self.model_dump(mode="json", exclude=unused)

    def __or__(self, other: Config) -> Config:
        """These settings, with those given in `other` on top."""
        merged = {key: getattr(self, key) for key in self.model_fields_set}
        for key in other.model_fields_set:
            value = getattr(other, key)
            if value is not None or key not in NONE_KEEPS_DEFAULT:
                merged[key] = value
        return Config(**merged)

    def __repr_args__(self) -> list[tuple[str, Any]]:
        return list(self.given().items())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a TOML file of `key = value` lines."""
        text = read_text(path, MAX_CONFIG_BYTES)
        if re.search(r"^[ \t]*\[(NEAT|DefaultGenome)\]", text, re.MULTILINE):
            raise InputError(
                f"{path} is a neat-python config. neat-gym needs none: drop it, or put the few "
                "settings you want in a TOML file (docs/from-neat-python.md maps the keys)"
            )
        try:
            return cls(**tomllib.loads(text))
        except RecursionError as error:
            raise InputError(f"{path} is nested too deeply to be a config file") from error
        except ValueError as error:
            raise InputError(f"{path}: {error}") from None

    def save(self, path: PathLike) -> None:
        """Write the fields that were set, as TOML."""
        lines = (
            f"{key} = {json.dumps('auto' if value is None else value)}\n"
            for key, value in self.given().items()
        )
        with replacing(path) as file:
            file.write("".join(lines).encode())

    @pydantic.field_validator("*", mode="before")
    @classmethod
    def _parse_value(cls, value: Any, field: pydantic.ValidationInfo) -> Any:
        """Read a value as TOML and `--set` write it, and keep `true` from passing for 1."""
        if isinstance(value, bool) and field.field_name not in BOOLEAN_FIELDS:
            raise ValueError("cannot be true or false")
        if isinstance(value, str) and field.field_name == "activations":
            return [name.strip() for name in value.split(",")]
        if isinstance(value, str) and value == "auto":  # TOML has no null
            return None
        if field.field_name == "output_range" and isinstance(value, list | tuple | np.ndarray):
            return [np.ravel(bounds).tolist() for bounds in value]
        return value


def _describe(fault: Any) -> str:
    """One of pydantic's validation errors, as a phrase that names the setting."""
    message = str(fault["msg"]).removeprefix("Value error, ").removeprefix("Input ")
    if not fault["loc"]:
        return message
    key = str(fault["loc"][0])
    if isinstance(fault.get("ctx", {}).get("error"), InputError):
        return f"{key}: {message}"
    if fault["type"] == "extra_forbidden":
        return f"unknown setting {key!r}{nearest(key, Config.model_fields)}"
    return f"{key} {message}, got {fault['input']!r}"


BOOLEAN_FIELDS = {
    key
    for key, field in Config.model_fields.items()
    if bool in (field.annotation, *get_args(field.annotation))
}
PAPER_FIELDS = {key for key, field in Config.model_fields.items() if PAPER_ONLY in field.metadata}
PRESETS = {
    None: Config(),
    "paper": Config(population_size=150, activations=("sigmoid",)),
}


def resolve(preset: str | None, config: Config | None) -> Config:
    """The preset's settings with `config` on top."""
    if not isinstance(preset, str | None) or preset not in PRESETS:
        raise InputError(f"unknown preset {preset!r}: give 'paper', or none for the default search")
    if config is None:
        return PRESETS[preset]
    if not isinstance(config, Config):
        raise InputError(f"config must be a neat_gym.Config, got {type(config).__name__}")
    unused = sorted(config.model_fields_set & PAPER_FIELDS)
    if preset is None and unused:
        raise InputError(f"the default search has no {', '.join(unused)}: add the preset 'paper'")
    return PRESETS[preset] | config

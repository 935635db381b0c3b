"""Converts a population's state from format version 1. No other module knows that layout.

Version 1 saved counters, Gaussians and samples as lists, whose order is given here.
"""

from collections.abc import Sequence
from typing import Any

from neat_gym._internal.storage import State


def population_from_version_1(state: State) -> State:
    """The same state as `Population.from_state` takes it. The argument is not changed."""
    if state["preset"] is None:
        return state | {"search_name": "adaptive", "search": _adaptive_search(state["search"])}
    return state | {"search_name": "paper", "search": _paper_search(state["search"])}


def _adaptive_search(old: State) -> State:
    generation, n_founded, failures, restarts = old["counters"]
    return {
        "first_structure": old["first"],
        "innovations": old["innovations"],
        "founder": {"n_founded": n_founded, "restarts": restarts},
        "active": [_adaptive_species(species) for species in old["active"]],
        "dormant": [_adaptive_species(species) for species in old["dormant"]],
        "samples": [_named(samples, "draws", "moves") for samples in old["tried"]],
        "generation": generation,
        "failures": failures,
        "baseline": old["baseline"],
    }


def _adaptive_species(old: State) -> State:
    gaussian = _named(old["gaussian"], "mean", "step", "covariance", "step_path", "covariance_path")
    return {
        "id": old["id"],
        "born": old["born"],
        "genes": old["genes"],
        "gaussian": gaussian,
        "size": old["size"],
        "weight_scale": old["spread"],
        "step_scale": old["fineness"],
        "inherited": old["grown"],
        "age": old["age"],
        "best_fitness": old["best"],
        "smoothed_fitness": old["level"],
        "peak_fitness": old["peak"],
        "peak_age": old["peak_age"],
    }


def _paper_search(old: State) -> State:
    generation, last_improved, n_founded = old["counters"]
    return {
        "genomes": old["genomes"],
        "innovations": old["innovations"],
        "species": old["species"],
        "species_of": old["species_of"],
        "threshold": old["threshold"],
        "generation": generation,
        "n_founded": n_founded,
        "best_fitness": old["best"],
        "last_improved": last_improved,
    }


def _named(values: Sequence[Any], *names: str) -> State:
    return dict(zip(names, values, strict=True))

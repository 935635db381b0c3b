"""Converts a population's state from format version 1. No other module knows that layout.

Version 1 saved counters, Gaussians and samples as lists, whose order is given here.
"""

import math
from collections.abc import Sequence
from typing import Any

from neat_gym._internal.storage import State
from neat_gym.evolution.adaptive.gaussian import restore_sample
from neat_gym.evolution.adaptive.species import SpeciesState
from neat_gym.genome.genes import alone

PAPER_DEFAULTS = {
    "weight_range": 4.0,
    "perturbation": 5.0,
    "perturbation_skew": 1.0,
    "parent_share": 0.15,
    "start_direct": True,
}
"""Those of version 1 that differ now. Its files hold only the settings that were given."""


def population_from_version_1(state: State) -> State:
    """The same state as `Population.from_state` takes it. The argument is not changed."""
    state = state | {"units": None, "users_code": [], "registered_activations": []}
    if state["preset"] is None:
        return state | {"search_name": "adaptive", "search": _adaptive_search(state["search"])}
    return state | {
        "config": PAPER_DEFAULTS | state["config"],
        "search_name": "paper",
        "search": _paper_search(state["search"]),
    }


def _adaptive_search(old: State) -> State:
    """Version 1 had up to four active species and eight dormant ones. The first active one goes on,
    and the best of the rest leads. Every genome that awaited its fitness is still asked for."""
    generation, n_founded, _, restarts = old["counters"]
    shape = {key: old["first"][key] for key in ("n_inputs", "n_outputs")}
    samples = [_named(one, "draws", "moves") for one in old["tried"]]
    active, *others = old["active"]
    replays = [
        genome
        for species, own_samples in zip(others, samples[1:], strict=True)
        for genome in _genomes_of(_adaptive_species(species, shape), own_samples)
    ]
    leader = max(old["dormant"][:1] + others, key=lambda species: species["level"], default=None)
    size = sum(species["size"] for species in old["active"])
    return {
        "first_structure": old["first"],
        "innovations": old["innovations"],
        "founder": {"n_founded": n_founded, "restarts": restarts, "centre": None},
        "turn": 0,
        "active": _adaptive_species(active | {"size": size}, shape),
        "leader": leader and _adaptive_species(leader, shape),
        "samples": samples[0],
        "replays": replays,
        "rivals": [],
        "generation": generation,
    }


def _adaptive_species(old: State, shape: State) -> State:
    gaussian = _named(old["gaussian"], "mean", "step", "covariance", "step_path", "covariance_path")
    return {
        "id": old["id"],
        "born": old["born"],
        "structure": alone(old["genes"], **shape).state(),
        "size": old["size"],
        "gaussian": gaussian,
        "average": gaussian["mean"],
        "whitening": None,
        "is_shaped": False,
        "horizon": math.inf,
        "age": old["age"],
        "noisy": False,
        "best_fitness": old["best"],
        "progress": None,
    }


def _genomes_of(state: State, samples: State) -> list[State]:
    structure = state["structure"]
    species = SpeciesState.from_state(state, structure["n_inputs"], structure["n_outputs"])
    rows = species.weights_of(restore_sample(samples, species.gaussian))
    return [species.structure.genome(weights).state() for weights in rows]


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

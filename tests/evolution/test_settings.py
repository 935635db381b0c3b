import pytest

from neat_gym.config import PAPER_FIELDS
from support import drift, drifting

BUSY = {"size": 40, "recurrent": True, "activations": ("tanh", "sine"), "start": "random"}
STEERED = {"target_species": 3}
CHANGES = {
    "activation_mutation_rate": 0.9,
    "speciation": False,
    "target_species": 3,
    "threshold_step": 0.3,
    "threshold_min": 500,
    "threshold_max": 0.5,
    "start": "minimal",
    "start_hidden": 2,
    "start_direct": True,
    "synchronous": True,
    "weight_range": 0.3,
    "weight_limit": 0.3,
    "inner_weight_scale": 0.3,
    "perturbation": 0.3,
    "perturbation_skew": 3,
    "weight_mutation_rate": 0.1,
    "mutated_weight_share": 0.3,
    "redrawn_weight_share": 0.9,
    "add_node_rate": 0,
    "add_link_rate": 0,
    "delayed_link_share": 0.9,
    "disable_rate": 0,
    "enable_rate": 0,
    "crossover_rate": 0.1,
    "averaging_rate": 0.9,
    "stay_disabled_rate": 0.1,
    "interspecies_rate": 0.9,
    "parent_share": 0.9,
    "elite_species_size": 1,
    "species_stagnation": 1,
    "population_stagnation": 1,
    "spare_best_species": True,
    "retire_worst_after": 1,
}
NEEDS = {
    "threshold_step": STEERED,
    "threshold_min": STEERED,
    "threshold_max": STEERED,
    "spare_best_species": {"species_stagnation": 1},
    "averaging_rate": {"speciation": False},
    "stay_disabled_rate": {"speciation": False},
}


@pytest.mark.parametrize("key", sorted(PAPER_FIELDS))
def test_no_setting_of_the_2002_algorithm_is_dead(key):
    usual = BUSY | NEEDS.get(key, {})
    before, after = (drift(drifting(0, **one), 30) for one in (usual, usual | {key: CHANGES[key]}))
    assert before.genomes != after.genomes

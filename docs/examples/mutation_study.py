"""A new mutation beside the stock one: neat-gym reproduce docs/examples/mutation_study.py"""

from neat_gym import Operators
from neat_gym.studies import Condition, Study


def wire_new_nodes(genome, rng):
    """Gaussian steps for the weights. A new node reads every input, instead of splitting a link."""
    child = genome.edit()
    for link in child.links:
        link.weight += rng.normal(0, 1)
    if rng.random() < 0.03:
        node = child.add_node(activation="sigmoid")
        for source in (*child.inputs, "bias"):
            child.add_link(source, node, rng.normal(0, 1))
        child.add_link(node, "out0", rng.normal(0, 1))
    return child.build()


STUDY = Study(
    "Does XOR gain from nodes that are born fully wired?",
    [
        Condition(name, "NeatGym/XOR-v0", runs=30, preset="paper", operators=operators)
        for name, operators in (("Stock", None), ("Fully wired", Operators(mutate=wire_new_nodes)))
    ],
)

import math
import re

import numpy as np
import pytest
from gymnasium.spaces import Box

from neat_gym import Genome, InputError, Network, Population, Substrate, grid
from neat_gym.activations import BUILT_IN
from support import drift, drifting, mutated_agent

ROWS = np.random.default_rng(0).uniform(-1, 1, (6, 3))


def evaluated(text, inputs, outputs):
    """With only Python's `math`, and what the text itself says."""
    variables = vars(math).copy()
    for name, body in re.findall(r"^# (\w+)\(x\) = (.*)$", text, re.MULTILINE):
        variables[name] = eval(f"lambda x: {body}", vars(math).copy())
    variables |= dict.fromkeys(re.findall(r"\w+_prev\b", text), 0.0)
    results = []
    for row in ROWS.tolist():
        variables.update(zip(inputs, row, strict=True))
        exec(text, variables)
        results.append([variables[name] for name in outputs])
    return np.array(results)


@pytest.mark.parametrize("activation", BUILT_IN)
def test_the_text_computes_what_the_network_does(activation):
    settings = {"activations": (activation, "tanh"), "recurrent": True, "weight_limit": 0.3}
    for network in drift(drifting(0, **settings), 15).ask():
        text = network.formula(["a", "b", "c"], digits=12)
        assert evaluated(text, "abc", ["out0", "out1"]) == pytest.approx(
            network.map(ROWS), rel=1e-6, abs=1e-8
        )


def test_a_substrate_has_a_formula():
    substrate = Substrate([grid(3), grid(2), grid(1)])
    network = Population(3, 1, seed=0, encoding="hyperneat", substrate=substrate).ask()[0]
    values = evaluated(network.formula(), ["in0", "in1", "in2"], ["out0"])
    assert values == pytest.approx(network.map(ROWS), abs=1e-4)


def test_an_agents_formula_begins_with_its_scaling():
    space = Box(-1, 1, (3,), np.float64)
    agent = mutated_agent(0, space, space, recurrent=True)
    values = evaluated(agent.formula(list("abc"), list("xyz"), digits=15), "abc", "xyz")
    assert values == pytest.approx(np.array([agent.act(row) for row in ROWS]), abs=1e-6)


def test_dead_nodes_are_left_out_and_memory_is_shown():
    links = [
        ("bias", "h", -0.25),
        ("in0", "h", -1),
        ("in1", "dead", 1),
        ("h", "out0", 2),
        ("out0", "out0", 0.5, "delayed"),
    ]
    genome = Genome.build(2, 1, links, {"out0": "identity"})
    assert Network(genome).formula(["angle", "speed"], ["force"]).splitlines() == [
        "h = tanh(-angle - 0.25)",
        "force = 0.5*force_prev + 2*h",
        "# Memory for the next step. It starts at 0.",
        "force_prev = force",
    ]


def test_names_stay_names():
    network = Population(3, 1, seed=0).ask()[0]
    text = network.formula(["exit()\n#", "tanh", "lambda"], ["tanh"])
    values = evaluated(text, ["exit", "tanh_", "lambda_"], ["tanh__"])
    assert values == pytest.approx(network.map(ROWS), abs=1e-4)
    with pytest.raises(InputError, match="3 names"):
        network.formula(["a"])

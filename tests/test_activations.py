import math
import runpy

import numpy as np
import onnxruntime
import pytest
from gymnasium.spaces import Box

import neat_gym
from neat_gym import Agent, Config, Genome, InputError, Network, Population, register_activation
from neat_gym.activations import BUILT_IN
from support import XOR, comparable, python

BEND = 0.25


def swish(x):
    return x / (1 + math.exp(-x))


def bent(x):
    return x if x > 0 else BEND * x


def one_node(activation, weight=1.0, loop=0.0):
    links = [("in0", "out0", weight), ("out0", "out0", loop, "delayed")]
    return Network(Genome.build(1, 1, links if loop else links[:1], {"out0": activation}))


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("relu", lambda x: max(x, 0)),
        ("identity", lambda x: x),
        ("linear", lambda x: max(-1, min(x, 1))),
        ("abs", lambda x: min(abs(x), 1)),
        ("softplus", lambda x: math.log1p(math.exp(x))),
        ("elu", lambda x: x if x > 0 else math.expm1(x)),
    ],
)
def test_a_name_has_its_usual_meaning(name, function):
    xs = np.linspace(-30, 30, 241)
    assert one_node(name).map(xs[:, None])[:, 0] == pytest.approx(list(map(function, xs)), 1e-14)


@pytest.mark.parametrize("name", [*BUILT_IN, "wild"])
def test_no_loop_overflows_and_actions_stay_in_their_space(name):
    register_activation("wild", lambda x: math.exp(x) * math.sqrt(x))  # infinite, or NaN
    network = one_node(name, 1e100, loop=-1e100)
    rows = np.resize([1e30, -1e30, 3], (50, 1))
    assert np.isfinite(network.map(rows)).all()
    for space in (Box(-1, 1, (1,)), Box(-np.inf, np.inf, (1,)), Box(0, np.inf, (1,))):
        agent = Agent(network, Box(-np.inf, np.inf, (1,), np.float64), space)
        actions = [agent.act(row) for row in rows]
        assert all(action in space and abs(action[0]) < 1001 for action in actions)


def test_a_larger_output_is_never_a_smaller_action():
    space = Box(-np.inf, np.inf, (1,), np.float64)
    agent = Agent(one_node("identity"), space, space)
    assert (np.diff([agent.act([x])[0] for x in np.linspace(-3, 3, 50)]) >= 0).all()


@pytest.mark.parametrize("function", [swish, np.sin, lambda x: x > 0])
def test_a_registered_function_runs_in_every_evaluator(function):
    register_activation("mine", function)
    network = one_node("mine")
    xs = np.linspace(-3, 3, 40)[:, None]
    expected = np.array([[float(function(x))] for x in xs[:, 0]])
    assert network.map(xs) == pytest.approx(expected)
    assert np.array([network(x) for x in xs]) == pytest.approx(expected)
    assert "mine(in0)" in network.formula()


def test_workers_and_lanes_know_a_registered_function():
    register_activation("swish", swish)
    options = {"config": Config(activations="swish"), "seed": 0, "max_evaluations": 60}
    runs = [neat_gym.train("Blackjack-v1", workers=count, **options) for count in (1, 2)]
    assert comparable(runs[0]) == comparable(runs[1])
    result = neat_gym.train(XOR, config=Config(activations="tanh,swish"), seed=0)
    assert result.solved and neat_gym.evaluate(result.agent).solved


@pytest.mark.parametrize(
    ("name", "function", "message"),
    [
        ("relu", swish, "built-in"),
        ("two words", swish, "one word"),
        ("mine", 3, "must be a function"),
        ("mine", lambda x, y: x, "cannot compile"),
        ("mine", lambda x: object(), "cannot compile"),
    ],
)
def test_what_cannot_be_an_activation_is_refused(name, function, message):
    with pytest.raises(InputError, match=message):
        register_activation(name, function)


def test_cached_code_is_not_taken_for_that_of_a_function_with_more_arguments():
    register_activation("mine", lambda x: x)
    with pytest.raises(InputError, match="cannot compile"):
        register_activation("mine", lambda x, y: x)


def test_files_say_which_activation_to_register_and_then_open(tmp_path):
    register_activation("first", bent)  # the other process never has this one
    register_activation("swish", swish)
    network = one_node("swish")
    network.save(tmp_path / "network.json")
    Population(1, 1, seed=0, start_from=network).save(tmp_path / "population.npz")
    code = f"""
import math, neat_gym
def load():
    yield lambda: neat_gym.Network.load({str(tmp_path / "network.json")!r})
    yield lambda: neat_gym.Population.load({str(tmp_path / "population.npz")!r}).ask()[0]
for loader in load():
    try:
        loader()
    except neat_gym.InputError as error:
        print("register_activation('swish'" in str(error))
neat_gym.register_activation("swish", lambda x: x / (1 + math.exp(-x)))
print(*(loader()([2])[0] for loader in load()))
"""
    assert python(code).split() == ["True", "True", *[str(network([2])[0])] * 2]


def test_exports_copy_a_function_where_they_can(tmp_path):
    register_activation("swish", swish)
    register_activation("bent", bent)
    for name in ("swish", "bent"):
        one_node(name).export(tmp_path / "policy.py")
        policy = runpy.run_path(tmp_path / "policy.py")["Policy"]()
        assert [policy.act([x])[0] for x in (-2, 5)] == [one_node(name)([x])[0] for x in (-2, 5)]
    one_node("bent").export(tmp_path / "policy.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    assert session.run(None, {"observation": np.array([[-2.0], [5]])})[0].tolist() == [[-0.5], [5]]


@pytest.mark.parametrize(
    ("function", "file"),
    [(swish, "policy.onnx"), (lambda x: x, "policy.py"), (np.sin, "policy.py")],
)
def test_an_export_that_cannot_express_one_says_so(function, file, tmp_path):
    register_activation("mine", function)
    with pytest.raises(InputError, match="'mine' cannot be exported"):
        one_node("mine").export(tmp_path / file)
    assert not list(tmp_path.iterdir())

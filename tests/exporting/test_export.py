import runpy
from pathlib import Path

import gymnasium as gym
import numpy as np
import onnx
import onnxruntime
import pytest
from gymnasium import spaces

import neat_gym
from neat_gym import Agent, Config, InputError, Network, Population, Substrate, grid
from neat_gym.activations import BUILT_IN, FUNCTIONS
from neat_gym.agent.spaces import leaves, subscripts
from neat_gym.genome.genome import Link, Node, StoredGenome
from spaces_to_try import SPACES
from support import FIXTURES, drift, drifting, mutated_agent, python


def reals(size):
    return spaces.Box(-np.inf, np.inf, (size,), np.float64)


def units(size):
    """An action space in which the action is the network's output, to the last bit."""
    return spaces.Box(-1, 1, (size,), np.float64)


def one_layer(weights, activation):
    """A network without hidden nodes. `weights` has a row for each input."""
    n_inputs, n_outputs = np.shape(weights)
    outputs = range(n_inputs + 1, n_inputs + 1 + n_outputs)
    links = [
        Link(outputs.stop + number, source, outputs[output], float(weight), False, True)
        for number, ((source, output), weight) in enumerate(np.ndenumerate(weights))
    ]
    nodes = [Node(node, activation) for node in outputs]
    stored = StoredGenome(
        n_inputs=n_inputs, n_outputs=n_outputs, nodes=tuple(nodes), links=tuple(links)
    )
    return Network(stored.genome())


def at(value, path):
    for key in path:
        value = value[key]
    return value


class OnnxPolicy:
    """Runs an exported graph on a batch of three copies. Its actions are dicts by path."""

    def __init__(self, file, agent):
        onnx.checker.check_model(file, full_check=True)
        self.session = onnxruntime.InferenceSession(file)
        self.agent = agent

    def reset(self):
        inputs = self.session.get_inputs()
        self.state = {
            one.name: np.zeros((3, one.shape[1])) for one in inputs if one.name == "state"
        }

    def act(self, observation):
        feed = {
            f"observation{subscripts(path)}": np.array([at(observation, path)] * 3, leaf.dtype)
            for path, leaf in leaves(self.agent.observation_space, "observation")
        }
        names = [one.name for one in self.session.get_outputs()]
        results = dict(zip(names, self.session.run(None, feed | self.state), strict=True))
        if self.state:
            self.state = {"state": results["next_state"]}
        paths = [path for path, _ in leaves(self.agent.action_space, "action")]
        return {path: results[f"action{subscripts(path)}"][2] for path in paths}


def check_both_exports(agent, folder, observations=None):
    """Both exports give exactly the agent's actions, twice over. Returns those actions."""
    for name in ("policy.py", "policy.onnx"):
        neat_gym.export(agent, folder / name)
    as_python = runpy.run_path(folder / "policy.py")["Policy"]()
    as_onnx = OnnxPolicy(folder / "policy.onnx", agent)
    if observations is None:
        agent.observation_space.seed(0)
        observations = [agent.observation_space.sample() for _ in range(12)]
    for _ in range(2):
        actions = []
        for policy in (agent, as_python, as_onnx):
            policy.reset()
        for observation in observations:
            actions.append(agent.act(observation))
            python_action = as_python.act(observation)
            onnx_action = as_onnx.act(observation)
            assert agent.action_space.contains(python_action)
            for path, _ in leaves(agent.action_space, "action"):
                expected = np.asarray(at(actions[-1], path))
                for found in (at(python_action, path), onnx_action[path]):
                    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
                    assert found.tolist() == expected.tolist()
    return actions


@pytest.mark.parametrize("name", SPACES)
@pytest.mark.parametrize("weights", [2.0, 30.0])
def test_exports_act_as_the_agent_does_in_every_space(name, weights, tmp_path):
    space = SPACES[name]
    settings = {"recurrent": True, "weight_limit": weights, "weight_range": weights / 2}
    check_both_exports(mutated_agent(1, space, space, 15, **settings), tmp_path)


def test_exports_take_a_space_of_every_kind_at_once(tmp_path):
    space = spaces.Dict([*SPACES.items(), ("empty", spaces.Box(0, 1, (2, 0)))])
    check_both_exports(mutated_agent(0, space, space, 5), tmp_path)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("recurrent", [False, True])
def test_exports_act_as_a_heavily_mutated_agent_does(seed, recurrent, tmp_path):
    settings = {"recurrent": recurrent, "activations": tuple(BUILT_IN), "weight_limit": 0.8}
    agent = mutated_agent(seed, SPACES["vector"], units(6), 500, **settings)
    assert agent.genome.n_hidden > 10
    check_both_exports(agent, tmp_path)


@pytest.mark.parametrize("activation", BUILT_IN)
def test_every_activation_is_exported_to_the_last_bit(activation, tmp_path):
    rng = np.random.default_rng(0)
    weights = [np.concatenate([rng.uniform(-30, 30, 100), np.geomspace(1e-9, 1e9, 50)])]
    agent = Agent(one_layer(weights, activation), reals(1), units(150))
    extremes = [0.0, 5e-324, 1e300, -1e300, np.inf, -np.inf]
    check_both_exports(agent, tmp_path, np.array([*rng.uniform(-1, 1, 20), *extremes])[:, None])


@pytest.mark.parametrize("encoding", ["hyperneat", "fixed"])
@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("sizes", [(6, 4, 3), (200, 190)])
def test_a_substrate_exports_too(encoding, bias, sizes, tmp_path):
    options = {"preset": "paper", "encoding": encoding, "config": Config(population_size=5)}
    substrate = Substrate([grid(size) for size in sizes], bias=bias)
    population = Population(sizes[0], sizes[-1], seed=0, substrate=substrate, **options)
    agent = Agent(drift(population, 5).best, reals(sizes[0]), units(sizes[-1]))
    assert np.any(check_both_exports(agent, tmp_path))


@pytest.mark.parametrize("activation", ["tanh", "sigmoid"])
def test_saturated_outputs_are_ranked_alike(activation, tmp_path):
    """Near saturation, the last bit of each output decides which is the largest."""
    agent = Agent(one_layer([[1.0, 1.01, 1.02, 1.03]], activation), reals(1), spaces.Discrete(4))
    actions = check_both_exports(agent, tmp_path, np.linspace(6, 21, 150)[:, None])
    assert len(set(actions)) > 2


def test_the_first_of_tied_outputs_wins(tmp_path):
    weights = [[0.0, 1.0, 1.0] * 7]
    agent = Agent(one_layer(weights, "tanh"), reals(1), spaces.MultiDiscrete([18, 3]))
    actions = check_both_exports(agent, tmp_path, np.array([[0.0], [0.5], [-0.5], [np.inf]]))
    assert np.array(actions).tolist() == [[0, 0], [1, 1], [0, 0], [1, 1]]


def test_outputs_that_differ_only_in_the_order_of_their_sums_are_ranked_alike(tmp_path):
    rng = np.random.default_rng(0)
    column = rng.uniform(-0.05, 0.05, 1000)
    weights = np.transpose([rng.permutation(column) for _ in range(5)])
    agent = Agent(one_layer(weights, "linear"), reals(1000), spaces.Discrete(5))
    actions = check_both_exports(agent, tmp_path, rng.random((20, 1)).repeat(1000, axis=1))
    assert len(set(actions)) > 2
    assert (tmp_path / "policy.onnx").stat().st_size < 120_000


@pytest.mark.parametrize(
    ("space", "boundaries"),
    [
        (spaces.Discrete(2), [0.0]),
        (spaces.Box(-3, 4, (1,), np.int8), np.arange(-4, 5) / 4),
        (spaces.Box(-1, 1, (1,), np.float32), 0.5 + 2.0**-25 * np.array([1, 3])),
        (spaces.Box(-1, 1, (1,), np.float16), [0.5 + 2**-12, -0.5 - 3 * 2**-12, 2**-25, 5 / 2**25]),
    ],
)
def test_a_number_half_way_between_two_actions_rounds_alike(space, boundaries, tmp_path):
    agent = Agent(one_layer([[1.0]], "linear"), reals(1), space)
    observations = np.add.outer(boundaries, [-1e-15, 0.0, 1e-15]).reshape(-1, 1)
    assert len(np.unique(check_both_exports(agent, tmp_path, observations))) > 1


def test_onnxruntime_optimises_away_no_constant_close_to_one_or_zero(tmp_path):
    action_space = spaces.Box(-1 - 1e-9, 1 + 1e-9, (1,), np.float64)
    scaling = [[1e-60], [1 + 1e-9]]
    agent = Agent(one_layer([[1 - 3e-9]], "linear"), reals(1), action_space, scaling)
    check_both_exports(agent, tmp_path, np.array([[0.3], [0.0]]))


def test_a_mountain_car_champion_with_saturated_outputs_drives_alike(tmp_path):
    agent = Agent.load(Path(__file__).parent / "mountain_car.json")
    env = gym.make("MountainCar-v0")
    observations = []
    for seed in range(3):
        observation, _ = env.reset(seed=seed)
        terminated = truncated = False
        while not (terminated or truncated):
            observations.append(observation)
            observation, _, terminated, truncated, _ = env.step(agent.act(observation))
        assert terminated
    check_both_exports(agent, tmp_path, observations)


def test_the_python_file_refuses_nan_as_the_agent_does(tmp_path):
    one_layer([[1.0]], "tanh").export(tmp_path / "policy.py")
    with pytest.raises(ValueError, match="NaN"):
        runpy.run_path(tmp_path / "policy.py")["Policy"]().act([np.nan])


def halved_until_small(x):
    while abs(x) > 1.0:
        x = 0.5 * x
    return x


def test_a_function_that_onnx_cannot_express_is_named(monkeypatch, tmp_path):
    network = one_layer([[1.0]], "softsign")
    monkeypatch.setitem(FUNCTIONS, "softsign", halved_until_small)
    with pytest.raises(InputError, match="ONNX cannot express `while"):
        network.export(tmp_path / "policy.onnx")


def test_the_python_file_balances_the_poles_without_this_library(tmp_path):
    neat_gym.export(FIXTURES / "blind_poles.json", tmp_path / "policy.py")
    assert (
        python(
            "import sys, policy; policy.Policy().act([0, 0, 0]); print('neat_gym' in sys.modules)",
            cwd=tmp_path,
        )
        == "False"
    )

    env = gym.make("NeatGym/DoublePoleNoVelocity-v0")
    policy = runpy.run_path(tmp_path / "policy.py")["Policy"]()
    observation = env.reset()[0]
    for _ in range(1000):
        observation, _, terminated, _, _ = env.step(policy.act(observation))
        assert not terminated


def test_a_bare_network_exports_from_memory_or_from_its_file(tmp_path):
    network = drift(drifting(0), 20).best
    network.export(tmp_path / "a.py")
    network.save(tmp_path / "network.json")
    neat_gym.export(tmp_path / "network.json", tmp_path / "b.py")
    assert (tmp_path / "a.py").read_text() == (tmp_path / "b.py").read_text()
    policy = runpy.run_path(tmp_path / "a.py")["Policy"]()
    assert policy.act([1, 2, 3]).tolist() == network([1, 2, 3]).tolist()
    (tmp_path / "mine.py").write_text("precious = True")
    with pytest.raises(InputError, match="was not exported"):
        network.export(tmp_path / "mine.py")
    with pytest.raises(InputError, match=r"end it in \.py or \.onnx"):
        network.export(tmp_path / "a.txt")


@pytest.mark.parametrize("name", SPACES)
def test_float32_onnx_holds_no_float64_and_acts_almost_alike(name, tmp_path):
    space = SPACES[name]
    # Outputs with other functions can saturate sooner in float32, and then tie in a choice.
    is_choice = name in ("discrete", "multi-discrete", "multi-binary", "nested")
    activations = ("tanh", "sigmoid") if is_choice else tuple(BUILT_IN)
    agent = mutated_agent(0, units(3), space, activations=activations)
    neat_gym.export(agent, tmp_path / "policy.onnx", float32=True)
    graph = onnx.shape_inference.infer_shapes(onnx.load(tmp_path / "policy.onnx")).graph
    values = [*graph.input, *graph.output, *graph.value_info]
    types = {one.type.tensor_type.elem_type for one in values}
    assert onnx.TensorProto.DOUBLE not in types | {one.data_type for one in graph.initializer}

    observations = np.random.default_rng(0).uniform(-1, 1, (50, 3)).astype(np.float32)
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    expected, _ = agent.predict(observations)
    for path, leaf in leaves(space, "action"):
        (found,) = session.run([f"action{subscripts(path)}"], {"observation": observations})
        own = np.asarray(at(expected, path), float)
        assert np.isclose(found, own, rtol=2e-3, atol=1e-3).mean() > 0.95
        assert all(leaf.contains(np.asarray(action, leaf.dtype)) for action in found)


def test_float32_onnx_tells_apart_outputs_that_only_float32_would_saturate(tmp_path):
    agent = Agent(one_layer([[10.0, 12.0, 11.0]], "tanh"), reals(1), spaces.Discrete(3))
    neat_gym.export(agent, tmp_path / "policy.onnx", float32=True)
    observations = np.array([[1.0], [-1.0], [5.0]], np.float32)
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    (found,) = session.run(["action"], {"observation": observations})
    assert found.tolist() == agent.predict(observations)[0].tolist() == [1, 0, 0]


def test_float32_is_refused_for_python(tmp_path):
    with pytest.raises(InputError, match="float32 is for ONNX"):
        neat_gym.export(FIXTURES / "xor.json", tmp_path / "policy.py", float32=True)

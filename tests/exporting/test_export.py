import runpy

import gymnasium as gym
import numpy as np
import onnx
import onnxruntime
import pytest
from gymnasium import spaces

import neat_gym
from neat_gym import Agent, InputError, Population, Substrate, grid
from neat_gym.agent.spaces import leaves, subscripts
from spaces_to_try import SPACES
from support import ALL_ACTIVATIONS, FIXTURES, drift, drifting, mutated_agent, python


def at(value, path):
    for key in path:
        value = value[key]
    return value


def assert_same_action(space, found, expected):
    """`found` gives each simple part of an action by its path."""
    for path, leaf in leaves(space, "action"):
        assert np.asarray(found(path)).dtype == leaf.dtype and np.shape(found(path)) == leaf.shape
        tolerance = 1e-3 if leaf.dtype == np.float16 else 1e-6
        np.testing.assert_allclose(
            np.array(found(path), float), np.array(at(expected, path), float), tolerance, tolerance
        )


def check_both_exports(agent, folder):
    for name in ("policy.py", "policy.onnx"):
        neat_gym.export(agent, folder / name)
    policy = runpy.run_path(folder / "policy.py")["Policy"]()
    onnx.checker.check_model(folder / "policy.onnx", full_check=True)
    session = onnxruntime.InferenceSession(folder / "policy.onnx")
    agent.observation_space.seed(0)
    for _ in range(2):
        agent.reset()
        policy.reset()
        state = {
            one.name: np.zeros((3, one.shape[1]))
            for one in session.get_inputs()
            if one.name == "state"
        }
        for _ in range(6):
            observation = agent.observation_space.sample()
            expected, action = agent.act(observation), policy.act(observation)
            assert agent.action_space.contains(action)
            assert_same_action(
                agent.action_space, lambda path, action=action: at(action, path), expected
            )

            feed = {
                f"observation{subscripts(path)}": np.stack([at(observation, path)] * 3)
                for path, _ in leaves(agent.observation_space, "")
            }
            results = dict(
                zip(
                    [one.name for one in session.get_outputs()],
                    session.run(None, feed | state),
                    strict=True,
                )
            )
            state = state and {"state": results["next_state"]}
            assert_same_action(
                agent.action_space,
                lambda path, results=results: results[f"action{subscripts(path)}"][2],
                expected,
            )


@pytest.mark.parametrize("name", SPACES)
def test_exports_act_as_the_agent_does_in_every_space(name, tmp_path):
    check_both_exports(mutated_agent(1, SPACES[name], SPACES[name], 15, recurrent=True), tmp_path)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("recurrent", [False, True])
def test_exports_act_as_a_heavily_mutated_agent_does(seed, recurrent, tmp_path):
    agent = mutated_agent(
        seed,
        SPACES["vector"],
        SPACES["box"],
        500,
        recurrent=recurrent,
        activations=ALL_ACTIVATIONS,
        weight_limit=0.8,
    )
    assert agent.genome.n_hidden > 10
    check_both_exports(agent, tmp_path)


@pytest.mark.parametrize("encoding", ["hyperneat", "fixed"])
@pytest.mark.parametrize("bias", [False, True])
def test_a_substrate_exports_too(encoding, bias, tmp_path):
    substrate = Substrate([grid(2, 3), grid(2, 2), grid(3)], bias=bias)
    network = drift(
        Population(6, 3, seed=0, preset="paper", encoding=encoding, substrate=substrate), 5
    ).best
    check_both_exports(Agent(network, SPACES["box"], spaces.Box(-2, 2, (3,))), tmp_path)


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
    assert runpy.run_path(tmp_path / "a.py")["Policy"]().act([1, 2, 3]) == pytest.approx(
        network([1, 2, 3])
    )
    (tmp_path / "mine.py").write_text("precious = True")
    with pytest.raises(InputError, match="was not exported"):
        network.export(tmp_path / "mine.py")
    with pytest.raises(InputError, match=r"end it in \.py or \.onnx"):
        network.export(tmp_path / "a.txt")

import json
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import neat_gym
from neat_gym import Agent, InputError
from neat_gym.agent.observations import Observations
from neat_gym.agent.spaces import leaves, ordered_like
from spaces_to_try import SPACES
from support import FIXTURES, mutated_agent, python


@pytest.mark.parametrize("name", SPACES)
@pytest.mark.parametrize("weights", [2.0, 1000.0])
def test_actions_are_always_in_the_space_and_survive_saving(name, weights, tmp_path):
    space = SPACES[name]
    space.seed(0)
    agent = mutated_agent(
        0, space, space, recurrent=True, weight_limit=weights, weight_range=weights
    )
    agent.save(tmp_path / "champion.json")
    loaded = Agent.load(tmp_path)
    loaded.check_spaces(space, space)
    assert loaded.genome == agent.genome
    for _ in range(30):
        observation = space.sample()
        action = agent.act(observation)
        assert space.contains(action)
        np.testing.assert_equal(loaded.act(observation), action)


@pytest.mark.parametrize("name", SPACES)
def test_observations_flatten_as_gymnasium_flattens_them(name):
    space = SPACES[name]
    observation, inputs = space.sample(), np.empty(spaces.flatdim(space))
    Observations(space).flatten(observation, inputs)
    assert inputs.tolist() == spaces.flatten(space, observation).tolist()


def test_a_dict_keeps_its_key_order_through_a_file(tmp_path):
    mutated_agent(0, SPACES["nested"], SPACES["box"]).save(tmp_path / "a.json")
    assert (
        list(Agent.load(tmp_path / "a.json").observation_space)
        == list(SPACES["nested"])
        == ["z", "a"]
    )


def paths(space):
    return [path for path, _ in leaves(space, "observation")]


def dict_of(keys, part=SPACES["pair"]):
    return spaces.Dict([(key, part) for key in keys])


def test_a_space_takes_the_key_order_of_its_model_at_every_depth():
    model = dict_of("zay", spaces.Tuple([SPACES["box"], dict_of("qb")]))
    space = dict_of("ayz", spaces.Tuple([SPACES["vector"], dict_of("bq")]))
    ordered = ordered_like(space, model)
    assert paths(ordered) == paths(model) != paths(space)
    assert ordered == space


@pytest.mark.parametrize(
    "model", [dict_of("ca"), dict_of("bac"), spaces.Tuple([dict_of("ba")]), SPACES["box"]]
)
def test_a_space_with_other_parts_than_its_model_is_left_alone(model):
    for space in (dict_of("ab"), spaces.Tuple([dict_of("ab")] * 2)):
        assert ordered_like(space, model) is space


class Echo(gym.Env):
    """Pays for an action that matches the one paired with the observation shown."""

    def __init__(self, observation_space, action_space, pairs):
        self.observation_space = observation_space
        self.action_space = action_space
        self.pairs = pairs

    def reset(self, *, seed=None, options=None):
        self.turn = 0
        return self.pairs[0][0], {}

    def step(self, action):
        assert self.action_space.contains(action)
        made, wanted = (
            spaces.flatten(self.action_space, one).astype(float)
            for one in (action, self.pairs[self.turn][1])
        )
        self.turn += 1
        return self.pairs[self.turn % 2][0], -np.abs(made - wanted).sum(), self.turn == 2, False, {}


TWO_VALUES = {
    "box": (spaces.Box(0, 5, (1, 2)), [[1.0, 4.0]], [[4.0, 1.0]]),
    "open box": (spaces.Box(0, np.inf, (1,)), [0.5], [3.0]),
    "whole box": (spaces.Box(-1, 2, (1,), np.int16), [-1], [1]),
    "discrete": (spaces.Discrete(3, start=-1), 1, -1),
    "multi-discrete": (spaces.MultiDiscrete([3, 2], start=[5, 1]), [7, 1], [5, 2]),
    "multi-binary": (spaces.MultiBinary(2), [1, 0], [0, 1]),
    "nested": (
        spaces.Dict(a=spaces.Tuple([spaces.Discrete(2), spaces.Discrete(3)])),
        {"a": (0, 2)},
        {"a": (1, 1)},
    ),
}


@pytest.mark.parametrize("name", TWO_VALUES)
def test_each_kind_of_space_can_be_learned(name):
    space, first, second = TWO_VALUES[name]
    env = Echo(space, space, [(first, second), (second, first)])
    env.task = neat_gym.Task(deterministic=True, needs_memory=False)
    assert neat_gym.train(env, seed=0, target=-0.4, max_evaluations=20_000).solved


@pytest.mark.parametrize(
    ("observation_space", "action_space", "message"),
    [
        (spaces.Text(5), spaces.Discrete(2), "observation space is a Text"),
        (
            spaces.Discrete(2),
            spaces.Dict(say=spaces.Sequence(spaces.Discrete(2))),
            r"action space\['say'\] is a Sequence",
        ),
        (spaces.Discrete(10**12), spaces.Discrete(2), "inputs, not 1 to 1,000,000"),
        (spaces.Discrete(2), spaces.Discrete(10**12), "outputs"),
    ],
)
def test_other_spaces_are_refused_by_name(observation_space, action_space, message):
    with pytest.raises(InputError, match=message):
        neat_gym.train(Echo(observation_space, action_space, []))


@pytest.mark.parametrize(
    ("name", "observation", "message"),
    [
        ("box", [1.0], r"expected shape \(2, 3\), got \(1,\)"),
        ("box", np.full((2, 3), np.nan), "NaN"),
        ("vector", np.zeros(4), r"expected shape \(3,\), got \(4,\)"),
        ("vector", np.zeros(1), r"expected shape \(3,\), got \(1,\)"),
        ("vector", (np.zeros(3), {}), "bad observation"),
        ("discrete", 9, "from -2 to 2, got 9"),
        ("nested", {"a": 0}, r"observation\['z'\]\[0\]: it is missing"),
    ],
)
def test_a_bad_observation_is_named(name, observation, message):
    with pytest.raises(InputError, match=message):
        mutated_agent(0, SPACES[name], SPACES["box"], 1).act(observation)


CHAMPION = FIXTURES / "xor.json"


def changed(change):
    document = json.loads(CHAMPION.read_text())
    change(document)
    return json.dumps(document).encode()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: CHAMPION.read_bytes()[:-40], "damaged"),
        (lambda: b"[1, 2]", "not a neat-gym champion file"),
        (lambda: b"[" * 200_000, "nested too deeply"),
        (lambda: pickle.dumps({"a": 1}), "is a pickle.*train a new one"),
        (lambda: CHAMPION.read_text().encode("utf-16"), "save it as UTF-8"),
        (lambda: changed(lambda d: d.update(version=3)), "version 3, newer .* Upgrade"),
        (lambda: changed(lambda d: d.pop("scaling")), "scaling: Field required"),
        (lambda: changed(lambda d: d["scaling"]["factor"].pop()), "2 centres and factors"),
        (lambda: changed(lambda d: d["observation_space"].update(shape=[3])), "spaces need"),
        (lambda: changed(lambda d: d["observation_space"].update(shape=[10**6, 10**6])), "limit"),
        (lambda: changed(lambda d: d["action_space"].update(dtype="words")), "a space is invalid"),
        (
            lambda: changed(lambda d: d["network"]["genome"]["links"][0].update(weight=np.nan)),
            "weight: .*finite",
        ),
        (
            lambda: changed(lambda d: d["network"]["genome"]["links"][0].update(source=9999)),
            "missing node, 9999",
        ),
    ],
)
def test_a_bad_champion_file_is_named_with_its_fault(content, message, tmp_path):
    (tmp_path / "bad.json").write_bytes(content())
    with pytest.raises(InputError, match=f"bad.json .*{message}"):
        Agent.load(tmp_path / "bad.json")


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (tmp_path / "big.json").open("wb") as file:
        file.truncate(2**33)
    with pytest.raises(InputError, match="limit of 8,000 MiB"):
        Agent.load(tmp_path / "big.json")


def test_a_champion_saved_on_windows_reads_the_same(tmp_path):
    (tmp_path / "a.json").write_bytes(
        b"\xef\xbb\xbf" + CHAMPION.read_bytes().replace(b"\n", b" \r\n\t")
    )
    assert Agent.load(tmp_path / "a.json").genome == Agent.load(CHAMPION).genome


@pytest.mark.parametrize(
    "named", ["planted:NeatGym/XOR-v0", "planted.py:Env", "neat_gym:planted:X-v0"]
)
def test_a_strangers_champion_imports_nothing_that_it_names(named, tmp_path):
    (tmp_path / "planted.py").write_text("print('imported')")
    (tmp_path / "c.json").write_bytes(changed(lambda d: d["environment"].update(id=named)))
    code = "import neat_gym\ntry: neat_gym.evaluate('c.json')\nexcept ValueError as e: print(e)"
    assert python(code, cwd=tmp_path).startswith("this names the environment")

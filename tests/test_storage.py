"""Files are replaced whole, and whatever is written can be read."""

import errno
import json
import math
import os
import threading
import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import neat_gym
from neat_gym import Agent, InputError, Network, Population, Substrate, grid
from neat_gym._internal import storage
from neat_gym._internal.limits import MAX_INPUTS, MAX_JSON_BYTES, MAX_STARTING_LINKS
from neat_gym._internal.storage import read_state, replacing, replacing_together, write_state
from neat_gym.agent.champion_file import TrainedOn
from neat_gym.errors import WriteError
from neat_gym.genome.genome import Genome
from support import FIXTURES


def write(path, text):
    with replacing(path) as file:
        file.write(text.encode())


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_files_replaced_together_change_only_at_the_end(tmp_path):
    write(tmp_path / "a", "old")
    with replacing_together():
        write(tmp_path / "a", "first")
        with replacing_together():
            write(tmp_path / "b", "new")
        write(tmp_path / "a", "second")
        assert (tmp_path / "a").read_text() == "old"
        assert not (tmp_path / "b").exists()
    assert contents(tmp_path) == {"a": "second", "b": "new"}


def test_a_full_disk_leaves_all_the_old_files(tmp_path):
    write(tmp_path / "a", "old")
    write(tmp_path / "b", "old")
    with pytest.raises(WriteError, match="b: No space left"), replacing_together():
        write(tmp_path / "a", "new")
        with replacing(tmp_path / "b"):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert contents(tmp_path) == {"a": "old", "b": "old"}
    write(tmp_path / "a", "later")
    assert contents(tmp_path) == {"a": "later", "b": "old"}


def test_a_file_that_failed_is_left_out_even_if_the_error_is_caught(tmp_path):
    with replacing_together():
        write(tmp_path / "a", "new")
        with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "b") as file:
            file.write(b"half")
            raise KeyboardInterrupt
    assert contents(tmp_path) == {"a": "new"}


def test_another_thread_does_not_wait_for_the_block(tmp_path):
    with replacing_together():
        thread = threading.Thread(target=write, args=(tmp_path / "a", "new"))
        thread.start()
        thread.join()
        assert contents(tmp_path) == {"a": "new"}


def wide_agent(n_inputs, n_outputs, encoding="direct"):
    """Its bounds and scaling vary by entry."""
    rng = np.random.default_rng(0)
    substrate = Substrate([grid(n_inputs), grid(3), grid(n_outputs)])
    population = Population(
        n_inputs,
        n_outputs,
        seed=0,
        config=neat_gym.Config(population_size=2),
        encoding=encoding,
        substrate=None if encoding == "direct" else substrate,
    )
    observations = spaces.Box(-rng.random(n_inputs), rng.random(n_inputs), dtype=np.float64)
    actions = spaces.Box(-1, 1, (n_outputs,))
    return Agent(population.ask()[0], observations, actions, rng.normal(size=(2, n_inputs)))


@pytest.mark.parametrize("encoding", ["direct", "hyperneat", "fixed"])
def test_a_wide_champion_is_read_back_exactly(encoding, tmp_path):
    agent = wide_agent(4000, 6, encoding)
    agent.save(tmp_path / "a.json")
    loaded = Agent.load(tmp_path / "a.json")
    assert loaded.genome == agent.genome
    assert loaded.observation_space.low.tolist() == agent.observation_space.low.tolist()
    assert loaded.scaling.tolist() == agent.scaling.tolist()
    assert loaded.act(np.zeros(4000)).tolist() == agent.act(np.zeros(4000)).tolist()


def peak_bytes(function, *arguments):
    tracemalloc.start()
    try:
        function(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_saving_and_loading_keep_no_object_for_each_link(tmp_path):
    agent = wide_agent(1000, 100)
    n_links = agent.genome.n_links
    assert peak_bytes(agent.save, tmp_path / "a.json") < 150 * n_links
    assert peak_bytes(Agent.load, tmp_path / "a.json") < 350 * n_links


def test_the_limit_has_room_for_the_largest_first_generation(tmp_path):
    wide_agent(1000, 10).save(tmp_path / "a.json")
    lines = (tmp_path / "a.json").read_text().splitlines(keepends=True)
    link_bytes = max(len(line) for line in lines if "innovation" in line) + len("more digits")
    assert link_bytes * MAX_STARTING_LINKS // 2 + 200 * MAX_INPUTS < MAX_JSON_BYTES


def test_a_file_past_the_limit_is_not_written(tmp_path, monkeypatch):
    write(tmp_path / "a.json", "old")
    monkeypatch.setattr(storage, "MAX_JSON_BYTES", 2**20)
    with pytest.raises(WriteError, match="larger than the limit of 1 MiB"):
        wide_agent(1000, 20).save(tmp_path / "a.json")
    assert contents(tmp_path) == {"a.json": "old"}


def test_a_large_file_of_another_kind_is_refused_from_its_start(tmp_path):
    with (tmp_path / "film.json").open("wb") as file:
        file.truncate(2**29)

    def load():
        with pytest.raises(InputError, match="is not a neat-gym file"):
            Agent.load(tmp_path / "film.json")

    assert peak_bytes(load) < 2**20


@pytest.mark.parametrize("name", ["xor.json", "blind_poles.json"])
def test_a_champion_of_version_1_is_saved_again_whole(name, tmp_path):
    document = json.loads((FIXTURES / name).read_text())
    agent = Agent.load(FIXTURES / name)
    agent.save(tmp_path / name)
    added = {"version": 2, "image_blocks": {}, "masks": None}
    added["scaling"] = document["scaling"] | {"stand_in": None}
    added["environment"] = document["environment"] | {"is_fitness": False}
    assert json.loads((tmp_path / name).read_text()) == document | added
    (tmp_path / name).write_text(json.dumps(document, sort_keys=True))
    assert Agent.load(tmp_path / name).genome == agent.genome


def with_last_gene(field, value):
    packed = Agent.load(FIXTURES / "xor.json").genome.packed.one(0)
    packed.genes[field][-1] = value
    return Network(Genome(packed))


@pytest.mark.parametrize(("field", "value"), [("weight", -1e100), ("innovation", 200_000_000)])
def test_the_numbers_of_a_very_long_run_are_read_back(field, value, tmp_path):
    network = with_last_gene(field, value)
    network.save(tmp_path / "a.json")
    assert Network.load(tmp_path / "a.json").genome == network.genome


@pytest.mark.parametrize(
    ("field", "value"), [("weight", 1e101), ("weight", math.nan), ("innovation", 2**31)]
)
def test_a_gene_that_could_not_be_read_is_not_written(field, value, tmp_path):
    with pytest.raises(InputError, match=f"cannot save an? {field}"):
        with_last_gene(field, value).save(tmp_path / "a.json")
    assert not contents(tmp_path)


def test_a_scaling_that_could_not_be_read_is_not_written(tmp_path):
    agent = Agent.load(FIXTURES / "xor.json")
    agent.scaling[1, 0] = math.inf
    with pytest.raises(InputError, match=r"cannot save .*factor\.0: .*finite"):
        agent.save(tmp_path / "a.json")


@pytest.mark.parametrize("target", [math.inf, -math.inf, 0.1, None])
def test_any_target_is_read_back_from_strict_json(target, tmp_path):
    agent = Agent.load(FIXTURES / "xor.json")
    agent.environment = agent.environment.model_copy(update={"target": target})
    agent.save(tmp_path / "a.json")
    assert "Infinity" not in (tmp_path / "a.json").read_text()
    assert Agent.load(tmp_path / "a.json").environment.target == target


class Anything(gym.Env):
    """One step, whatever its keywords."""

    observation_space = spaces.Box(-1, 1, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, **keywords):
        pass

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), float(action), True, False, {}


NOT_UNICODE = "caf\udce9 \\\udcff"


@pytest.mark.parametrize(
    "keywords",
    [
        {"file": NOT_UNICODE, NOT_UNICODE: [{NOT_UNICODE: "é😀"}]},
        {"a": {"$array": "array0"}, "b": {"$array": [["x", 1]], "y": {"$array": None}}},
        {"opponent": json.loads((FIXTURES / "xor.json").read_text())},
        {"large": 10**40, "small": 5e-324, "text": '}, {"\0\n'},
    ],
)
def test_keywords_are_read_back_from_every_file_of_a_run(keywords, tmp_path):
    neat_gym.train(Anything, env_args=keywords, seed=0, max_evaluations=1, out=tmp_path)
    assert Agent.load(tmp_path).environment.keywords == keywords
    assert json.loads((tmp_path / "run.json").read_bytes().decode())["keywords"] == keywords
    assert neat_gym.resume(tmp_path, env=Anything, max_evaluations=50).generations > 1


def test_names_and_dict_keys_need_not_be_valid_unicode(tmp_path):
    space = spaces.Dict(
        [(NOT_UNICODE, spaces.Discrete(2)), (1, spaces.Box(0, 1)), ("1", spaces.Box(0, 1))]
    )
    environment = TrainedOn(
        id=NOT_UNICODE, name=NOT_UNICODE, keywords={}, unsaved_keywords=[NOT_UNICODE]
    )
    network = Population(4, 3, seed=0).ask()[0]
    Agent(network, space, space, environment=environment).save(tmp_path / "a.json")
    loaded = Agent.load(tmp_path / "a.json")
    assert loaded.environment == environment
    assert list(loaded.observation_space) == list(loaded.action_space) == [NOT_UNICODE, 1, "1"]


def test_a_flipped_bit_is_reported_as_damage_or_changes_nothing(tmp_path):
    # The long array takes several reads, so its header is used before its checksum is compared.
    state = {"long": np.arange(9000, dtype=np.uint8), "more": [np.ones(2), {"n": 3}]}
    file = tmp_path / "state.npz"
    write_state(file, "population", state)
    whole = file.read_bytes()
    data_start = whole.index(state["long"].tobytes())
    refused = 0
    for position in [*range(data_start + 8), *range(data_start + 8992, len(whole))]:
        for bit in range(8):
            with file.open("r+b") as damaged:
                damaged.write(whole)
                damaged.seek(position)
                damaged.write(bytes([whole[position] ^ 1 << bit]))
            try:
                np.testing.assert_equal(read_state(file, "population"), state)
            except InputError as error:
                assert "is damaged" in str(error)
                refused += 1
    assert refused > 4000

import copy
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest

import neat_gym
from neat_gym import Agent, Config, InputError, Network, Population, Substrate, grid
from neat_gym.activations import BUILT_IN
from neat_gym.agent.actions import Actions
from neat_gym.agent.geometry import derived_substrate
from neat_gym.agent.observations import Observations
from neat_gym.network.batch import Networks
from neat_gym.network.scratch import SCRATCH_SIZE
from spaces_to_try import SPACES
from support import Match, comparable, drift

BOXES = "NeatGym/Boxes-v0"
GROWING = Config(
    population_size=10,
    add_node_rate=0.3,
    add_link_rate=0.8,
    weight_limit=1.5,
    activations=tuple(BUILT_IN),
)


@pytest.mark.parametrize("shapes", [[(12, 13), (2, 2), (1, 3)], [(2, 2, 2), (1, 1, 3)]])
def test_painting_equals_asking_the_cppn_about_each_link(shapes):
    substrate = Substrate([grid(*shape) for shape in shapes], threshold=0.2, max_weight=3)
    population = Population(
        substrate.sizes[0],
        3,
        seed=0,
        preset="paper",
        config=GROWING,
        encoding="hyperneat",
        substrate=substrate,
    )
    for network in drift(population, 40).ask()[:3]:
        cppn = Network(network.genome)
        assert len({node.activation for node in cppn.genome.nodes}) > 2
        for layer, matrix in enumerate(network.matrices):
            sources = [*substrate.layers[layer], np.zeros(substrate.dimensions)]
            for row, source in enumerate(sources):
                output = layer + (len(shapes) - 1) * (row == len(sources) - 1)
                answers = np.array(
                    [
                        cppn([*source, *target, *(target - source)])[output]
                        for target in substrate.layers[layer + 1]
                    ]
                ).clip(-1, 1)
                assert matrix[row] == pytest.approx(
                    np.sign(answers) * 3 * (np.abs(answers) - 0.2).clip(min=0) / 0.8
                )


@pytest.mark.parametrize("preset", [None, "paper"])
def test_the_fixed_encoding_is_its_genome_and_never_changes_shape(preset):
    substrate = Substrate([grid(3), grid(2, 2), grid(3), grid(2)])
    population = Population(3, 2, seed=0, preset=preset, encoding="fixed", substrate=substrate)
    first = population.ask()[0]
    networks = drift(population, 80).ask()
    inputs = np.random.default_rng(0).standard_normal((len(networks), 3))
    for network, row, outputs in zip(networks, inputs, networks(inputs), strict=True):
        assert outputs == pytest.approx(Network(network.genome)(row))
        assert [link.innovation for link in network.genome.links] == [
            link.innovation for link in first.genome.links
        ]
    assert networks[0].genome != first.genome and first.genome.n_links == substrate.n_weights == 39


@pytest.mark.parametrize("encoding", ["hyperneat", "fixed"])
@pytest.mark.parametrize("preset", [None, "paper"])
def test_an_encoding_makes_the_whole_round_trip(encoding, preset, tmp_path):
    options = {
        "seed": 0,
        "encoding": encoding,
        "preset": preset,
        "config": Config(population_size=12),
    }
    neat_gym.train(Match, out=tmp_path, max_evaluations=36, **options)
    resumed = neat_gym.resume(tmp_path, env=Match, max_evaluations=96, workers=2 if preset else 1)
    assert comparable(resumed) == comparable(neat_gym.train(Match, max_evaluations=96, **options))
    assert Agent.load(tmp_path).act([0.3, -0.4]) == resumed.agent.act([0.3, -0.4])
    assert (
        neat_gym.train(Match, start_from=tmp_path, max_evaluations=1).agent.network.encoding.kind
        == encoding
    )
    assert neat_gym.train(
        "CartPole-v1", max_evaluations=20_000, **options | {"config": None}
    ).solved


def painted(substrate):
    """A HyperNEAT network with a random CPPN."""
    shape = substrate.sizes[0], substrate.sizes[-1]
    options = {"preset": "paper", "config": GROWING, "encoding": "hyperneat"}
    return drift(Population(*shape, seed=0, substrate=substrate, **options), 5).best


def test_a_layer_wider_than_the_scratch_space_is_summed_whole():
    width = 2 * SCRATCH_SIZE + 5
    network = painted(Substrate([grid(3), grid(width), grid(2), grid(width)], max_weight=0.01))
    expected = inputs = [0.3, 0.0, -0.8]
    for matrix in network.matrices:
        totals = np.append(expected, 1.0) @ matrix
        expected = totals / (1 + abs(totals))
    assert network(inputs) == pytest.approx(expected, rel=1e-9)
    assert len(np.unique(expected)) > SCRATCH_SIZE


def test_threads_can_run_batches_that_share_a_substrate_networks_weights():
    network = painted(Substrate([grid(300), grid(300)]))
    batches = [Networks.of(network) for _ in range(3)]
    users = [network, *(lambda row, batch=batch: batch([row])[0] for batch in batches)]
    inputs = np.random.default_rng(0).uniform(-0.1, 0.1, (4, 1500, 300))
    with ThreadPoolExecutor(4) as threads:
        found = list(threads.map(lambda user, rows: list(map(user, rows)), users, inputs))
    assert np.array_equal(found, [list(map(network, rows)) for rows in inputs])


@pytest.mark.parametrize("size", [4, 6])
def test_repainting_ignores_the_order_of_the_environments_keys(size):
    def env_with(size, order):
        env = Match()
        parts = [("near", gym.spaces.Box(-1, 1, (size,))), ("far", gym.spaces.Box(-1, 1, (3,)))]
        env.observation_space = gym.spaces.Dict(parts[::order])
        env.action_space = copy.deepcopy(env.observation_space)
        return env

    space = env_with(4, 1).observation_space
    network = painted(derived_substrate(Observations(space), Actions(space)))
    agent = Agent(network, space, space, [np.linspace(-1, 1, 7), np.linspace(1, 2, 7)])
    same_order, other_order = env_with(size, 1), env_with(size, -1)
    observation = {"near": np.linspace(-1, 0.5, size), "far": np.array([0.9, -0.2, 0.4])}
    expected = agent.repainted(same_order).act(observation)
    np.testing.assert_equal(agent.repainted(other_order).act(observation), expected)
    np.testing.assert_equal(agent.fitted_to(other_order, True).act(observation), expected)


def test_a_derived_substrate_keeps_an_images_grid():
    def places(space):
        return derived_substrate(Observations(space), Actions(SPACES["discrete"])).layers[0]

    assert places(gym.spaces.Box(0, 1, (2, 3))).tolist() == [
        [x, y] for y in (-1, 1) for x in (-1, 0, 1)
    ]
    coloured = places(gym.spaces.Box(0, 1, (4, 5, 3))).reshape(4, 5, 3, 3)
    assert coloured[0, 4].tolist() == [[1, -1, z] for z in (-1, 0, 1)]
    assert len(np.unique(places(SPACES["nested"]), axis=0)) == 7


def test_hyperneat_learns_the_boxes_and_repaints_at_another_size():
    result = neat_gym.train(
        BOXES,
        seed=10_000,
        preset="paper",
        encoding="hyperneat",
        target=2260,
        max_evaluations=15_000,
    )
    env = gym.make(BOXES)
    observation, total, ended = env.reset()[0], 0.0, False
    while not ended:
        observation, reward, ended, _, _ = env.step(result.agent.act(observation))
        total += reward
    assert total == result.score >= 2147
    larger = neat_gym.evaluate(result.agent, episodes=1, env_args={"size": 33, "reward": "error"})
    assert -larger.mean / 75 < 7  # a guess is off by 17 cells
    assert result.agent.repainted(gym.make(BOXES, size=33)).network.matrices[0].shape == (
        1089,
        1089,
    )


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (
            lambda: Substrate([grid(300, 300)] * 2),
            r"too large: 1 x 8,100,090,000 weights need 64.8 GB",
        ),
        (
            lambda: neat_gym.train(
                BOXES, env_args={"size": 55}, preset="paper", encoding="hyperneat"
            ),
            "100 x 9,150,625 weights",
        ),
        (
            lambda: neat_gym.train(BOXES, env_args={"size": 33}, preset="paper", encoding="fixed"),
            "pass the limit",
        ),
        (lambda: Substrate([grid(3), grid(2, 2, 2)]), "2-D or 3-D"),
        (lambda: neat_gym.train(Match, encoding="hyper"), "unknown encoding"),
        (
            lambda: neat_gym.train(
                Match, encoding="fixed", substrate=Substrate([grid(3), grid(1)])
            ),
            "must begin with 2 nodes",
        ),
        (
            lambda: neat_gym.train(Match, encoding="hyperneat", config=Config(recurrent=True)),
            "no memory",
        ),
        (lambda: Population(2, 1, encoding="hyperneat"), "needs substrate="),
    ],
)
def test_misuse_names_its_cause(misuse, message):
    with pytest.raises(InputError, match=message):
        misuse()


def test_repainting_keeps_the_users_substrate_but_for_its_ends():
    own = Substrate([grid(11, 11), grid(2, 2), grid(11, 11)], threshold=0.6, max_weight=1)
    agent = neat_gym.train(
        BOXES, seed=0, encoding="hyperneat", substrate=own, max_evaluations=1
    ).agent
    larger = agent.repainted(gym.make(BOXES, size=33)).network.encoding.substrate
    assert (larger.sizes, larger.threshold, larger.max_weight) == ([1089, 4, 1089], 0.6, 1)


def test_repainting_never_guesses_at_a_layout_of_the_users_own():
    own = Substrate([grid(11, 11)[:, ::-1], grid(11, 11)])
    agent = neat_gym.train(BOXES, encoding="hyperneat", substrate=own, max_evaluations=1).agent
    same = agent.repainted(gym.make(BOXES))
    assert (same.network.matrices[0] == agent.network.matrices[0]).all()
    with pytest.raises(InputError, match=r"repainted\(env, substrate\)"):
        neat_gym.evaluate(agent, env_args={"size": 33})


def test_a_run_can_start_from_a_champion_of_another_resolution():
    options = {"config": Config(population_size=2), "max_evaluations": 1}
    small = neat_gym.train(BOXES, encoding="hyperneat", **options).agent
    large = neat_gym.train(BOXES, env_args={"size": 33}, start_from=small, **options).agent
    assert large.network.n_inputs == 33 * 33
    with pytest.raises(InputError, match="start_from is 'hyperneat', not 'direct'"):
        neat_gym.train(BOXES, start_from=small, encoding="direct")
    with pytest.raises(InputError, match="growth cannot be set"):
        neat_gym.train(BOXES, encoding="fixed", config=Config(growth=True))

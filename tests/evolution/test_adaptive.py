import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neat_gym import Config, Genome, InputError, Network, Population
from neat_gym._internal.storage import write_state
from neat_gym.evolution.adaptive import cma
from neat_gym.evolution.adaptive.gaussian import Gaussian, sample
from neat_gym.evolution.adaptive.growth import Grower
from neat_gym.evolution.search import Feedback
from neat_gym.genome.genes import GENE


def minimise(function, n, generations, count=12, noisy=False):
    rng = np.random.default_rng(0)
    gaussian = Gaussian.around(np.ones(n), np.ones(n))
    for _ in range(generations):
        samples = sample(gaussian, count, rng)
        fitness = -function(gaussian.mean + gaussian.step * samples.moves)
        gaussian = cma.updated(gaussian, samples, fitness, noisy)
    return gaussian


def test_the_covariance_learns_a_rotated_ill_conditioned_bowl():
    rng = np.random.default_rng(1)
    stretch = np.linalg.qr(rng.standard_normal((8, 8)))[0] * np.geomspace(1, 1000, 8)
    gaussian = minimise(lambda x: ((x @ stretch) ** 2).sum(axis=1), 8, 400)
    assert np.abs(gaussian.mean).max() < 1e-5
    assert np.linalg.cond(stretch.T @ gaussian.covariance @ stretch) < 30


def test_a_large_genome_learns_a_diagonal():
    gaussian = minimise(lambda x: (x**2).sum(axis=1), 300, 500, count=24)
    assert gaussian.covariance.shape == (1, 300) and (gaussian.mean**2).mean() < 1e-3


def test_inherited_covariance_lands_on_the_matching_weights():
    parent = Gaussian.around(np.zeros(2), np.ones(2))._replace(
        step=2.0, covariance=np.array([[0.5, 0.5], [0.5, 1.5]])
    )
    child = Gaussian.around(np.zeros(3), np.ones(3)).plus(parent, np.array([0, 2]))
    expected = np.array([[3, 0, 2], [0, 1, 0], [2, 0, 7]])
    assert child.step**2 * child.covariance == pytest.approx(expected)
    assert child.covariance.diagonal().mean() == pytest.approx(1)


def test_samples_have_the_covariance():
    covariance = np.array([[1.0, 0.6, -0.2], [0.6, 0.5, 0.0], [-0.2, 0.0, 1.5]])
    gaussian = Gaussian.around(np.zeros(3), np.ones(3))._replace(covariance=covariance)
    draws, moves = sample(gaussian, 7, np.random.default_rng(0))
    assert moves == pytest.approx(draws @ np.linalg.cholesky(covariance).T)
    assert (draws[1::2] == -draws[:-1:2]).all()


def test_pure_noise_neither_shrinks_nor_swells_the_step():
    rng = np.random.default_rng(0)
    gaussian = minimise(lambda x: rng.random(len(x)), 150, 300, count=8)
    assert 0.5 < gaussian.step < 2


def test_under_noise_the_mean_of_many_weights_wanders_less():
    def distance(noisy):
        rng = np.random.default_rng(0)
        gaussian = minimise(lambda x: rng.random(len(x)), 150, 20, noisy=noisy)
        return np.linalg.norm(gaussian.mean - 1)

    assert distance(noisy=True) < 0.5 * distance(noisy=False)


GROWTHS = {
    "nodes": lambda grower, genes: grower.with_nodes(genes, 3),
    "memory nodes": Grower.with_memory_nodes,
    "delayed links": Grower.with_delayed_links,
    "biases": Grower.with_biases,
}


@given(
    st.integers(0, 9999),
    st.sampled_from([3, 10]),
    st.lists(st.sampled_from(list(GROWTHS)), min_size=1, max_size=5),
)
def test_a_child_begins_by_acting_as_its_parent_did(seed, n_inputs, growths):
    rng = np.random.default_rng(seed)
    population = Population(n_inputs, 2, seed=seed)
    for _ in range(3):  # with ten inputs, the species whitens them
        size = len(population)
        inputs = rng.normal(1, 2, (size, 4, n_inputs))
        population.advance(Feedback(rng.random(size), np.ones(size), inputs=inputs))
    search = population.search
    parent = child = search.active
    for growth in growths:
        genes = GROWTHS[growth](search.grower, child.structure.genes)
        child = search.founder.from_parent(child.structure.with_genes(genes), 0, child)
    old, new = (Network(Genome(species.best_guess())) for species in (parent, child))
    for inputs in rng.standard_normal((4, n_inputs)):
        assert new(inputs).tolist() == old(inputs).tolist() != [0, 0]


@pytest.mark.parametrize(("recurrent", "links"), [(None, 6), (True, 8)])
def test_it_starts_with_no_bias_and_with_self_loops_only_if_asked(recurrent, links):
    genome = Population(3, 2, seed=0, config=Config(recurrent=recurrent)).genomes[0]
    assert genome.n_links == links and all(link.source != 3 for link in genome.links)


def test_with_many_inputs_it_starts_with_a_bias():
    assert Population(10, 2, seed=0).genomes[0].n_links == 22


def outputs(networks, inputs):
    return networks(np.tile(inputs, (len(networks), 1)))[:, 0]


def xor_fitness(networks):
    cases = {(0, 0): -1, (0, 1): 1, (1, 0): 1, (1, 1): -1}
    return -sum((outputs(networks, case) - wanted) ** 2 for case, wanted in cases.items())


def test_a_species_keeps_its_evaluations_only_while_it_improves():
    population = Population(2, 1, seed=0)
    ids = []
    for generation in range(100):
        ids.append(population.species[-1].id)
        first_weights = np.array([genome.links[0].weight for genome in population.genomes])
        population.tell(first_weights * (generation < 60))
    assert set(ids[:60]) == {0} and ids[-1] > 0


def test_only_the_order_within_a_generation_matters():
    def genomes_after(told):
        population = Population(2, 1, seed=3)
        for generation in range(150):
            population.tell(told(xor_fitness(population.ask()), generation))
        assert population.species[-1].id > 2
        return population.genomes

    def share_beaten(fitness, generation):
        return np.sort(fitness).searchsorted(fitness) / len(fitness)

    def ever_lower(fitness, generation):
        return fitness * 2.0**generation

    raw = genomes_after(lambda fitness, generation: fitness)
    assert genomes_after(share_beaten) == raw == genomes_after(ever_lower)


def test_a_worse_species_does_not_take_the_lead_by_coming_when_fitness_is_high():
    population = Population(2, 1, seed=0)
    leaders = set()
    for generation in range(400):
        sizes = np.array([genome.n_links for genome in population.genomes])
        population.tell(generation - sizes)
        leaders.add(population.search.leader and population.search.leader.id)
    assert leaders == {None, 0} and population.search.founder.n_founded > 5


@pytest.mark.parametrize("size", [2, 3, 4, 5, 300])
def test_a_population_of_any_size_keeps_it_and_solves_xor(size):
    population = Population(2, 1, seed=0, config=Config(population_size=size))
    while population.best_fitness < -0.5:
        assert len(population) == sum(population.census().values()) == size
        assert population.evaluations < 100_000
        population.tell(xor_fitness(population.ask()))


@pytest.mark.parametrize("size", [2, 3, 4, None])
def test_a_better_species_takes_the_lead_at_any_size(size):
    population = Population(2, 1, seed=0, config=Config(population_size=size))
    for _ in range(200):
        population.tell([genome.n_links for genome in population.genomes])
    assert population.search.leader.structure.n_hidden


def test_a_species_that_stalls_on_short_episodes_goes_on_with_whole_ones():
    population = Population(10, 1, seed=0)
    while population.request().horizon < np.inf:
        assert population.species[-1].id == 0
        size = len(population)
        fitness = np.arange(size).clip(max=size - 2.0)  # duels are drawn
        population.advance(Feedback(fitness, np.ones(size), shortened=True))
    assert population.species[-1].id == 0


@pytest.mark.parametrize(
    "damage",
    [
        lambda search: search["replays"][0].update(genes=np.empty(0, GENE), offsets=np.zeros(1)),
        lambda search: search["replays"].pop(),
        lambda search: search["active"].update(size=0),
        lambda search: search["active"]["gaussian"].update(step=np.nan),
    ],
)
def test_a_damaged_search_is_refused_before_a_kernel_sees_it(damage, tmp_path):
    population = Population(2, 1, seed=0)
    while not population.search.rivals:
        population.tell(np.zeros(len(population)))
    state = population.state()
    damage(state["search"])
    write_state(tmp_path / "population", "population", state)
    with pytest.raises(InputError, match="damaged"):
        Population.load(tmp_path / "population")


def test_every_generation_can_be_saved_and_goes_on_alike():
    def feedback(population):
        rng = np.random.default_rng(population.generation)
        size = len(population)
        fitness = outputs(population.ask(), rng.random(10)) + rng.random(size)
        steps = rng.integers(1, 9, size).astype(float)
        return Feedback(fitness, steps, idle_reward=0.1, inputs=rng.random((size, 2, 10)))

    straight, reloaded = (Population(10, 1, seed=0, config=Config(recurrent=True)) for _ in "ab")
    for _ in range(300):
        straight.advance(feedback(straight))
        reloaded.advance(feedback(reloaded))
        reloaded = Population.from_state(reloaded.state())
    assert reloaded.genomes == straight.genomes and straight.search.founder.n_founded > 3


def test_under_noise_a_species_has_a_generation_for_each_weight():
    population = Population(299, 1, seed=0)
    rng = np.random.default_rng(0)
    while population.species[-1].id == 0:
        population.advance(Feedback(rng.random(len(population)).round(1) > 0.9, noisy=True))
    assert 300 <= population.generation < 1000

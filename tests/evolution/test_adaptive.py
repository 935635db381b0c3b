import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neat_gym import Config, Genome, Network, Population
from neat_gym.evolution.adaptive import cma
from neat_gym.evolution.adaptive.gaussian import Gaussian, sample
from neat_gym.genome.genes import pack


def minimise(function, n, generations, count=12):
    rng = np.random.default_rng(0)
    gaussian = Gaussian.around(np.ones(n), np.ones(n))
    for _ in range(generations):
        samples = sample(gaussian, count, rng)
        gaussian = cma.updated(
            gaussian, samples, -function(gaussian.mean + gaussian.step * samples.moves)
        )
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


@given(
    st.integers(0, 9999),
    st.lists(st.sampled_from(["with_node", "with_biases", "with_memory"]), min_size=1, max_size=6),
)
def test_growth_leaves_behaviour_unchanged(seed, mutations):
    population = Population(3, 2, seed=seed)
    genes = before = population.genomes[0].packed.genes
    for mutation in mutations:
        genes = getattr(population.search.grower, mutation)(genes)
    assert len(genes) > len(before)
    old, new = (Network(Genome(pack([one], 3, 2))) for one in (before, genes))
    for inputs in np.random.default_rng(seed).standard_normal((4, 3)):
        assert new(inputs).tolist() == old(inputs).tolist()


@pytest.mark.parametrize(("recurrent", "links"), [(None, 6), (True, 8)])
def test_it_starts_with_no_bias_and_with_self_loops_only_if_asked(recurrent, links):
    genome = Population(3, 2, seed=0, config=Config(recurrent=recurrent)).genomes[0]
    assert genome.n_links == links and all(link.source != 3 for link in genome.links)


def test_with_many_inputs_it_starts_with_a_bias():
    assert Population(10, 2, seed=0).genomes[0].n_links == 22


def test_a_species_keeps_its_evaluations_only_while_it_improves():
    population, ids = Population(2, 1, seed=0), []
    for generation in range(80):
        ids.append(population.species[0].id)
        population.tell(np.full(len(population), 1.2 ** min(generation, 40)))
    assert set(ids[:45]) == {0} and ids[-1] > 0

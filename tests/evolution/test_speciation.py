import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neat_gym import Config, Population
from neat_gym.evolution.paper.assignment import MOST_COMPARISONS, assign
from neat_gym.evolution.paper.search import SPECIES
from neat_gym.evolution.paper.sharing import apportion, may_breed, shared_fitness
from neat_gym.evolution.paper.speciation import speciate
from neat_gym.genome.distance import Metric, distance
from support import drift, with_links


def flat(numbers, weight):
    return dict.fromkeys(numbers, weight)


def test_a_genome_joins_the_first_species_in_range_not_the_nearest():
    representatives = with_links(flat(range(3), 0.0), flat(range(5), 0.9))
    genomes = with_links(
        flat([0, 1, 2, 3], 0.133),
        flat([0, 1, 2, 5, 6], -0.133),
        flat([0, 1, 2, 3, 4, 7], 1.0),
        flat([0, 1, 2, 3], 0.833),  # 1.333 from the first, 1.027 from the second
        flat([0, 1, 6, 7, 8, 9], 1.75),
        flat([0, 1, 6, 7, 8], 1.75),
    )
    assignment = assign(genomes, representatives, Metric.of(Config()), 3.0)
    assert assignment.tolist() == [0, 0, 1, 0, 2, 2]
    # Members of one species need not be compatible with each other.
    assert assign(genomes.take([1]), genomes.take([0]), Metric.of(Config()), 3.0) == [1]


def test_a_distance_equal_to_the_threshold_founds_a_species():
    a, c = with_links(flat(range(5), 0.0)), with_links(flat(range(6), 1.0))
    assert assign(c, a, Metric.of(Config()), 3.0) == [0]
    assert assign(c, a, Metric.of(Config(weight_coefficient=3.0)), 4.0) == [1]


@given(
    st.integers(0, 9999),
    st.sampled_from([0.3, 0.9, 1, 2.5, 3, 4, 7, 12]),
    st.sampled_from([0, 0.1, 0.3, 1, 2]),
    st.sampled_from([0.3, 1]),
    st.sampled_from(["one", "one", "size"]),
)
def test_assignment_equals_trying_every_species_in_turn(seed, threshold, excess, disjoint, divisor):
    rng = np.random.default_rng(seed)
    metric = Metric.of(
        Config(excess_coefficient=excess, disjoint_coefficient=disjoint, distance_divisor=divisor)
    )
    numbers = [0, 1, 2, 3, 5, 64, 65, 128, 130, 259]
    links = [rng.permutation(numbers)[: rng.integers(8)].tolist() for _ in range(40)]
    everyone = with_links(*(flat(sorted(own), rng.choice([0.0, 0.0, 1.0])) for own in links))
    standing, expected = [everyone.one(index).genes for index in range(10)], []
    for genes in (everyone.one(index).genes for index in range(10, 40)):
        near = [
            distance(genes.view(np.recarray), one.view(np.recarray), metric) < threshold
            for one in standing
        ]
        expected.append([*near, True].index(True))
        standing += [genes] * (not any(near))
    found = assign(everyone.take(range(10, 40)), everyone.take(range(10)), metric, float(threshold))
    assert found.tolist() == expected


def test_among_too_many_species_a_genome_tries_the_oldest_and_then_its_parents():
    count = 2 * MOST_COMPARISONS
    representatives = with_links(*({0: float(weight)} for weight in range(count)))
    genomes = with_links({0: 5.0}, {0: count - 1.0}, {0: count - 1.0})
    bred_in = np.array([count - 1, count - 1, count - 2])
    found = assign(genomes, representatives, Metric.of(Config()), 0.1, bred_in)
    assert found.tolist() == [5, count - 1, count]


def test_sharing_gives_offspring_by_mean_fitness():
    species_of = np.array([0] * 6 + [1] * 3 + [2])
    fitness = np.array([9, 9, 9, 8, 8, 8, 12, 10, 8, 6.0])
    shares = shared_fitness(fitness, species_of, np.bincount(species_of))
    assert shares.tolist() == [8.5, 10.0, 6.0]
    assert 10 * shares / shares.sum() == pytest.approx([3.47, 4.08, 2.45], abs=0.005)
    assert apportion(shares, 10).tolist() == [4, 4, 2]


def breeders(born, improved, top, generation=40, refocus=False, **settings):
    species = np.zeros(len(top), SPECIES)
    species["born"], species["improved"] = born, improved
    return may_breed(
        species, np.array(top, float), generation, refocus, Config(**settings)
    ).tolist()


def test_a_species_stalled_for_15_generations_stops_breeding():
    assert breeders(0, [25, 26, 40], [9, 1, 2]) == [False, True, True]
    assert breeders(0, [25, 26, 40], [9, 1, 2], spare_best_species=True) == [True, True, True]
    assert breeders(0, 0, [1, 9, 2]) == [False, True, False]


def test_a_stalled_population_keeps_its_top_two_species():
    assert breeders(0, 40, [5, 9, 1, 7], refocus=True) == [False, True, False, True]
    population = Population(2, 1, seed=0, preset="paper", config=Config(species_stagnation=99))
    counts = []
    for _ in range(23):
        population.tell(np.ones(150))
        counts.append(len(population.species))
    assert counts[21] < counts[20] / 2


def test_the_2004_rule_retires_the_worst_old_species():
    assert breeders([0, 5, 10, 30], 40, [9, 5, 2, 1], retire_worst_after=30) == [
        True,
        False,
        True,
        True,
    ]


def test_a_stepped_threshold_moves_toward_the_target_within_its_bounds():
    genomes = with_links(*(flat([number], 0.0) for number in range(6)))  # all 2 apart

    def next_threshold(threshold, target, **bounds):
        config = Config(target_species=target, threshold_step=0.3, **bounds)
        return speciate(genomes, genomes.take([]), threshold, config).threshold

    assert next_threshold(3.0, 3) == pytest.approx(2.7)
    assert next_threshold(1.0, 3) == pytest.approx(1.3)
    assert next_threshold(3.0, 1) == 3.0
    assert next_threshold(3.0, 3, threshold_min=2.9) == 2.9
    assert next_threshold(1.0, 3, threshold_max=1.1) == 1.1


@pytest.mark.parametrize("n_inputs", [4, 400])
@pytest.mark.parametrize("target", [6, 20])
def test_steering_holds_the_species_count_near_its_target(n_inputs, target):
    population = Population(
        n_inputs, 1, seed=10_000, preset="paper", config=Config(target_species=target)
    )
    cases = np.random.default_rng(0).uniform(-1, 1, (6, n_inputs))
    counts = []
    for _ in range(120):
        networks = population.ask()
        errors = [networks(np.tile(case, (150, 1)))[:, 0] - case[0] * case[1] for case in cases]
        population.tell(-np.square(errors).sum(axis=0))
        counts.append(len(population.species))
    assert np.mean(np.abs(np.array(counts[20:]) - target) <= 0.3 * target) >= 0.9


def test_champions_of_species_above_five_survive_unchanged():
    population = drift(
        Population(3, 1, seed=0, preset="paper", config=Config(weight_mutation_rate=1.0)), 5
    )
    genomes, species = population.genomes, population.species
    fitness = 10 + np.random.default_rng(0).random(150)
    population.tell(fitness)
    large = [one for one in species if len(one.members) > 5]
    assert len(large) > 1
    for one in large:
        assert genomes[max(one.members, key=lambda index: fitness[index])] in population.genomes

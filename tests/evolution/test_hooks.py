import numpy as np
import pytest

import neat_gym
from neat_gym import Config, Genome, InputError, Operators, Population, Search
from support import XOR, comparable, drift

SMALL = Config(population_size=20)


def grow(genome, rng):
    child = genome.edit()
    for link in child.links:
        link.weight += rng.normal()
    if rng.random() < 0.2:
        child.split(child.links[rng.integers(len(child.links))])
    return child.build()


def union(fitter, other, rng):
    child = fitter.edit()
    theirs = other.edit()
    child.nodes = theirs.nodes | child.nodes
    known = {(link.source, link.target) for link in child.links}
    child.links += [link for link in theirs.links if (link.source, link.target) not in known]
    return child


def tournament(genomes, fitness, rng):
    return [genomes[rng.integers(len(genomes), size=2).min()] for _ in genomes]


def by_size(a, b):
    return 3 * abs(a.n_hidden - b.n_hidden)


EVERY = {"select": tournament, "mutate": grow, "crossover": union, "distance": by_size}


def paper(config=SMALL, **hooks):
    return Population(2, 1, seed=0, preset="paper", config=config, operators=Operators(**hooks))


class HillClimber(Search):
    def start(self, first):
        self.best = first
        self.scores = {"best": -np.inf}

    def ask(self):
        return [grow(self.best, self.rng) for _ in range(10)]

    def tell(self, genomes, fitness):
        if fitness.max() > self.scores["best"]:
            self.best = genomes[fitness.argmax()]
            self.scores["best"] = fitness.max()


def test_no_operators_change_nothing():
    plain = Population(2, 1, seed=0, preset="paper", config=SMALL)
    assert drift(paper(), 5).genomes == drift(plain, 5).genomes


def test_only_those_selected_breed():
    frozen = SMALL | Config(weight_mutation_rate=0, add_node_rate=0, add_link_rate=0)
    population = paper(frozen, select=lambda genomes, fitness, rng: [genomes[-1]])
    worst, *_, best = population.genomes
    population.tell(np.arange(20.0))
    assert population.genomes == (best, *[worst] * 19)


def test_crossover_gets_the_fitter_parent_first_and_mutation_its_child():
    population = paper(
        SMALL | Config(parent_share=1.0, crossover_rate=1.0),
        crossover=lambda fitter, other, rng: pairs.append((fitter, other)) or other,
        mutate=lambda genome, rng: genome,
    )
    before = population.genomes
    pairs = []
    population.tell(np.arange(20.0))
    assert pairs and all(before.index(a) > before.index(b) for a, b in pairs)
    assert {other for _, other in pairs} <= set(population.genomes)


def test_species_follow_the_distance():
    population = drift(paper(distance=by_size, mutate=grow), 6)
    genomes = population.genomes
    sizes = [{genomes[member].n_hidden for member in one.members} for one in population.species]
    assert len(sizes) > 1 and all(len(one) == 1 for one in sizes)


def test_new_genes_get_the_runs_innovation_numbers():
    def split_first(genome, rng):
        child = genome.edit()
        child.split(child.links[rng.integers(2)])
        return child

    population = drift(paper(mutate=split_first), 1)
    meanings = {}
    for genome in population.genomes:
        for link in genome.links:
            meanings.setdefault(link.innovation, set()).add((link.source, link.target))
    assert len(meanings) == 3 + 2 * 2 and all(len(ends) == 1 for ends in meanings.values())


@pytest.mark.parametrize("names", [*([name] for name in EVERY), list(EVERY)], ids="-".join)
def test_a_run_with_operators_resumes_exactly(names, tmp_path):
    operators = Operators(**{name: EVERY[name] for name in names})
    options = {"seed": 0, "preset": "paper", "config": SMALL, "operators": operators, "target": 99}
    whole = neat_gym.train(XOR, max_evaluations=160, **options)
    neat_gym.train(XOR, max_evaluations=80, out=tmp_path, **options)
    with pytest.raises(InputError, match=f"operator {names[0]}"):
        neat_gym.resume(tmp_path, max_evaluations=160)
    resumed = neat_gym.resume(tmp_path, max_evaluations=160, operators=operators)
    assert comparable(resumed) == comparable(whole)
    assert resumed.population.genomes == whole.population.genomes


def test_the_default_search_grows_by_mutate_alone(tmp_path):
    def add_hat(genome, rng):
        child = genome.edit()
        node = child.add_node(activation="hat")
        for source in (*child.inputs, "bias"):
            child.add_link(source, node, rng.normal())
        child.add_link(node, "out0", rng.normal())
        return child

    operators = Operators(mutate=add_hat)
    result = neat_gym.train(XOR, seed=0, operators=operators)
    hidden = result.agent.genome.nodes[:-1]
    assert result.solved and {node.activation for node in hidden} == {"hat"}
    result.population.save(tmp_path / "population.npz")
    loaded = Population.load(tmp_path / "population.npz", operators=operators)
    assert drift(loaded, 60).genomes == drift(result.population, 60).genomes


@pytest.mark.parametrize("name", ["select", "crossover", "distance"])
def test_the_default_search_refuses_the_others_by_name(name):
    with pytest.raises(InputError, match=f"no use for the operator {name}"):
        Population(2, 1, operators=Operators(**{name: EVERY[name]}))


def tampered(field, value):
    def mutate(genome, rng):
        genome.packed.genes[field][-1] = value
        return genome

    return mutate


@pytest.mark.parametrize(
    ("hooks", "message"),
    [
        ({"mutate": lambda genome, rng: None}, "mutate gave a broken genome: it is None"),
        ({"mutate": lambda genome, rng: Genome.build(3, 1)}, "3 inputs"),
        ({"mutate": tampered("source", 10**6)}, "missing node"),
        ({"mutate": tampered("source", 3)}, "must be delayed"),
        ({"mutate": tampered("weight", np.nan)}, "NaN"),
        ({"mutate": tampered("activation", 99)}, "unknown kind"),
        ({"crossover": lambda a, b, rng: [a]}, "crossover gave a broken genome"),
        ({"select": lambda genomes, fitness, rng: []}, "select must return"),
        ({"select": lambda genomes, fitness, rng: [0]}, "select must return"),
        ({"distance": lambda a, b: None}, "distance must return"),
    ],
)
def test_a_broken_answer_is_refused_and_the_run_is_kept(hooks, message, tmp_path):
    with pytest.raises(InputError, match=message):
        neat_gym.train(XOR, seed=0, preset="paper", operators=Operators(**hooks), out=tmp_path)
    assert (tmp_path / "checkpoint.npz").exists() or "distance" in hooks


def test_a_population_can_be_told_again_after_an_operator_has_failed():
    fails = [True]

    def flaky(genome, rng):
        if fails and fails.pop():
            raise KeyError("from the operator")
        return genome

    population = paper(mutate=flaky)
    with pytest.raises(KeyError):
        population.tell(np.arange(20.0))
    population.tell(np.arange(20.0))
    assert (population.generation, population.evaluations) == (1, 20)


def test_a_search_of_ones_own_gets_the_whole_loop(tmp_path):
    options = {"seed": 0, "target": 99}
    whole = neat_gym.train(XOR, search=HillClimber(), max_evaluations=200, **options)
    neat_gym.train(XOR, search=HillClimber(), max_evaluations=100, out=tmp_path, **options)
    with pytest.raises(InputError, match="search HillClimber"):
        neat_gym.resume(tmp_path)
    resumed = neat_gym.resume(tmp_path, search=HillClimber(), max_evaluations=200)
    assert comparable(resumed) == comparable(whole) and whole.search == "HillClimber"
    assert whole.score > 8 and whole.population.census() == {0: 10}
    assert neat_gym.train("CartPole-v1", search=HillClimber(), seed=0).solved


def test_a_search_that_breaks_the_rules_is_told_how():
    class Empty(HillClimber):
        def ask(self):
            return []

    unsavable = HillClimber()
    unsavable.things = {1, 2}
    for search, message in (
        (HillClimber, "an instance"),
        (Empty(), "no genomes"),
        (unsavable, r"\['things'\] holds a set"),
    ):
        with pytest.raises(InputError, match=message):
            neat_gym.train(XOR, search=search)

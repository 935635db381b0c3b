import itertools
import json
import random
import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

import neat_gym
from neat_gym import Agent, Config, Genome, InputError, evolve
from neat_gym.studies import Condition
from support import COMMAND, comparable

ROWS = np.random.default_rng(0).normal(size=(20, 2))
WANTED = np.tanh(ROWS @ [0.5, -1.0])


def exact(network, seed):
    return -((network.map(ROWS)[:, 0] - WANTED) ** 2).mean()


def noisy(network, seed):
    luck = np.random.default_rng([seed, hash(network([1, 1])[0]) % 2**32]).normal()
    return exact(network, seed) + 0.3 * luck


def for_all(fitness):
    return lambda networks, seed: [fitness(network, seed) for network in networks]


WAYS = {
    "exact": {"fitness": exact},
    "noisy": {"fitness": noisy},
    "exact together": {"fitness": for_all(exact), "together": True},
    "noisy together": {"fitness": for_all(noisy), "together": True},
}
SHAPE = {"n_inputs": 2, "n_outputs": 1, "seed": 0}


def test_a_deterministic_fitness_is_scored_exactly_and_hardly_repeated():
    result = evolve(exact, **SHAPE, target=-1e-4)
    assert result.solved and result.score_episodes == 1
    assert result.score == exact(result.network, 0) >= -1e-4
    assert result.steps < result.evaluations + 70


@pytest.mark.parametrize("way", ["noisy", "noisy together"])
def test_a_noisy_fitness_is_scored_on_seeds_that_no_one_has_seen(way):
    seeds = []

    def noting(networks, seed):
        seeds.append(seed)
        return WAYS[way]["fitness"](networks, seed)

    result = evolve(**WAYS[way] | {"fitness": noting}, **SHAPE, max_evaluations=1000, workers=1)
    assert result.score_episodes == 100 and len(set(seeds[-100:]) - set(seeds[:-100])) == 100
    assert result.score == pytest.approx(exact(result.network, 0), abs=0.1)
    assert max(record["best"] for record in result.history) > 0.4  # which was luck


def test_noise_that_only_good_networks_meet_is_found():
    def late(network, seed):
        value = exact(network, seed)
        return noisy(network, seed) if value > -0.003 else value

    result = evolve(late, **SHAPE, target=0.2, max_evaluations=1500, workers=1)
    assert not result.solved and result.score_episodes == 100


def test_a_fitness_that_depends_on_the_company_is_not_compared_across_generations():
    def ranks(networks, seed):
        return np.argsort(np.argsort(for_all(exact)(networks, seed)))

    assert evolve(ranks, **SHAPE, together=True, max_evaluations=100).score_episodes == 100


def test_a_generation_shares_its_seeds_and_starts_with_no_memory():
    calls = []

    def first_output(network, seed):
        calls.append(seed)
        assert not network._cells.any()
        return network([1, 1])[0] + random.random()

    config = Config(population_size=10, episodes=2, recurrent=True)
    marks = []
    evolve(
        first_output,
        **SHAPE,
        config=config,
        max_evaluations=30,
        workers=1,
        callback=lambda record: marks.append(len(calls)),
    )
    second = calls[marks[0] : marks[0] + 20]
    assert second == second[:2] * 10 and second[0] != second[1]


@pytest.mark.parametrize("way", WAYS)
def test_a_run_resumes_exactly(way, tmp_path):
    whole = evolve(**WAYS[way], **SHAPE, max_evaluations=600)
    evolve(**WAYS[way], **SHAPE, max_evaluations=200, out=tmp_path)
    with pytest.raises(InputError, match="--fitness"):
        neat_gym.resume(tmp_path)
    resumed = neat_gym.resume(tmp_path, fitness=WAYS[way]["fitness"], max_evaluations=600)
    assert comparable(resumed) == comparable(whole)


def test_resuming_with_another_fitness_trusts_no_old_score(tmp_path):
    evolve(exact, **SHAPE, target=-0.01, out=tmp_path)
    with pytest.warns(UserWarning, match="play differently"):
        result = neat_gym.resume(
            tmp_path, fitness=lambda network, seed: exact(network, seed) - 1, max_evaluations=500
        )
    assert not result.solved and result.score < -1 + 1e-9


@pytest.mark.parametrize("fitness", [exact, noisy])
def test_workers_and_executors_change_no_result(fitness):
    options = SHAPE | {"max_evaluations": 200}
    alone = comparable(evolve(fitness, **options, workers=1))
    assert comparable(evolve(fitness, **options, workers=2)) == alone
    with ThreadPoolExecutor(2) as threads:
        assert comparable(evolve(fitness, **options, executor=threads)) == alone


def test_a_data_set_goes_to_a_worker_once_and_to_a_late_one_too():
    data = np.zeros(10**5)
    sizes = []

    class Growing(ThreadPoolExecutor):
        """Each 50th call runs on a new thread, as on a worker that has only just joined."""

        def submit(self, function, spec, *arguments):
            sizes.append(len(getattr(spec, "pickled_factory", b"")))
            if len(sizes) % 50:
                return super().submit(function, spec, *arguments)
            return late.submit(function, spec, *arguments)

    def fitness(network, seed):
        return exact(network, seed) + data[0]

    options = SHAPE | {"max_evaluations": 600}
    with Growing(1) as threads, ThreadPoolExecutor(1) as late:
        result = evolve(fitness, **options, executor=threads, workers=2)
    assert comparable(result) == comparable(evolve(fitness, **options, workers=1))
    assert len(sizes) > 100 and np.count_nonzero(sizes) < len(sizes) / 4


def test_workers_that_see_another_function_are_noticed(tmp_path, monkeypatch):
    (tmp_path / "editable.py").write_text("BONUS = 0\ndef f(n, s): return BONUS")
    monkeypatch.syspath_prepend(tmp_path)
    module = __import__("editable")
    module.BONUS = 1
    with pytest.raises(InputError, match="fitness function behaves differently on a worker"):
        evolve(module.f, **SHAPE, workers=2, max_evaluations=50)
    del sys.modules["editable"]


@pytest.mark.parametrize("way", WAYS)
def test_steps_are_calls_and_keep_to_their_budget(way):
    calls = itertools.count()

    def counted(networks, seed):
        next(calls)
        return WAYS[way]["fitness"](networks, seed)

    result = evolve(**WAYS[way] | {"fitness": counted}, **SHAPE, max_steps=1000, workers=1)
    assert 800 < next(calls) == result.steps <= 1000 and not result.score_is_partial


@pytest.mark.parametrize(
    ("answer", "together", "error", "message"),
    [
        (lambda networks: 1 / 0, False, ZeroDivisionError, "fitness function raised this"),
        (lambda networks: None, False, InputError, "one number, got None"),
        (lambda networks: "1", False, InputError, "one number"),
        (lambda networks: [1, 2], False, InputError, "one number"),
        (lambda networks: [1.0] * (len(networks) + 1), True, InputError, "for each of its"),
        (lambda networks: [None] * len(networks), True, InputError, "for each of its"),
    ],
)
def test_a_faulty_fitness_is_named_and_the_run_is_kept(answer, together, error, message, tmp_path):
    good = for_all(exact) if together else exact
    records = []

    def faulty(networks, seed):
        return answer(networks) if len(records) == 3 else good(networks, seed)

    options = SHAPE | {"together": together, "max_evaluations": 300, "workers": 1}
    with pytest.raises(error, match=message):
        evolve(faulty, **options, out=tmp_path, callback=records.append)
    resumed = neat_gym.resume(tmp_path, fitness=good)
    assert comparable(resumed) == comparable(evolve(good, **options))


def test_a_fitness_that_is_always_nan_is_given_up():
    with (
        pytest.warns(UserWarning, match="fitness function gave NaN"),
        pytest.raises(InputError, match="fitness function returns NaN"),
    ):
        evolve(lambda network, seed: np.nan, **SHAPE)


@pytest.mark.parametrize("fitness", [lambda network: 0, 3, "CartPole-v1"])
def test_what_is_no_fitness_function_is_refused(fitness):
    with pytest.raises(InputError, match="the fitness"):
        evolve(fitness, 2, 1)


YEARS = np.random.default_rng(1).normal([2000, 0.003, 0], [10, 0.001, 500], (200, 3))
PRICES = np.column_stack([YEARS @ [200, 2e6, 3], YEARS @ [0, -5, 1e-5]])


def explained(outputs):
    return 1 - (((outputs - PRICES) ** 2).mean(axis=-2) / PRICES.var(axis=0)).mean(axis=-1)


@pytest.mark.parametrize("together", [False, True])
def test_regression_in_any_units_needs_one_setting(together, tmp_path):
    def fit(networks, seed):
        return explained(networks.map(YEARS))

    config = Config(output_range=(PRICES.min(axis=0), PRICES.max(axis=0)))
    options = {"together": together, "config": config, "seed": 0}
    result = evolve(fit, 3, 2, **options, target=0.999, out=tmp_path)
    assert result.solved and fit(result.population.best, 0) >= 0.999
    neat_gym.export(tmp_path, tmp_path / "policy.py")
    exported = runpy.run_path(tmp_path / "policy.py")["Policy"]()
    for act in (Agent.load(tmp_path).act, exported.act):
        assert np.array_equal([act(row) for row in YEARS], result.network.map(YEARS))

    further = evolve(fit, 3, 2, **options, start_from=tmp_path, max_evaluations=1)
    assert further.score >= result.score and further.history[0]["best"] > 0.998
    config.save(tmp_path / "settings.toml")
    assert Config.load(tmp_path / "settings.toml") == config


def test_inputs_are_scaled_however_the_network_is_called():
    def row_by_row(network, seed):
        rows = ROWS * 1000 + [50_000, 0]
        return -np.mean([(network(row)[0] - y) ** 2 for row, y in zip(rows, WANTED, strict=True)])

    assert evolve(row_by_row, **SHAPE, target=-0.01, max_evaluations=3000).solved


def test_output_range_is_refused_where_it_cannot_work():
    config = Config(output_range=(0, 5))
    with pytest.raises(InputError, match="output_range is for your own fitness"):
        neat_gym.train("CartPole-v1", config=config)
    with pytest.raises(InputError, match="'identity'"):
        evolve(exact, 2, 1, config=config, start_from=Genome.build(2, 1))
    with pytest.raises(InputError, match="a high above each low"):
        Config(output_range=(5, 0))


def test_the_command_evolves_resumes_and_reports(tmp_path):
    (tmp_path / "game.py").write_text(
        "import neat_gym\n"
        "neat_gym.register_activation('double', lambda x: 2 * x)\n"
        "def near(network, seed): return -abs(network([1.0])[0] - 7)\n"
    )

    def run(words):
        done = subprocess.run(
            COMMAND + words.split(), cwd=tmp_path, capture_output=True, text=True, check=True
        )
        return done.stdout

    said = run(
        "evolve game.py:near --inputs 1 --outputs 1 --set activations=double --out run "
        "--max-evaluations 20 --seed 0"
    )
    assert "resume run --fitness game.py:near" in said and "report run --plugin game.py" in said
    resumed = run("resume run --fitness game.py:near --target -0.01 --max-evaluations 5000 --json")
    assert json.loads(resumed)["solved"]
    run("report run --plugin game.py")
    assert "<pre>out0 = double(" in (tmp_path / "run/report.html").read_text()


def test_a_champion_has_no_environment_to_be_watched_in(tmp_path):
    evolve(exact, **SHAPE, input_names=["<b>", "age"], max_evaluations=1, out=tmp_path)
    assert "*age" in Agent.load(tmp_path).formula()
    assert "<b>" not in neat_gym.report(tmp_path).read_text()
    with pytest.raises(InputError, match="evolved for a fitness function"):
        neat_gym.evaluate(tmp_path)


def test_a_study_takes_a_fitness():
    assert Condition("fit", fitness=exact, n_inputs=2, n_outputs=1, target=-0.01).row(0)["solved"]


class Wider(gym.Wrapper):
    """With a useless reading in front, and more actions, which all end the episode."""

    def __init__(self, env, n_actions):
        super().__init__(env)
        self.observation_space = Box(-np.inf, np.inf, (env.observation_space.shape[0] + 1,))
        self.action_space = Discrete(n_actions)

    def reset(self, **keywords):
        observation, info = self.env.reset(**keywords)
        return np.insert(observation, 0, 5), info

    def step(self, action):
        if action not in self.env.action_space:
            return np.zeros(self.observation_space.shape), -1000.0, True, False, {}
        observation, *rest = self.env.step(action)
        return np.insert(observation, 0, 5), *rest


@pytest.mark.parametrize(
    ("name", "n_actions"), [("CartPole-v1", 2), ("CartPole-v1", 4), ("Acrobot-v1", 4)]
)
def test_a_champion_keeps_its_score_when_the_task_gains_inputs_and_actions(name, n_actions):
    old = neat_gym.train(name, seed=0)
    result = neat_gym.train(
        lambda: Wider(gym.make(name), n_actions),
        start_from=old.agent,
        new_inputs=[0],
        seed=0,
        max_evaluations=1,
        target=1000,
        score_episodes=10,
        workers=1,
    )
    assert result.score > old.score - 30


def test_a_built_genome_can_start_a_run_on_an_environment():
    links = [("in2", "out0", 10), ("in3", "out0", 3), ("in1", "out0", 1), ("in0", "out0", 0.3)]
    result = neat_gym.train("CartPole-v1", start_from=Genome.build(4, 1, links), seed=0)
    assert result.solved and result.generations == 1

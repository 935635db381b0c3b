import time

import gymnasium as gym
import pytest

import neat_gym
from neat_gym import InputError
from neat_gym.cli.main import main
from support import POLES, Aim, Match, comparable


def counting_into(counts):
    def note(reward):
        counts.append(1)
        return reward

    return lambda: gym.wrappers.TransformReward(Aim(), note)


@pytest.mark.parametrize("target", [None, -0.2])
def test_max_steps_counts_every_step_that_is_simulated(target):
    counts = []
    result = neat_gym.train(
        counting_into(counts), seed=0, workers=1, target=target, max_steps=20_000
    )
    assert result.steps == len(counts) <= 20_000
    assert result.solved or result.steps > 19_000


def test_the_replays_on_resuming_are_not_counted(tmp_path):
    counts = []
    env = counting_into(counts)
    first = neat_gym.train(env, seed=0, workers=1, max_steps=3000, out=tmp_path)
    resumed = neat_gym.resume(tmp_path, env=env, workers=1, max_steps=6000)
    assert resumed.generations > first.generations
    assert comparable(resumed) == comparable(neat_gym.train(env, seed=0, workers=1, max_steps=6000))


def test_a_new_budget_lifts_a_spent_one_and_keeps_the_others(tmp_path):
    command = ["train", "Pendulum-v1", "--seed", "0", "--out", str(tmp_path)]
    assert main([*command, "--max-steps", "1e5", "--max-evaluations", "2000"]) == 0
    assert 70_000 < neat_gym.resume(tmp_path).steps <= 100_000
    assert 1950 < neat_gym.resume(tmp_path, max_seconds=1000).evaluations <= 2000
    assert neat_gym.resume(tmp_path, max_steps=2 * 10**6).evaluations > 2000


@pytest.mark.parametrize("bad", [0, -5, 1.5, "many"])
def test_a_bad_max_steps_is_named(bad):
    with pytest.raises(InputError, match="max_steps must be"):
        neat_gym.train(Aim, max_steps=bad)


@pytest.mark.parametrize("steps", [100, 1000, 7000, 60_000])
@pytest.mark.parametrize(
    ("name", "episode"),
    [("CartPole-v1", 500), ("Pendulum-v1", 200), ("Hopper-v5", 1000), ("Taxi-v4", 200)],
)
def test_any_budget_of_steps_holds_to_within_an_episode(name, episode, steps):
    result = neat_gym.train(name, seed=1, max_steps=steps, workers=1)
    assert result.steps <= steps + episode
    assert result.score_episodes >= 1
    assert not result.solved or result.score_episodes == 100


def test_a_win_in_a_divided_batch_counts_as_in_a_whole_one():
    whole = neat_gym.train(POLES, seed=0, workers=1)
    divided = neat_gym.train(POLES, seed=0, workers=1, max_steps=3 * whole.steps)
    assert divided.solved and divided.agent.genome == whole.agent.genome
    assert divided.episodes == whole.episodes


@pytest.mark.parametrize("steps", [130, 700])
def test_workers_stop_at_the_same_step(steps):
    one, two = (neat_gym.train(Match, seed=0, max_steps=steps, workers=count) for count in (1, 2))
    assert comparable(one) == comparable(two)


def test_an_unfinished_first_generation_gives_its_best_genome_and_can_be_resumed(tmp_path):
    config = neat_gym.Config(population_size=200, scale_observations=False)
    options = {"seed": 0, "workers": 1, "config": config}
    result = neat_gym.train(Aim, max_steps=800, out=tmp_path, **options)
    assert result.generations == 0 and 0 < result.score_episodes < 100
    assert result.score > -0.5
    assert neat_gym.Agent.load(tmp_path).genome == result.agent.genome
    resumed = neat_gym.resume(tmp_path, env=Aim, workers=1, max_evaluations=600)
    assert comparable(resumed) == comparable(neat_gym.train(Aim, max_evaluations=600, **options))


def slowly(seconds_a_step, name="Pendulum-v1"):
    def pause(reward):
        time.sleep(seconds_a_step)
        return reward

    return lambda: gym.wrappers.TransformReward(gym.make(name), pause)


@pytest.mark.parametrize("workers", [1, 2])
def test_the_time_budget_covers_the_probes_and_the_score(workers):
    """Without the budget, the score alone would sleep for 20 s."""
    neat_gym.train(slowly(0), seed=0, max_evaluations=1, workers=1, score_episodes=1)  # compiles
    began = time.perf_counter()
    result = neat_gym.train(slowly(0.001), seed=0, max_seconds=3, workers=workers)
    wall = time.perf_counter() - began
    assert 0 < result.score_episodes < 10 and result.steps < 2 * 3000 + 200
    assert result.seconds == pytest.approx(wall, abs=0.3)


def test_the_clock_changes_only_where_the_search_stops():
    slow = neat_gym.train(slowly(0.0002, "CartPole-v1"), seed=0, max_seconds=3, target=1e9)
    quick = neat_gym.train(
        slowly(0, "CartPole-v1"),
        seed=0,
        target=1e9,
        score_episodes=100,
        max_evaluations=slow.evaluations,
    )
    assert slow.generations > 0
    assert (
        comparable(slow)[0][1 : 1 + slow.generations]
        == comparable(quick)[0][1 : 1 + slow.generations]
    )


def test_how_long_an_environment_takes_to_make_does_not_change_the_search():
    class Leaky(Aim):
        """Its state is where no attribute shows it."""

        def __init__(self, seconds):
            time.sleep(seconds)
            self.draws = iter(range(10**9))

        def pay(self, action):
            return super().pay(action) + next(self.draws) % 3

    runs = [
        neat_gym.train(Leaky, env_args={"seconds": seconds}, seed=0, workers=1, max_evaluations=12)
        for seconds in (0, 0.03)
    ]
    assert comparable(runs[0]) == comparable(runs[1])


class Lasting(Aim):
    """Episodes that validate a champion never end. All others are short."""

    def reset(self, *, seed=None, options=None):
        self.length = 4 if seed >= 2**30 or seed < 2**29 else 10**9
        return super().reset(seed=seed)


def test_episodes_that_suddenly_last_longer_do_not_overrun_the_budget():
    config = neat_gym.Config(step_limit=1000)
    result = neat_gym.train(Lasting, seed=0, config=config, max_steps=1000, workers=1)
    assert result.steps <= 1000 + 1000


def test_a_partial_score_meets_no_requirement(tmp_path, capsys):
    words = ["train", "Pendulum-v1", "--max-steps", "1000", "--out", str(tmp_path)]
    assert main([*words, "--require", "-9999"]) == 1
    assert "only a part of the score" in capsys.readouterr().out


def test_a_run_that_ends_in_its_first_generation_replaces_an_old_one_and_is_kept(tmp_path):
    neat_gym.train("CartPole-v1", seed=0, max_evaluations=20, out=tmp_path)
    result = neat_gym.train(Aim, seed=0, max_steps=40, out=tmp_path, overwrite=True)
    assert result.generations == 0 and not (tmp_path / "history.jsonl").read_text()
    assert neat_gym.Agent.load(tmp_path).genome == result.agent.genome
    with pytest.raises(InputError, match="already holds a run"):
        neat_gym.train(Aim, out=tmp_path)

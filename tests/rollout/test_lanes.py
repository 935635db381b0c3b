import gymnasium as gym
import numpy as np
import pytest

import neat_gym
from neat_gym.agent.interface import Interface
from neat_gym.compiled import CompiledEnv, Physics
from neat_gym.network.batch import Networks
from neat_gym.rollout import lane_player
from neat_gym.rollout.episodes import Episodes, Start
from neat_gym.rollout.factory import EnvFactory
from neat_gym.rollout.gym_player import GymPlayer
from neat_gym.rollout.lane_player import LanePlayer
from neat_gym.rollout.local_env import LocalEnv
from neat_gym.rollout.twins import compiled_form
from support import ALL_ACTIVATIONS, BLIND_POLES, FIXTURES, POLES, XOR, comparable, drift, drifting


def lanes_of(env):
    return LanePlayer(lambda: env)


def plain_player_of(env):
    interface = Interface(env.observation_space, env.action_space)
    return GymPlayer(LocalEnv(EnvFactory(env)), interface, for_search=False)


@pytest.mark.parametrize(
    ("name", "file", "steps"),
    [(POLES, "poles.json", 3000), (BLIND_POLES, "blind_poles.json", 1000)],
)
@pytest.mark.parametrize("n_lanes", [1, 3, 8, 32])
def test_a_champions_trajectory_is_the_same_bit_for_bit(name, file, steps, n_lanes):
    agent, env = neat_gym.Agent.load(FIXTURES / file), gym.make(name)
    observation, total, checkpoints = env.reset(seed=0)[0], 0.0, {}
    for step in range(1, steps + 1):
        observation, reward, *_ = env.step(agent.act(observation))
        total += reward
        checkpoints[step] = total, env.unwrapped.state.tolist()
    player = lanes_of(gym.make(name).unwrapped)
    for step in (1, 2, 150, steps):
        batch = Episodes.of(Networks.of(agent.network), agent.scaling, (Start(0),) * n_lanes, step)
        returns = player.play(batch).returns
        states = player._idle_lanes[0].world.block[:6, :n_lanes].T
        assert list(zip(returns, states.tolist(), strict=True)) == [checkpoints[step]] * n_lanes


@pytest.mark.parametrize(
    "name", [XOR, BLIND_POLES, "NeatGymTwin/AcrobotEnv-v0", "NeatGymTwin/PendulumEnv-v0"]
)
@pytest.mark.parametrize(
    ("generations", "activations"),
    [(8, ("sigmoid", "tanh")), (150, ("tanh",)), (8, ALL_ACTIVATIONS)],
)
def test_lanes_play_any_population_exactly_as_the_environment_does(name, generations, activations):
    env = gym.make(name).unwrapped
    n_inputs, n_outputs = env.observation_space.shape[0], int(getattr(env.action_space, "n", 1))
    population = drift(
        drifting(0, n_inputs, n_outputs, size=25, recurrent=True, activations=activations),
        generations,
    )
    scaling = np.random.default_rng(0).uniform(0, 1, (2, n_inputs))
    batch = Episodes.of(population.ask(), scaling, (Start(0), Start(1), Start(2)), 90)
    np.testing.assert_equal(lanes_of(env).play(batch), plain_player_of(env).play(batch))


@pytest.mark.parametrize(
    ("name", "preset"), [(POLES, "paper"), (BLIND_POLES, "paper"), ("Acrobot-v1", None)]
)
def test_one_seed_gives_one_result_on_one_thread_or_two(name, preset, monkeypatch):
    monkeypatch.setattr(lane_player, "STEPS_WORTH_A_THREAD", 1)
    results = [
        neat_gym.train(name, seed=1, preset=preset, workers=workers, max_evaluations=6000)
        for workers in (1, 2)
    ]
    if name == POLES:  # the last generation's dropped episodes may have run for longer or less long
        assert results[0].solved
        results[1].history[-1]["steps"] = results[0].history[-1]["steps"]
        object.__setattr__(results[1], "steps", results[0].steps)
    assert comparable(results[0]) == comparable(results[1])


def drift_step(state, action, parameters):
    state[0] += parameters[0] * action[0]
    return -abs(state[0]), False


def observe(state, parameters, observation):
    observation[0] = np.nan if state[0] > 5 else state[0]


class Slider(CompiledEnv):
    physics, parameters = Physics(drift_step, observe), (0.5,)
    observation_space, action_space = gym.spaces.Box(-9, 9, (1,)), gym.spaces.Box(-1, 1, (1,))

    def start(self):
        return [self.np_random.uniform(-1, 1)]


def test_nan_in_an_observation_spoils_only_its_own_episode():
    batch = Episodes.of(drifting(0, 1, 1, size=40).ask(), np.array([[0.0], [1.0]]), (Start(0),), 30)
    lanes, plain = (player(Slider()).play(batch) for player in (lanes_of, plain_player_of))
    np.testing.assert_equal(lanes, plain)
    assert 0 < np.isnan(lanes.returns).sum() < 40


def test_overriding_step_takes_the_environment_out_of_the_lanes():
    class Bonus(Slider):
        def step(self, action):
            return super().step(action)

    assert compiled_form(Slider()) is not None and compiled_form(Bonus()) is None


def test_an_index_out_of_range_raises_before_anything_is_compiled():
    class Wrong(Slider):
        parameters = ()

    with pytest.raises(IndexError):
        neat_gym.train(Wrong)


def test_parameters_that_vary_by_episode_are_refused():
    class Windy(Slider):
        def start(self):
            self.parameters = (self.np_random.random(),)
            return [0.0]

    with pytest.raises(neat_gym.InputError, match="in the state"):
        neat_gym.train(Windy, seed=0, max_evaluations=1, config=neat_gym.Config(step_limit=5))


PAY = 1.0


def pay(state, action, parameters):
    return PAY, True


def test_a_global_changed_after_compiling_is_refused(monkeypatch):
    class Paying(Slider):
        physics = Physics(pay, observe)

    assert neat_gym.train(Paying, max_evaluations=1).score == 1.0
    monkeypatch.setitem(globals(), "PAY", 3.0)
    with pytest.raises(neat_gym.InputError, match=r"pay\(\) reads has changed"):
        neat_gym.train(Paying, max_evaluations=1)

"""Genomes, environments and process helpers that several test files use."""

import math
import runpy
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np

from neat_gym import Agent, Config, Network, Population, export
from neat_gym.agent.actions import Actions
from neat_gym.agent.observations import Observations
from neat_gym.genome.genes import FORWARD, GENE, pack

FIXTURES = Path(__file__).parent / "fixtures"
XOR, POLES, BLIND_POLES = (
    f"NeatGym/{name}-v0" for name in ("XOR", "DoublePole", "DoublePoleNoVelocity")
)
ALL_ACTIVATIONS = ("tanh", "sigmoid", "sine", "gaussian", "linear", "abs")
COMMAND = [sys.executable, "-m", "neat_gym"]


def with_links(*genomes):
    """Genomes of links alone, each given as {innovation: weight}."""
    lists = [
        np.array([(w, n, 0, 0, FORWARD, True, 0) for n, w in sorted(g.items())], GENE)
        for g in genomes
    ]
    return pack(lists, 1, 1)


def drifting(seed, n_inputs=3, n_outputs=2, size=8, **settings):
    """A population under heavy mutation."""
    heavy = {
        "add_node_rate": 0.2,
        "add_link_rate": 0.7,
        "disable_rate": 0.2,
        "enable_rate": 0.2,
        "weight_range": 1.0,
        "weight_limit": 2.0,
    }
    config = Config(population_size=size, **heavy | settings)
    return Population(n_inputs, n_outputs, seed=seed, preset="paper", config=config)


def drift(population, generations):
    rng = np.random.default_rng(population.generation)
    for _ in range(generations):
        population.tell(rng.random(len(population)))
    return population


def mutated_agent(seed, observation_space, action_space, generations=40, **settings):
    n_inputs, n_outputs = Observations(observation_space).size, Actions(action_space).size
    genomes = drift(drifting(seed, n_inputs, n_outputs, **settings), generations).genomes
    scaling = np.random.default_rng(seed).uniform([[-0.5], [0.5]], [[0.5], [1.5]], (2, n_inputs))
    network = Network(max(genomes, key=lambda genome: genome.n_links))
    return Agent(network, observation_space, action_space, scaling)


NAIVE_FUNCTIONS = {
    "sigmoid": lambda x: 0.5 + 0.5 * math.tanh(4.9 * x / 2),
    "tanh": math.tanh,
    "sine": math.sin,
    "gaussian": lambda x: math.exp(-x * x),
    "linear": lambda x: max(-1.0, min(1.0, x)),
    "abs": lambda x: min(1.0, abs(x)),
}


def comparable(result):
    """Everything about a result that a seed fixes."""
    history = [record | {"seconds": 0} for record in result.history]
    parts = [result.summary() | {"seconds": 0}, *history, *result.species_history]
    return list(map(repr, parts)), result.agent.scaling.tolist(), result.agent.genome


class Match(gym.Env):
    """Copy a noisy cue, for a few steps. Plain Python, quick, and never quite deterministic."""

    observation_space = gym.spaces.Box(-1, 1, (2,))
    action_space = gym.spaces.Box(-1, 1, (1,))

    def __init__(self, length=5, on_step=None):
        self.length, self.on_step = length, on_step

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self._show(), {}

    def _show(self):
        self.cue = self.np_random.uniform(-1, 1, 2).astype(np.float32)
        return self.cue

    def step(self, action):
        self.steps += 1
        reward = -abs(float(action[0]) - float(self.cue[0] * self.cue[1]))
        if self.on_step:
            reward = self.on_step(self, reward)
        return self._show(), reward, self.steps >= self.length, False, {}


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return found


def python(code, **keywords):
    """What a program prints in a new process."""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **keywords)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def users_returns(agent, make, episodes=100, first_seed=0):
    """What a user gets who makes the environment once, and plays through `Agent.act`."""
    env = make()
    returns = []
    for seed in range(first_seed, first_seed + episodes):
        observation, info = env.reset(seed=seed)
        agent.reset()
        total = 0.0
        ended = False
        while not ended:
            action = agent.act(observation, mask=info.get("action_mask"))
            observation, reward, terminated, truncated, info = env.step(action)
            total += float(reward)
            ended = terminated or truncated
        returns.append(total)
    env.close()
    return np.array(returns)


class Aim(gym.Env):
    """Hold the action near `goal` for a few steps. Subclasses vary one thing each."""

    observation_space = gym.spaces.Box(-1, 1, (2,))
    action_space = gym.spaces.Box(-1, 1, (1,))
    length = 4
    goal = 0.5

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.observe(), {}

    def observe(self):
        return np.array([1.0, self.np_random.uniform(-0.1, 0.1)], np.float32)

    def pay(self, action):
        return -abs(action - self.goal)

    def step(self, action):
        self.steps += 1
        return self.observe(), self.pay(float(action[0])), self.steps >= self.length, False, {}


class Pick(gym.Env):
    """Option 0 always pays most, but is often illegal. An illegal move is an error."""

    observation_space = gym.spaces.Box(-1, 1, (2,))
    action_space = gym.spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.show()

    def show(self):
        self.mask = self.np_random.integers(0, 2, 4).astype(np.int8)
        self.mask[self.np_random.integers(4)] = 1
        return self.np_random.uniform(0.5, 1, 2).astype(np.float32), {"action_mask": self.mask}

    def step(self, action):
        assert self.mask[action], "an illegal move"
        self.steps += 1
        reward = float(action == self.mask.argmax())
        observation, info = self.show()
        return observation, reward, self.steps >= 5, False, info


def exported_policies(agent, folder, **options):
    """Functions like `agent.act`, through the two exports. They keep no memory."""
    import onnxruntime

    export(agent, folder / "policy.py")
    export(agent, folder / "policy.onnx", **options)
    session = onnxruntime.InferenceSession(folder / "policy.onnx")

    def by_onnx(observation, mask=None):
        names = {"observation": observation, "mask": mask}
        feed = {one.name: np.asarray(eval(one.name, names))[None] for one in session.get_inputs()}
        return session.run(["action"], feed)[0][0]

    return runpy.run_path(folder / "policy.py")["Policy"]().act, by_onnx

"""Timing a run's steps, and replaying its episodes in the bare environment."""

import contextlib
import time
from types import SimpleNamespace
from unittest import mock

import numpy as np
from stopwatch import NEVER, SEED

import neat_gym
from neat_gym.agent.actor import Actor
from neat_gym.agent.interface import Interface

REPLAYED_STEPS = 20_000


def rate(result, key, skip=1):
    """Per second, after the first generations, which load kernels and start workers."""
    first, last = result.history[skip], result.history[-1]
    return (last[key] - first[key]) / (last["seconds"] - first["seconds"])


class Spent(Exception):
    """Ends a run without its final score, which no rate includes."""


def history_of(name, steps, seed=SEED, **options):
    history = []

    def note(record):
        history.append(record)
        if record["steps"] >= steps:
            raise Spent

    with contextlib.suppress(Spent):
        neat_gym.train(name, seed=seed, target=NEVER, max_steps=10**15, callback=note, **options)
    return SimpleNamespace(history=history)


@contextlib.contextmanager
def batches_noted(kind):
    """Yields a list that receives each batch that this kind of player plays."""
    batches = []
    play = kind.play

    def note_and_play(player, episodes):
        batches.append(episodes)
        return play(player, episodes)

    with mock.patch.object(kind, "play", note_and_play):
        yield batches


def sample_of(batches, env):
    """The seed and the actions of episodes drawn at random from a run's batches."""
    episodes = [(batch, index) for batch in batches for index in range(batch.size)]
    interface = Interface(env.observation_space, env.action_space)
    sample = []
    steps = 0
    for position in np.random.default_rng(SEED).permutation(len(episodes)):
        batch, index = episodes[position]
        episode = batch.one(index)
        actor = Actor(episode.networks.wiring, episode.scaling, interface)
        seed = episode.starts[0].seed
        observation, _ = env.reset(seed=seed)
        actions = []
        terminated = False
        while not terminated and len(actions) < episode.step_limit:
            actions.append(actor.act(observation))
            observation, _, terminated, _, _ = env.step(actions[-1])
        sample.append((seed, np.array(actions)))
        steps += len(actions)
        if steps >= REPLAYED_STEPS:
            break
    return sample


def seconds_in_gymnasium(env, sample):
    began = time.perf_counter()
    for seed, actions in sample:
        env.reset(seed=seed)
        for action in actions:
            env.step(action)
    return time.perf_counter() - began

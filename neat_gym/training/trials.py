"""Playing the trials of a task's own success test."""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from neat_gym._internal.arrays import Floats, Ints
from neat_gym.network.batch import Networks
from neat_gym.rollout.episodes import Episodes, Player, Start
from neat_gym.task import Outcomes, Task, Trials

SAMPLED_TRIALS = 32
FAR_SHORT = 0.9
"""Training skips a long test if a sample of it gives less than this share of what is needed."""
EVERY = slice(None)


class Check(NamedTuple):
    """How a policy did in one part of a task's success test."""

    passed: int
    out_of: int
    needed: int
    steps: int


class TestResult(NamedTuple):
    """How some networks did in a task's whole success test."""

    passed: dict[int, dict[str, int]]
    """The networks that pass, by index, each with its count in every part."""
    progress: float
    """How far the best one got: the parts that it passed, plus its share of the next."""


def deciding_trials(task: Task) -> list[Trials]:
    return [trials for trials in task.success if trials.needed]


@functools.lru_cache(32)
def _starts(trials: Trials) -> tuple[Start, ...]:
    if isinstance(trials.starts, int):
        return tuple(Start(seed) for seed in range(trials.starts))
    return tuple(Start(0, tuple(state)) for state in np.asarray(trials.starts, float).tolist())


def play_trials(
    player: Player, networks: Networks, scaling: Floats, trials: Trials, among: slice = EVERY
) -> Outcomes:
    episodes = Episodes.of(networks, scaling, _starts(trials)[among], trials.steps)
    return player.play(episodes).by_network(len(networks))


def count_passes(
    player: Player, networks: Networks, scaling: Floats, trials: Trials, among: slice = EVERY
) -> Ints:
    """For each network, how many of the trials it passes."""
    outcomes = play_trials(player, networks, scaling, trials, among)
    return np.asarray(trials.passes(outcomes).sum(axis=1))


def check_every_part(
    player: Player, task: Task, network: Networks, scaling: Floats
) -> dict[str, Check]:
    """One network's result in every part, those that decide nothing included."""
    checks = {}
    for trials in task.success:
        passed = int(count_passes(player, network, scaling, trials)[0])
        checks[trials.name] = Check(passed, trials.count, trials.needed, trials.steps)
    return checks


def take_test(player: Player, task: Task, networks: Networks, scaling: Floats) -> TestResult:
    """Play the parts in order, each with only the networks that passed the one before."""
    passed: dict[int, dict[str, int]] = {}
    parts = deciding_trials(task)
    for part, trials in enumerate(parts):
        indices = list(passed) or range(len(networks))
        remaining = networks.take(indices) if passed else networks
        share = _sampled_share(player, remaining, scaling, trials)
        if share < FAR_SHORT * trials.needed / trials.count:
            return TestResult({}, part + share)
        passes = count_passes(player, remaining, scaling, trials)
        passed = {
            indices[place]: passed.get(indices[place], {}) | {trials.name: int(passes[place])}
            for place in (passes >= trials.needed).nonzero()[0].tolist()
        }
        if not passed:
            return TestResult({}, part + max(passes.tolist()) / trials.count)
    return TestResult(passed, len(parts))


def _sampled_share(player: Player, networks: Networks, scaling: Floats, trials: Trials) -> float:
    """The best network's share of passes in a sample of many trials, or 1 if there are few."""
    if trials.count < 4 * SAMPLED_TRIALS:
        return 1.0
    # Starts often form a grid. A stride that shares no factor with their number shares none with
    # the length of any axis, so the sample takes every value along each.
    strides = itertools.count(trials.count // SAMPLED_TRIALS)
    stride = next(stride for stride in strides if math.gcd(stride, trials.count) == 1)
    sampled = slice(0, stride * SAMPLED_TRIALS, stride)
    passes = count_passes(player, networks, scaling, trials, sampled)
    return float(passes.max() / len(range(trials.count)[sampled]))

"""Playing a generation's episodes in the way that the search has asked for."""

import math

import numpy as np

from neat_gym._internal.arrays import Floats, nan_last
from neat_gym._internal.meter import BudgetSpent
from neat_gym._internal.storage import State
from neat_gym.evolution.search import Feedback, Request
from neat_gym.rollout.episodes import Episodes, Played, Player, Sampling
from neat_gym.rollout.renewal import Notify

MOST_SAMPLES = 32
"""Of an episode's inputs."""
MOST_SAMPLED_VALUES = 2**17
"""In a generation, unless one sample of each episode is more."""
MOST_VALUES_A_SAMPLE = 2**21
"""If one sample of each episode is more than this, none is taken."""
IDLE_EPISODES = 8
LEAST_CORRELATION = 0.4
"""Between the returns of episodes' beginnings and their whole ones, for the first to be used."""


class GenerationPlayer:
    """Stops episodes at the search's horizon, and gathers its feedback. Both measurers call it.

    The first generation that has a horizon plays whole episodes. If their beginnings say little
    about their returns, as when the reward comes at a distant goal, none is ever stopped so early.
    """

    def __init__(
        self, player: Player, inform: Notify, *, may_shorten: bool, may_discount: bool
    ) -> None:
        self._player = player
        self._inform = inform
        self._has_informed = False
        self._least_horizon: float | None = None if may_shorten else math.inf
        self._idle_reward: float | None = None if may_discount else 0.0
        self._longest_episode = MOST_SAMPLES
        """The steps of the last generation's, over which this one's samples are spread."""
        self._latest: tuple[Episodes, Played] | None = None
        """The last batch, as far as it was played."""

    def play(self, episodes: Episodes, request: Request) -> tuple[Played, Feedback]:
        """The episodes' results, and feedback with their means for each network."""
        if request.wants_inputs:
            episodes = episodes._replace(sampling=self._sampling(episodes))
        least = self._least_horizon
        horizon = math.inf if least is None else max(request.horizon, least)
        is_limited = horizon < episodes.step_limit
        if is_limited:
            episodes = episodes._replace(step_limit=int(horizon))
        try:
            played = self._player.play(episodes)
        except BudgetSpent as spent:
            self._latest = (episodes, spent.played) if spent.played else None
            raise
        self._latest = episodes, played

        if least is None and request.horizon < math.inf:
            self._least_horizon = self._least_telling_horizon(episodes, played, request.horizon)
        needs_idle_reward = self._idle_reward is None and request.wants_idle_reward
        if needs_idle_reward and played.steps.min() < played.steps.max():
            self._idle_reward = self._first_step_reward(episodes)
        if episodes.winning_return == math.inf:  # a win would make the lengths depend on threads
            self._longest_episode = int(played.steps.max())
        shortened = is_limited and bool(played.cut.any())
        if shortened and not self._has_informed:
            self._has_informed = True
            self._inform(
                f"Genomes are ranked on the first {episodes.step_limit:,} steps of an episode, and "
                "on more as the run goes on. Champions play whole episodes."
            )
        count = len(episodes.starts)
        return played, Feedback(
            fitness=_network_means(finite_or_nan(played.returns), count),
            steps=_network_means(played.steps.astype(np.float64), count),
            shortened=shortened,
            idle_reward=self._idle_reward or 0.0,
            inputs=played.inputs if request.wants_inputs else None,
        )

    def best_episode(self) -> Episodes | None:
        """Of the last generation, even if that was not finished."""
        if self._latest is None or not self._latest[1].size:
            return None
        episodes, played = self._latest
        return episodes.one(int(nan_last(finite_or_nan(played.returns)).argmax()))

    def episode_without_return(self) -> Episodes | None:
        """The last generation's first."""
        if self._latest is None:
            return None
        episodes, played = self._latest
        is_void = ~np.isfinite(played.returns)
        return episodes.one(int(is_void.argmax())) if is_void.any() else None

    def _first_step_reward(self, episodes: Episodes) -> float:
        """The median for a few genomes. They come in opposite pairs, so what they do cancels."""
        few = episodes.part(range(min(episodes.size, IDLE_EPISODES))).trimmed()
        rewards = self._player.play(few._replace(step_limit=1, sampling=Sampling())).returns
        return float(np.median(rewards)) if np.isfinite(rewards).all() else 0.0

    def _sampling(self, episodes: Episodes) -> Sampling:
        values_a_sample = episodes.size * episodes.scaling.shape[1]
        if values_a_sample > MOST_VALUES_A_SAMPLE:
            return Sampling()
        room = MOST_SAMPLED_VALUES // values_a_sample
        count = min(MOST_SAMPLES, self._longest_episode, max(room, 1))
        return Sampling(count, spacing=math.ceil(self._longest_episode / count))

    def _least_telling_horizon(self, episodes: Episodes, whole: Played, horizon: float) -> float:
        """`horizon`, doubled until the returns up to it go with those of the whole episodes."""
        if not np.isfinite(whole.returns).all() or whole.returns.min() == whole.returns.max():
            return math.inf
        while horizon < whole.steps.max():
            beginnings = episodes._replace(step_limit=int(horizon), sampling=Sampling())
            short = self._player.play(beginnings)
            of_returns = _correlation(short.returns, whole.returns)
            # Where random policies fail at random times, returns say little but how long they last.
            of_rates = _correlation(short.returns / short.steps, whole.returns / whole.steps)
            if max(of_returns, of_rates) >= LEAST_CORRELATION:
                break
            horizon *= 2
        return horizon

    def state(self) -> State:
        return {
            "least_horizon": self._least_horizon,
            "idle_reward": self._idle_reward,
            "longest_episode": self._longest_episode,
        }

    def restore(self, state: State) -> None:
        self._least_horizon = state["least_horizon"]
        self._idle_reward = state["idle_reward"]
        self._longest_episode = max(int(state["longest_episode"]), 1)


def finite_or_nan(returns: Floats) -> Floats:
    return np.where(np.isfinite(returns), returns, np.nan)


def _network_means(values: Floats, episodes_each: int) -> Floats:
    if episodes_each == 1:  # worth a branch, where a generation takes under a millisecond
        return values
    return values.reshape(-1, episodes_each).sum(axis=1) / episodes_each


def _correlation(first: Floats, second: Floats) -> float:
    """Of values and not ranks, since a few large rewards late in an episode must count for much."""
    first = first - first.mean()
    second = second - second.mean()
    spread = math.sqrt(np.square(first).sum() * np.square(second).sum())
    return float((first * second).sum()) / spread if spread else 0.0

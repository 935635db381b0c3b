"""Offering a cheaper approximation of a player's episodes."""

from typing import Protocol

from neat_gym.rollout.episodes import Episodes, Played, Player


class CheaperPlayer(Player, Protocol):
    """What a player's optional method `approximation()` returns, unless it has none to offer."""

    description: str
    """What it does instead, to follow the words "ranked with"."""


class ApproximatingPlayer:
    """Hands `Episodes.approximate` to the cheaper player, and all else to the exact one.

    The flag travels with the episodes, so workers and the other wrappers need know nothing of it.
    """

    def __init__(self, exact: Player, cheaper: CheaperPlayer) -> None:
        self._exact = exact
        self._cheaper = cheaper

    def play(self, episodes: Episodes) -> Played:
        return (self._cheaper if episodes.approximate else self._exact).play(episodes)


def with_approximation(player: Player) -> tuple[Player, str | None]:
    """A player that also plays any approximation that `player` offers, and its description."""
    cheaper: CheaperPlayer | None = getattr(player, "approximation", lambda: None)()
    if cheaper is None:
        return player, None
    return ApproximatingPlayer(player, cheaper), cheaper.description

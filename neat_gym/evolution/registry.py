"""The searches by name. A new search is a folder beside this file and a row in its table."""

from collections.abc import Callable

from numpy.random import Generator

from neat_gym.config import Config
from neat_gym.evolution.adaptive.search import AdaptiveSearch
from neat_gym.evolution.operators import Operators
from neat_gym.evolution.paper.search import PaperSearch
from neat_gym.evolution.search import PackedSearch

SEARCHES: dict[str, Callable[[Config, Generator, Operators], PackedSearch]] = {
    "adaptive": AdaptiveSearch,
    "paper": PaperSearch,
}
"""The names appear in results and in saved files, so they must not change."""
DEFAULT_SEARCH = "adaptive"
"""The search when there is no preset. A preset chooses the search of its own name."""

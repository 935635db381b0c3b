"""Evolve neural-network policies for Gymnasium environments with NEAT.

Importing this package registers the `NeatGym/...` environments. Everything else loads on first
use, so that programs which only want those pay for neither Numba nor pygame.
"""

import importlib
from typing import TYPE_CHECKING, Any

import neat_gym_envs
from neat_gym.errors import InputError
from neat_gym.network import shortcuts as _shortcuts
from neat_gym.version import __version__

if TYPE_CHECKING:
    from neat_gym import plots
    from neat_gym.activations import register_activation
    from neat_gym.agent.agent import Agent
    from neat_gym.config import Config
    from neat_gym.evolution.custom import Search
    from neat_gym.evolution.operators import Operators
    from neat_gym.evolution.population import Population
    from neat_gym.exporting.api import export
    from neat_gym.genome.genome import Genome
    from neat_gym.network.network import Network
    from neat_gym.substrate import Substrate, grid
    from neat_gym.task import Task
    from neat_gym.training.api import resume, train
    from neat_gym.training.evaluation import Evaluation, evaluate
    from neat_gym.training.evolving import evolve
    from neat_gym.training.result import Result
    from neat_gym.view.recording import record
    from neat_gym.view.report import report
    from neat_gym.view.window import watch

_MODULE_OF = {
    "Agent": "agent.agent",
    "Config": "config",
    "Evaluation": "training.evaluation",
    "Genome": "genome.genome",
    "Network": "network.network",
    "Operators": "evolution.operators",
    "Population": "evolution.population",
    "Result": "training.result",
    "Search": "evolution.custom",
    "Substrate": "substrate",
    "Task": "task",
    "evolve": "training.evolving",
    "export": "exporting.api",
    "grid": "substrate",
    "record": "view.recording",
    "register_activation": "activations",
    "report": "view.report",
    "evaluate": "training.evaluation",
    "resume": "training.api",
    "train": "training.api",
    "watch": "view.window",
}

__all__ = [
    "Agent",
    "Config",
    "Evaluation",
    "Genome",
    "InputError",
    "Network",
    "Operators",
    "Population",
    "Result",
    "Search",
    "Substrate",
    "Task",
    "__version__",
    "evaluate",
    "evolve",
    "export",
    "grid",
    "plots",
    "record",
    "register_activation",
    "report",
    "resume",
    "train",
    "watch",
]


def __getattr__(name: str) -> Any:
    if name == "plots":
        return importlib.import_module("neat_gym.plots")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'neat_gym' has no attribute {name!r}")
    return getattr(importlib.import_module(f"neat_gym.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)


# Each looks its function up when it is called, so that nothing is loaded before then.
_shortcuts.plot = lambda network: __getattr__("plots").network(network)
_shortcuts.export = lambda network, path: __getattr__("export")(network, path)

neat_gym_envs.register()

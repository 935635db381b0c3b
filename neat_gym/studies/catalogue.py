"""Finding a study by its name or its file."""

import hashlib
import importlib
from pathlib import Path

from neat_gym.errors import InputError, nearest
from neat_gym.rollout.source import run_file
from neat_gym.studies.study import Study
from neat_gym.version import __version__

BUILT_IN = {
    "paper": "XOR and both double-pole tasks, for the 2002 algorithm and the default search",
    "ablations": "the 2002 algorithm without growth, speciation, a minimal start or crossover",
    "speciation": "thresholds, steering and no speciation on XOR, and the 20-gene rule",
    "boxes": "HyperNEAT against a fixed encoding at finding the larger box",
    "quadruped": "HyperNEAT against FT-NEAT at walking (needs the mujoco extra)",
}


def find(name: str) -> tuple[Study, str]:
    """The study, and a digest that changes with its file and with neat-gym's version."""
    if name.endswith(".py"):
        file = name
        study = run_file(name).get("STUDY")
    elif name in BUILT_IN:
        module = importlib.import_module(f"neat_gym.studies.{name}")
        file = str(module.__file__)
        study = module.STUDY
    else:
        raise InputError(
            f"unknown study {name!r}{nearest(name, BUILT_IN)}: "
            f"give one of {', '.join(BUILT_IN)}, or a .py file"
        )
    if not isinstance(study, Study):
        raise InputError(f"{name} must set STUDY to a neat_gym.studies.Study")
    digest = hashlib.sha256(__version__.encode() + Path(file).read_bytes()).hexdigest()[:16]
    return study, digest

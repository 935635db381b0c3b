"""Finding a study by its name or its file."""

import importlib
from pathlib import Path

from neat_gym.errors import InputError, nearest
from neat_gym.rollout.factory import run_file
from neat_gym.studies.study import Study

BUILT_IN = {
    "paper": "XOR and both double-pole tasks, for the 2002 algorithm and the default search",
    "ablations": "the 2002 algorithm without growth, speciation, a minimal start or crossover",
    "speciation": "thresholds, steering and no speciation on XOR, and the 20-gene rule",
    "boxes": "HyperNEAT against a fixed encoding at finding the larger box",
    "quadruped": "HyperNEAT against FT-NEAT at walking (needs the mujoco extra)",
}


def find(name: str) -> tuple[Study, Path]:
    """The study, and the file that declares it."""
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
    return study, Path(file)

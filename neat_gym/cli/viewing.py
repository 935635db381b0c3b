"""`neat-gym watch`, `report` and `export`."""

from argparse import Namespace

import neat_gym
from neat_gym.cli.main import DONE
from neat_gym.errors import InputError
from neat_gym.training.progress import noting_compilation


def watch(arguments: Namespace) -> int:
    options = {"env": arguments.env, "seed": arguments.seed, "env_args": dict(arguments.env_arg)}
    if arguments.steps is not None and arguments.record is None:
        raise InputError("--steps is the length of a recording, so it needs --record")
    with noting_compilation():
        if arguments.record is None:
            neat_gym.watch(arguments.champion, **options)
        else:
            neat_gym.record(arguments.champion, arguments.record, steps=arguments.steps, **options)
            print(f"Wrote {arguments.record}.")
    return DONE


def report(arguments: Namespace) -> int:
    with noting_compilation():
        page = neat_gym.report(arguments.folder, arguments.env, env_args=dict(arguments.env_arg))
    print(f"Wrote {page}.")
    return DONE


def export(arguments: Namespace) -> int:
    neat_gym.export(arguments.champion, arguments.file, float32=arguments.float32)
    print(f"Wrote {arguments.file}.")
    return DONE

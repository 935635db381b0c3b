"""Entry point. Turns each way of ending into its exit status."""

import importlib
import os
import sys
import traceback
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from neat_gym.cli.arguments import parser
from neat_gym.errors import InputError, WriteError

DONE = 0
NOT_MET = 1
BAD_INPUT = 2
CRASHED = 3
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    _find_modules_here(arguments)
    # Each command loads only when called, which keeps --help quick.
    module, function = arguments.handler.split(":")
    try:
        if arguments.plugin:
            importlib.import_module("neat_gym.rollout.factory").run_file(arguments.plugin)
        command = getattr(importlib.import_module(f"neat_gym.cli.{module}"), function)
        return int(command(arguments))
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED
    except (InputError, WriteError) as error:
        print(f"neat-gym: {error}", file=sys.stderr)
        return BAD_INPUT
    except Exception, SystemExit:
        # Python's own status would read as a --require not met, or after `sys.exit()` as success.
        traceback.print_exc()
        return CRASHED


def _find_modules_here(arguments: Namespace) -> None:
    """Let `module:Id` name a module in the working folder, as it can under `python -m`."""
    named = [getattr(arguments, option, None) or "" for option in ("env", "eval_env")]
    if any(":" in env and ".py:" not in env for env in named):
        sys.path.append(os.fspath(Path.cwd()))

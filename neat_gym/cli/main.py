"""Entry point. Turns each way of ending into its exit status."""

import importlib
import sys
import traceback
from collections.abc import Sequence

from neat_gym.cli.arguments import parser
from neat_gym.errors import InputError, WriteError

DONE, NOT_MET, BAD_INPUT, CRASHED, INTERRUPTED = 0, 1, 2, 3, 130


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    # Each command loads only when called, which keeps --help quick.
    module, function = arguments.handler.split(":")
    try:
        return int(getattr(importlib.import_module(f"neat_gym.cli.{module}"), function)(arguments))
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED
    except (InputError, WriteError) as error:
        print(f"neat-gym: {error}", file=sys.stderr)
        return BAD_INPUT
    except Exception:  # Python's own status for this, 1, would read as a --require not met
        traceback.print_exc()
        return CRASHED

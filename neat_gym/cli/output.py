"""What the commands share: their output, their exit status and their folder."""

import contextlib
import itertools
import json
import os
import platform
import re
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from neat_gym._internal.storage import json_safe
from neat_gym._internal.text import number
from neat_gym.cli.main import DONE, NOT_MET
from neat_gym.errors import InputError

RUNS = Path("runs")
NO_GOAL = "this environment defines no 'solved': give --require a mean return"


def command_line(*words: object) -> str:
    """A command to suggest. A wrapper script gives its own name in NEAT_GYM_COMMAND."""
    command = [os.environ.get("NEAT_GYM_COMMAND", "neat-gym"), *map(str, words)]
    if platform.system() != "Windows":
        return shlex.join(command)
    # cmd.exe would keep single quotes as part of the word, and no path can hold a double one.
    return " ".join(
        word if re.fullmatch(r"[\w.:/\\=-]+", word) else f'"{word}"' for word in command
    )


@contextlib.contextmanager
def output_folder(chosen: str | None, subject: str) -> Iterator[str]:
    """The user's folder, or else a new one in runs/, which is taken away again if left empty."""
    if chosen:
        yield chosen
        return
    name = re.sub(r"[^\w.-]+", "-", re.split("[:/]", subject)[-1]).strip(".")[:100]
    made = [] if RUNS.is_dir() else [RUNS]
    try:
        RUNS.mkdir(exist_ok=True)
        for count in itertools.count(1):
            with contextlib.suppress(FileExistsError):  # making it keeps other processes off it
                folder = RUNS / f"{name}-{count}"
                folder.mkdir()
                break
    except OSError as error:
        raise InputError(f"cannot write to {RUNS}: {error.strerror}") from error
    try:
        yield str(folder)
    finally:
        with contextlib.suppress(OSError):
            for ours in (folder, *made):
                ours.rmdir()


@contextlib.contextmanager
def reserving_stdout(for_json: bool) -> Iterator[None]:
    """Keep what an environment prints, here or in a worker, out of the JSON."""
    if not for_json:
        yield
        return
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


def say(lines: list[str], values: dict[str, Any], as_json: bool) -> None:
    print("\n".join(lines), file=sys.stderr if as_json else sys.stdout)
    if as_json:
        print(json.dumps(json_safe(values)))


def mean_return(mean: float, std: float, episodes: int) -> str:
    if episodes == 1:
        return f"return {number(mean)} on 1 episode"
    return f"mean return {number(mean)} (sd {number(std)}) on {episodes:,} episodes"


def verdict(
    required: float | str | None, solved: bool | None, mean: float, caveat: str | None
) -> int:
    """The exit status under `--require`. A mean that comes with a caveat meets nothing."""
    if required is None:
        return DONE
    if isinstance(required, str):
        is_met = bool(solved)
        wanted = "solved"
    else:
        is_met = mean >= required and caveat is None
        wanted = f"a mean return of {number(required)}"
    if is_met:
        return DONE
    print(f"Not met: {wanted} was required.", file=sys.stderr)
    return NOT_MET

"""`export`, which chooses the format and writes the file."""

from pathlib import Path

from neat_gym._internal.storage import PathLike, replacing
from neat_gym.agent.agent import Agent
from neat_gym.agent.loading import as_agent
from neat_gym.errors import InputError, import_extra
from neat_gym.exporting.python import python_source
from neat_gym.network.network import Network


def export(champion: Agent | Network | PathLike, path: PathLike, *, float32: bool = False) -> None:
    """Write a policy as Python (`.py`) or ONNX (`.onnx`), with its scaling and action mapping.

    Both do the agent's arithmetic in the agent's order, so they choose exactly its actions.
    `float32` gives that up, for ONNX runtimes that have no float64.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in (".py", ".onnx"):
        raise InputError(f"cannot tell what to export from the name {path}: end it in .py or .onnx")
    if float32 and suffix != ".onnx":
        raise InputError("float32 is for ONNX: end the name in .onnx")
    agent = as_agent(champion, or_network=True)
    if suffix == ".py":
        content = python_source(agent).encode()
        _refuse_to_replace_users_code(path, content)
    else:
        import_extra("onnx", "onnx")
        from neat_gym.exporting.onnx import onnx_model

        content = onnx_model(agent, float32).SerializeToString()
    with replacing(path) as file:
        file.write(content)


def _refuse_to_replace_users_code(path: PathLike, content: bytes) -> None:
    """An earlier export is known by its first line, which is the same in all of them."""
    old_lines = Path(path).read_bytes().splitlines() if Path(path).is_file() else []
    if old_lines and old_lines[0] != content.splitlines()[0]:
        raise InputError(f"{path} is a Python file that was not exported: choose another name")

"""Finding the user's own files that a study depends on.

The source is read rather than watched, so that the answer is known before any run, and includes
imports that happen only inside a function or a worker.
"""

import ast
import importlib.util
import os
import re
import sys
import sysconfig
import warnings
from collections.abc import Iterable, Iterator
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

OUR_PACKAGES = ("neat_gym", "neat_gym_envs")
"""A study's digest holds their version instead."""
FILE_REFERENCE = re.compile(r"(.+\.py):\w*")
"""As in "my_env.py:MyEnv". The class may be missing from a piece of an f-string."""
MODULE_REFERENCE = re.compile(r"(\w+(?:\.\w+)*):[\w./-]+")
"""As in the id "my_envs:Maze-v0" and the entry point "my_envs.maze:Maze"."""


def imported_files(study_file: Path, values: Iterable[object]) -> set[Path]:
    """The files that a study uses, directly or not, apart from itself and installed packages.

    The study must have been loaded. `values` are its environments and options, any of which may
    be a string that names a file or a module.
    """
    study_file = study_file.resolve()
    search = _ImportSearch(study_file.parent)
    search.add_file(study_file)
    for value in values:
        if isinstance(value, str):
            search.add_reference(value, study_file.parent)
    # Loading the study may have imported neighbours by names that it computed.
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and file.startswith(f"{study_file.parent}{os.sep}"):
            search.add_module(name)
    return search.files - {study_file}


class _ImportSearch:
    """Follows imports from file to file, without running any of them.
    `imported_files` gives it the places to start from."""

    def __init__(self, study_folder: Path) -> None:
        self.files: set[Path] = set()
        self._script_folders = [study_folder]
        """A file that is run by its name can import its neighbours."""

    def add_file(self, file: Path) -> None:
        file = file.resolve()
        if file in self.files or not file.is_file():
            return
        self.files.add(file)
        for node in _syntax_nodes(file):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    self.add_module(alias.name)
            elif isinstance(node, ast.ImportFrom):
                self._add_from_import(node, file)
            elif isinstance(node, ast.Call):
                self._add_import_call(node)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                self.add_reference(node.value, file.parent)

    def add_reference(self, text: str, folder: Path) -> None:
        """Follow `text` if it names an environment's file or module. It was found in `folder`."""
        file_match = FILE_REFERENCE.fullmatch(text)
        module_match = MODULE_REFERENCE.fullmatch(text)
        if file_match:
            # The second place is for a path that the code joins to its own folder.
            for file in (Path(file_match[1]), folder / file_match[1].lstrip("/\\")):
                if os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises for a long string)
                    self._script_folders.append(file.resolve().parent)
                    self.add_file(file)
                    return
        elif module_match:
            self.add_module(module_match[1])

    def add_module(self, name: str) -> None:
        package, *submodules = name.split(".")
        if package in ("", "__main__", *OUR_PACKAGES):
            return
        for folder in list(self._script_folders):
            self._add_submodules([package, *submodules], [str(folder)])
        try:
            spec = importlib.util.find_spec(package)
        except ImportError, ValueError:
            return
        self._add_submodules(submodules, self._add_spec(spec))

    def _add_from_import(self, node: ast.ImportFrom, file: Path) -> None:
        for alias in node.names:  # each may be a submodule
            name = f"{node.module}.{alias.name}" if node.module else alias.name
            if node.level == 0:
                self.add_module(name)
            elif node.level <= len(file.parents):
                self._add_submodules(name.split("."), [str(file.parents[node.level - 1])])

    def _add_import_call(self, call: ast.Call) -> None:
        function = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
        if function in ("import_module", "__import__") and call.args:
            name = call.args[0]
            if isinstance(name, ast.Constant) and isinstance(name.value, str):
                self.add_module(name.value)

    def _add_submodules(self, names: list[str], folders: list[str]) -> None:
        """Look for the first name in `folders`, and for each later one inside the one before."""
        for name in names:
            folders = self._add_spec(PathFinder.find_spec(name, folders))

    def _add_spec(self, spec: ModuleSpec | None) -> list[str]:
        """Add a module unless it is installed, and return the folders of its submodules."""
        if spec is None:
            return []
        folders = list(spec.submodule_search_locations or ())
        if spec.has_location and spec.origin and not _is_installed(spec.origin):
            self.add_file(Path(spec.origin))
        return [folder for folder in folders if not _is_installed(folder)]


def _is_installed(location: str) -> bool:
    path = Path(location)
    if "site-packages" in path.parts or "dist-packages" in path.parts:
        return True
    return path.is_relative_to(sysconfig.get_path("stdlib"))


def _syntax_nodes(file: Path) -> Iterator[ast.AST]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(file.read_bytes())
    except SyntaxError, ValueError:  # a compiled module, or a fault that importing will report
        return
    yield from ast.walk(tree)

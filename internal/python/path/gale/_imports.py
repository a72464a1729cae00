"""Finds the files in a program's folder that its tasks need."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
from pathlib import Path


def imported_files(folder: Path, script: str) -> list[str]:
    """Returns the script, and the modules and whole packages beside it that it imports.

    The rest of the folder is left out, since it may be someone's home, with their secrets.
    """
    names = {
        name.partition(".")[0]
        for name, module in list(sys.modules.items())
        if str(getattr(module, "__file__", None)).startswith(
            f"{folder}/{name.partition('.')[0]}"
        )
    }
    files = {folder / script}
    pending = [folder / script]
    seen = {"gale"}
    while pending or names:
        if pending:
            names.update(_imports_of(pending.pop()))
            continue
        if (name := names.pop()) not in seen:
            seen.add(name)
            found = set(_files_of(folder, name)) - files
            files |= found
            pending += [file for file in found if file.suffix == ".py"]
    return sorted(file.relative_to(folder).as_posix() for file in files)


def _imports_of(file: Path) -> Iterator[str]:
    """Includes the imports within functions, which have not run yet."""
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and node.level == 0:
            yield node.module.partition(".")[0]


def _files_of(folder: Path, name: str) -> Iterator[Path]:
    yield from (
        f
        for f in folder.glob(f"{name}.*")
        if f.name == f"{name}.py" or f.suffix == ".so"
    )
    package = folder / name
    if not package.is_dir() or (package / "pyvenv.cfg").exists():
        return
    # A folder that merely has a module's name, such as secrets or time, is no package.
    is_package = (package / "__init__.py").exists()
    for file in package.rglob("*" if is_package else "*.py"):
        parts = file.relative_to(folder).parts
        if file.is_file() and not any(
            p.startswith(".") or p == "__pycache__" for p in parts
        ):
            yield file

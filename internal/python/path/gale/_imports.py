"""Finds the files in a program's folder that its tasks need."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
from pathlib import Path


def imported_files(script: Path) -> list[str]:
    """Returns the script, and the modules and whole packages in its folder that it imports.

    The rest of the folder is left out, since it may be someone's home, with their secrets.
    """
    folder = script.parent
    added = [p.resolve() for p in map(Path, sys.path) if p.is_dir()]
    roots = {
        folder,
        *(p for p in added if p.is_relative_to(folder) and not _is_installed(p)),
    }
    files, seen = {script}, {"gale"}
    names = {*_imports_of(script), *_loaded_names(folder)}
    while names - seen:
        seen.add(name := min(names - seen))
        for file in (file for root in roots for file in _files_of(root, name)):
            files.add(file)
            names.update(_imports_of(file) if file.suffix == ".py" else ())
    return sorted(file.relative_to(folder).as_posix() for file in files)


def _is_installed(path: Path) -> bool:
    """Reports whether a path belongs to Python itself, to an environment, or to this package."""
    homes = (
        Path(sys.base_prefix, "lib"),
        Path(sys.base_prefix, "lib64"),
        Path(__file__).parents[1],
    )
    in_packages = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return in_packages or any(path.is_relative_to(home.resolve()) for home in homes)


def _loaded_names(folder: Path) -> Iterator[str]:
    """Finds the imports that no import statement shows, and warns of those that no task can repeat."""
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if (
            not isinstance(file, str)
            or "." in name
            or _is_installed(Path(file).resolve())
        ):
            continue
        if (
            Path(file).absolute().is_relative_to(folder)
            and ".." not in Path(file).parts
        ):
            yield name
        elif name != "__main__":
            print(
                f"warning: {file} is outside the program's folder, so a submit leaves it out; "
                "link to it from that folder, or install it by requirements.txt",
                file=sys.stderr,
            )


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


def _files_of(root: Path, name: str) -> Iterator[Path]:
    for file in root.glob(f"{name}.*"):
        if file.name == f"{name}.py" or file.suffix == ".so":
            yield file
    package = root / name
    if not package.is_dir() or (package / "pyvenv.cfg").exists():
        return
    # A folder that merely has a module's name, such as secrets or time, is no package.
    is_package = (package / "__init__.py").exists()
    for file in package.rglob("*" if is_package else "*.py"):
        parts = file.relative_to(root).parts
        if file.is_file() and not any(
            p.startswith(".") or p == "__pycache__" for p in parts
        ):
            yield file

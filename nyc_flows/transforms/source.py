"""What a transform is made of, found without running any of it."""

import ast
import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from nyc_flows.model.digest import digest
from nyc_flows.model.errors import FlowsError
from nyc_flows.spec.components import Transform
from nyc_flows.spec.project import Project
from nyc_flows.spec.transform import STEPS


def code_digest(project: Project, transform: Transform) -> str:
    """Changes with anything that the user wrote which could change the transform's rows."""
    settings = transform.spec.model_dump(include={"python", "pandas", "inputs", "rowwise", "input", "join", *STEPS})
    files = {
        str(file.relative_to(project.root)) if file.is_relative_to(project.root) else file.name: _hash(file)
        for file in code_files(transform)
    }
    return digest(transform.dialect, transform.sql, settings, files)


def code_files(transform: Transform) -> list[Path]:
    """A Python transform's file, the files that it declares, and every project module that those may import."""
    if transform.file is None or transform.sql is not None:
        return []
    folders = import_folders(transform)
    found: set[Path] = set()
    waiting = [transform.file, *_declared_files(transform)]
    while waiting:
        if (file := waiting.pop()) not in found:
            found.add(file)
            waiting += _imported_files(file, folders) if file.suffix == ".py" else []
    return sorted(found)


def import_folders(transform: Transform) -> list[Path]:
    """Where imports are looked for, in order: beside the file, then the flow's, service's and project's folders."""
    beside = [transform.file.parent] if transform.file else []
    return [*beside, transform.folder, transform.folder.parent, transform.folder.parent.parent]


def find_module(name: str, folders: Sequence[Path]) -> Path | None:
    """The file of the module or package `name`, or else a plain folder of that name."""
    files = (file for folder in folders for file in (folder / name / "__init__.py", folder / f"{name}.py"))
    plain = (folder / name for folder in folders)
    return next(filter(Path.is_file, files), None) or next(filter(Path.is_dir, plain), None)


def package_folder(module: Path) -> Path | None:
    """Where the submodules are of what `find_module` found."""
    if module.name == "__init__.py":
        return module.parent
    return module if module.is_dir() else None


def _declared_files(transform: Transform) -> Iterator[Path]:
    for index, name in enumerate(transform.spec.files):
        if not (file := transform.folder / name).is_file():
            raise FlowsError(f"There is no file {name} in this flow's folder.", transform.locate("files", index))
        yield file


def _imported_files(file: Path, folders: Sequence[Path]) -> Iterator[Path]:
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):
        # Running the file reports the mistake, and mending it changes the digest.
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _files_along(alias.name.split("."), folders)
        elif isinstance(node, ast.ImportFrom):
            start = file.parents[node.level - 1 : node.level] if node.level else folders
            for alias in node.names:
                yield from _files_along([*(node.module.split(".") if node.module else []), alias.name], start)


def _files_along(parts: Sequence[str], folders: Sequence[Path]) -> Iterator[Path]:
    """The files that importing a dotted name runs."""
    if parts and (module := find_module(parts[0], folders)):
        if module.is_file():
            yield module
        if folder := package_folder(module):
            yield from _files_along(parts[1:], [folder])


def _hash(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()

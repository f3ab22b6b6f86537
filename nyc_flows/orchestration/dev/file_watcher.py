"""Tells `dev` when one of the project's own files has changed, with watchfiles.

A project's folder often holds data too: the store, exports and sources. Those can be huge and change all the time. So
each folder with code is watched by itself, instead of the whole tree.
"""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from watchfiles import watch

from nyc_flows.model.errors import FlowsError
from nyc_flows.spec.connections import DuckDBConnection, FolderConnection
from nyc_flows.spec.project import Project

_TICK_MILLISECONDS = 1000
# SQLite and DuckDB files, and the journals that they keep beside them.
_DATABASE_SUFFIXES = (".db", ".sqlite", ".sqlite3", ".duckdb", ".wal", "-wal", "-shm", "-journal")


@dataclass(frozen=True)
class _WatchScope:
    """The folders to watch, and the paths in them that hold data. Links are resolved in both."""

    folders: frozenset[Path]
    data: frozenset[Path]


def watch_for_edits(get_project: Callable[[], Project], stop: threading.Event) -> Iterator[bool]:
    """Yields True when files may have been edited, and False about once a second otherwise, until `stop` is set.

    `get_project` gives the project as it was last loaded, which says where its data is.
    """
    while not stop.is_set():
        try:
            yield from _watch_while_scope_holds(get_project, stop)
        except FileNotFoundError:
            # A folder was removed between finding it and watching it.
            stop.wait(_TICK_MILLISECONDS / 1000)
            yield True
        except OSError as error:
            advice = "Set WATCHFILES_FORCE_POLLING=true to watch them without the system's help."
            raise FlowsError(f"Cannot watch the project's files: {error}. {advice}") from None


def _watch_while_scope_holds(get_project: Callable[[], Project], stop: threading.Event) -> Iterator[bool]:
    scope = _find_scope(get_project())
    batches = watch(
        *scope.folders,
        recursive=False,
        watch_filter=None,
        stop_event=stop,
        rust_timeout=_TICK_MILLISECONDS,
        yield_on_timeout=True,
        ignore_permission_denied=True,
    )
    for number, changes in enumerate(batches):
        paths = {Path(path) for _, path in changes}
        # The first batch stands for any edit that came before the watch began.
        is_edited = number == 0 or any(not _is_ignored(path, scope.data) for path in paths)
        yield is_edited
        # A folder that was replaced, as by a checkout, is a new folder to the system and needs a new watch.
        if is_edited and (paths & scope.folders or _find_scope(get_project()) != scope):
            return


def _find_scope(project: Project) -> _WatchScope:
    data = _data_paths(project)
    folders = {project.root}
    waiting = [project.root]
    while waiting:
        for path in _children(waiting.pop()):
            target = path.resolve()
            if _is_ignored(path, data) or target in data:
                continue
            if path.is_file():
                # This differs from the file's own folder when the file is a link.
                folders.add(target.parent)
            elif path.is_dir() and target not in folders and _may_hold_code(path):
                folders.add(target)
                waiting.append(target)
    return _WatchScope(frozenset(folders), data)


def _data_paths(project: Project) -> frozenset[Path]:
    """The store and the connections' paths, except any that holds a flow, as `path: .` does."""
    connections = project.connections.values()
    paths = [
        connection.path for connection in connections if isinstance(connection, FolderConnection | DuckDBConnection)
    ]
    flow_files = list(project.root.glob("*/*/flow.yaml"))
    return frozenset(
        path for path in (Path(project.store), *paths) if not any(file.is_relative_to(path) for file in flow_files)
    )


def _children(folder: Path) -> list[Path]:
    """What is in the folder and can be reached. Anything in it may vanish at any time."""
    try:
        return [path for path in folder.iterdir() if path.exists()]
    except OSError:
        return []


def _may_hold_code(folder: Path) -> bool:
    if folder.is_symlink():
        # Any other link may lead to a whole disk of data.
        return any(folder.glob("flow.yaml")) or any(folder.glob("*/flow.yaml"))
    is_virtual_environment = any(folder.glob("pyvenv.cfg"))
    return not is_virtual_environment


def _is_ignored(path: Path, data: frozenset[Path]) -> bool:
    is_hidden = (path.name.startswith(".") and path.name != ".env") or path.name == "__pycache__"
    return is_hidden or path in data or path.name.endswith(("~", *_DATABASE_SUFFIXES))

"""The project as its files are now, for processes that outlive an edit."""

import os
from collections.abc import Hashable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from nyc_flows.spec.load import load_project
from nyc_flows.spec.project import Project


def current_project(root: Path) -> Project:
    """Reads the files again only when one has changed: every flow's sensor asks every few seconds."""
    return _load(root, (_stamps(root), Path.cwd(), frozenset(os.environ.items())))


@lru_cache(maxsize=1)
def _load(root: Path, circumstances: Hashable) -> Project:
    return load_project(root)


def _stamps(root: Path) -> tuple[tuple[Path, int, int], ...]:
    flows = [file.parent for file in root.glob("[!.]*/*/flow.yaml")]
    stamps = []
    for file in sorted([root / "project.yaml", *(file for flow in flows for file in flow.glob("[!.]*.*"))]):
        # An editor may be replacing the file at this moment.
        with suppress(FileNotFoundError):
            found = file.stat()
            stamps.append((file, found.st_ctime_ns, found.st_size))
    return tuple(stamps)

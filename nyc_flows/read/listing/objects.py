"""A source's object, as a listing shows it and as a local file."""

from pathlib import Path
from typing import NamedTuple

from nyc_flows.model.manifest import DeltaFile


class ListedObject(NamedTuple):
    """An object at one version."""

    key: str
    size: int
    version: str
    delta: DeltaFile | None = None
    """What the log says about it, if it is a data file of a Delta table."""


class FetchedObject(NamedTuple):
    """An object, or a member of a zip archive, as a local file."""

    key: str
    """For a member, the archive's key, a slash and the member's name."""
    path: Path
    delta: DeltaFile | None = None
    archive: str | None = None
    """For a member, the archive's key."""
    most_bytes: int | None = None
    """For a member, its share of what the archive may decompress to."""

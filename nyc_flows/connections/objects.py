"""What a folder and a bucket have in common."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Protocol

from nyc_flows.model.errors import FlowsError
from nyc_flows.spec.connections import ConnectionSpec, FolderConnection, S3Connection


class Entry(NamedTuple):
    key: str
    size: int
    version: str
    """Differs whenever the content may differ."""
    modified: float


class Objects(Protocol):
    """Objects by key. Implementations can be pickled, and raise FlowsError or TransientError for a fault."""

    def url(self, key: str) -> str:
        """How to name the object to a user."""

    def entries(self, prefix: str) -> list[Entry]:
        """Every object whose key starts with `prefix`, by key."""

    def read(self, key: str) -> tuple[bytes, str] | None:
        """A small object's content with a tag for `swap`, or None if it does not exist."""

    def write(self, key: str, data: bytes) -> None: ...

    def swap(self, key: str, data: bytes, tag: str | None) -> None:
        """Write only if `read` would still give `tag` (None: no object). Raises ConflictError otherwise."""

    def fetch(self, key: str, scratch: Path) -> Path:
        """A local file with the object's content, not to be changed. A copy, if needed, is made in `scratch`."""

    def put(self, file: Path, key: str) -> Entry:
        """Move a local file to `key`. A reader sees all of it or none."""

    def delete(self, keys: Iterable[str]) -> None: ...


class MissingObjectError(FlowsError):
    """`fetch` found no object with that key."""


def open_objects(connection: ConnectionSpec) -> Objects:
    if isinstance(connection, FolderConnection):
        from nyc_flows.connections.folder import Folder

        return Folder(connection.path, writable="write" in connection.access)
    if isinstance(connection, S3Connection):
        from nyc_flows.connections.s3 import Bucket

        return Bucket(connection)
    raise FlowsError(f"A {connection.type} connection holds no objects.")

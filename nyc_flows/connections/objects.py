"""The interface that a folder and a bucket share: objects that are read and written by key."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Protocol

from nyc_flows.model.errors import FlowsError


class Entry(NamedTuple):
    """One object in a listing."""

    key: str
    size: int
    version: str
    """It differs whenever the content may differ."""
    modified: float
    """In seconds since 1970."""


class Objects(Protocol):
    """A place that holds objects by key.

    An implementation can be pickled. It raises TransientError for an error that may pass, and FlowsError for any other.
    """

    def url(self, key: str) -> str:
        """How to name the object to a user."""

    def entries(self, prefix: str) -> list[Entry]:
        """Every object whose key starts with `prefix`, sorted by key."""

    def read(self, key: str) -> tuple[bytes, str] | None:
        """A small object's content with a tag for `swap`, or None if it does not exist."""

    def write(self, key: str, data: bytes) -> None:
        """Creates or replaces a small object. A reader sees all of it or none."""

    def swap(self, key: str, data: bytes, tag: str | None) -> None:
        """Writes only if `read` would still give `tag`, or with None, if there is no object.

        Raises ConflictError otherwise.
        """

    def fetch(self, key: str, scratch: Path) -> Path:
        """A local file with the object's content, which must not be changed. A copy, if needed, goes in `scratch`."""

    def put(self, file: Path, key: str) -> Entry:
        """Moves a local file to `key`. A reader sees all of it or none."""

    def delete(self, keys: Iterable[str]) -> None:
        """Deletes the objects. A key that does not exist is not an error."""


class MissingObjectError(FlowsError):
    """`fetch` found no object with that key."""

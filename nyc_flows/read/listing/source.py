"""The objects that a read connector takes, in a bucket, a folder or on a web server."""

import os
import tempfile
import uuid
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from nyc_flows.connections.folder import Folder
from nyc_flows.connections.folder_listing import explain_dangling_link
from nyc_flows.connections.http import NotServedError, WebServer
from nyc_flows.connections.objects import Entry, Objects
from nyc_flows.connections.open import open_objects
from nyc_flows.connections.s3 import Bucket
from nyc_flows.model.errors import ConflictError, FlowsError, TransientError, suggest
from nyc_flows.read.listing.keys import (
    compression_of,
    could_match_below,
    format_of,
    is_hidden,
    key_pattern,
    month_number,
    template_keys,
    this_month,
)
from nyc_flows.spec.connections import ConnectionSpec, FolderConnection, HttpConnection
from nyc_flows.spec.read import ReadSpec

_DOWNLOADS = 8
_REQUESTS = 4
_START_BYTES = 8 << 20
_RECENT_MONTHS = 6


class EmptiedObjectError(FlowsError):
    """An object that the table has rows from has been cut to zero bytes."""

    quotes_data = False


class ListedObject(NamedTuple):
    """An object at one version."""

    key: str
    size: int
    version: str


class FetchedObject(NamedTuple):
    key: str
    path: Path


@dataclass(frozen=True)
class ObjectSource:
    connection: ConnectionSpec
    spec: ReadSpec
    own: Container[str] = ()
    """Keys that its own rows were written to."""
    accepts_unserved: bool = False
    """A loaded file that a web server no longer has counts as never seen. Otherwise it is taken for an outage."""

    def listing(self, loaded: Collection[str] = ()) -> list[ListedObject]:
        """The wanted objects, by key. One of the `loaded` keys that now has zero bytes is an error."""
        place = self._place
        found, others = (self._published(place, loaded), []) if isinstance(place, WebServer) else self._matching(place)
        if emptied := [entry.key for entry in found if entry.key in loaded and _is_empty(place, entry)]:
            raise EmptiedObjectError(
                f"{place.url(emptied[0])} was loaded before and now has zero bytes, as after a failed copy. The table "
                "keeps its rows. Restore the object or delete it, or run once with --allow-deletions."
            )
        found = [entry for entry in found if not _is_empty(place, entry)]
        if not found and not self.spec.allow_empty:
            pattern = getattr(self.spec, self.spec.source)
            raise FlowsError(
                f"No object with data in {place.url('')} fits {self.spec.source}: '{pattern}'."
                f"{suggest(pattern, others[:200])} If there may be none, set allow_empty: true."
            )
        if garbled := [entry.key for entry in found if not _is_text(entry.key)]:
            raise FlowsError(f"The name of the file {os.fsencode(place.url(garbled[0]))!r} is not UTF-8. Rename it.")
        return [ListedObject(*entry[:3]) for entry in found]

    def taken(self, keys: Iterable[str]) -> set[str]:
        """Those of `keys` that the connector would read if they existed."""
        prefix, pattern = key_pattern(self.spec)
        return {
            key
            for key in keys
            if key.startswith(prefix) and pattern.fullmatch(key) and not is_hidden(key, prefix) and key not in self.own
        }

    @contextmanager
    def fetched(self, objects: Sequence[ListedObject]) -> Iterator[list[FetchedObject]]:
        """Local files, good until the block ends. Raises ConflictError there unless they were the listed versions."""
        place = self._place
        with tempfile.TemporaryDirectory(prefix="nyc-flows-") as scratch:

            def fetch(listed: ListedObject) -> FetchedObject:
                return FetchedObject(listed.key, place.fetch(listed.key, Path(scratch)))

            try:
                with ThreadPoolExecutor(_DOWNLOADS) as pool:
                    spread = map if isinstance(self.connection, FolderConnection) else pool.map
                    files = list(spread(fetch, objects))
                yield files
            except TransientError:
                raise
            except FlowsError:
                # An object that was being written explains a fault in reading it.
                self._confirm(objects)
                raise
        self._confirm(objects)

    @contextmanager
    def started(self, objects: Sequence[ListedObject]) -> Iterator[list[FetchedObject]]:
        """Like `fetched`, where the first lines will do and the version does not matter."""
        with tempfile.TemporaryDirectory(prefix="nyc-flows-") as scratch, ThreadPoolExecutor(_DOWNLOADS) as pool:
            yield list(pool.map(lambda listed: self._start(listed, Path(scratch)), objects))

    def _start(self, listed: ListedObject, scratch: Path) -> FetchedObject:
        place, key = self._place, listed.key
        is_plain = format_of(key, self.spec) != "parquet" and not compression_of(key) and self.spec.encoding == "utf-8"
        if not (isinstance(place, Bucket | WebServer) and is_plain and listed.size > _START_BYTES):
            return FetchedObject(key, place.fetch(key, scratch))
        data, path = place.read_start(key, _START_BYTES), scratch / uuid.uuid4().hex
        path.write_bytes(data[: data.rfind(b"\n") + 1] or data)
        return FetchedObject(key, path)

    @property
    def _place(self) -> Objects | WebServer:
        connection = self.connection
        return WebServer(connection) if isinstance(connection, HttpConnection) else open_objects(connection)

    def _matching(self, place: Objects) -> tuple[list[Entry], list[str]]:
        """The objects that the pattern takes, and the keys that it leaves."""
        if isinstance(self.connection, FolderConnection) and not self.connection.path.is_dir():
            missing = f"The folder {self.connection.path} of '{self.spec.connection}' does not exist."
            raise FlowsError(explain_dangling_link(self.connection.unresolved_path) or missing)
        prefix, pattern = key_pattern(self.spec)
        entries = [entry for entry in self._entries(place, prefix) if not is_hidden(entry.key, prefix)]
        wanted = [entry for entry in entries if pattern.fullmatch(entry.key) and entry.key not in self.own]
        return wanted, [entry.key for entry in entries if entry.size and _is_text(entry.key)]

    def _entries(self, place: Objects, prefix: str) -> list[Entry]:
        """Raises for a dangling link or an unreadable folder only if it could stand for a wanted object."""
        if not isinstance(place, Folder):
            return place.entries(prefix)
        listing = place.listing(prefix)
        pattern_prefix, pattern = key_pattern(self.spec)
        for path in listing.unreadable:
            could_be_wanted = not path.key or pattern.fullmatch(path.key) or could_match_below(self.spec, path.key)
            if could_be_wanted and not is_hidden(path.key, pattern_prefix):
                raise FlowsError(path.message)
        return listing.entries

    def _published(self, server: WebServer, loaded: Collection[str]) -> list[Entry]:
        spec = self.spec
        keys = template_keys(spec.template, spec.months) if spec.template and spec.months else {"": spec.match or ""}
        with ThreadPoolExecutor(_REQUESTS) as pool:
            answers = dict(zip(keys, pool.map(lambda key: _ask(server, key), keys.values()), strict=True))
        found = {month: answer for month, answer in answers.items() if isinstance(answer, Entry)}
        for month, answer in answers.items():
            if month in found:
                continue
            if keys[month] in loaded and not self.accepts_unserved:
                fix = "If it is gone for good, leave it out of months, or run with --full."
                raise FlowsError(f"{answer} It was there before, so the table keeps its rows. {fix}")
            if not spec.allow_empty and not self._is_awaited(month, max(found, default="")):
                raise FlowsError(f"{answer} Check the key and its months, or set allow_empty: true.")
        return sorted(found.values())

    def _is_awaited(self, month: str, newest: str) -> bool:
        """Whether a month that the server lacks is one that it has not published yet."""
        if not self.spec.months:
            return False
        is_recent = month_number(this_month()) - month_number(month) <= _RECENT_MONTHS
        return is_recent or (self.spec.months.end is None and "" < newest < month)

    def _confirm(self, objects: Sequence[ListedObject]) -> None:
        place, keys = self._place, [listed.key for listed in objects]
        if isinstance(place, WebServer):
            entries = [answer for key in keys if isinstance(answer := _ask(place, key), Entry)]
        else:
            entries = self._entries(place, os.path.commonprefix(keys))  # noqa: RUF071
        present = {entry[:3] for entry in entries}
        for listed in objects:
            if listed not in present:
                raise ConflictError(f"{place.url(listed.key)} changed while it was read.")


def _is_empty(place: Objects | WebServer, entry: Entry) -> bool:
    """A web server need not state a file's size, which is then listed as zero."""
    return not entry.size and not (isinstance(place, WebServer) and place.read_start(entry.key, 1))


def _is_text(key: str) -> bool:
    return key.encode(errors="replace").decode() == key


def _ask(server: WebServer, key: str) -> Entry | NotServedError:
    try:
        return server.entry(key)
    except NotServedError as error:
        return error

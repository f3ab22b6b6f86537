"""A local or mounted folder as objects."""

import fcntl
import hashlib
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from nyc_flows.connections.objects import Entry, MissingObjectError
from nyc_flows.model.errors import ConflictError, FlowsError


@dataclass(frozen=True)
class Folder:
    root: Path
    writable: bool

    def url(self, key: str) -> str:
        return str(self.root / key)

    def entries(self, prefix: str) -> list[Entry]:
        start = prefix[: prefix.rfind("/") + 1]
        with self._explained("list", start):
            return sorted(self._walk(start, prefix))

    def read(self, key: str) -> tuple[bytes, str] | None:
        with self._explained("read", key):
            try:
                data = self._path(key).read_bytes()
            except FileNotFoundError:
                return None
        return data, hashlib.sha256(data).hexdigest()

    def write(self, key: str, data: bytes) -> None:
        with self._replacing(key) as draft:
            draft.write_bytes(data)

    def swap(self, key: str, data: bytes, tag: str | None) -> None:
        with self._explained("write", key):
            folder = os.open(self._writable_path(key).parent, os.O_RDONLY)
            try:
                # The system drops this lock when its process dies.
                fcntl.flock(folder, fcntl.LOCK_EX)
                current = self.read(key)
                if (current[1] if current else None) != tag:
                    raise ConflictError(f"Another run changed {self.url(key)}.")
                self.write(key, data)
            finally:
                os.close(folder)

    def fetch(self, key: str, scratch: Path) -> Path:
        path = self._path(key)
        if not path.is_file():
            raise MissingObjectError(f"{path} does not exist.")
        return path

    def put(self, file: Path, key: str) -> Entry:
        with ExitStack() as stack:
            with self._replacing(key) as draft:
                # Held open, since another run's file may take the key as soon as this one has it.
                moved = stack.enter_context(Path(shutil.move(file, draft)).open("rb"))
            return _entry(key, os.fstat(moved.fileno()))

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            self._refuse_if_read_only()
            with self._explained("delete", key):
                self._path(key).unlink(missing_ok=True)

    def prune(self, keys: Iterable[str], below: str) -> None:
        """Remove the folders that deleting `keys` left empty, up to the one that `below` names."""
        for key in keys:
            with suppress(OSError):
                for folder in self._path(key).parents[: key.removeprefix(below).count("/")]:
                    folder.rmdir()

    def _walk(self, folder: str, prefix: str) -> Iterator[Entry]:
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(self._path(folder)) as found:
            for item in found:
                key = folder + item.name
                if not key.startswith(prefix):
                    continue
                if item.is_dir():
                    yield from self._walk(key + "/", prefix)
                elif item.is_file():
                    with suppress(FileNotFoundError):
                        yield _entry(key, item.stat())

    @contextmanager
    def _replacing(self, key: str) -> Iterator[Path]:
        with self._explained("write", key):
            path = self._writable_path(key)
            draft = path.with_name(f".nyc_flows-{uuid.uuid4().hex}.tmp")
            try:
                yield draft
                draft.replace(path)
            except FileNotFoundError:
                raise ConflictError(f"Another run cleared away the draft of {self.url(key)}.") from None
            finally:
                draft.unlink(missing_ok=True)

    def _path(self, key: str) -> Path:
        if key.startswith("/") or ".." in key.split("/"):
            raise FlowsError(f"The key '{key}' leads out of the folder {self.root}.")
        return self.root / key

    def _writable_path(self, key: str) -> Path:
        self._refuse_if_read_only()
        path = self._path(key)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _refuse_if_read_only(self) -> None:
        if not self.writable:
            raise FlowsError(f"The connection to {self.root} is for reading only.")

    @contextmanager
    def _explained(self, action: str, key: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise FlowsError(f"Cannot {action} {self.url(key)}: {error.strerror}.") from None


def is_draft(key: str) -> bool:
    """Whether this is a file that is being written, or was when its process died."""
    return re.search(r"(^|/)\.nyc_flows-[0-9a-f]{32}\.tmp\Z", key) is not None


def _entry(key: str, stat: os.stat_result) -> Entry:
    # The change time catches a copy that kept the size and the modification time.
    return Entry(key, stat.st_size, f"{stat.st_mtime_ns}-{stat.st_ctime_ns}", stat.st_mtime)

"""Local copies of the files of a store in S3.

A stored file never changes, so a copy is never stale. A reader works on hard links in a room of its own, so any
process may drop any copy at any time, and none waits for another.
"""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from nyc_flows.connections.objects import Objects
from nyc_flows.model.digest import digest
from nyc_flows.model.errors import FlowsError
from nyc_flows.model.manifest import DataFile

_DOWNLOADS = 8
_DEFAULT_GB = "10"
# A room is made before it is locked.
_LOCKED_WITHIN_SECONDS = 60


@dataclass(frozen=True)
class Cache:
    objects: Objects
    folder: Path
    limit: int
    """In bytes. Files in use may exceed it while they are."""

    @classmethod
    def of(cls, objects: Objects) -> "Cache":
        default = Path(tempfile.gettempdir(), f"nyc-flows-cache-{os.getuid()}")
        folder = Path(os.environ.get("NYC_FLOWS_CACHE") or default)
        size = os.environ.get("NYC_FLOWS_CACHE_GB") or _DEFAULT_GB
        if not size.replace(".", "", 1).isdigit():
            raise FlowsError(f"NYC_FLOWS_CACHE_GB must be a number such as {_DEFAULT_GB}, and is '{size}'.")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if folder == default and folder.lstat().st_uid != os.getuid():
            raise FlowsError(f"{folder} belongs to another user. Set NYC_FLOWS_CACHE to a folder of your own.")
        return cls(objects, folder.resolve(), int(float(size) * 1e9))

    @contextmanager
    def local(self, files: Sequence[DataFile]) -> Iterator[list[str]]:
        with self.room() as room:
            paths = [room / f"{index}.parquet" for index in range(len(files))]
            missing = [pair for pair in zip(files, paths, strict=True) if not self._borrow(*pair)]
            if missing:
                with ThreadPoolExecutor(_DOWNLOADS) as pool:
                    list(pool.map(lambda pair: self._download(*pair), missing))
                self.trim()
            yield list(map(str, paths))

    @contextmanager
    def room(self) -> Iterator[Path]:
        """An empty folder until the block ends. If the process is killed, a later `trim` removes it."""
        with tempfile.TemporaryDirectory(".nyc-room", dir=self.folder) as room, FileLock(Path(room, "lock")):
            yield Path(room)

    def keep(self, key: str, path: Path) -> None:
        with suppress(FileExistsError):
            self._copy_of(key).hardlink_to(path)

    def trim(self) -> None:
        """Drops the copies that were used longest ago, until the rest are within the limit."""
        for room in self.folder.glob("*.nyc-room"):
            with suppress(FileNotFoundError, Timeout):
                if time.time() - room.stat().st_mtime > _LOCKED_WITHIN_SECONDS:
                    with FileLock(room / "lock", blocking=False):
                        shutil.rmtree(room)
        copies = []
        for copy in self.folder.glob("*.nyc-copy"):
            with suppress(FileNotFoundError):
                copies.append((copy.stat(), copy))
        total = 0
        for status, copy in sorted(copies, key=lambda found: -found[0].st_mtime):
            total += status.st_size
            if total > self.limit:
                copy.unlink(missing_ok=True)

    def _borrow(self, file: DataFile, path: Path) -> bool:
        copy = self._copy_of(file.key)
        try:
            path.hardlink_to(copy)
        except FileNotFoundError:
            return False
        if path.stat().st_size != file.size:
            # Cut short by a power failure.
            copy.unlink(missing_ok=True)
            return False
        path.touch()
        return True

    def _download(self, file: DataFile, path: Path) -> None:
        self.objects.fetch(file.key, path.parent).replace(path)
        self.keep(file.key, path)

    def _copy_of(self, key: str) -> Path:
        return self.folder / f"{digest(self.objects.url(key))}.nyc-copy"

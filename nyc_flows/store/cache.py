"""Local copies of the files of a store in S3.

A stored file never changes, so a copy is never stale. A reader works on hard links to the copies, in a scratch folder
of its own. So any process may delete any copy at any time, and none waits for another.
"""

import os
import re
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

_PARALLEL_DOWNLOADS = 8
_DEFAULT_GB = "10"
_COPY_SUFFIX = ".nyc-copy"
_SCRATCH_SUFFIX = ".nyc-room"
# A scratch folder is made before it is locked, so a young one without a lock may still be in use.
_LOCKED_WITHIN_SECONDS = 60


@dataclass(frozen=True)
class Cache:
    """A folder with copies of some of the store's `objects`, which all processes of one user share."""

    objects: Objects
    folder: Path
    limit: int
    """In bytes. Files that are in use do not count."""

    @classmethod
    def of(cls, objects: Objects) -> "Cache":
        """The cache that NYC_FLOWS_CACHE and NYC_FLOWS_CACHE_GB describe. Its folder is created if need be."""
        default = Path(tempfile.gettempdir(), f"nyc-flows-cache-{os.getuid()}")
        folder = Path(os.environ.get("NYC_FLOWS_CACHE") or default)
        gigabytes = os.environ.get("NYC_FLOWS_CACHE_GB") or _DEFAULT_GB
        if not re.fullmatch(r"\d+\.?\d*|\.\d+", gigabytes):
            raise FlowsError(f"NYC_FLOWS_CACHE_GB must be a number such as {_DEFAULT_GB}, and is '{gigabytes}'.")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if folder == default and folder.lstat().st_uid != os.getuid():
            raise FlowsError(f"{folder} belongs to another user. Set NYC_FLOWS_CACHE to a folder of your own.")
        return cls(objects, folder.resolve(), int(float(gigabytes) * 1e9))

    @contextmanager
    def local(self, files: Sequence[DataFile]) -> Iterator[list[str]]:
        """A local path for each file, good until the block ends. Files that are not in the cache are downloaded."""
        with self.scratch_folder() as scratch:
            paths = [scratch / f"{index}.parquet" for index in range(len(files))]
            missing = {path: file for file, path in zip(files, paths, strict=True) if not self._link_copy(file, path)}
            if missing:
                with ThreadPoolExecutor(_PARALLEL_DOWNLOADS) as pool:
                    list(pool.map(self._download, missing.values(), missing.keys()))
                self.trim()
            yield [str(path) for path in paths]

    @contextmanager
    def scratch_folder(self) -> Iterator[Path]:
        """An empty folder until the block ends. If the process is killed, a later `trim` removes it."""
        with tempfile.TemporaryDirectory(_SCRATCH_SUFFIX, dir=self.folder) as folder, FileLock(Path(folder, "lock")):
            yield Path(folder)

    def keep(self, key: str, path: Path) -> None:
        """Makes the file at `path`, which is in a scratch folder, the copy of the object `key`."""
        with suppress(FileExistsError):
            self._copy_of(key).hardlink_to(path)

    def trim(self) -> None:
        """Deletes the copies that were used longest ago, until the rest are within the limit."""
        self._remove_abandoned_folders()
        statuses = {}
        for copy in self.folder.glob(f"*{_COPY_SUFFIX}"):
            with suppress(FileNotFoundError):
                statuses[copy] = copy.stat()
        total = 0
        for copy in sorted(statuses, key=lambda copy: statuses[copy].st_mtime, reverse=True):
            total += statuses[copy].st_size
            if total > self.limit:
                copy.unlink(missing_ok=True)

    def _remove_abandoned_folders(self) -> None:
        for folder in self.folder.glob(f"*{_SCRATCH_SUFFIX}"):
            # Timeout means that its process holds the lock, and so is alive.
            with suppress(FileNotFoundError, Timeout):
                if time.time() - folder.stat().st_mtime > _LOCKED_WITHIN_SECONDS:
                    with FileLock(folder / "lock", blocking=False):
                        shutil.rmtree(folder)

    def _link_copy(self, file: DataFile, path: Path) -> bool:
        """Links `path` to the file's copy. Returns False if the cache has no whole copy."""
        copy = self._copy_of(file.key)
        try:
            path.hardlink_to(copy)
        except FileNotFoundError:
            return False
        if path.stat().st_size != file.size:
            # A power cut left the copy short.
            copy.unlink(missing_ok=True)
            return False
        # `trim` takes the modification time for the time of the last use.
        path.touch()
        return True

    def _download(self, file: DataFile, path: Path) -> None:
        self.objects.fetch(file.key, path.parent).replace(path)
        self.keep(file.key, path)

    def _copy_of(self, key: str) -> Path:
        return self.folder / f"{digest(self.objects.url(key))}{_COPY_SUFFIX}"

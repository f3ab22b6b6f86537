"""Lists the files below a folder, and says which links and subfolders it could not look into."""

import os
import stat
from dataclasses import dataclass, field
from pathlib import Path

from nyc_flows.connections.objects import Entry


@dataclass(frozen=True)
class UnreadablePath:
    """A dangling link or an unreadable folder. It may stand for one file, or for any number of files below it."""

    key: str
    """Relative to the root, with no slash at the end."""
    message: str
    """The error to show if those files matter."""


@dataclass
class FolderListing:
    """What a listing found, with both lists sorted by key."""

    entries: list[Entry] = field(default_factory=list)
    unreadable: list[UnreadablePath] = field(default_factory=list)


def list_folder(root: Path, prefix: str) -> FolderListing:
    """The files below `root` whose keys start with `prefix`. Links are followed, and a missing folder is empty."""
    listing = FolderListing()
    _visit(root, prefix.rpartition("/")[0], prefix, listing, ancestors=())
    listing.entries.sort()
    listing.unreadable.sort(key=lambda path: path.key)
    return listing


def file_entry(key: str, status: os.stat_result) -> Entry:
    """The listing's entry for a file."""
    # The change time reveals a copy that kept the size and the modification time.
    return Entry(key, status.st_size, f"{status.st_mtime_ns}-{status.st_ctime_ns}", status.st_mtime)


def explain_dangling_link(missing: Path) -> str | None:
    """An error message, if `missing` does not exist because it or a folder above it is a dangling link."""
    for path in (missing, *missing.parents):
        if path.exists():
            break
        if path.is_symlink():
            advice = "Mount or restore what it points to, or remove the link."
            return f"The link {path} points to {os.path.realpath(path)}, which does not exist. {advice}"
    return None


def _visit(root: Path, key: str, prefix: str, listing: FolderListing, ancestors: tuple[os.stat_result, ...]) -> None:
    """Adds the file at `key` to the listing, or all that is in the folder at `key`."""
    # Text is much quicker than a Path, and this runs for every file.
    path = f"{root}/{key}"
    try:
        status = os.stat(path)  # noqa: PTH116
        names = os.listdir(path) if stat.S_ISDIR(status.st_mode) else []  # noqa: PTH208
    except (FileNotFoundError, NotADirectoryError):
        if message := explain_dangling_link(Path(path)):
            listing.unreadable.append(UnreadablePath(key, message))
        return
    except OSError as error:
        listing.unreadable.append(UnreadablePath(key, f"Cannot list {Path(path)}: {error.strerror}."))
        return

    if stat.S_ISREG(status.st_mode) and key.startswith(prefix):
        listing.entries.append(file_entry(key, status))
    elif names and any(os.path.samestat(status, ancestor) for ancestor in ancestors):
        message = f"The link {Path(path)} leads back to a folder that holds it. Remove the link."
        listing.unreadable.append(UnreadablePath(key, message))
    else:
        for name in names:
            child = f"{key}/{name}" if key else name
            if child.startswith(prefix):
                _visit(root, child, prefix, listing, (*ancestors, status))

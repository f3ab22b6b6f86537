"""Takes digests of environment variables and files, and tells which differ from those that a table recorded."""

import hashlib
import os
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

from nyc_flows.model.digest import digest
from nyc_flows.model.manifest import ExternalInputs
from nyc_flows.spec.components import Transform

_ABSENT = "absent"


def changes(transform: Transform, recorded: ExternalInputs) -> list[str]:
    """A reason for each variable or file that is no longer as `recorded`."""
    variables = [name for name, found in recorded.variables.items() if _variable_digest(transform, name) != found]
    files = [name for name, found in recorded.files.items() if path_digest(transform.root / name) != found]
    return [
        *(f"the environment variable {name} changed" for name in variables),
        *(f"the file {name} changed" for name in files),
    ]


def with_variable_digests(transform: Transform, recorded: ExternalInputs) -> ExternalInputs:
    """Fills in the variables' digests. The run's own process does that, since it is the one that compares them."""
    variables = {name: _variable_digest(transform, name) for name in recorded.variables}
    return recorded.model_copy(update={"variables": variables})


def path_digest(path: Path) -> str:
    """A digest of a file's content, or of the names in a folder. A path that cannot be read has one too."""
    try:
        if path.is_dir():
            return digest(sorted(name for child in path.iterdir() if not (name := child.name).startswith((".", "__"))))
        if not path.is_file():
            return _ABSENT
        status = path.stat()
        return _file_digest(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    except OSError:
        return _ABSENT


@lru_cache(maxsize=1024)
def _file_digest(file: Path, stamp: tuple[int, ...]) -> str:
    """The cache spares a sensor from reading a large model on every tick."""
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def _variable_digest(transform: Transform, pattern: str) -> str:
    values = sorted((name, value) for name, value in os.environ.items() if fnmatchcase(name, pattern))
    return _slow_hash(repr(values), f"{transform.ref}:{pattern}") if values else _ABSENT


@lru_cache(maxsize=256)
def _slow_hash(text: str, salt: str) -> str:
    """The value may be a password, so the hash that is stored must be costly to guess from."""
    return hashlib.scrypt(text.encode(), salt=salt.encode(), n=2**14, r=8, p=1, dklen=16).hex()

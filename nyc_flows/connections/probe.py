"""Whether a connection can be reached, and has the rights that its `access` asks for."""

import os
import tempfile
import uuid
from pathlib import Path

from nyc_flows.connections import webhook
from nyc_flows.connections.s3 import Bucket
from nyc_flows.model.errors import FlowsError, TransientError
from nyc_flows.spec.connections import (
    ConnectionSpec,
    DatabaseConnection,
    DuckDBConnection,
    FolderConnection,
    HttpConnection,
    S3Connection,
    WebhookConnection,
)

_SECONDS = 10


def test_connection(spec: ConnectionSpec) -> str:
    """What was found. Leaves nothing behind, writes only where `access` allows, and posts no message."""
    match spec:
        case FolderConnection():
            return _folder(spec)
        case S3Connection():
            return _bucket(spec)
        case HttpConnection():
            return _http(spec)
        case WebhookConnection():
            return webhook.knock(spec)
        case DuckDBConnection() | DatabaseConnection():
            return _database(spec)


def _folder(spec: FolderConnection) -> str:
    if "write" in spec.access and not spec.path.exists():
        return _creatable(spec.path)
    try:
        os.scandir(spec.path).close()
    except OSError as error:
        raise FlowsError(f"Cannot list {spec.path}: {error.strerror}.") from None
    if "write" in spec.access:
        _write_in(spec.path)
    return _found(str(spec.path), spec)


def _bucket(spec: S3Connection) -> str:
    bucket = Bucket(spec)
    bucket.check_listing()
    if "write" in spec.access:
        key = _scratch_name()
        bucket.write(key, b"")
        bucket.delete([key])
    return _found(bucket.url(""), spec)


def _http(spec: HttpConnection) -> str:
    import requests

    url = spec.base_url.get_secret_value()
    try:
        status = requests.head(url, timeout=_SECONDS).status_code
    except requests.RequestException as error:
        raise TransientError(f"The server does not answer ({type(error).__name__}). Check base_url.") from None
    # A server that lists no folders refuses the base itself, so most answers show only that it is there.
    if status in (401, 500, 502, 503, 504):
        raise FlowsError(f"The server answered {status}. Check base_url.")
    return "the server answers"


def _database(spec: DuckDBConnection | DatabaseConnection) -> str:
    from nyc_flows.connections.databases.probe import file_to_create, probe_database

    if file := file_to_create(spec):
        return _creatable(file)
    return _found(probe_database(spec), spec)


def _creatable(path: Path) -> str:
    _write_in(next(parent for parent in path.parents if parent.exists()))
    return f"{path} does not exist yet, and can be created"


def _write_in(folder: Path) -> None:
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise FlowsError(f"Cannot write in {folder}: {error.strerror}.") from None


def _scratch_name() -> str:
    return f"_nyc_flows_test_{uuid.uuid4().hex[:12]}"


def _found(place: str, spec: ConnectionSpec) -> str:
    return f"{place} can be read{' and written' if 'write' in spec.access else ''}"

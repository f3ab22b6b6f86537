"""The Delta Lake transaction log of a table.

A commit is written here, not by the deltalake library, which cannot change a table's schema and keep some of its
files in one commit. The library reads whatever other writers left, and writes checkpoints.
"""

import json
import logging
import re
import time
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nyc_flows import __version__
from nyc_flows.model.manifest import DataFile
from nyc_flows.model.ref import Ref
from nyc_flows.model.schema import Schema, children
from nyc_flows.store.bucket import BucketFolder, require_conditional_puts
from nyc_flows.store.store import Store, table_folder

if TYPE_CHECKING:
    from deltalake import DeltaTable
    from duckdb.sqltypes import DuckDBPyType

Action = dict[str, Any]

_CHECKPOINT_EVERY = 100
_MANIFEST = "nycFlowsManifest"
_TYPES = {
    "TINYINT": "byte",
    "SMALLINT": "short",
    "BIGINT": "long",
    "VARCHAR": "string",
    "BLOB": "binary",
    "TIMESTAMP": "timestamp_ntz",
    "TIMESTAMP WITH TIME ZONE": "timestamp",
}


def versions(store: Store, table: Ref) -> list[int]:
    entries = store.objects.entries(f"{table_folder(table)}_delta_log/")
    return [int(match[1]) for entry in entries if (match := re.search(r"/(\d{20})\.json$", entry.key))]


def manifest_key(store: Store, table: Ref, version: int) -> str | None:
    """The manifest that a commit names. Another writer's commit names none."""
    found = store.objects.read(_commit_key(table, version))
    first = json.loads(found[0].partition(b"\n")[0] or "{}") if found else {}
    name = first.get("commitInfo", {}).get(_MANIFEST)
    return table_folder(table) + name if name else None


def append(store: Store, table: Ref, version: int, manifest: str, actions: Iterable[Action]) -> None:
    """Write the commit `version`. Raises ConflictError if it exists."""
    info = {
        "timestamp": _now(),
        "operation": "WRITE",
        "operationParameters": {},
        "engineInfo": f"nyc-flows/{__version__}",
        _MANIFEST: manifest.removeprefix(table_folder(table)),
    }
    lines = "".join(json.dumps(action) + "\n" for action in [{"commitInfo": info}, *actions])
    if isinstance(store.objects, BucketFolder):
        require_conditional_puts(store.objects)
    store.objects.swap(_commit_key(table, version), lines.encode(), None)
    if version and version % _CHECKPOINT_EVERY == 0:
        _checkpoint(store, table, version)


def protocol() -> Action:
    features = ["timestampNtz"]
    return {
        "protocol": {
            "minReaderVersion": 3,
            "minWriterVersion": 7,
            "readerFeatures": features,
            "writerFeatures": features,
        }
    }


def metadata(store: Store, table: Ref, version: int | None, columns: Schema) -> Action:
    """Sets the schema, and keeps the identity and properties that the table has at `version`."""
    import duckdb

    known = None if version is None else _open(store, table, version).metadata()
    return {
        "metaData": {
            "id": known.id if known else str(uuid.uuid4()),
            "format": {"provider": "parquet", "options": {}},
            "schemaString": json.dumps(_struct((c.name, duckdb.sqltype(c.type)) for c in columns)),
            "partitionColumns": [],
            "createdTime": known.created_time if known else _now(),
            "configuration": known.configuration if known else {},
        }
    }


def add(table: Ref, file: DataFile) -> Action:
    return {
        "add": {
            "path": file.key.removeprefix(table_folder(table)),
            "size": file.size,
            "partitionValues": {},
            "modificationTime": _now(),
            "dataChange": True,
            "stats": json.dumps({"numRecords": file.rows}),
        }
    }


def remove(table: Ref, key: str) -> Action:
    return {"remove": {"path": key.removeprefix(table_folder(table)), "deletionTimestamp": _now(), "dataChange": True}}


def live_keys(store: Store, table: Ref, version: int) -> set[str]:
    """The table's files according to the log alone."""
    paths = _open(store, table, version).get_add_actions().column("path").to_pylist()
    return {table_folder(table) + path for path in paths}


def _checkpoint(store: Store, table: Ref, version: int) -> None:
    try:
        delta = _open(store, table, version)
        delta.create_checkpoint()
        delta.cleanup_metadata()
    except Exception as error:
        # The commit stands, and a checkpoint only saves readers time.
        logging.getLogger(__name__).warning("Could not write a checkpoint of %s: %s", table, error)


def _open(store: Store, table: Ref, version: int) -> "DeltaTable":
    from deltalake import DeltaTable

    url = store.objects.url(table_folder(table))
    return DeltaTable(url if "://" in url else Path(url).as_uri(), version, store.delta_options())


def _struct(fields: Iterable[tuple[str, "DuckDBPyType"]]) -> dict[str, Any]:
    described = [{"name": name, "type": _type(type_), "nullable": True, "metadata": {}} for name, type_ in fields]
    return {"type": "struct", "fields": described}


def _type(type_: "DuckDBPyType") -> str | dict[str, Any]:
    if type_.id == "struct":
        return _struct(children(type_))
    if type_.id == "list":
        return {"type": "array", "elementType": _type(children(type_)[0][1]), "containsNull": True}
    if type_.id == "map":
        key, value = (_type(child) for _, child in children(type_))
        return {"type": "map", "keyType": key, "valueType": value, "valueContainsNull": True}
    return _TYPES.get(str(type_), str(type_).lower())


def _commit_key(table: Ref, version: int) -> str:
    return f"{table_folder(table)}_delta_log/{version:020}.json"


def _now() -> int:
    return time.time_ns() // 1_000_000

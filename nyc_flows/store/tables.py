"""Reads a table's versions, and commits a new one as a compare-and-swap."""

import json
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from nyc_flows.model.errors import FlowsError
from nyc_flows.model.manifest import FORMAT, Manifest
from nyc_flows.model.ref import Ref
from nyc_flows.store import delta_log
from nyc_flows.store.store import Store, side_folder, table_folder


@dataclass(frozen=True)
class Snapshot:
    table: Ref
    version: int | None
    """The Delta version, or None before the first commit."""
    manifest: Manifest | None
    """None when the table must be built from nothing: it is new, another writer changed it, or it lost a file."""

    def require(self) -> Manifest:
        if self.manifest is None:
            state = "has not been built yet" if self.version is None else "was changed outside nyc_flows"
            raise FlowsError(f"{self.table} {state}. Build it with `nyc-flows run {self.table}`.")
        return self.manifest


def read_snapshot(store: Store, table: Ref) -> Snapshot:
    version = max(delta_log.versions(store, table), default=None)
    manifest = None if version is None else _read_manifest(store, delta_log.manifest_key(store, table, version))
    return Snapshot(table, version, manifest if manifest and _is_whole(store, table, manifest) else None)


def history(store: Store, table: Ref) -> Iterator[tuple[int, str, Manifest]]:
    """Each version with its manifest's key and its manifest, newest first, as far back as `clean` has left them."""
    for version in reversed(delta_log.versions(store, table)):
        key = delta_log.manifest_key(store, table, version)
        if key and (manifest := _read_manifest(store, key)):
            yield version, key, manifest


def commit(store: Store, base: Snapshot, manifest: Manifest) -> None:
    """Make `manifest` the version after `base`. Raises ConflictError if another run got there first."""
    table, content = base.table, manifest.content
    actions = [delta_log.protocol()] if base.version is None else []
    if base.manifest is None or base.manifest.content.columns != content.columns:
        actions.append(delta_log.metadata(store, table, base.version, content.columns))
    before = _live_keys(store, base)
    actions += [delta_log.remove(table, key) for key in sorted(before - {file.key for file in content.files})]
    actions += [delta_log.add(table, file) for file in content.files if file.key not in before]

    key = f"{side_folder(table)}manifests/{uuid.uuid4().hex}.json"
    store.objects.write(key, manifest.model_dump_json().encode())
    delta_log.append(store, table, 0 if base.version is None else base.version + 1, key, actions)


def _live_keys(store: Store, snapshot: Snapshot) -> set[str]:
    if snapshot.manifest:
        return {file.key for file in snapshot.manifest.content.files}
    return set() if snapshot.version is None else delta_log.live_keys(store, snapshot.table, snapshot.version)


def _read_manifest(store: Store, key: str | None) -> Manifest | None:
    found = store.objects.read(key) if key else None
    try:
        return _parse(found[0]) if found else None
    except ValueError:
        return None


@lru_cache(maxsize=64)
def _parse(data: bytes) -> Manifest:
    fields = json.loads(data)
    if fields.get("format", FORMAT) > FORMAT:
        raise FlowsError(f"The store holds format {fields['format']}, which needs a newer nyc_flows. Upgrade it.")
    return Manifest.model_validate(fields)


def _is_whole(store: Store, table: Ref, manifest: Manifest) -> bool:
    """Sizes count too, since a power cut can leave a file short."""
    missing = {(file.key, file.size) for file in (*manifest.content.files, *manifest.content.side_files)}
    for prefix in (f"{table_folder(table)}part-", f"{side_folder(table)}files/"):
        if any(key.startswith(prefix) for key, _ in missing):
            missing -= {(entry.key, entry.size) for entry in store.objects.entries(prefix)}
    return not missing

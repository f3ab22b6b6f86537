"""Removes the files that no version within the retention needs."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta

from nyc_flows.model.ref import Ref
from nyc_flows.store import leases
from nyc_flows.store.staging import SPARED_FOR, Staging
from nyc_flows.store.store import Store, side_folder, table_folder
from nyc_flows.store.tables import history, read_snapshot


@dataclass(frozen=True)
class Cleaned:
    table: Ref
    files: int = 0
    size: int = 0
    skipped: str | None = None


def clean(store: Store, table: Ref, readers: Iterable[Ref], retention: timedelta) -> Cleaned:
    # The order makes this safe beside a build. A file listed before we find no lease is from a run that has ended, so
    # the versions read afterwards name it if anything ever will.
    entries = [entry for entry in store.objects.entries(table_folder(table)) if _is_ours(table, entry.key)]
    if busy := [ref for ref in (table, *readers) if leases.is_running(store, ref)]:
        return Cleaned(table, skipped=f"{busy[0]} is running")
    horizon = time.time() - retention.total_seconds()
    needed = _staged(store, table) | _committed(store, table, horizon)
    snapshot = read_snapshot(store, table)
    if snapshot.damage:
        return Cleaned(table, skipped=f"it {snapshot.damage}; run it first")
    expired = [entry for entry in entries if entry.key not in needed and entry.modified < horizon]
    store.objects.delete([*(entry.key for entry in expired), *leases.lapsed(store, table)])
    return Cleaned(table, len(expired), sum(entry.size for entry in expired))


def _is_ours(table: Ref, key: str) -> bool:
    return key.startswith((f"{table_folder(table)}part-", side_folder(table)))


def _committed(store: Store, table: Ref, horizon: float) -> set[str]:
    """The keys of every version that was current at some time after `horizon`."""
    keys = set()
    for _, key, manifest in history(store, table):
        keys |= {key, *(file.key for file in (*manifest.content.files, *manifest.content.side_files))}
        if manifest.committed_at.timestamp() <= horizon:
            break
    return keys


def _staged(store: Store, table: Ref) -> set[str]:
    """The keys of the slices that a run may yet take up, and of their notes."""
    noted = Staging(store, table).noted_within(SPARED_FOR)
    return {*noted, *(file.key for part in noted.values() for file in (*part.files, *part.rejects))}

"""Tells whether two sets of stored files hold the same rows."""

from collections.abc import Iterable, Sequence
from functools import partial

from nyc_flows.connections.objects import MissingObjectError
from nyc_flows.engines.batches import batches
from nyc_flows.engines.duck import Duck
from nyc_flows.engines.engine import Engine
from nyc_flows.engines.fingerprint import Fingerprint, fingerprint
from nyc_flows.store.scan import Scan, local_paths
from nyc_flows.store.store import Store


def fingerprints(engine: Engine, store: Store, scans: Iterable[Scan]) -> list[Fingerprint | None]:
    """The fingerprint of each scan's rows, or None where a file can no longer be read."""
    tasks = [partial(_fingerprint_all, store, batch) for batch in batches(list(scans), lambda scan: scan.rows)]
    return [found for batch in engine.run(tasks) for found in batch]


def _fingerprint_all(store: Store, scans: Sequence[Scan], duck: Duck) -> list[Fingerprint | None]:
    import duckdb

    found: list[Fingerprint | None] = []
    with duck.connect() as connection:
        for scan in scans:
            try:
                with local_paths(store, [scan]) as paths:
                    found.append(fingerprint(connection, scan.query(paths), scan.columns, ordered=scan.ordered))
            except (MissingObjectError, duckdb.IOException, duckdb.InvalidInputException):
                found.append(None)
    return found

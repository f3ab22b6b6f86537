"""Copies a table or a query's result out of a database, with the reader that suits that database."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nyc_flows.connections.databases.spool import Extract, ExtractRequest
from nyc_flows.engines.duck import Duck
from nyc_flows.spec.connections import ConnectionSpec, DatabaseConnection, DuckDBConnection


@contextmanager
def extracted(spec: ConnectionSpec, request: ExtractRequest, duck: Duck) -> Iterator[Extract]:
    """A local copy of the rows. The database is read once, in one snapshot, and is closed before the block starts."""
    with tempfile.TemporaryDirectory(prefix="nyc-flows-") as scratch:
        yield _extract(spec, request, duck, Path(scratch, "rows.parquet"))


def _extract(spec: ConnectionSpec, request: ExtractRequest, duck: Duck, spool: Path) -> Extract:
    # Each reader is imported only when it is needed, because their libraries are slow to import.
    if isinstance(spec, DuckDBConnection):
        from nyc_flows.connections.databases import from_duckdb

        return from_duckdb.extract(spec, request, duck, spool)
    from nyc_flows.connections.databases import alchemy, from_alchemy, from_mariadb, from_postgres

    assert isinstance(spec, DatabaseConnection)
    readers = {"postgresql": from_postgres.extract, "mariadb": from_mariadb.extract}
    extract = readers.get(alchemy.backend_of(alchemy.parse_url(spec)), from_alchemy.extract)
    return extract(spec, request, duck, spool)

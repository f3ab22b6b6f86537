"""A local copy of a database's table or query."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nyc_flows.connections.databases.source import Extract, Source
from nyc_flows.engines.duck import Duck
from nyc_flows.spec.connections import ConnectionSpec, DatabaseConnection, DuckDBConnection


@contextmanager
def extracted(spec: ConnectionSpec, source: Source, duck: Duck) -> Iterator[Extract]:
    """The database is read once, in one snapshot, and is closed again before the block starts."""
    with tempfile.TemporaryDirectory(prefix="nyc-flows-") as scratch:
        yield _extract(spec, source, duck, Path(scratch, "rows.parquet"))


def _extract(spec: ConnectionSpec, source: Source, duck: Duck, spool: Path) -> Extract:
    if isinstance(spec, DuckDBConnection):
        from nyc_flows.connections.databases import duckdb_file

        return duckdb_file.extract(spec, source, duck, spool)
    from nyc_flows.connections.databases import alchemy, from_alchemy, from_postgres

    assert isinstance(spec, DatabaseConnection)
    reader = from_postgres if alchemy.parse_url(spec).get_backend_name() == "postgresql" else from_alchemy
    return reader.extract(spec, source, duck, spool)

"""Opens the database that a connection names, as the target of a delivery."""

from collections.abc import Iterator
from contextlib import contextmanager

from nyc_flows.engines.duck import Duck
from nyc_flows.spec.connections import ConnectionSpec, DatabaseConnection, DuckDBConnection
from nyc_flows.write.tables.databases.base import TargetDatabase


@contextmanager
def open_target(spec: ConnectionSpec, duck: Duck, *, write: bool) -> Iterator[TargetDatabase]:
    """The database in a transaction, which is rolled back unless the block commits it."""
    # The modules are imported only when they are needed, because SQLAlchemy and DuckDB are slow to import.
    if isinstance(spec, DuckDBConnection):
        from nyc_flows.connections.databases import duckdb_file
        from nyc_flows.write.tables.databases.duckdb import DuckDBTarget

        with duckdb_file.transaction(spec, duck, write=write) as file:
            yield DuckDBTarget(file)
        return

    from nyc_flows.connections.databases import alchemy
    from nyc_flows.write.tables.databases.alchemy import AlchemyTarget
    from nyc_flows.write.tables.databases.mariadb import MariaDBTarget
    from nyc_flows.write.tables.databases.postgres import PostgresTarget
    from nyc_flows.write.tables.databases.sqlite import SQLiteTarget

    assert isinstance(spec, DatabaseConnection)
    classes: dict[str, type[AlchemyTarget]] = {
        "mariadb": MariaDBTarget,
        "postgresql": PostgresTarget,
        "sqlite": SQLiteTarget,
    }
    target_class = classes.get(alchemy.backend_of(alchemy.parse_url(spec)), AlchemyTarget)
    with alchemy.transaction(spec, write=write) as connection:
        target = target_class(connection, duck)
        if write:
            target.prepare_for_writing()
        yield target

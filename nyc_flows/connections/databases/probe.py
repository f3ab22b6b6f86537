"""The part of `connections test` that tries a database."""

import uuid
from pathlib import Path

from nyc_flows.connections.databases.address import database_address, database_file
from nyc_flows.engines.duck import Duck
from nyc_flows.spec.connections import DatabaseConnection, DuckDBConnection


def file_to_create(spec: DuckDBConnection | DatabaseConnection) -> Path | None:
    """The database file that the first write through this connection would create, if there is one."""
    file = database_file(spec)
    return file if file and "write" in spec.access and not file.exists() else None


def probe_database(spec: DuckDBConnection | DatabaseConnection) -> str:
    """Open the database, try to create a table if the connection may write, and return the database's address."""
    write = "write" in spec.access
    table = f"nyc_flows_test_{uuid.uuid4().hex[:12]}"
    # The transaction is never committed. The DROP is for databases that commit a CREATE by themselves.
    statements = [f"CREATE TABLE {table} (a INTEGER)", f"DROP TABLE {table}"] if write else []
    if isinstance(spec, DuckDBConnection):
        from nyc_flows.connections.databases import duckdb_file

        with duckdb_file.transaction(spec, Duck(), write=write) as file:
            for statement in statements:
                file.execute(statement)
    else:
        from nyc_flows.connections.databases import alchemy

        with alchemy.transaction(spec, write=write) as connection:
            for statement in statements:
                connection.exec_driver_sql(statement)
    return database_address(spec)

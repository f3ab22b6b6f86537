"""The part of `connections test` that tries a database."""

import uuid
from pathlib import Path

from nyc_flows.engines.duck import Duck
from nyc_flows.model.schema import Column
from nyc_flows.spec.connections import DatabaseConnection, DuckDBConnection
from nyc_flows.spec.table_name import TableName
from nyc_flows.write.tables.session import address, missing_file, open_session


def file_to_create(spec: DuckDBConnection | DatabaseConnection) -> Path | None:
    """The database file that the first write through this connection would create, if there is one."""
    return missing_file(spec) if "write" in spec.access else None


def probe_database(spec: DuckDBConnection | DatabaseConnection) -> str:
    """Open the database, try to create a table if the connection may write, and return the database's address."""
    write = "write" in spec.access
    with open_session(spec, Duck(), write=write) as session:
        if write:
            table = TableName(None, f"_nyc_flows_test_{uuid.uuid4().hex[:12]}")
            session.create(table, (Column("a", "INTEGER"),))
            # Never committed. The drop is for databases that commit a CREATE by themselves.
            session.drop(table)
    return address(spec)

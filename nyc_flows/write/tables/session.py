"""What delivery needs from a database, inside one transaction."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import sqlalchemy as sa

from nyc_flows.connections.databases import alchemy, duckdb_file
from nyc_flows.engines.duck import Duck
from nyc_flows.model.schema import Schema
from nyc_flows.spec.connections import ConnectionSpec, DatabaseConnection, DuckDBConnection
from nyc_flows.spec.table_name import TableName
from nyc_flows.write.tables.alchemy_session import AlchemySession
from nyc_flows.write.tables.duckdb_session import DuckDBSession
from nyc_flows.write.tables.postgres_session import PostgresSession


class Session(Protocol):
    def run(self, statement: Any) -> Sequence[Any]:
        """The rows of a SQLAlchemy statement."""

    def commit(self) -> None: ...

    def lock(self, table: TableName) -> None:
        """Keep other runs from delivering to the table until this transaction ends."""

    def columns(self, table: TableName) -> Schema | None:
        """With the types as the database spells them. None if there is no such table."""

    def spelled(self, columns: Schema) -> Schema:
        """What `columns` would give for a table that was created with these."""

    def checksum(self, table: TableName) -> str:
        """Differs once anyone has changed the table's rows."""

    def comment(self, table: TableName) -> str | None:
        """None if the database keeps no comments."""

    def create(self, table: TableName, columns: Schema, comment: str = "", key: str = "") -> None:
        """Creates the schema too, if need be. `key` is a column to make the primary key."""

    def drop(self, table: TableName) -> None: ...

    def reshape(self, table: TableName, columns: Schema, comment: str) -> None:
        """Leave the table empty, with these columns."""

    def load(self, table: TableName, columns: Schema, rows: str) -> None:
        """Append the rows of a DuckDB query."""

    def stage(self, table: TableName, columns: Schema, rows: str, keys: Sequence[str]) -> None:
        """Load a new temporary table, ready to be joined by `keys`."""


@contextmanager
def open_session(spec: ConnectionSpec, duck: Duck, *, write: bool) -> Iterator[Session]:
    if isinstance(spec, DuckDBConnection):
        with (duckdb_file.writing if write else duckdb_file.reading)(spec, duck) as database:
            yield DuckDBSession(database)
    else:
        assert isinstance(spec, DatabaseConnection)
        with alchemy.transaction(spec, write=write) as connection:
            yield (PostgresSession if connection.dialect.name == "postgresql" else AlchemySession)(connection, duck)


def missing_file(spec: ConnectionSpec) -> Path | None:
    """The file that writing to the database would create."""
    if isinstance(spec, DatabaseConnection):
        return alchemy.missing_file(alchemy.parse_url(spec))
    return spec.path if isinstance(spec, DuckDBConnection) and not spec.path.exists() else None


def address(spec: ConnectionSpec) -> str:
    if isinstance(spec, DuckDBConnection):
        return str(spec.path)
    assert isinstance(spec, DatabaseConnection)
    return alchemy.address(alchemy.parse_url(spec))


def count_rows(session: Session, table: TableName) -> int:
    return session.run(sa.select(sa.func.count()).select_from(alchemy.table_clause(table)))[0][0]

"""Delivery to a DuckDB file, which reads the store's Parquet files itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from duckdb import DuckDBPyConnection
from sqlalchemy.dialects.postgresql.base import PGDialect, PGIdentifierPreparer

from nyc_flows.connections.databases.duckdb_file import schema_path
from nyc_flows.engines.fingerprint import fingerprint
from nyc_flows.model.schema import Column, Schema, literal, quote
from nyc_flows.spec.table_name import TableName

_IS_THE_TABLE = (
    "database_name = current_database() AND lower(schema_name) = lower(coalesce(?, 'main'))"
    " AND lower(table_name) = lower(?)"
)


class _Names(PGIdentifierPreparer):
    """DuckDB takes PostgreSQL's statements. It reserves more words, and its schemas are in a named database."""

    def __init__(self, dialect: PGDialect, connection: DuckDBPyConnection) -> None:
        super().__init__(dialect)
        self.connection = connection

    def quote(self, ident: str) -> str:
        return quote(ident)

    def quote_schema(self, schema: str) -> str:
        return schema_path(self.connection, schema)


@dataclass(frozen=True)
class DuckDBSession:
    connection: DuckDBPyConnection

    def run(self, statement: Any) -> Sequence[Any]:
        dialect = PGDialect(paramstyle="qmark")
        dialect.identifier_preparer = _Names(dialect, self.connection)
        compiled = statement.compile(dialect=dialect)
        values = [compiled.params[name] for name in compiled.positiontup]
        return self.connection.execute(str(compiled), values).fetchall()

    def commit(self) -> None:
        self.connection.commit()

    def lock(self, table: TableName) -> None:
        """Opening the file took its lock."""

    def columns(self, table: TableName) -> Schema | None:
        query = f"SELECT column_name, data_type FROM duckdb_columns() WHERE {_IS_THE_TABLE} ORDER BY column_index"
        return tuple(Column(*row) for row in self.connection.execute(query, table).fetchall()) or None

    def spelled(self, columns: Schema) -> Schema:
        return columns

    def checksum(self, table: TableName) -> str:
        return str(fingerprint(self.connection, f"FROM {self._quoted(table)}", self.columns(table) or ()))

    def comment(self, table: TableName) -> str:
        query = f"SELECT coalesce(max(comment), '') FROM duckdb_tables() WHERE {_IS_THE_TABLE}"
        return self.connection.execute(query, table).fetchall()[0][0]

    def create(self, table: TableName, columns: Schema, comment: str = "", key: str = "") -> None:
        if table.schema:
            self.connection.execute(f"CREATE SCHEMA IF NOT EXISTS {schema_path(self.connection, table.schema)}")
        definitions = [f"{quote(c.name)} {c.type}{' PRIMARY KEY' * (c.name == key)}" for c in columns]
        self.connection.execute(f"CREATE TABLE {self._quoted(table)} ({', '.join(definitions)})")
        self.connection.execute(f"COMMENT ON TABLE {self._quoted(table)} IS {literal(comment)}")

    def drop(self, table: TableName) -> None:
        self.connection.execute(f"DROP TABLE {self._quoted(table)}")

    def reshape(self, table: TableName, columns: Schema, comment: str) -> None:
        self.drop(table)
        self.create(table, columns, comment)

    def load(self, table: TableName, columns: Schema, rows: str) -> None:
        self.connection.execute(f"INSERT INTO {self._quoted(table)} {rows}")

    def stage(self, table: TableName, columns: Schema, rows: str, keys: Sequence[str]) -> None:
        self.connection.execute(f"CREATE TEMPORARY TABLE {quote(table.name)} AS {rows}")

    def _quoted(self, table: TableName) -> str:
        return f"{schema_path(self.connection, table.schema)}.{quote(table.name)}"

"""Delivery to any database that SQLAlchemy has a driver for."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from nyc_flows.connections.databases.alchemy import table_clause
from nyc_flows.engines.duck import Duck
from nyc_flows.model.errors import FlowsError
from nyc_flows.model.schema import Column, Schema, literal, quote
from nyc_flows.spec.table_name import TableName

if TYPE_CHECKING:
    from pyarrow import RecordBatch

_BATCH_ROWS = 20_000
_TYPES: dict[str, sa.types.TypeEngine[Any]] = {
    **{"TINYINT": sa.SmallInteger(), "SMALLINT": sa.SmallInteger(), "INTEGER": sa.Integer(), "BIGINT": sa.BigInteger()},
    **{"BOOLEAN": sa.Boolean(), "FLOAT": sa.REAL(), "DOUBLE": sa.Double(), "BLOB": sa.LargeBinary()},
    **{"DATE": sa.Date(), "TIMESTAMP": sa.DateTime(), "TIMESTAMP WITH TIME ZONE": sa.DateTime(timezone=True)},
}


def is_nested(type_: str) -> bool:
    return type_.endswith("]") or type_.startswith(("STRUCT", "MAP"))


@dataclass(frozen=True)
class AlchemySession:
    connection: sa.Connection
    duck: Duck

    def run(self, statement: Any) -> Sequence[Any]:
        result = self.connection.execute(statement)
        return result.all() if result.returns_rows else []

    def commit(self) -> None:
        self.connection.commit()

    def lock(self, table: TableName) -> None:
        """SQLite's transaction holds the file's lock. Elsewhere, the receipt's row is the lock."""

    def columns(self, table: TableName) -> Schema | None:
        inspector = sa.inspect(self.connection)
        if not inspector.has_table(table.name, table.schema):
            return None
        return tuple(Column(c["name"], self._spell(c["type"])) for c in inspector.get_columns(table.name, table.schema))

    def spelled(self, columns: Schema) -> Schema:
        return tuple(Column(column.name, self._spell(self._type(column.type))) for column in columns)

    def checksum(self, table: TableName) -> str:
        everything = sa.select(sa.text("*")).select_from(table_clause(table)).execution_options(yield_per=_BATCH_ROWS)
        hashes = (hashlib.sha256(repr(tuple(row)).encode()).digest() for row in self.connection.execute(everything))
        return str(sum(map(int.from_bytes, hashes)))

    def comment(self, table: TableName) -> str | None:
        if not self.connection.dialect.supports_comments:
            return None
        return sa.inspect(self.connection).get_table_comment(table.name, table.schema)["text"] or ""

    def create(self, table: TableName, columns: Schema, comment: str = "", key: str = "") -> None:
        if table.schema and not sa.inspect(self.connection).has_schema(table.schema):
            if self.connection.dialect.name == "sqlite":
                raise FlowsError(f"SQLite has no schemas. Name the table without '{table.schema}.'.")
            self.run(sa.schema.CreateSchema(table.schema))
        self._table(table, columns, key, comment=comment or None).create(self.connection)

    def drop(self, table: TableName) -> None:
        self._table(table, ()).drop(self.connection)

    def reshape(self, table: TableName, columns: Schema, comment: str) -> None:
        self.drop(table)
        self.create(table, columns, comment)

    def load(self, table: TableName, columns: Schema, rows: str) -> None:
        insert = self._table(table, columns).insert()
        for batch in self._batches(columns, rows):
            self.connection.execute(insert, batch.to_pylist())

    def stage(self, table: TableName, columns: Schema, rows: str, keys: Sequence[str]) -> None:
        staged = self._table(table, columns, prefixes=["TEMPORARY"])
        staged.create(self.connection)
        self.load(table, columns, rows)
        self._prepare_for_joins(staged, keys)

    def _prepare_for_joins(self, staged: sa.Table, keys: Sequence[str]) -> None:
        sa.Index(f"{staged.name}_keys", *(staged.c[key] for key in keys)).create(self.connection)

    def _batches(self, columns: Schema, rows: str) -> Iterator["RecordBatch"]:
        import duckdb

        values = ", ".join(f"{self._sent(column)} AS {quote(column.name)}" for column in columns)
        with self.duck.connect() as local:
            try:
                yield from local.sql(f"SELECT {values} FROM ({rows})").to_arrow_reader(_BATCH_ROWS)
            except (duckdb.Error, OSError) as error:
                raise FlowsError(str(error).removeprefix("Invalid Input Error: ")) from None

    def _sent(self, column: Column) -> str:
        """DuckDB SQL for the value that the driver is given."""
        name = quote(column.name)
        if is_nested(column.type):
            return f"CAST(to_json({name}) AS VARCHAR)"
        if self.connection.dialect.name != "sqlite":
            return name
        # SQLite keeps a decimal as a double, and turns NaN into null.
        if column.type.startswith("DECIMAL"):
            altered = f"TRY_CAST(CAST(CAST({name} AS DOUBLE) AS VARCHAR) AS {column.type}) IS DISTINCT FROM {name}"
        elif column.type in ("FLOAT", "DOUBLE"):
            altered = f"isnan({name})"
        else:
            return name
        refusal = f"{literal(f'SQLite cannot hold a value of {name} exactly. Cast the column to text: ')} || {name}"
        return f"CASE WHEN {altered} THEN error({refusal}) ELSE {name} END"

    def _type(self, type_: str) -> sa.types.TypeEngine[Any]:
        if digits := re.fullmatch(r"DECIMAL\((\d+),(\d+)\)", type_):
            return sa.Numeric(int(digits[1]), int(digits[2]))
        return _TYPES.get(type_, sa.Text())

    def _spell(self, type_: sa.types.TypeEngine[Any]) -> str:
        return "" if isinstance(type_, sa.types.NullType) else type_.compile(self.connection.dialect)

    def _table(self, table: TableName, columns: Schema, key: str = "", **options: Any) -> sa.Table:
        longest = self.connection.dialect.max_identifier_length
        for name in (table.name, *(column.name for column in columns)):
            if len(name.encode()) > longest:
                raise FlowsError(f"The name '{name}' is longer than the {longest} bytes that the database keeps.")
        defined = (
            sa.Column(c.name, sa.String(255), primary_key=True)
            if c.name == key
            else sa.Column(c.name, self._type(c.type))
            for c in columns
        )
        return sa.Table(table.name, sa.MetaData(), *defined, schema=table.schema, **options)

"""Delivery to PostgreSQL, with COPY as the bulk load."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from nyc_flows.connections.databases.alchemy import quoted, table_clause
from nyc_flows.model.schema import Column, Schema, quote
from nyc_flows.spec.table_name import TableName
from nyc_flows.write.tables.alchemy_session import AlchemySession, is_nested

_LOCK_WAIT = "30s"


@dataclass(frozen=True)
class PostgresSession(AlchemySession):
    def lock(self, table: TableName) -> None:
        # Each statement after the wait must see what the run before this one committed.
        self._execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
        self._execute(f"SET LOCAL lock_timeout = '{_LOCK_WAIT}'")
        self.run(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtextextended(f"nyc_flows {table.name}", 0))))

    def checksum(self, table: TableName) -> str:
        # A row carries the id of the transaction that wrote it, which is far cheaper to sum than its values.
        return str(self._execute(f"SELECT count(*), sum(xmin::text::bigint) FROM {self._quoted(table)}").fetchone())

    def reshape(self, table: TableName, columns: Schema, comment: str) -> None:
        """Keeps the table and its leading columns, and so its grants and the views on those columns."""
        old, new = self.columns(table) or (), self.spelled(columns)
        same = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False))))
        self._table(table, columns)
        changes = [f"DROP {quote(c.name)}" for c in old[same:]] + [f"ADD {quote(c.name)} {c.type}" for c in new[same:]]
        self.run(sa.delete(table_clause(table)))
        self._execute(f"ALTER TABLE {self._quoted(table)} {', '.join(changes)}")

    def load(self, table: TableName, columns: Schema, rows: str) -> None:
        from pyarrow import csv

        # Arrow quotes every text and no null, which is how COPY tells them apart.
        options = csv.WriteOptions(include_header=False)
        with self._driver.cursor().copy(f"COPY {self._quoted(table)} FROM STDIN (FORMAT csv, ENCODING utf8)") as copy:
            for batch in self._batches(columns, rows):
                text = io.BytesIO()
                csv.write_csv(batch, text, options)
                copy.write(text.getvalue())

    def _prepare_for_joins(self, staged: sa.Table, keys: Sequence[str]) -> None:
        self._execute(f"ANALYZE {quote(staged.name)}")

    def _sent(self, column: Column) -> str:
        name = quote(column.name)
        if not (item := _array_item(column.type)):
            return super()._sent(column) if is_nested(column.type) else _text(name, column.type)
        escaped = rf"""'"' || replace(replace({_text("item", item)}, '\', '\\'), '"', '\"') || '"'"""
        return f"'{{' || array_to_string(list_transform({name}, lambda item: coalesce({escaped}, 'NULL')), ',') || '}}'"

    def _type(self, type_: str) -> sa.types.TypeEngine[Any]:
        if item := _array_item(type_):
            return postgresql.ARRAY(super()._type(item))
        return postgresql.JSONB() if is_nested(type_) else super()._type(type_)

    @property
    def _driver(self) -> Any:
        return self.connection.connection.driver_connection

    def _execute(self, statement: str) -> Any:
        return self._driver.execute(statement)

    def _quoted(self, table: TableName) -> str:
        return quoted(self.connection, table)


def _array_item(type_: str) -> str | None:
    """The type of a flat list's items. Deeper lists may be ragged, which PostgreSQL's arrays cannot be."""
    return type_[:-2] if type_.endswith("[]") and not is_nested(type_[:-2]) else None


def _text(value: str, type_: str) -> str:
    return rf"'\x' || hex({value})" if type_ == "BLOB" else f"CAST({value} AS VARCHAR)"

"""Delivery to PostgreSQL, which loads with COPY and alters columns in place."""

import io
import re
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from nyc_flows.model.schema import Column, Schema, quote
from nyc_flows.spec.table_name import TableName
from nyc_flows.write.tables.columns import ColumnChange
from nyc_flows.write.tables.databases.alchemy import AlchemyTarget, is_nested
from nyc_flows.write.tables.databases.base import FillTable, ForeignKey
from nyc_flows.write.tables.databases.references import delete_all_rows

_LOCK_WAIT = "30s"
_ACTIONS = {"a": "NO ACTION", "r": "RESTRICT", "c": "CASCADE", "n": "SET NULL", "d": "SET DEFAULT"}
_FOREIGN_KEYS = """
    SELECT nspname, relname,
        ARRAY(SELECT attname::text FROM unnest(conkey) WITH ORDINALITY AS k (number, position)
              JOIN pg_attribute ON attrelid = conrelid AND attnum = number ORDER BY position),
        ARRAY(SELECT attname::text FROM unnest(confkey) WITH ORDINALITY AS k (number, position)
              JOIN pg_attribute ON attrelid = confrelid AND attnum = number ORDER BY position),
        confdeltype, confupdtype, conrelid = confrelid
    FROM pg_constraint JOIN pg_class ON pg_class.oid = conrelid JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE contype = 'f' AND (confrelid = {table} OR confrelid IN (SELECT relid FROM pg_partition_tree({table})))
    ORDER BY conname
"""


class PostgresTarget(AlchemyTarget):
    """A PostgreSQL database."""

    product = "PostgreSQL"
    row_lock = "FOR UPDATE"

    def prepare_for_writing(self) -> None:
        # Each statement after a wait for a lock must see what the transaction before this one committed.
        self.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
        self.execute(f"SET LOCAL lock_timeout = '{_LOCK_WAIT}'")
        # A column whose type changes is converted through text, which must have every digit of a double.
        self.execute("SET LOCAL extra_float_digits = 3")

    def lock(self, table: TableName) -> None:
        self.execute(f"SELECT pg_advisory_xact_lock(hashtextextended({self.literal(f'nyc_flows {table.name}')}, 0))")

    def lock_rows(self, table: TableName) -> None:
        self.execute(f"LOCK TABLE {self.quote_table(table)} IN SHARE ROW EXCLUSIVE MODE")

    def checksum(self, table: TableName) -> str:
        # A row carries the id of the transaction that wrote it, which is far cheaper to sum than its values.
        (totals,) = self.execute(f"SELECT count(*), sum(xmin::text::bigint) FROM {self.quote_table(table)}")
        return str(tuple(totals))

    def foreign_keys_to(self, table: TableName) -> list[ForeignKey]:
        found = self.execute(_FOREIGN_KEYS.format(table=f"{self.literal(self.quote_table(table))}::regclass"))
        return [
            ForeignKey(TableName(schema, name), tuple(own), tuple(referred), _ACTIONS[delete], _ACTIONS[update], same)
            for schema, name, own, referred, delete, update, same in found
        ]

    def find_references(self, query: str) -> Sequence[Any]:
        # A cascade also reaches rows that a security policy hides from us. This makes such a policy an error.
        self.execute("SET LOCAL row_security = off")
        found = self.execute(query)
        self.execute("SET LOCAL row_security = DEFAULT")
        return found

    def can_hold(self, existing_type: str, wanted_type: str) -> bool:
        return re.sub(r" COLLATE .*", "", existing_type) == wanted_type

    def alter_and_fill(self, table: TableName, change: ColumnChange, fill: FillTable) -> None:
        """A new column goes to the end. To put it elsewhere, the columns after it would have to be dropped."""
        alter = f"ALTER TABLE {self.quote_table(table)}"
        for name in change.dropped:
            self.execute(f"{alter} DROP COLUMN {self.quote(name)}")
        for match in change.columns:
            name = self.quote(match.wanted.name)
            if match.existing is None:
                self.execute(f"{alter} ADD COLUMN {name} {match.wanted.type}")
            elif match.is_renamed:
                self.execute(f"{alter} RENAME COLUMN {self.quote(match.existing.name)} TO {name}")
        for match in change.columns:
            if match.is_retyped:
                self._change_type(table, match.wanted)
        fill(table)

    def _change_type(self, table: TableName, column: Column) -> None:
        """Keep as much of the old rows as can be kept, since other tables may refer to them."""
        name = self.quote(column.name)
        alter = f"ALTER TABLE {self.quote_table(table)} ALTER COLUMN {name} TYPE {column.type} USING"
        # Every type can be cast to and from text. The second try is for whole numbers that print as 1.0.
        as_text, as_number = f"{name}::text", f"trim_scale({name}::text::numeric)::text"
        for value in (f"{as_text}::{column.type}", f"{as_number}::{column.type}", "NULL"):
            if self.execute_unless_refused(f"{alter} {value}"):
                return
        delete_all_rows(self, table)
        self.execute(f"{alter} NULL")

    def load(self, table: TableName, columns: Schema, rows: str) -> None:
        from pyarrow import csv

        names = ", ".join(self.quote(column.name) for column in columns)
        statement = f"COPY {self.quote_table(table)} ({names}) FROM STDIN (FORMAT csv, ENCODING utf8)"
        # Arrow quotes every text and no null, which is how COPY tells them apart.
        options = csv.WriteOptions(include_header=False)
        driver: Any = self.connection.connection.driver_connection
        with driver.cursor().copy(statement) as copy:
            for batch in self.batches(columns, rows):
                text = io.BytesIO()
                csv.write_csv(batch, text, options)
                copy.write(text.getvalue())

    def digest_of(self, alias: str, columns: Schema) -> str:
        return f"encode(sha256(record_send({self._record(alias, columns)})), 'base64') COLLATE {self.quote('C')}"

    def are_identical(self, first: str, second: str, columns: Schema) -> str:
        # This operator compares two records byte by byte.
        return f"{self._record(first, columns)} *= {self._record(second, columns)}"

    def _record(self, alias: str, columns: Schema) -> str:
        return f"ROW({', '.join(f'{alias}.{self.quote(column.name)}' for column in columns)})::record"

    def analyze(self, temporary: str) -> None:
        self.execute(f"ANALYZE {temporary}")

    def create_temporary(self, name: str, query: str, indexed: str = "") -> None:
        super().create_temporary(name, query)
        if indexed:
            # With statistics the planner picks a hash join, which needs no index.
            self.execute(f"ANALYZE {name} ({indexed})")

    def insert_statement(self, table: TableName, columns: Sequence[str], query: str) -> str:
        # An identity column takes our values, as it does in a COPY.
        return super().insert_statement(table, columns, f"OVERRIDING SYSTEM VALUE {query}")

    def alchemy_type(self, type_: str) -> sa.types.TypeEngine[Any]:
        if item := _array_item(type_):
            return postgresql.ARRAY(super().alchemy_type(item))
        return postgresql.JSONB() if is_nested(type_) else super().alchemy_type(type_)

    def sent_value(self, column: Column) -> str:
        name = quote(column.name)
        if item := _array_item(column.type):
            return _array_as_text(name, item)
        return super().sent_value(column) if is_nested(column.type) else _as_text(name, column.type)


def _array_item(type_: str) -> str | None:
    """The type of a flat list's items. Deeper lists may be ragged, which PostgreSQL's arrays cannot be."""
    return type_[:-2] if type_.endswith("[]") and not is_nested(type_[:-2]) else None


def _as_text(value: str, type_: str) -> str:
    """DuckDB SQL for the text that PostgreSQL reads as this value."""
    return rf"'\x' || hex({value})" if type_ == "BLOB" else f"CAST({value} AS VARCHAR)"


def _array_as_text(value: str, item_type: str) -> str:
    """DuckDB SQL for a list in the form {"a","b",NULL}."""
    escaped = rf"""replace(replace({_as_text("item", item_type)}, '\', '\\'), '"', '\"')"""
    items = f"""list_transform({value}, lambda item: coalesce('"' || {escaped} || '"', 'NULL'))"""
    return f"'{{' || array_to_string({items}, ',') || '}}'"

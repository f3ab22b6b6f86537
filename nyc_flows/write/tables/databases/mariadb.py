"""Delivery to MariaDB or MySQL.

There, every CREATE, ALTER and DROP commits the transaction. So a new or reshaped table is built under another name and
then renamed, and the lock belongs to the session and not to a transaction.
"""

import re
from collections.abc import Sequence
from itertools import groupby

import sqlalchemy as sa

from nyc_flows.model.errors import FlowsError, TransientError
from nyc_flows.model.schema import Column, Schema, quote
from nyc_flows.spec.table_name import TableName
from nyc_flows.write.tables.columns import ColumnChange
from nyc_flows.write.tables.databases.alchemy import AlchemyTarget
from nyc_flows.write.tables.databases.base import MARK, FillTable, ForeignKey
from nyc_flows.write.tables.databases.definition import TableDefinition, parse_definition
from nyc_flows.write.tables.databases.mariadb_columns import alter_in_place, replace_table, scratch_table

_LOCK_WAIT_SECONDS = 30
_LOCK_ERRORS = (1205, 1213)
_LONGEST_NAME = 64
_TEXT = "longtext CHARACTER SET utf8mb4"
# In the spelling of information_schema, without an integer's display width.
_TYPES = {
    "BOOLEAN": "tinyint",
    "TINYINT": "smallint",
    "SMALLINT": "smallint",
    "INTEGER": "int",
    "BIGINT": "bigint",
    # Clients would be shown only six digits of a FLOAT.
    "FLOAT": "double",
    "DOUBLE": "double",
    "BLOB": "longblob",
    "DATE": "date",
    "TIMESTAMP": "datetime(6)",
    "TIMESTAMP WITH TIME ZONE": "datetime(6)",
}
# A key needs a column of limited length, so people may have changed ours to one. Strict mode refuses longer values.
_HELD_BY = {_TEXT: r"varchar\(\d+\)|(tiny|medium|long)?text", "longblob": r"varbinary\(\d+\)|(tiny|medium|long)?blob"}


class MariaDBTarget(AlchemyTarget):
    """A MariaDB or MySQL database."""

    product = "MariaDB"
    _is_writing = False

    def prepare_for_writing(self) -> None:
        self._is_writing = True
        # Every read then locks what it read, so no row or reference to one can come or go unnoticed.
        self.execute("SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE")
        # The server's own mode may cut values short in silence. SQLAlchemy has adapted its text values to one part of
        # that mode, which must therefore stay.
        ((server_mode,),) = self.execute("SELECT @@sql_mode")
        mode = "STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION"
        if "NO_BACKSLASH_ESCAPES" in server_mode:
            mode += ",NO_BACKSLASH_ESCAPES"
        # SQLAlchemy may have chosen double quotes for names, if the server's mode was ANSI_QUOTES.
        self.connection.dialect.identifier_preparer = self.connection.dialect.preparer(self.connection.dialect)
        self.execute(
            f"SET sql_mode = '{mode}', time_zone = '+00:00', sql_safe_updates = OFF, default_storage_engine = InnoDB,"
            f" lock_wait_timeout = {_LOCK_WAIT_SECONDS}, innodb_lock_wait_timeout = {_LOCK_WAIT_SECONDS}"
        )

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def lock(self, table: TableName) -> None:
        name = f"concat('nyc_flows ', md5(concat({self._schema(table)}, '.', {self.literal(table.name.lower())})))"
        ((locked,),) = self.execute(f"SELECT get_lock({name}, {_LOCK_WAIT_SECONDS})")
        if not locked:
            raise TransientError(f"Another run has been writing to {table} for more than {_LOCK_WAIT_SECONDS} s.")

    def lock_rows(self, table: TableName) -> None:
        engines = self.execute(
            "SELECT engine FROM information_schema.tables JOIN information_schema.engines USING (engine)"
            f" WHERE {self._is_table(table)} AND transactions <> 'YES'"
        )
        for (engine,) in engines:
            fix = f"Run ALTER TABLE {self.quote_table(table)} ENGINE = InnoDB."
            raise FlowsError(f"{table} uses the engine {engine}, which cannot undo a write that fails. {fix}")

    def columns(self, table: TableName) -> Schema | None:
        found = self.execute(
            "SELECT column_name, column_type FROM information_schema.columns"
            f" WHERE {self._is_table(table)} ORDER BY ordinal_position"
        )
        return tuple(Column(name, re.sub(r"int\(\d+\)", "int", type_)) for name, type_ in found) or None

    def is_marked(self, table: TableName) -> bool:
        comments = self.execute(f"SELECT table_comment FROM information_schema.tables WHERE {self._is_table(table)}")
        return any(MARK in comment for (comment,) in comments)

    def primary_key(self, table: TableName) -> tuple[str, ...]:
        return self._indexes(table).get("PRIMARY", ())

    def _indexes(self, table: TableName) -> dict[str, tuple[str, ...]]:
        """The columns of each index, by its name."""
        columns = self.execute(
            "SELECT index_name, column_name FROM information_schema.statistics"
            f" WHERE {self._is_table(table)} ORDER BY index_name, seq_in_index"
        )
        return {index: tuple(name for _, name in rows) for index, rows in groupby(columns, lambda row: row[0])}

    def foreign_keys_to(self, table: TableName) -> list[ForeignKey]:
        columns = self.execute(
            "SELECT k.table_schema, k.table_name, k.constraint_name, column_name, referenced_column_name,"
            " delete_rule, update_rule, referenced_table_schema = k.table_schema"
            " FROM information_schema.key_column_usage AS k LEFT JOIN information_schema.referential_constraints AS r"
            " ON (r.constraint_schema, r.table_name, r.constraint_name)"
            " = (k.constraint_schema, k.table_name, k.constraint_name)"
            f" WHERE {self._is_table(table, 'referenced_table_schema', 'k.referenced_table_name')}"
            " ORDER BY 1, 2, 3, ordinal_position"
        )
        found = []
        for (schema, name, _), rows in groupby(columns, lambda row: row[:3]):
            own, referred, on_delete, on_update, same_schema = zip(*(row[3:] for row in rows), strict=True)
            # A user who may only read the other table is not shown the key's actions, so we assume the worst.
            actions = (on_delete[0] or "CASCADE", on_update[0] or "CASCADE")
            is_own = bool(same_schema[0]) and name == table.name
            found.append(ForeignKey(TableName(schema, name), own, referred, *actions, is_own))
        return found or self._hidden_foreign_keys_to(table)

    def _hidden_foreign_keys_to(self, table: TableName) -> list[ForeignKey]:
        """The keys that may exist in tables on which our user has no rights. The catalog hides them, but they cascade.

        A foreign key needs an index on our table, so each index stands for one.
        """
        indexes = self._indexes(table) if self._is_writing else {}
        # The test below cannot tell the table's own foreign keys from those that refer to it.
        if not indexes or self._definition(table).has_foreign_key or not self._takes_part_in_a_foreign_key(table):
            return []
        return [ForeignKey(None, (), columns, "CASCADE", "CASCADE", False) for columns in indexes.values()]

    def _takes_part_in_a_foreign_key(self, table: TableName) -> bool:
        # This statement can never succeed, because it adds one column twice. But the server first checks whether a
        # foreign key forbids another engine, and it is the only harmless statement that sees hidden keys.
        never_valid = "ENGINE = MyISAM, ADD COLUMN _nyc_flows_probe INT, ADD COLUMN _nyc_flows_probe INT"
        try:
            self.execute(f"ALTER TABLE {self.quote_table(table)} {never_valid}")
        except sa.exc.DBAPIError as error:
            if error.connection_invalidated or error.orig is None or error.orig.args[0] in _LOCK_ERRORS:
                raise
            return isinstance(error, sa.exc.IntegrityError)
        return False

    def _definition(self, table: TableName) -> TableDefinition:
        ((_, statement),) = self.execute(f"SHOW CREATE TABLE {self.quote_table(table)}")
        return parse_definition(statement, [column.name for column in self.columns(table) or ()], "mysql")

    def column_types(self, columns: Schema) -> Schema:
        for column in columns:
            _check_name(column.name)
        return tuple(Column(column.name, _type_of(column.type)) for column in columns)

    def can_hold(self, existing_type: str, wanted_type: str) -> bool:
        return re.fullmatch(_HELD_BY.get(wanted_type, re.escape(wanted_type)), existing_type) is not None

    def create(self, table: TableName, columns: Schema, comment: str, primary_key: str = "") -> None:
        if table.schema and not sa.inspect(self.connection).has_schema(table.schema):
            self.execute(f"CREATE SCHEMA {self.quote(table.schema)}")
        # A key's collation must tell `é` from `e`.
        key_type = "varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin PRIMARY KEY"
        definitions = ", ".join(
            f"{self.quote(column.name)} {key_type if column.name == primary_key else column.type}"
            for column in self.column_types(columns)
        )
        self.execute(f"CREATE TABLE {self.quote_table(table)} ({definitions}) COMMENT {self.literal(comment)}")

    def create_and_fill(self, table: TableName, columns: Schema, fill: FillTable) -> None:
        _check_name(table.name)
        with scratch_table(self, table, "new") as new:
            self.create(new, columns, MARK)
            fill(new)
            self.execute(f"RENAME TABLE {self.quote_table(new)} TO {self.quote_table(table)}")

    def alter_and_fill(self, table: TableName, change: ColumnChange, fill: FillTable) -> None:
        definition = self._definition(table)
        is_trigger = self._is_table(table, "event_object_schema", "event_object_table")
        triggers = self.execute(f"SELECT 1 FROM information_schema.triggers WHERE {is_trigger}")
        # Foreign keys and triggers would stay with the old table if another took its name.
        is_tied = definition.has_foreign_key or triggers or self.foreign_keys_to(table)
        reshape = alter_in_place if is_tied else replace_table
        reshape(self, table, definition, change, fill)

    def load(self, table: TableName, columns: Schema, rows: str) -> None:
        # Even in strict mode, a VARCHAR drops the trailing spaces that it has no room for.
        for name, type_, *_ in self.execute(f"SHOW COLUMNS FROM {self.quote_table(table)}"):
            limit = re.fullmatch(r"varchar\((\d+)\)", type_)
            if limit and any(column.name == name for column in columns):
                self._check_length(name, int(limit[1]), rows)
        super().load(table, columns, rows)

    def _check_length(self, column: str, limit: int, rows: str) -> None:
        with self.duck.connect() as local:
            ((longest,),) = local.execute(f"SELECT max(length({quote(column)}::VARCHAR)) FROM ({rows})").fetchall()
        if longest and longest > limit:
            problem = f"The target's column '{column}' is varchar({limit}), and a value has {longest} characters."
            raise FlowsError(f"{problem} Widen the column.")

    def digest_of(self, alias: str, columns: Schema) -> str:
        # Each value's bytes follow their length, so that no two rows run together into the same text.
        values = [f"CAST({alias}.{self.quote(column.name)} AS BINARY)" for column in columns]
        parts = ", ".join(f"coalesce(concat(length({value}), ':', {value}), 'null')" for value in values)
        return f"CAST(unhex(sha2(concat({parts}), 256)) AS BINARY(32))"

    def create_temporary(self, name: str, query: str, indexed: str = "") -> None:
        # A separate CREATE INDEX would commit the transaction.
        index = f"(INDEX ({indexed}))" if indexed else ""
        self.execute(f"CREATE TEMPORARY TABLE {name} {index} AS {query}")

    def delete_statement(self, table: TableName, alias: str, condition: str) -> str:
        return f"DELETE {alias} FROM {self.quote_table(table)} AS {alias} WHERE {condition}"

    def update_statement(self, table: TableName, alias: str, source: str, match: str, columns: Sequence[str]) -> str:
        assignments = ", ".join(f"{alias}.{name} = {source}.{name}" for name in map(self.quote, columns))
        return f"UPDATE {self.quote_table(table)} AS {alias} STRAIGHT_JOIN {source} ON {match} SET {assignments}"

    def would_alter(self, value: str, type_: str) -> str | None:
        return f"NOT isfinite({value})" if type_ in ("FLOAT", "DOUBLE") else super().would_alter(value, type_)

    def _schema(self, table: TableName) -> str:
        return self.literal(table.schema) if table.schema else "database()"

    def _is_table(self, table: TableName, schema: str = "table_schema", name: str = "table_name") -> str:
        """A condition on two columns of information_schema, which are true for this table."""
        return f"{schema} = {self._schema(table)} AND {name} = {self.literal(table.name)}"


def _type_of(type_: str) -> str:
    return type_.lower() if re.fullmatch(r"DECIMAL\(\d+,\d+\)", type_) else _TYPES.get(type_, _TEXT)


def _check_name(name: str) -> None:
    if len(name) > _LONGEST_NAME:
        raise FlowsError(f"The name '{name}' is longer than the {_LONGEST_NAME} characters that MariaDB allows.")

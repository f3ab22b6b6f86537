"""The interface between a delivery and a database."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from nyc_flows.model.schema import Schema
from nyc_flows.spec.table_name import TableName
from nyc_flows.write.tables.columns import ColumnChange

# This is put in a table's comment or definition. It goes when the table is dropped, so somebody else's new table of
# the same name is never taken for ours.
MARK = "Written by nyc_flows."

STAGED = TableName(None, "_nyc_flows_staged")
"""The temporary table that the new rows are loaded into, to be compared with the old ones."""

FillTable = Callable[[TableName], None]
"""Makes the given table, which has the right columns, hold the rows that are being delivered."""


@dataclass(frozen=True)
class ForeignKey:
    """A foreign key that refers to the table that is being delivered."""

    table: TableName | None
    """The table that has the foreign key. None if the database hides it from our user."""
    columns: tuple[str, ...]
    referred_columns: tuple[str, ...]
    on_delete: str
    """CASCADE, SET NULL, SET DEFAULT, RESTRICT or NO ACTION."""
    on_update: str
    is_self_reference: bool


class TargetDatabase(ABC):
    """A database that a table is delivered to, inside one transaction.

    A `rows` parameter is a DuckDB query on the store's files. Every other piece of SQL is in the database's dialect.
    """

    enforces_foreign_keys = True
    row_lock = ""
    """The clause that makes a SELECT keep others from adding references to its rows, if the database needs one."""

    # Statements

    @abstractmethod
    def execute(self, statement: str) -> Sequence[Any]:
        """Run one statement, and return its rows if it has any."""

    @abstractmethod
    def execute_unless_refused(self, statement: str) -> bool:
        """Run a statement, or undo it and return False if the table's data or constraints do not allow it."""

    @abstractmethod
    def commit(self) -> None:
        """Commit the transaction."""

    @abstractmethod
    def quote(self, name: str) -> str:
        """A column's name for SQL."""

    @abstractmethod
    def quote_table(self, table: TableName) -> str:
        """A table's name for SQL."""

    @abstractmethod
    def literal(self, text: str) -> str:
        """A text value for SQL."""

    def lock(self, table: TableName) -> None:
        """Make other deliveries to the table wait for this one. Not needed if the transaction locks the whole file."""
        return

    def lock_rows(self, table: TableName) -> None:
        """Keep everyone else from changing the table's rows, where reading or writing them does not do so already."""
        return

    # What is there

    @abstractmethod
    def columns(self, table: TableName) -> Schema | None:
        """The table's columns, with the database's types. None if there is no such table."""

    @abstractmethod
    def checksum(self, table: TableName) -> str:
        """A value that differs once anyone has changed the table's rows."""

    @abstractmethod
    def is_marked(self, table: TableName) -> bool:
        """Whether the table carries MARK."""

    @abstractmethod
    def foreign_keys_to(self, table: TableName) -> list[ForeignKey]:
        """The foreign keys that refer to the table."""

    def find_references(self, query: str) -> Sequence[Any]:
        """Run a query that looks for referring rows in another table. It must see every row, or fail."""
        return self.execute(query)

    def primary_key(self, table: TableName) -> tuple[str, ...]:
        """The columns of the table's primary key, if it has one."""
        return ()

    # Tables and columns

    @abstractmethod
    def column_types(self, columns: Schema) -> Schema:
        """The columns of a table of the store, with the types that they get in this database."""

    def can_hold(self, existing_type: str, wanted_type: str) -> bool:
        """Whether a column of `existing_type` needs no change for values of `wanted_type`."""
        return existing_type == wanted_type

    @abstractmethod
    def create(self, table: TableName, columns: Schema, comment: str, primary_key: str = "") -> None:
        """Create an empty table for columns of the store, and its schema if that is missing."""

    def create_and_fill(self, table: TableName, columns: Schema, fill: FillTable) -> None:
        """Create a table that carries MARK, with its rows. After an error there must be no table."""
        self.create(table, columns, MARK)
        fill(table)

    @abstractmethod
    def alter_and_fill(self, table: TableName, change: ColumnChange, fill: FillTable) -> None:
        """Change the table's columns and then its rows. After an error the table must be as it was."""

    def mark(self, table: TableName) -> None:
        """Put MARK on a table that nyc_flows created without it, if that disturbs nothing."""
        return

    # Rows

    @abstractmethod
    def load(self, table: TableName, columns: Schema, rows: str) -> None:
        """Append rows to the table, matching columns by name."""

    def digest_of(self, alias: str, columns: Schema) -> str | None:
        """SQL for a short text that is equal for two rows exactly if these columns are, whatever their collation.

        `columns` has the database's types. Without a digest, every delivery replaces all rows.
        """
        return None

    def are_identical(self, first: str, second: str, columns: Schema) -> str | None:
        """SQL that is true if the rows of two aliases have exactly the same values, and is never null.

        It lets a merge join the tables in place of computing digests. Give it only if joins need no index.
        """
        return None

    def analyze(self, temporary: str) -> None:
        """Give the query planner statistics of a temporary table that was just filled, if it needs them."""
        return

    def may_replace_all_rows(self, table: TableName) -> bool:
        """Whether nobody could tell that unchanged rows were deleted and inserted again, which is faster."""
        return False

    def create_temporary(self, name: str, query: str, indexed: str = "") -> None:
        """Create a temporary table from a query. `indexed` is a column that its rows will be looked up by."""
        self.execute(f"CREATE TEMPORARY TABLE {name} AS {query}")

    def delete_statement(self, table: TableName, alias: str, condition: str) -> str:
        """The statement that deletes the rows which meet a condition on `alias`."""
        return f"DELETE FROM {self.quote_table(table)} AS {alias} WHERE {condition}"

    def update_statement(self, table: TableName, alias: str, source: str, match: str, columns: Sequence[str]) -> str:
        """The statement that copies `columns` from the table `source` into the rows that `match` pairs them with."""
        assignments = ", ".join(f"{name} = {source}.{name}" for name in map(self.quote, columns))
        return f"UPDATE {self.quote_table(table)} AS {alias} SET {assignments} FROM {source} WHERE {match}"

    def insert_statement(self, table: TableName, columns: Sequence[str], query: str) -> str:
        """The statement that appends a query's rows."""
        return f"INSERT INTO {self.quote_table(table)} ({', '.join(map(self.quote, columns))}) {query}"

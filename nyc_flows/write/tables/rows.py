"""Makes a database table hold exactly the rows of ours, and touches only the rows that differ.

The new rows are loaded into a temporary table and compared with the old ones there. Where an old and a new row have the
same key, the old one is updated. The other old rows that differ are deleted, and the other new ones are inserted.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from nyc_flows.model.schema import Schema
from nyc_flows.spec.table_name import TableName
from nyc_flows.write.tables.databases.base import STAGED, ForeignKey, TargetDatabase
from nyc_flows.write.tables.databases.references import RowCondition, check_deletion, check_update, delete_all_rows
from nyc_flows.write.tables.differences import RowDifferences, find_differences


def sync_rows(database: TargetDatabase, table: TableName, columns: Schema, rows: str, keys: Sequence[str]) -> None:
    """Make `table`, which has these columns already, hold the rows of the DuckDB query `rows`.

    Without `keys`, rows are matched by the table's primary key, or else by the columns that a foreign key refers to.
    """
    database.lock_rows(table)
    ((old_rows,),) = database.execute(f"SELECT count(*) FROM {database.quote_table(table)}")
    if old_rows == 0:
        database.load(table, columns, rows)
        return
    existing = {column.name.lower(): column for column in database.columns(table) or ()}
    compared = tuple(existing[column.name.lower()] for column in columns)
    if database.digest_of("t", compared) is None or (not keys and database.may_replace_all_rows(table)):
        delete_all_rows(database, table)
        database.load(table, columns, rows)
        return

    foreign_keys = database.foreign_keys_to(table)
    keys = keys or database.primary_key(table) or (foreign_keys[0].referred_columns if foreign_keys else ())
    names = ", ".join(database.quote(column.name) for column in compared)
    database.create_temporary(STAGED.name, f"SELECT {names} FROM {database.quote_table(table)} WHERE 1 = 0")
    database.load(STAGED, columns, rows)
    key_columns = _named(compared, keys)
    differences = find_differences(database, table, compared, key_columns)
    _RowWriter(database, table, compared, key_columns, foreign_keys, differences).write()


@dataclass(frozen=True)
class _RowWriter:
    """Applies the differences between the staged rows and the table's."""

    database: TargetDatabase
    table: TableName
    columns: Schema
    keys: Schema
    foreign_keys: Sequence[ForeignKey]
    differences: RowDifferences

    def write(self) -> None:
        # Deleting first frees unique values for other rows. But where rows refer to each other, a row must be there
        # before another is pointed at it, and may go only once nothing points at it.
        if any(key.is_self_reference for key in self.foreign_keys):
            self._insert(self.differences.is_new)
            self._update()
            self._delete(self.differences.is_gone)
        else:
            self._delete(self.differences.is_gone)
            self._update()
            self._insert(self.differences.is_new)

    def _delete(self, is_deleted: RowCondition) -> None:
        check_deletion(self.database, self.table, self.foreign_keys, is_deleted)
        self.database.execute(self.database.delete_statement(self.table, "t", is_deleted("t")))

    def _insert(self, condition: str) -> None:
        names = [column.name for column in self.columns]
        query = f"SELECT {', '.join(map(self.database.quote, names))} FROM {self.differences.source} WHERE {condition}"
        self.database.execute(self.database.insert_statement(self.table, names, query))

    def _update(self) -> None:
        source, is_updated = self.differences.source, self.differences.is_updated_by_source
        if is_updated is None:
            return
        for key in self.foreign_keys:
            referred = _named(self.columns, key.referred_columns)
            if not set(referred) <= set(self.keys):
                check_update(self.database, self.table, key, self._has_update(is_updated, changing=referred))
        values = [column.name for column in self.columns if column not in self.keys]
        statement = self.database.update_statement(self.table, "t", source, is_updated("t"), values)
        if self.foreign_keys:
            self.database.execute(statement)
        elif not self.database.execute_unless_refused(statement):
            # Rows that swap a unique value cannot be updated one after the other. Nothing refers to them, so they can
            # be replaced.
            self._delete(self._has_update(is_updated))
            self._insert(self.differences.is_replacement)

    def _has_update(self, is_updated: RowCondition, changing: Schema = ()) -> RowCondition:
        """The condition that an old row has an update. With `changing`, one that changes any of those columns."""
        source, digest_of = self.differences.source, self.database.digest_of

        def condition(alias: str) -> str:
            changes = f" AND {digest_of(source, changing)} <> {digest_of(alias, changing)}" if changing else ""
            return f"EXISTS (SELECT 1 FROM {source} WHERE {is_updated(alias)}{changes})"

        return condition


def _named(columns: Schema, names: Sequence[str]) -> Schema:
    lower_names = {name.lower() for name in names}
    return tuple(column for column in columns if column.name.lower() in lower_names)

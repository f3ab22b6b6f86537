"""Makes a database table hold exactly the rows of ours, and touches only the rows that differ.

The new rows are loaded into a temporary table. The database then compares the two by a digest of each row, because its
own equality may ignore letter case or trailing spaces. Where an old and a new row have the same key, the old one is
updated. The other old rows that differ are deleted, and the other new ones are inserted.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from nyc_flows.model.schema import Schema
from nyc_flows.spec.table_name import TableName
from nyc_flows.write.tables.databases.base import STAGED, ForeignKey, TargetDatabase
from nyc_flows.write.tables.databases.references import RowCondition, check_deletion, check_update, delete_all_rows

# The temporary tables.
_DIFFERENCES = "_nyc_flows_differences"
"""The digest of each row that the two tables do not have equally often, with its key's digest and the two counts."""
_PAIRS = "_nyc_flows_pairs"
"""For each new row that differs: its digest, and that of the old row which it updates, if there is one."""
_INCOMING = "_nyc_flows_incoming"
"""The new rows that differ, each with the digest of the old row which it updates."""
_OUTGOING = "_nyc_flows_outgoing"
"""The digests of the old rows to delete."""
_REPLACES = "_nyc_flows_replaces"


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
    _RowSync(database, table, compared, _named(compared, keys), foreign_keys).run()


@dataclass(frozen=True)
class _RowSync:
    """Applies the differences between the staged rows and the table's."""

    database: TargetDatabase
    table: TableName
    columns: Schema
    keys: Schema
    foreign_keys: Sequence[ForeignKey]

    def run(self) -> None:
        self._find_differences()
        is_updated = f"{_REPLACES} IS NOT NULL"
        # Deleting first frees unique values for other rows. But where rows refer to each other, a row must be there
        # before another is pointed at it, and may go only once nothing points at it.
        if any(key.is_self_reference for key in self.foreign_keys):
            self._insert(f"NOT {is_updated}")
            updated = self._update()
            self._delete(self._is_listed_in(_OUTGOING, "row_digest"))
        else:
            self._delete(self._is_listed_in(_OUTGOING, "row_digest"))
            updated = self._update()
            self._insert(f"NOT {is_updated}")
        if not updated:
            # Rows that swap a unique value cannot be updated one after the other, so they are replaced.
            self._delete(self._is_listed_in(_INCOMING, _REPLACES))
            self._insert(is_updated)

    def _find_differences(self) -> None:
        database = self.database
        row = self._digest("t", self.columns)
        key = self._digest("t", self.keys) if self.keys else "NULL"
        digests = f"SELECT {row} AS row_digest, {key} AS key_digest"
        database.create_temporary(
            _DIFFERENCES,
            f"""
            SELECT row_digest, key_digest, sum(is_old) AS old_count, sum(1 - is_old) AS new_count
            FROM ({digests}, 1 AS is_old FROM {database.quote_table(self.table)} AS t
                  UNION ALL {digests}, 0 FROM {STAGED.name} AS t) AS both_tables
            GROUP BY row_digest, key_digest HAVING sum(is_old) <> sum(1 - is_old)
            """,
        )
        # A key that exactly one old and one new row have makes an update.
        same_key = "OVER (PARTITION BY key_digest)"
        is_pair = f"sum(old_count) {same_key} = 1 AND sum(new_count) {same_key} = 1" if self.keys else "1 = 0"
        old_of_pair = f"max(CASE WHEN old_count = 1 THEN row_digest END) {same_key}" if self.keys else "row_digest"
        database.create_temporary(
            _PAIRS,
            f"SELECT row_digest, old_count, CASE WHEN {is_pair} THEN {old_of_pair} END AS replaces FROM {_DIFFERENCES}",
            indexed="row_digest",
        )
        database.create_temporary(
            _OUTGOING, f"SELECT row_digest FROM {_PAIRS} WHERE old_count > 0 AND replaces IS NULL", indexed="row_digest"
        )
        database.create_temporary(
            _INCOMING,
            f"SELECT t.*, p.replaces AS {_REPLACES} FROM {STAGED.name} AS t JOIN {_PAIRS} AS p ON p.row_digest = {row}",
            indexed=_REPLACES,
        )

    def _delete(self, is_deleted: RowCondition) -> None:
        check_deletion(self.database, self.table, self.foreign_keys, is_deleted)
        self.database.execute(self.database.delete_statement(self.table, "t", is_deleted("t")))

    def _update(self) -> bool:
        """Update the rows whose key stays. Returns False, with nothing changed, if a constraint does not allow it."""
        values = [column.name for column in self.columns if column not in self.keys]
        if not values or not self._has_rows(_INCOMING, f"{_REPLACES} IS NOT NULL"):
            return True
        for key in self.foreign_keys:
            referred = _named(self.columns, key.referred_columns)
            if not set(referred) <= set(self.keys):
                check_update(self.database, self.table, key, self._is_updated_in(referred))
        match = f"{_INCOMING}.{_REPLACES} = {self._digest('t', self.columns)}"
        statement = self.database.update_statement(self.table, "t", _INCOMING, match, values)
        if not self.foreign_keys:
            return self.database.execute_unless_refused(statement)
        # Rows that others may refer to are never replaced.
        self.database.execute(statement)
        return True

    def _insert(self, condition: str) -> None:
        names = [column.name for column in self.columns]
        query = f"SELECT {', '.join(map(self.database.quote, names))} FROM {_INCOMING} WHERE {condition}"
        self.database.execute(self.database.insert_statement(self.table, names, query))

    def _is_listed_in(self, temporary: str, column: str) -> RowCondition:
        """The condition that a row's digest is in a column of a temporary table."""
        if not self._has_rows(temporary, f"{column} IS NOT NULL"):
            # This spares the database from computing every row's digest for nothing.
            return lambda _: "1 = 0"
        listed = f"SELECT {column} FROM {temporary} WHERE {column} IS NOT NULL"
        return lambda alias: f"{self._digest(alias, self.columns)} IN ({listed})"

    def _is_updated_in(self, columns: Schema) -> RowCondition:
        """The condition that a row's update changes any of these columns."""
        return lambda alias: (
            f"EXISTS (SELECT 1 FROM {_INCOMING} AS i WHERE i.{_REPLACES} = {self._digest(alias, self.columns)}"
            f" AND {self._digest('i', columns)} <> {self._digest(alias, columns)})"
        )

    def _has_rows(self, temporary: str, condition: str) -> bool:
        return bool(self.database.execute(f"SELECT 1 FROM {temporary} WHERE {condition} LIMIT 1"))

    def _digest(self, alias: str, columns: Schema) -> str:
        digest = self.database.digest_of(alias, columns)
        assert digest is not None
        return digest


def _named(columns: Schema, names: Sequence[str]) -> Schema:
    lower_names = {name.lower() for name in names}
    return tuple(column for column in columns if column.name.lower() in lower_names)

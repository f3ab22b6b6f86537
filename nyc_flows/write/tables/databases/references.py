"""Keeps a delivery from changing other people's tables through their foreign keys.

With ON DELETE CASCADE, deleting one of our rows deletes rows elsewhere, and SET NULL and SET DEFAULT alter them. The
same goes for ON UPDATE. So before rows are deleted or updated, we look for rows that refer to them.
"""

from collections.abc import Callable, Sequence
from typing import Literal

from nyc_flows.model.errors import FlowsError
from nyc_flows.spec.table_name import TableName
from nyc_flows.write.tables.databases.base import ForeignKey, TargetDatabase

RowCondition = Callable[[str], str]
"""Gives a SQL condition on the rows of our table, when that table has the given alias."""

_CHANGES_OTHER_ROWS = ("CASCADE", "SET NULL", "SET DEFAULT")


class RowsReferencedError(FlowsError):
    """A delivery would delete or change rows that another table refers to."""

    quotes_data = False

    def __init__(self, table: TableName, foreign_key: ForeignKey, event: Literal["DELETE", "UPDATE"]) -> None:
        problem = f"Rows of {table} must be {'deleted' if event == 'DELETE' else 'given other keys'}"
        action = foreign_key.on_delete if event == "DELETE" else foreign_key.on_update
        if foreign_key.table is None:
            cause = "a table that this database user cannot see has a foreign key to it, which may cascade"
            fix = "Grant the user SELECT on that table."
        else:
            effect = "would change that table too" if action in _CHANGES_OTHER_ROWS else "forbids that"
            referrer = f"{foreign_key.table} ({', '.join(foreign_key.columns)})"
            cause = f"{referrer} refers to them, and ON {event} {action} {effect}"
            fix = "Remove the referring rows or the foreign key, or keep those rows in the connector's input."
        super().__init__(f"{problem}, but {cause}. Nothing was written. {fix}")
        self.table = table
        self.foreign_key = foreign_key


def check_deletion(
    database: TargetDatabase,
    table: TableName,
    foreign_keys: Sequence[ForeignKey],
    is_deleted: RowCondition,
    shown_as: TableName | None = None,
) -> None:
    """Raise RowsReferencedError if deleting these rows would reach any other row."""
    for key in foreign_keys:
        if not _must_check(database, key.on_delete):
            continue
        # A row of our own table that goes anyway may refer to another that goes.
        exception = f"NOT ({is_deleted('referring')})" if key.is_self_reference else "1 = 1"
        if _is_referred_to(database, table, key, is_deleted("referred"), exception):
            raise RowsReferencedError(shown_as or table, key, "DELETE")


def check_update(database: TargetDatabase, table: TableName, key: ForeignKey, is_changed: RowCondition) -> None:
    """Raise RowsReferencedError if giving these rows other values in the columns of `key` would reach any other row."""
    if _must_check(database, key.on_update) and _is_referred_to(database, table, key, is_changed("referred"), "1 = 1"):
        raise RowsReferencedError(table, key, "UPDATE")


def delete_all_rows(
    database: TargetDatabase,
    table: TableName,
    foreign_keys: Sequence[ForeignKey] | None = None,
    shown_as: TableName | None = None,
) -> None:
    """Empty the table, unless that would reach rows of another."""
    keys = database.foreign_keys_to(table) if foreign_keys is None else foreign_keys
    check_deletion(database, table, keys, lambda _: "1 = 1", shown_as)
    database.execute(f"DELETE FROM {database.quote_table(table)}")


def _must_check(database: TargetDatabase, action: str) -> bool:
    """A database that enforces a foreign key without such an action refuses the statement by itself."""
    return action in _CHANGES_OTHER_ROWS or not database.enforces_foreign_keys


def _is_referred_to(
    database: TargetDatabase, table: TableName, key: ForeignKey, our_rows: str, their_rows: str
) -> bool:
    ours = f"{database.quote_table(table)} AS referred"
    # This locks our rows before we look, so that nobody adds a reference afterwards. And while no row goes, we need no
    # right to read the other table.
    locked = f"SELECT 1 AS one FROM {ours} WHERE {our_rows} {database.row_lock}"
    ((count,),) = database.execute(f"SELECT count(*) FROM ({locked}) locked_rows")
    if count == 0 or key.table is None:
        return count > 0
    pairs = zip(key.referred_columns, key.columns, strict=True)
    refers = " AND ".join(f"referred.{database.quote(our)} = referring.{database.quote(their)}" for our, their in pairs)
    joined = f"{ours} JOIN {database.quote_table(key.table)} AS referring ON {refers}"
    ((count,),) = database.find_references(f"SELECT count(*) FROM {joined} WHERE {our_rows} AND {their_rows}")
    return count > 0

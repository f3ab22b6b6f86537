"""Changes a table's columns in MariaDB, where ALTER cannot be rolled back, so that a failed write loses nothing."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import sqlalchemy as sa

from nyc_flows.model.digest import digest
from nyc_flows.model.errors import FlowsError
from nyc_flows.spec.table_name import TableName
from nyc_flows.write.tables.columns import ColumnChange, ColumnMatch
from nyc_flows.write.tables.databases.base import FillTable, TargetDatabase
from nyc_flows.write.tables.databases.definition import TableDefinition, mentions

_TRIAL = "_nyc_flows_conversion"
# Out of range, truncated, incorrect value (twice), and too long.
_VALUE_DOES_NOT_FIT = (1264, 1265, 1292, 1366, 1406)


@contextmanager
def scratch_table(database: TargetDatabase, table: TableName, role: str) -> Iterator[TableName]:
    """A free name beside the table. It is the same in every run, so each removes what a killed one left."""
    scratch = table._replace(name=f"_nyc_flows_{role}_{digest(table.name)[:16]}")
    drop = f"DROP TABLE IF EXISTS {database.quote_table(scratch)}"
    database.execute(drop)
    with _undone_on_error(database, [drop]):
        yield scratch
    database.execute(drop)


def replace_table(
    database: TargetDatabase, table: TableName, definition: TableDefinition, change: ColumnChange, fill: FillTable
) -> None:
    """Build the table anew beside the old one, and swap their names in one step. Grants go by name, so they stay."""
    with scratch_table(database, table, "new") as new, scratch_table(database, table, "old") as old:
        name, new_name, old_name = map(database.quote_table, (table, new, old))
        database.execute(
            f"CREATE TABLE {new_name} ({definition.body_after(change, database.quote)}){definition.options}"
        )
        fill(new)
        database.execute(f"RENAME TABLE {name} TO {old_name}, {new_name} TO {name}")


def alter_in_place(
    database: TargetDatabase, table: TableName, definition: TableDefinition, change: ColumnChange, fill: FillTable
) -> None:
    """Before the rows are committed, make only changes that lose nothing and can be undone. Drop columns afterwards."""
    for constraint in definition.constraints:
        if not constraint.startswith("KEY ") and mentions(constraint, change.dropped, definition.dialect):
            problem = f"{table} would lose a column that this constraint uses: {constraint}."
            raise FlowsError(f"{problem} Drop the constraint first.")

    changes, undo = [], []
    position = "FIRST"
    for match in change.columns:
        name = database.quote(match.wanted.name)
        if match.existing is None:
            changes.append(f"ADD COLUMN {name} {match.wanted.type} {position}")
            undo.append(f"DROP COLUMN {name}")
        elif match.is_retyped or match.is_renamed:
            old_name, old = database.quote(match.existing.name), definition.columns[match.existing.name]
            if match.is_retyped:
                _check_conversion(database, table, match, old.type)
            changes.append(f"CHANGE COLUMN {old_name} {name} {definition.column_after(match)}")
            undo.append(f"CHANGE COLUMN {name} {old_name} {old.type} {old.constraints}")
        position = f"AFTER {name}"
    for dropped in change.dropped:
        old = definition.columns[dropped]
        if old.constraints.startswith("NOT NULL"):
            # The new rows have no value for it.
            changes.append(f"MODIFY COLUMN {database.quote(dropped)} {old.type} NULL")
            undo.append(f"MODIFY COLUMN {database.quote(dropped)} {old.type} {old.constraints}")

    alter = f"ALTER TABLE {database.quote_table(table)}"
    if changes:
        database.execute(f"{alter} {', '.join(changes)}")
    with _undone_on_error(database, [f"{alter} {', '.join(undo)}"] if undo else []):
        fill(table)
    if change.dropped:
        database.execute(f"{alter} {', '.join(f'DROP COLUMN {database.quote(name)}' for name in change.dropped)}")


def _check_conversion(database: TargetDatabase, table: TableName, match: ColumnMatch, old_type: str) -> None:
    """Raise an error unless the column's values stay the same when they are converted to the new type and back."""
    name, new_type = database.quote(match.wanted.name), match.wanted.type
    database.execute(f"CREATE TEMPORARY TABLE {_TRIAL} (old {old_type}, new {new_type}, back {old_type})")
    try:
        database.execute(f"INSERT INTO {_TRIAL} (old, new) SELECT {name}, {name} FROM {database.quote_table(table)}")
        database.execute(f"UPDATE {_TRIAL} SET back = new")
        is_lossless = not database.execute(f"SELECT 1 FROM {_TRIAL} WHERE NOT BINARY old <=> BINARY back LIMIT 1")
    except sa.exc.DBAPIError as error:
        if error.orig is None or error.orig.args[0] not in _VALUE_DOES_NOT_FIT:
            raise
        is_lossless = False
    database.execute(f"DROP TEMPORARY TABLE {_TRIAL}")
    if not is_lossless:
        raise FlowsError(
            f"The column '{match.wanted.name}' of {table} must become {new_type}, which cannot hold its present "
            "values. MariaDB could not undo that change, and the table cannot be replaced because it has foreign keys "
            "or triggers. Alter or drop the column yourself, and run again."
        )


@contextmanager
def _undone_on_error(database: TargetDatabase, undo: Sequence[str]) -> Iterator[None]:
    try:
        yield
    except BaseException:
        # If the connection is lost too, the first error is the one to report.
        with suppress(sa.exc.SQLAlchemyError):
            for statement in ("ROLLBACK", *undo):
                database.execute(statement)
        raise

"""Compares the staged rows with a database table's, and says in SQL which rows must go, change and come.

The database's own equality may ignore letter case or trailing spaces, so it is never the only test.
"""

from dataclasses import dataclass

from nyc_flows.model.schema import Schema
from nyc_flows.spec.table_name import TableName
from nyc_flows.write.tables.databases.base import STAGED, TargetDatabase
from nyc_flows.write.tables.databases.references import RowCondition

# The temporary tables of a comparison by digest.
_COUNTS = "_nyc_flows_counts"
"""The digest of each row that the two tables do not have equally often, with its key's digest and the two counts."""
_PAIRS = "_nyc_flows_pairs"
"""The same digests. Where an old and a new row make an update, both have the old row's digest beside them."""
_OUTGOING = "_nyc_flows_outgoing"
"""The digests of the old rows to delete."""
_INCOMING = "_nyc_flows_incoming"
"""The new rows that differ, each with the digest of the old row that it updates, in the column _REPLACES."""
_REPLACES = "_nyc_flows_replaces"


@dataclass(frozen=True)
class RowDifferences:
    """SQL conditions that pick out the rows which differ."""

    source: str
    """The temporary table that new values come from."""
    is_gone: RowCondition
    """True for an old row that must be deleted."""
    is_updated_by_source: RowCondition | None
    """True for an old row together with the row of `source` that updates it. None if there are no updates."""
    is_new: str
    """True for a row of `source` that must be inserted."""
    is_replacement: str
    """True for a row of `source` that must be inserted if the row which it would have updated was deleted instead."""


def find_differences(database: TargetDatabase, table: TableName, columns: Schema, keys: Schema) -> RowDifferences:
    """Compare the table with the staged rows. An old and a new row that alone have their key make an update."""
    if keys and database.are_identical("a", "b", columns) is not None:
        database.analyze(STAGED.name)
        if _is_unique(database, table, keys) and _is_unique(database, STAGED, keys):
            return _compare_by_join(database, table, columns, keys)
    return _compare_by_digest(database, table, columns, keys)


def _is_unique(database: TargetDatabase, table: TableName, keys: Schema) -> bool:
    """Whether no key is repeated or null."""
    names = [database.quote(key.name) for key in keys]
    is_unfit = " OR ".join(["count(*) > 1", *(f"{name} IS NULL" for name in names)])
    query = f"SELECT 1 FROM {database.quote_table(table)} GROUP BY {', '.join(names)} HAVING {is_unfit} LIMIT 1"
    return not database.execute(query)


def _compare_by_join(database: TargetDatabase, table: TableName, columns: Schema, keys: Schema) -> RowDifferences:
    """The faster way, which needs unique keys and a database that joins well without an index."""
    staged = STAGED.name

    def has_same_key(alias: str) -> str:
        equal = [f"{alias}.{name} = {staged}.{name}" for name in (database.quote(key.name) for key in keys)]
        return f"{' AND '.join(equal)} AND {database.are_identical(alias, staged, keys)}"

    def is_updated(alias: str) -> str:
        return f"{has_same_key(alias)} AND NOT ({database.are_identical(alias, staged, columns)})"

    is_missing = f"NOT EXISTS (SELECT 1 FROM {database.quote_table(table)} AS held WHERE {has_same_key('held')})"
    return RowDifferences(
        source=staged,
        is_gone=lambda alias: f"NOT EXISTS (SELECT 1 FROM {staged} WHERE {has_same_key(alias)})",
        is_updated_by_source=is_updated if len(columns) > len(keys) else None,
        is_new=is_missing,
        is_replacement=is_missing,
    )


def _compare_by_digest(database: TargetDatabase, table: TableName, columns: Schema, keys: Schema) -> RowDifferences:
    """The general way, which scans the two tables and looks rows up only in temporary tables that have an index."""
    row = database.digest_of("t", columns)
    digests = f"SELECT {row} AS row_digest, {database.digest_of('t', keys) if keys else 0} AS key_digest"
    database.create_temporary(
        _COUNTS,
        f"""
        SELECT row_digest, key_digest, sum(is_old) AS old_count, sum(1 - is_old) AS new_count
        FROM ({digests}, 1 AS is_old FROM {database.quote_table(table)} AS t
              UNION ALL {digests}, 0 FROM {STAGED.name} AS t) AS both_tables
        GROUP BY row_digest, key_digest HAVING sum(is_old) <> sum(1 - is_old)
        """,
    )
    if not keys and _is_every_row_gone(database, table):
        # This is usual for a column such as the time of the run, and needs no further digests.
        return RowDifferences(STAGED.name, lambda _: "1 = 1", None, is_new="1 = 1", is_replacement="1 = 0")

    same_key = "OVER (PARTITION BY key_digest)"
    is_pair = f"sum(old_count) {same_key} = 1 AND sum(new_count) {same_key} = 1" if keys else "1 = 0"
    old_of_pair = f"max(CASE WHEN old_count = 1 THEN row_digest END) {same_key}" if keys else "row_digest"
    database.create_temporary(
        _PAIRS,
        f"SELECT row_digest, old_count, CASE WHEN {is_pair} THEN {old_of_pair} END AS replaces FROM {_COUNTS}",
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
    # Knowing these spares the database from computing every row's digest once more for nothing.
    has_deletions = bool(database.execute(f"SELECT 1 FROM {_OUTGOING} LIMIT 1"))
    has_updates = bool(database.execute(f"SELECT 1 FROM {_INCOMING} WHERE {_REPLACES} IS NOT NULL LIMIT 1"))

    def is_gone(alias: str) -> str:
        is_outgoing = f"{database.digest_of(alias, columns)} IN (SELECT row_digest FROM {_OUTGOING})"
        return is_outgoing if has_deletions else "1 = 0"

    def is_updated(alias: str) -> str:
        return f"{_INCOMING}.{_REPLACES} = {database.digest_of(alias, columns)}"

    return RowDifferences(
        source=_INCOMING,
        is_gone=is_gone,
        is_updated_by_source=is_updated if has_updates else None,
        is_new=f"{_REPLACES} IS NULL",
        is_replacement=f"{_REPLACES} IS NOT NULL",
    )


def _is_every_row_gone(database: TargetDatabase, table: TableName) -> bool:
    ((differing,),) = database.execute(f"SELECT sum(old_count) FROM {_COUNTS}")
    ((total,),) = database.execute(f"SELECT count(*) FROM {database.quote_table(table)}")
    return differing == total

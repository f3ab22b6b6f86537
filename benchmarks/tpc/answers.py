"""Compares a table with what plain DuckDB gives for its query, as far as SQL defines the result."""

from collections.abc import Sequence

import duckdb

from benchmarks.rows import Row, is_close, subtract
from benchmarks.tpc.queries import without_limit


def difference(found: Sequence[Row], sql: str, connection: duckdb.DuckDBPyConnection) -> str | None:
    """How the rows `found` differ from the query's result, or None if they are a correct result.

    The order of rows is not compared, and floating-point numbers may differ by rounding. Where rows tie at a final
    LIMIT, any of them will do.
    """
    result = connection.sql(sql)
    wanted = result.fetchall()
    if len(found) != len(wanted):
        return f"It has {len(found)} rows, and should have {len(wanted)}."
    unexpected = subtract(found, wanted)
    if not unexpected or _differs_only_in_ties(found, sql, result.columns, connection):
        return None
    return f"{len(unexpected)} rows differ. It has {unexpected[0]}, and lacks {subtract(wanted, found)[0]}."


def _differs_only_in_ties(
    found: Sequence[Row], sql: str, columns: list[str], connection: duckdb.DuckDBPyConnection
) -> bool:
    """Whether `found` has each row that sorts before the last one within the LIMIT, and else only rows tied with it."""
    unlimited = without_limit(sql, columns)
    if unlimited is None:
        return False
    rows = connection.sql(unlimited.sql).fetchall()
    last = rows[len(found) - 1]
    required, tied = [], []
    for number, row in enumerate(rows):
        if all(is_close(row[column], last[column]) for column in unlimited.sort_columns):
            tied.append(row[: len(columns)])
        elif number < len(found):
            required.append(row[: len(columns)])
    return not subtract(required, found) and not subtract(found, required + tied)

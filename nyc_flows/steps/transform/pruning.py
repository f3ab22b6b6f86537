"""Leaves out the files whose minimum and maximum show that they hold none of some values."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from nyc_flows.model.manifest import DataFile
from nyc_flows.model.schema import INTEGER_TYPES, TIME_TYPES, Column, literal
from nyc_flows.store.store import LONGEST_STATISTIC

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def files_that_may_hold(
    connection: "DuckDBPyConnection", files: Sequence[DataFile], column: Column, values: str
) -> list[DataFile]:
    """Those of `files` whose `column` may have a value that the one-column query `values` gives, or a null."""
    bounds = [f"({index}, {found})" for index, file in enumerate(files) if (found := _bounds(file, column))]
    if len(bounds) < 2:
        return list(files)
    query = f"""
        SELECT number FROM (VALUES {", ".join(bounds)}) AS file(number, low, high)
        ANTI JOIN ({values}) AS wanted(value) ON value >= low AND value <= high
        WHERE low IS NOT NULL AND high IS NOT NULL
    """
    without = {number for (number,) in connection.execute(query).fetchall()}
    return [file for index, file in enumerate(files) if index not in without]


def _bounds(file: DataFile, column: Column) -> str | None:
    """The SQL for the least and the greatest value in the file, if they are known exactly and it has no null."""
    stats = file.stats.get(column.name)
    # The statistics of floating-point numbers leave NaN out.
    is_ordered = column.type in INTEGER_TYPES | TIME_TYPES | {"VARCHAR"} or column.type.startswith("DECIMAL")
    if not is_ordered or column.type.endswith("]") or not stats or stats.nulls != 0:
        return None
    ends = [
        end for end in (stats.min, stats.max) if end is not None and len(end) < LONGEST_STATISTIC and end.isprintable()
    ]
    return ", ".join(f"TRY_CAST({literal(end)} AS {column.type})" for end in ends) if len(ends) == 2 else None

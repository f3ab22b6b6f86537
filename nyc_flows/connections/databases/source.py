"""What is asked of a database, and the local copy that comes back."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from nyc_flows.model.errors import FlowsError
from nyc_flows.model.schema import Column, Schema, literal, select_as
from nyc_flows.spec.table_name import TableName

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection
    from pyarrow import RecordBatchReader

_MOST_DIGITS = 38


@dataclass(frozen=True)
class Source:
    table: TableName | None
    query: str
    """Used when there is no table."""
    limit: int | None = None

    def not_a_select(self) -> FlowsError:
        return FlowsError("A read connector's query must be one SELECT statement.")


class Extract(NamedTuple):
    columns: Schema
    """As the database names them, so a name may appear twice."""
    spool: Path
    """The local copy, in a scratch folder of its own."""
    values: Sequence[str]
    """For each column, DuckDB SQL on the copy's columns c0, c1 and so on."""

    @property
    def numbered(self) -> Schema:
        return numbered(self.columns)

    @property
    def query(self) -> str:
        """The rows, with the columns of `numbered`."""
        return select_as(self.numbered, f"SELECT {', '.join(self.values)} {_from(self.spool)}")


class Spooled(NamedTuple):
    """How a column of the local copy becomes a column of the table."""

    name: str
    type: str
    """With DECIMAL, the copy holds digits as text, and the values decide what `digits` leaves open."""
    digits: tuple[int, int] | None = None
    """The declared precision and scale."""
    decode: str = "{}"
    """SQL around the copy's column."""


def numbered(columns: Schema) -> Schema:
    return tuple(Column(f"c{i}", column.type) for i, column in enumerate(columns))


def _from(spool: Path) -> str:
    return f"FROM read_parquet({literal(str(spool))}, hive_partitioning = false)"


def write_spool(batches: "RecordBatchReader", spool: Path) -> None:
    """Streams batches, whose columns are named c0, c1 and so on, to a Parquet file."""
    from pyarrow import parquet

    with parquet.ParquetWriter(spool, batches.schema) as writer:
        for batch in batches:
            writer.write_batch(batch)


def typed(connection: "DuckDBPyConnection", spool: Path, found: Sequence[Spooled]) -> Extract:
    values = [column.decode.format(f"c{i}") for i, column in enumerate(found)]
    columns = tuple(
        Column(
            column.name, _decimal_type(connection, spool, value, column) if "DECIMAL" in column.type else column.type
        )
        for value, column in zip(values, found, strict=True)
    )
    return Extract(columns, spool, values)


def _decimal_type(connection: "DuckDBPyConnection", spool: Path, value: str, column: Spooled) -> str:
    """The declared type, widened until it holds every value exactly. Text, if no decimal can."""
    numbers = f"SELECT {f'unnest({value})' if column.type.endswith('[]') else value} AS number {_from(spool)}"
    ((whole, fraction, all_finite),) = connection.execute(
        "SELECT coalesce(max(length(ltrim(split_part(number, '.', 1), '-0'))), 0),"
        " coalesce(max(length(rtrim(split_part(number, '.', 2), '0'))), 0),"
        f" coalesce(bool_and(number[-1] BETWEEN '0' AND '9'), true) FROM ({numbers})"
    ).fetchall()
    precision, scale = column.digits or (_MOST_DIGITS, 0)
    if column.digits and precision <= _MOST_DIGITS:
        whole, fraction = max(whole, precision - scale), max(fraction, scale)
        precision = whole + fraction
    fits = all_finite and whole + fraction <= _MOST_DIGITS
    return column.type.replace("DECIMAL", f"DECIMAL({min(precision, _MOST_DIGITS)},{fraction})" if fits else "VARCHAR")

"""What a read connector asks of a database, and the spool: the local Parquet file that the rows are copied to."""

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
class ExtractRequest:
    """The rows to copy out of a database: those of a table, or else those of a query."""

    table: TableName | None
    query: str
    limit: int | None = None


class NotASelectError(FlowsError):
    """A read connector's query could change the database."""

    quotes_data = False

    def __init__(self) -> None:
        super().__init__("A read connector's query must be one SELECT statement.")


class Extract(NamedTuple):
    """Rows that were copied out of a database."""

    columns: Schema
    """As the database names them, so a name may appear twice."""
    spool: Path
    """The local copy, in a scratch folder of its own."""
    values: Sequence[str]
    """For each column, DuckDB SQL on the spool's columns c0, c1 and so on."""

    @property
    def numbered(self) -> Schema:
        """The columns, under the unique names c0, c1 and so on."""
        return numbered(self.columns)

    @property
    def query(self) -> str:
        """A DuckDB query for the rows, with the columns of `numbered`."""
        return select_as(self.numbered, f"SELECT {', '.join(self.values)} {_from(self.spool)}")


class SpooledColumn(NamedTuple):
    """How a column of the spool becomes a column of the table."""

    name: str
    type: str
    """A DuckDB type. For a bare DECIMAL the spool holds text, and the values decide what `digits` leaves open."""
    digits: tuple[int, int] | None = None
    """The declared precision and scale."""
    decode: str = "{}"
    """SQL that decodes the spool's column, which goes in place of the braces."""


def numbered(columns: Schema) -> Schema:
    """The same types under the names c0, c1 and so on."""
    return tuple(Column(f"c{i}", column.type) for i, column in enumerate(columns))


def write_spool(batches: "RecordBatchReader", spool: Path) -> None:
    """Stream batches, whose columns are named c0, c1 and so on, to a Parquet file."""
    from pyarrow import parquet

    with parquet.ParquetWriter(spool, batches.schema) as writer:
        for batch in batches:
            writer.write_batch(batch)


def read_spool(connection: "DuckDBPyConnection", spool: Path, spooled: Sequence[SpooledColumn]) -> Extract:
    """The rows of a finished spool, with a precision and scale chosen for each decimal column."""
    columns, values = [], []
    for number, column in enumerate(spooled):
        value = column.decode.format(f"c{number}")
        type_ = _decimal_type(connection, spool, value, column) if "DECIMAL" in column.type else column.type
        columns.append(Column(column.name, type_))
        values.append(value)
    return Extract(tuple(columns), spool, values)


def _from(spool: Path) -> str:
    return f"FROM read_parquet({literal(str(spool))}, hive_partitioning = false)"


def _decimal_type(connection: "DuckDBPyConnection", spool: Path, value: str, column: SpooledColumn) -> str:
    """The declared type, widened until it holds every value exactly. It is text if no decimal can."""
    number = f"unnest({value})" if column.type.endswith("[]") else value
    ((whole_digits, fraction_digits, all_finite),) = connection.execute(
        "SELECT coalesce(max(length(ltrim(split_part(number, '.', 1), '-0'))), 0),"
        " coalesce(max(length(rtrim(split_part(number, '.', 2), '0'))), 0),"
        " coalesce(bool_and(number[-1] BETWEEN '0' AND '9'), true)"
        f" FROM (SELECT {number} AS number {_from(spool)})"
    ).fetchall()
    precision, scale = column.digits or (_MOST_DIGITS, 0)
    if column.digits and precision <= _MOST_DIGITS:
        whole_digits = max(whole_digits, precision - scale)
        fraction_digits = max(fraction_digits, scale)
        precision = whole_digits + fraction_digits
    if not all_finite or whole_digits + fraction_digits > _MOST_DIGITS:
        return column.type.replace("DECIMAL", "VARCHAR")
    return column.type.replace("DECIMAL", f"DECIMAL({min(precision, _MOST_DIGITS)},{fraction_digits})")

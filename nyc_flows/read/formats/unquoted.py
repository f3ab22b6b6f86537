"""Parses a large block with no quotes through Polars, in two thirds of Arrow's time."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

FROM_BYTES = 2 << 20
"""A smaller block does not pay for importing Polars."""


def read_unquoted(data: bytes, delimiter: str, schema: Mapping[str, pa.DataType]) -> pa.Table | None:
    """What Arrow's parser would give, with a decimal point and only empty fields as nulls. None if in any doubt."""
    import polars as pl

    native = {pa.int64(): pl.Int64, pa.float64(): pl.Float64}
    if not all(type_ in native or _is_read_as_text(type_) for type_ in schema.values()):
        return None
    types = {name: native.get(type_, pl.String) for name, type_ in schema.items()}
    try:
        table = pl.read_csv(data, has_header=False, separator=delimiter, quote_char=None, schema=types).to_arrow()
        columns = {name: table[name].cast(pa.string() if t == pa.null() else t) for name, t in schema.items()}
    except (pl.exceptions.PolarsError, pa.ArrowInvalid, OSError):
        return None
    # Polars refuses a long row, but pads a short or blank one with nulls, and takes a lone CR for text.
    if table.columns[-1].null_count and data.count(delimiter.encode()) != len(table) * (len(schema) - 1):
        return None
    texts = (column for column in columns.values() if column.type == pa.string())
    if len(schema) == 1 or any(pc.any(pc.match_substring(column, "\r")).as_py() for column in texts):
        return None
    return pa.table(columns)


def _is_read_as_text(type_: pa.DataType) -> bool:
    """Arrow casts ISO times far faster than Polars parses them."""
    return type_ in (pa.string(), pa.null(), pa.date32()) or pa.types.is_timestamp(type_)

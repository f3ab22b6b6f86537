"""Parquet objects. Their types are cast where that is exact, and otherwise their values are checked as text."""

import json
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from nyc_flows.engines.duck import Duck
from nyc_flows.model.errors import FlowsError
from nyc_flows.model.schema import literal, stored_schema
from nyc_flows.read.inference.converter import RawRows, RowConverter, RowLocation, TypedRows
from nyc_flows.read.inference.kinds import INTEGER_DIGITS, LARGEST_EXACT, LONG, STORED, TEXT, UNUSED, family_of
from nyc_flows.read.inference.names import column_names
from nyc_flows.read.listing.source import FetchedObject

_BATCH_ROWS = 122_880


def read_parquet(files: Iterable[FetchedObject], converter: RowConverter, duck: Duck) -> Iterator[TypedRows]:
    described = [(file, _metadata(file)) for file in files]
    with duck.connect() as connection:
        for _, run in groupby(described, key=lambda item: item[1].schema):
            alike, metadata = zip(*run, strict=True)
            with _scan(alike) as scan:
                try:
                    yield from _read_alike(connection, scan, alike, metadata, converter)
                except (duckdb.Error, OSError, pa.ArrowInvalid) as error:
                    others = f" or one of the {len(alike) - 1} objects after it" if len(alike) > 1 else ""
                    raise FlowsError(f"Cannot read {alike[0].key}{others}: {str(error).splitlines()[0]}") from None


def _metadata(file: FetchedObject) -> pq.FileMetaData:
    try:
        with file.path.open("rb") as stored:
            return pq.read_metadata(stored)
    except (OSError, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or "it is truncated, or is not Parquet"
        raise FlowsError(f"Cannot read {file.key}: {cause}.") from None


@contextmanager
def _scan(files: Sequence[FetchedObject]) -> Iterator[str]:
    """DuckDB takes a path for a pattern, and a key may hold any character, so it reads links."""
    with tempfile.TemporaryDirectory(prefix="nyc-flows-") as folder:
        links = [Path(folder, str(position)) for position in range(len(files))]
        for link, file in zip(links, files, strict=True):
            link.symlink_to(file.path.absolute())
        yield f"read_parquet([{', '.join(literal(str(link)) for link in links)}], hive_partitioning = false)"


def _read_alike(
    connection: duckdb.DuckDBPyConnection,
    scan: str,
    files: Sequence[FetchedObject],
    metadata: Sequence[pq.FileMetaData],
    converter: RowConverter,
) -> Iterator[TypedRows]:
    types = [column.type for column in stored_schema(connection.sql(f"FROM {scan}"))]
    fields = metadata[0].schema.to_arrow_schema()
    names = column_names(fields.names, converter.spec, files[0].key)
    stored = dict(zip(converter.note_header(names, files[0].key), types, strict=True))
    _refuse_rounding(dict(zip(names, fields.types, strict=True)), converter, files[0].key)
    rows = f"{scan} AS _({', '.join(f'c{i}' for i in range(len(types)))})"
    _learn_types(connection, rows, stored, converter, files[0].key)
    checked = {column for column, type_ in stored.items() if _needs_check(type_, converter.declared.get(column))}
    casts = (
        f"CAST(c{i} AS {TEXT if column in checked else converter.target(column).type})"
        for i, column in enumerate(stored)
    )
    counts = [(file.key, described.num_rows) for file, described in zip(files, metadata, strict=True)]
    done = 0
    for batch in connection.sql(f"SELECT {', '.join(casts)} FROM {rows}").to_arrow_reader(_BATCH_ROWS):
        yield converter.convert(_cells(batch.rename_columns(list(stored)), checked, counts, done))
        done += len(batch)


def _refuse_rounding(types: dict[str, pa.DataType], converter: RowConverter, key: str) -> None:
    """DuckDB reads a decimal of more than 38 digits as a double."""
    for name, type_ in types.items():
        if pa.types.is_decimal(type_) and type_.precision > 38 and converter.declared.get(name.lower()) != "DOUBLE":
            raise FlowsError(
                f"Column '{name}' in {key} is a decimal of {type_.precision} digits, and a table holds up to 38. "
                "Declare it as double under schema to round it."
            )


def _learn_types(
    connection: duckdb.DuckDBPyConnection, rows: str, stored: dict[str, str], converter: RowConverter, key: str
) -> None:
    inferred = {column: f"c{i}" for i, column in enumerate(stored) if column not in converter.declared}
    if not inferred:
        return
    probes = (
        f"bool_or({name} NOT BETWEEN {-LARGEST_EXACT} AND {LARGEST_EXACT})"
        if stored[column] == "BIGINT"
        else f"CASE WHEN count({name}) > 0 THEN false END"
        for column, name in inferred.items()
    )
    (answers,) = connection.execute(f"SELECT {', '.join(probes)} FROM {rows}").fetchall()
    for column, is_long in zip(inferred, answers, strict=True):
        converter.learn(column, (UNUSED if is_long is None else STORED) + stored[column], key)
        if is_long:
            converter.learn(column, LONG, key)


def _needs_check(stored: str, declared: str | None) -> bool:
    """Whether a cast to the declared type could fail or round."""
    if declared in (None, stored, TEXT):
        return False
    if stored in INTEGER_DIGITS and declared in INTEGER_DIGITS:
        return INTEGER_DIGITS[stored] > INTEGER_DIGITS[declared]
    return (family_of(stored), declared) not in (("number", "DOUBLE"), ("time", "TIMESTAMP"))


def _cells(batch: pa.RecordBatch, checked: set[str], counts: Sequence[tuple[str, int]], done: int) -> RawRows:
    def locate(row: int) -> RowLocation:
        raw = json.dumps(batch.slice(row, 1).to_pylist()[0], default=str, ensure_ascii=False)
        position = done + row
        for key, count in counts:
            if position < count:
                return RowLocation(key, position + 1, raw)
            position -= count
        raise FlowsError(f"{counts[0][0]} has more rows than its footer says.")

    objects, start = {}, -done
    for key, count in counts:
        if (overlap := min(start + count, len(batch)) - max(start, 0)) > 0:
            objects[key] = overlap
        start += count
    texts = {column: batch[column] for column in batch.column_names if column in checked}
    return RawRows(objects, texts, locate, typed={c: batch[c] for c in batch.column_names if c not in checked})

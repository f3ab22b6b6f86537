"""Reads JSON objects of any layout into columns."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import lru_cache

import pyarrow as pa

from nyc_flows.read.formats import text
from nyc_flows.read.formats.json.documents import read_documents
from nyc_flows.read.formats.json.lines import read_lines
from nyc_flows.read.formats.json.records import JsonRecord
from nyc_flows.read.inference.converter import RowConverter
from nyc_flows.read.inference.kinds import MISSING, TEXT, family_of
from nyc_flows.read.inference.names import column_names, refuse_many_columns
from nyc_flows.read.inference.rows import RawRows, ReadAgainError, TypedRows
from nyc_flows.read.inference.text_column import without_texts
from nyc_flows.read.inference.values import parse
from nyc_flows.read.listing.objects import FetchedObject
from nyc_flows.read.listing.suffixes import format_of
from nyc_flows.spec.read import ReadSpec

_BATCH_ROWS = 100_000
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def read_json(files: Iterable[FetchedObject], converter: RowConverter) -> Iterator[TypedRows]:
    """The objects' rows, in batches that may span several small objects."""
    batch: list[JsonRecord] = []
    size = 0
    for file in files:
        for record in _by_column(file, converter):
            batch.append(record)
            size += len(record.location.raw)
            if size > text.CHUNK_BYTES or len(batch) >= _BATCH_ROWS:
                yield converter.convert(_raw_rows(batch, converter))
                batch, size = [], 0
    yield converter.convert(_raw_rows(batch, converter))


def _records(file: FetchedObject, spec: ReadSpec) -> Iterator[JsonRecord]:
    if spec.records is None and (format_of(file.key, spec) == "jsonl" or (not spec.format and _has_lines(file, spec))):
        return read_lines(file, spec.encoding)
    return read_documents(file, spec)


def _has_lines(file: FetchedObject, spec: ReadSpec) -> bool:
    """Many programs end the name of JSON Lines in .json. Read as such, a bad line spoils no other."""
    with closing(text.read_text(file, spec.encoding)) as pieces:
        first, _, rest = next(pieces, "").lstrip().partition("\n")
    try:
        return bool(rest.strip()) and isinstance(json.loads(first), dict)
    except (ValueError, RecursionError):
        return False


def _by_column(file: FetchedObject, converter: RowConverter) -> Iterator[JsonRecord]:
    """The object's records, with their values by lower-case column name."""
    names: dict[str, str] = {}

    @lru_cache(maxsize=1024)
    def columns_of(keys: tuple[str, ...]) -> list[str]:
        refuse_many_columns(len(keys), file.key)
        if converter.json_keys.learn(keys):
            converter.forget()
            raise ReadAgainError
        bound = column_names(converter.json_keys.names(keys), converter.spec, file.key)
        for name in bound:
            names.setdefault(name.lower(), name)
        refuse_many_columns(len(names), file.key)
        converter.add_columns(bound)
        return [name.lower() for name in bound]

    for location, values, error in _records(file, converter.spec):
        yield JsonRecord(location, dict(zip(columns_of(tuple(values)), values.values(), strict=True)), error)
    # An empty array says nothing about columns.
    if names:
        converter.note_header(list(names.values()), file.key)


def _raw_rows(records: list[JsonRecord], converter: RowConverter) -> RawRows:
    present = set().union(*(record.values for record in records))
    return RawRows(
        objects=Counter(record.location.key for record in records),
        texts={column: _texts(column, records, converter) for column in converter.findings if column in present},
        locate=lambda position: records[position].location,
        errors={position: record.error for position, record in enumerate(records) if record.error},
        omits_columns=True,
    )


def _texts(column: str, records: list[JsonRecord], converter: RowConverter) -> pa.Array:
    values = [record.values.get(column) for record in records]
    types = set(map(type, values))
    if str in types and column not in converter.declared and TEXT not in converter.findings[column].kinds:
        _learn_from_strings(column, records, converter)
    if bool in types:
        values = [json.dumps(value) if isinstance(value, bool) else value for value in values]
    return without_texts(pa.array(values, pa.string()), converter.spec.null_values)


def _learn_from_strings(column: str, records: list[JsonRecord], converter: RowConverter) -> None:
    """JSON has no dates, so a string may be one. It has numbers and booleans, so "12" is text."""
    spelling = converter.spelling(".")
    for record in records:
        value = record.values.get(column)
        if isinstance(value, str) and value not in converter.spec.null_values and not _ISO_DAY.match(value):
            kind = parse(value, spelling, None).kind
            if kind != MISSING and family_of(kind) != "time":
                converter.learn(column, TEXT, record.location.key)
                return

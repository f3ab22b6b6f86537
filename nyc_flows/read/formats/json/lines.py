"""JSON Lines. Numbers keep their digits until their column's type is known, and nested values are JSON text."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import pyarrow as pa

from nyc_flows.read.formats import text as chunks
from nyc_flows.read.formats.text import read_chunks
from nyc_flows.read.inference.converter import RawRows, RowConverter, RowError, RowLocation, TypedRows
from nyc_flows.read.inference.drift import refuse_many_columns
from nyc_flows.read.inference.kinds import MISSING, TEXT, family_of
from nyc_flows.read.inference.names import column_names
from nyc_flows.read.inference.text_column import without_texts
from nyc_flows.read.inference.values import parse
from nyc_flows.read.listing.source import FetchedObject

_ONE_A_LINE = "JSON Lines has one whole object on each line."

_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_STRUCTURED = frozenset({dict, list})


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise ValueError("a key appears twice")
    return found


# A number stays as it is written, and is bytes so that it differs from a string.
_DECODER = json.JSONDecoder(
    parse_int=str.encode, parse_float=str.encode, parse_constant=str.encode, object_pairs_hook=_object
)


class _Row(NamedTuple):
    place: RowLocation
    values: dict[str, Any]
    """By lower-case column name."""
    error: RowError | None


def read_jsonl(files: Iterable[FetchedObject], converter: RowConverter) -> Iterator[TypedRows]:
    rows: list[_Row] = []
    size = 0
    for row in chain.from_iterable(_rows(file, converter) for file in files):
        rows.append(row)
        size += len(row.place.raw)
        if size > chunks.CHUNK_BYTES:
            yield converter.convert(_cells(rows, converter))
            rows, size = [], 0
    yield converter.convert(_cells(rows, converter))


def _rows(file: FetchedObject, converter: RowConverter) -> Iterator[_Row]:
    names: dict[str, str] = {}

    @lru_cache(maxsize=1024)
    def columns(keys: tuple[str, ...]) -> list[str]:
        bound = column_names(keys, converter.spec, file.key)
        names.update({name.lower(): name for name in bound if name.lower() not in names})
        refuse_many_columns(len(names), file.key)
        converter.add(bound)
        return [name.lower() for name in bound]

    for chunk in read_chunks(file, converter.spec.encoding):
        for number, line in enumerate(chunk.lines(), chunk.line):
            if not line.isspace():
                place, found = RowLocation(file.key, number, line.rstrip("\r\n")), _decode(line)
                if isinstance(found, RowError):
                    yield _Row(place, {}, found)
                else:
                    yield _Row(place, dict(zip(columns(tuple(found)), found.values(), strict=True)), None)
    converter.note_header(list(names.values()), file.key)


def _cells(rows: list[_Row], converter: RowConverter) -> RawRows:
    present = set().union(*(row.values for row in rows))
    texts = {column: _texts(column, rows, converter) for column in converter.findings if column in present}
    errors = {position: row.error for position, row in enumerate(rows) if row.error}
    return RawRows(Counter(row.place.key for row in rows), texts, lambda position: rows[position].place, errors=errors)


def _decode(line: str) -> dict[str, Any] | RowError:
    try:
        found = _DECODER.decode(line)
        if not isinstance(found, dict):
            return RowError("the line is not a JSON object", _ONE_A_LINE)
        if "\\u" in line:
            # Half of a surrogate pair cannot be stored.
            _dump(found).encode()
        if _STRUCTURED.isdisjoint(map(type, found.values())):
            return found
        return {key: _dump(value) if type(value) in _STRUCTURED else value for key, value in found.items()}
    except RecursionError:
        return RowError("the JSON is nested too deeply")
    except ValueError as error:
        return RowError(f"the line is not valid JSON ({getattr(error, 'msg', error)})", _ONE_A_LINE)


def _dump(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_dump(key)}:{_dump(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_dump, value))}]"
    return value.decode() if isinstance(value, bytes) else json.dumps(value, ensure_ascii=False)


def _texts(column: str, rows: list[_Row], converter: RowConverter) -> pa.Array:
    values = [row.values.get(column) for row in rows]
    types = set(map(type, values))
    if str in types and column not in converter.declared and TEXT not in converter.findings[column].kinds:
        _learn_from_strings(column, rows, converter)
    if bool in types:
        values = [json.dumps(value) if isinstance(value, bool) else value for value in values]
    return without_texts(pa.array(values, pa.string()), converter.spec.null_values)


def _learn_from_strings(column: str, rows: list[_Row], converter: RowConverter) -> None:
    """JSON has no dates, so a string may be one. It has numbers and booleans, so "12" is text."""
    for row in rows:
        text = row.values.get(column)
        if isinstance(text, str) and text not in converter.spec.null_values and not _ISO_DAY.match(text):
            kind = parse(text, converter.spelling("."), None)[0][0]
            if kind != MISSING and family_of(kind) != "time":
                converter.learn(column, TEXT, row.place.key)
                return

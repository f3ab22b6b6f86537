"""JSON Lines. Numbers keep their digits until their column's type is known, and nested values are JSON text."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from nyc_flows.read.chunks import Chunk, read_chunks
from nyc_flows.read.drift import refuse_many_columns
from nyc_flows.read.kinds import MISSING, TEXT, family_of
from nyc_flows.read.names import bind
from nyc_flows.read.reading import Cells, Converted, Fault, Place, Reading
from nyc_flows.read.source import Fetched
from nyc_flows.read.values import parse

_ONE_A_LINE = "JSON Lines has one whole object on each line."


class _Number(str):
    __slots__ = ()


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise ValueError("a key appears twice")
    return found


_DECODER = json.JSONDecoder(parse_int=_Number, parse_float=_Number, parse_constant=_Number, object_pairs_hook=_object)


def read_jsonl(files: Iterable[Fetched], reading: Reading) -> Iterator[Converted]:
    for file in files:
        names: dict[str, str] = {}
        for chunk in read_chunks(file, reading.spec.encoding):
            yield reading.convert(_cells(chunk, reading, names))
        reading.meet(list(names.values()), file.key)


def _cells(chunk: Chunk, reading: Reading, names: dict[str, str]) -> Cells:
    """Adds the columns that it finds to `names`."""
    places: list[Place] = []
    faults: dict[int, Fault] = {}
    shapes: dict[tuple[str, ...], list[str]] = {}
    rows: list[dict[str, Any]] = []
    for number, line in enumerate(chunk.lines(), chunk.line):
        if line.isspace():
            continue
        found = _decode(line)
        if isinstance(found, Fault):
            faults[len(rows)], found = found, {}
        if (shape := tuple(found)) not in shapes:
            bound = bind(shape, reading.spec, f"{chunk.key} line {number}")
            shapes[shape] = [name.lower() for name in bound]
            names.update({name.lower(): name for name in bound} | names)
            refuse_many_columns(len(names), chunk.key)
            reading.add(bound)
        places.append(Place(chunk.key, number, line.rstrip("\r\n")))
        rows.append(dict(zip(shapes[shape], found.values(), strict=True)))
    texts = {column: _texts(column, [row.get(column) for row in rows], reading, chunk.key) for column in names}
    return Cells(len(rows), texts, places.__getitem__, faults=faults)


def _decode(line: str) -> dict[str, Any] | Fault:
    try:
        found = _DECODER.decode(line)
        if not isinstance(found, dict):
            return Fault("the line is not a JSON object", _ONE_A_LINE)
        if "\\u" in line:
            _dump(found).encode()
        return {key: _dump(value) if isinstance(value, dict | list) else value for key, value in found.items()}
    except RecursionError:
        return Fault("the JSON is nested too deeply")
    except ValueError as error:
        return Fault(f"the line is not valid JSON ({getattr(error, 'msg', error)})", _ONE_A_LINE)


def _dump(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_dump(key)}:{_dump(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_dump, value))}]"
    return value if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False)


def _texts(column: str, values: list[Any], reading: Reading, key: str) -> pa.Array:
    nulls = reading.spec.null_values
    if column not in reading.declared and TEXT not in reading.findings[column].kinds:
        # JSON has no dates, so a string may be one. It has numbers, so "12" is text.
        strings = dict.fromkeys(value for value in values if type(value) is str and value not in nulls)
        kinds = (parse(text, reading.spelling("."), None)[0][0] for text in strings)
        if any(kind != MISSING and family_of(kind) != "time" for kind in kinds):
            reading.learn(column, TEXT, key)
    texts = [json.dumps(value) if isinstance(value, bool) else None if value in nulls else value for value in values]
    return pa.array(texts, pa.string())

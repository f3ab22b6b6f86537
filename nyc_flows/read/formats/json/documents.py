"""JSON documents: arrays of objects, objects one after another, and arrays under a key."""

import re
from collections.abc import Generator, Iterator
from typing import Any

from nyc_flows.model.errors import FlowsError, suggest
from nyc_flows.read.formats.json.records import JsonRecord, RepeatedKeyError, as_record
from nyc_flows.read.formats.json.scanner import JsonScanner
from nyc_flows.read.formats.text import read_text
from nyc_flows.read.inference.rows import RowError, RowLocation
from nyc_flows.read.listing.objects import FetchedObject
from nyc_flows.spec.read import ReadSpec

_TOP_LEVEL = "."
# The keys under which APIs commonly put their rows.
_SURE_KEYS = {"data", "features", "records", "results", "rows"}
_USUAL_KEYS = {*_SURE_KEYS, "content", "entries", "items", "result", "value"}
_IDENTIFIER = re.compile(r"(?:^id|_id|I[dD])$")


def read_documents(file: FetchedObject, spec: ReadSpec) -> Iterator[JsonRecord]:
    """The records of each document in the object."""
    scanner = JsonScanner(file.key, read_text(file, spec.encoding))
    is_first = True
    while start := scanner.peek():
        if spec.records and spec.records != _TOP_LEVEL:
            other_keys = yield from _records_under(scanner, spec.records)
            if other_keys is not None:
                raise FlowsError(
                    f"{file.key} has no array under the key '{spec.records}', which records names."
                    f"{suggest(spec.records, other_keys)}"
                )
        elif start == "[":
            yield from _array(scanner)
        else:
            value, location = scanner.value()
            if is_first and spec.records is None and not scanner.peek():
                _refuse_wrapper(value, file.key)
            yield _record(value, location)
        is_first = False


def _array(scanner: JsonScanner) -> Iterator[JsonRecord]:
    for _ in scanner.items("[", "]"):
        yield _record(*scanner.value())


def _record(value: Any, location: RowLocation) -> JsonRecord:
    if isinstance(value, RepeatedKeyError):
        return JsonRecord(location, {}, RowError(str(value)))
    return as_record(value, location)


def _records_under(scanner: JsonScanner, path: str) -> Generator[JsonRecord, None, list[str] | None]:
    """Reads one value, and yields the records of the array at `path` in it. Without one, it returns the keys it saw."""
    if scanner.peek() != "{":
        return []
    is_found = False
    other_keys: list[str] = []
    for _ in scanner.items("{", "}"):
        if scanner.peek() != '"':
            raise scanner.syntax_error("Expecting a key in double quotes")
        key, _location = scanner.value()
        scanner.take(":")
        if key == path and scanner.peek() == "[":
            yield from _array(scanner)
            is_found = True
        elif path.startswith(f"{key}.") and scanner.peek() == "{":
            inner_keys = yield from _records_under(scanner, path.removeprefix(f"{key}."))
            is_found = is_found or inner_keys is None
            other_keys += (f"{key}.{inner}" for inner in inner_keys or ())
        else:
            scanner.value()
            if key != path and len(other_keys) < 100:
                other_keys.append(key)
    return None if is_found else other_keys


def _refuse_wrapper(value: Any, key: str) -> None:
    """A file's only object may be one row, or only the wrapping of its rows."""
    if path := _path_to_rows(value):
        raise FlowsError(
            f"{key} is one JSON object with an array under '{path}'. If that array holds the rows, set "
            f"records: {path}. If the object itself is the row, set records: {_TOP_LEVEL}"
        )


def _path_to_rows(value: Any) -> str | None:
    if not isinstance(value, dict):
        return None
    has_one_key = len(value) == 1
    # An object with an identifier, such as an order with its items, is a thing of its own.
    if any(_IDENTIFIER.search(key) for key in value):
        value = {key: item for key, item in value.items() if key.lower() in _SURE_KEYS and isinstance(item, list)}
    for key, item in value.items():
        is_usual = has_one_key or key.lower() in _USUAL_KEYS
        if isinstance(item, list) and (isinstance(item[0], dict | list) if item else is_usual):
            return key
        if is_usual and (inner := _path_to_rows(item)):
            return f"{key}.{inner}"
    return None

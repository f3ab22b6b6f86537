"""One JSON value as a row. Numbers keep their digits until their column's type is known, and nested values are text."""

import json
from typing import Any, NamedTuple

from nyc_flows.read.inference.rows import RowError, RowLocation

_NESTED = frozenset({dict, list})


class RepeatedKeyError(ValueError):
    """An object has the same key twice, so one of its values would be lost."""


class JsonRecord(NamedTuple):
    """What should be a row: the values of a JSON object by key, or the reason why there are none."""

    location: RowLocation
    values: dict[str, Any]
    error: RowError | None = None


def _refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise RepeatedKeyError("a key appears twice")
    return found


DECODER = json.JSONDecoder(
    parse_int=str.encode, parse_float=str.encode, parse_constant=str.encode, object_pairs_hook=_refuse_repeated_keys
)
"""Gives a number as it is written, and as bytes so that it differs from a string."""


def as_record(value: Any, location: RowLocation) -> JsonRecord:
    """The record for a value that DECODER gave."""
    if not isinstance(value, dict):
        return JsonRecord(location, {}, RowError("the value is not a JSON object", "Each row must be an object."))
    try:
        if "\\u" in location.raw:
            # Half of a surrogate pair cannot be stored.
            _dump(value).encode()
        if not _NESTED.isdisjoint(map(type, value.values())):
            value = {key: _dump(item) if type(item) in _NESTED else item for key, item in value.items()}
    except RecursionError:
        return JsonRecord(location, {}, RowError("the JSON is nested too deeply"))
    except UnicodeError:
        return JsonRecord(location, {}, RowError("a \\u escape is half of a surrogate pair"))
    return JsonRecord(location, value)


def _dump(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_dump(key)}:{_dump(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_dump, value))}]"
    return value.decode() if isinstance(value, bytes) else json.dumps(value, ensure_ascii=False)

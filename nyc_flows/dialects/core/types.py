"""DuckDB's type names, and the families that group them, such as all the integer types."""

import re

import duckdb

from nyc_flows.model.schema import Column, children, quote

NULL = '"NULL"'
ZONED = "TIMESTAMP WITH TIME ZONE"
MAX_DIGITS = 38

# DuckDB has one INTERVAL. These say what it holds, which decides what adding it to a date gives.
MONTHS, DAYS, MINUTES, SECONDS = "INTERVAL MONTH", "INTERVAL DAY", "INTERVAL MINUTE", "INTERVAL SECOND"

# DuckDB reads DATETIME as another name for TIMESTAMP, but BigQuery's two types must stay apart inside an array or a
# struct. So while DuckDB parses a nested type, a type that no table has takes DATETIME's place.
_DATETIME_STAND_IN = "TIMESTAMP_S"

INTEGER_DIGITS = {"TINYINT": 3, "SMALLINT": 5, "INTEGER": 10, "BIGINT": 20}
NUMBERS = frozenset({"integer", "decimal", "float"})
TIMES = frozenset({"date", "timestamp"})

_FAMILIES = {
    NULL: "null",
    "VARCHAR": "text",
    "BLOB": "binary",
    **dict.fromkeys(INTEGER_DIGITS, "integer"),
    **dict.fromkeys(["FLOAT", "DOUBLE"], "float"),
    **dict.fromkeys([ZONED, "DATETIME"], "timestamp"),
}


def family(type_: str) -> str:
    """The family of a type.

    It is null, boolean, integer, decimal, float, text, binary, date, timestamp, interval, list, map or struct.
    """
    if type_.endswith("]"):
        return "list"
    return _FAMILIES.get(type_) or re.split(r"[ (]", type_)[0].lower()


def decimal(precision: int, scale: int) -> str:
    """The name of the decimal type with this precision and scale, within what DuckDB allows."""
    return f"DECIMAL({min(max(precision, scale, 1), MAX_DIGITS)},{min(scale, MAX_DIGITS)})"


def digits(type_: str) -> tuple[int, int]:
    """The precision and scale of an integer or decimal type."""
    if type_ in INTEGER_DIGITS:
        return INTEGER_DIGITS[type_], 0
    precision, scale = re.findall(r"\d+", type_)
    return int(precision), int(scale)


def finest_interval(*types: str) -> str:
    """The one of these interval types that has the smallest unit."""
    return next(type_ for type_ in (SECONDS, MINUTES, DAYS, MONTHS) if type_ in types)


def parts(type_: str) -> list[Column]:
    """What a nested type holds: a list's item, a map's key and value, or a struct's fields."""
    return [Column(name, _name_of(child)) for name, child in children(_parse(type_))]


def nest(kind: str, members: list[Column]) -> str:
    """The list, map or struct type that holds these members. It is the inverse of `parts`."""
    if kind == "list":
        return f"{members[0].type}[]"
    if kind == "map":
        return f"MAP({members[0].type}, {members[1].type})"
    fields = ", ".join(f"{quote(name)} {type_}" for name, type_ in members)
    return _name_of(_parse(f"STRUCT({fields})"))


def _parse(type_: str) -> "duckdb.sqltypes.DuckDBPyType":
    return duckdb.sqltype(_swap_type(type_, "DATETIME", _DATETIME_STAND_IN))


def _name_of(type_: "duckdb.sqltypes.DuckDBPyType") -> str:
    return _swap_type(str(type_), _DATETIME_STAND_IN, "DATETIME")


def _swap_type(type_: str, old: str, new: str) -> str:
    """Replaces a type wherever it stands in a nested type. A field of that name is followed by a space, and stays."""
    return re.sub(rf'("[^"]*")|\b{old}\b(?! )', lambda match: match[1] or new, type_)

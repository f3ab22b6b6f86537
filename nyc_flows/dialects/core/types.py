"""DuckDB's type names, and the families that the dialects' rules speak of."""

import re

import duckdb

from nyc_flows.model.schema import Column, children, quote

NULL = '"NULL"'
ZONED = "TIMESTAMP WITH TIME ZONE"
MAX_DIGITS = 38

# DuckDB has one INTERVAL. These say what it holds, which decides what adding it to a date gives.
MONTHS, DAYS, MINUTES, SECONDS = "INTERVAL MONTH", "INTERVAL DAY", "INTERVAL MINUTE", "INTERVAL SECOND"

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
    """One of null, boolean, integer, decimal, float, text, binary, date, timestamp, interval, list, map, struct."""
    if type_.endswith("]"):
        return "list"
    return _FAMILIES.get(type_) or re.split(r"[ (]", type_)[0].lower()


def decimal(precision: int, scale: int) -> str:
    return f"DECIMAL({min(max(precision, scale, 1), MAX_DIGITS)},{min(scale, MAX_DIGITS)})"


def digits(type_: str) -> tuple[int, int]:
    """The precision and scale of an integer or decimal type."""
    if type_ in INTEGER_DIGITS:
        return INTEGER_DIGITS[type_], 0
    precision, scale = re.findall(r"\d+", type_)
    return int(precision), int(scale)


def finest_interval(*types: str) -> str:
    return next(type_ for type_ in (SECONDS, MINUTES, DAYS, MONTHS) if type_ in types)


def parts(type_: str) -> list[Column]:
    """A list's item, a map's key and value, or a struct's fields."""
    return [Column(name, str(child)) for name, child in children(duckdb.sqltype(type_))]


def nest(kind: str, members: list[Column]) -> str:
    """The inverse of `parts`, for the family `kind`."""
    if kind == "list":
        return f"{members[0].type}[]"
    if kind == "map":
        return f"MAP({members[0].type}, {members[1].type})"
    return str(duckdb.sqltype(f"STRUCT({', '.join(f'{quote(name)} {type_}' for name, type_ in members)})"))

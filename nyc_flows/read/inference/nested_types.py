"""Widens lists, maps and structs, part by part. Types are spelled as DuckDB prints them."""

from collections.abc import Callable, Collection
from typing import TYPE_CHECKING

from nyc_flows.model.schema import children, quote, stored_type

if TYPE_CHECKING:
    from duckdb.sqltypes import DuckDBPyType

UNKNOWN = '"NULL"'
"""The type of a part that never has a value, such as the items of lists that are all empty."""

WidenPlain = Callable[[set[str]], str | None]
"""Gives the type that holds all of some types that are not nested, or None."""


def is_nested(type_: str) -> bool:
    """Whether the type is a list, a map or a struct."""
    return type_.startswith(("STRUCT", "MAP")) or type_.endswith("]")


def found_type(type_: "DuckDBPyType", column: str) -> str:
    """The type in which a table would hold the column, except that an unknown part stays open."""
    if type_.id not in ("list", "array", "map", "struct"):
        return stored_type(type_, column)
    parts = {name: UNKNOWN if str(part) == UNKNOWN else found_type(part, column) for name, part in children(type_)}
    return _spell(type_.id, parts)


def widen_nested(types: Collection[str], widen_plain: WidenPlain) -> str | None:
    """The stored type that holds all of `types`, or None. It does not depend on their order."""
    import duckdb

    if len(types) == 1 and UNKNOWN not in (only := min(types)):
        return only
    return _widen([duckdb.sqltype(type_) for type_ in types], widen_plain)


def _widen(types: list["DuckDBPyType"], widen_plain: WidenPlain) -> str | None:
    known = [type_ for type_ in types if str(type_) != UNKNOWN]
    if not known:
        return stored_type(types[0], "")
    if not any(is_nested(str(type_)) for type_ in known):
        return widen_plain(set(map(str, known)))
    if len({type_.id for type_ in known}) > 1:
        return None
    # The struct with the most fields gives their order and letter case.
    known.sort(key=lambda type_: (-len(children(type_)), str(type_)))
    names: dict[str, str] = {}
    candidates: dict[str, list[DuckDBPyType]] = {}
    for type_ in known:
        for name, part in children(type_):
            candidates.setdefault(names.setdefault(name.lower(), name), []).append(part)
    parts = {name: widened for name, found in candidates.items() if (widened := _widen(found, widen_plain))}
    return _spell(known[0].id, parts) if len(parts) == len(candidates) else None


def _spell(shape: str, parts: dict[str, str]) -> str:
    import duckdb

    if shape == "struct":
        fields = ", ".join(f"{quote(name)} {type_}" for name, type_ in parts.items())
        return str(duckdb.sqltype(f"STRUCT({fields})"))
    inner = ", ".join(parts.values())
    return f"MAP({inner})" if shape == "map" else f"{inner}[]"

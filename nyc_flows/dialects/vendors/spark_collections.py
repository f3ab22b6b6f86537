"""Spark's functions of arrays, maps and structs."""

from functools import partial

from nyc_flows.dialects.core.semantics import Definitions, Semantics
from nyc_flows.dialects.core.types import MONTHS, family, nest, parts
from nyc_flows.dialects.core.value import Value, build, build_as, constant
from nyc_flows.dialects.rules.cast_value import cast_value
from nyc_flows.dialects.rules.nest_values import CONTAINS, empty_list, make_map, map_part, named_struct, with_item
from nyc_flows.dialects.rules.order_nested import sort_list
from nyc_flows.dialects.vendors.standard import fail_if
from nyc_flows.sql.errors import QueryError

_ONLY = "CASE WHEN $1 IS NOT NULL THEN {} END"
_IN_SECOND = "list_position($1, __item) IS NOT NULL"


def _sequence(start: Value, stop: Value, step: Value | None = None) -> Value:
    type_ = "BIGINT[]" if stop.type == "BIGINT" else f"{start.type}[]"
    if step is None:
        direction = "CASE WHEN $1 < $0 THEN -1 ELSE 1 END"
        step = build(f"to_days({direction})" if start.family == "date" else direction, "", start, stop)
    items = "generate_series($0, $1, $2)"
    if step.type == MONTHS:
        # Each item counts from the start, so that the 31st comes back after a short month.
        items = f"list_transform(range(len({items})), lambda __at: $0 + $2 * __at)"
        items = f"list_filter({items}, lambda __item: __item BETWEEN least($0, $1) AND greatest($0, $1))"
    return build_as(items, type_, start, stop, step)


def _firsts(items: str, test: str = "TRUE") -> str:
    """A template for the distinct items that pass the test, in the order in which they first appear."""
    return f"list_filter({items}, lambda __item, __at: list_position({items}, __item) = __at AND {test})"


def _exists(items: Value, test: Value) -> Value:
    return build(CONTAINS, "BOOLEAN", build("list_transform($0, $1)", "", items, test), constant(True))


def _for_all(items: Value, test: Value) -> Value:
    return build(f"NOT {CONTAINS}", "BOOLEAN", build("list_transform($0, $1)", "", items, test), constant(False))


def _join_items(dialect: Semantics, items: Value, separator: Value, for_null: Value | None = None) -> Value:
    texts = cast_value(dialect, items, "VARCHAR[]")
    if for_null:
        texts = build(_ONLY.format("list_transform($0, lambda __item: coalesce(__item, $1))"), "", texts, for_null)
    return build("coalesce(array_to_string($0, $1), left($1, 0 * len($0)))", "VARCHAR", texts, separator)


def _map_from(keys: Value, values: Value) -> Value:
    return build("map($0, $1)", f"MAP({keys.type[:-2]}, {values.type[:-2]})", keys, values)


def _map_from_entries(entries: Value) -> Value:
    (entry,) = parts(entries.type)
    if family(entry.type) != "struct" or len(parts(entry.type)) != 2:
        raise QueryError("map_from_entries() takes an array of structs of a key and a value.")
    return build("map_from_entries($0)", nest("map", parts(entry.type)), entries)


def _entries(map_: Value) -> Value:
    key, value = parts(map_.type)
    return build("map_entries($0)", f'STRUCT("key" {key.type}, "value" {value.type})[]', map_)


COLLECTIONS: Definitions = {
    "array()": empty_list,
    "array(same*) -> $0[]": "[$0*]",
    "map(dialect, any*)": make_map,
    "map_from_arrays(List, List)": _map_from,
    "map_from_entries(List)": _map_from_entries,
    "map_entries(Map)": _entries,
    "named_struct|struct(any*)": named_struct,
    "[](List, int) -> item": fail_if("$1 < 0 OR $1 >= len($0)", "list_extract($0, $1 + 1)"),
    "element_at(List, int) -> item": fail_if("$1 = 0 OR abs($1) > len($0)", "list_extract($0, $1)"),
    "try_element_at(List, int) -> item": "list_extract($0, $1)",
    "[]|element_at|try_element_at(Map, any) -> item": "map_extract_value($0, $1)",
    "get(List, int) -> item": "CASE WHEN $1 >= 0 THEN list_extract($0, $1 + 1) END",
    "size|cardinality|array_size(List) -> INTEGER": "len($0)",
    "size|cardinality(Map) -> INTEGER": "cardinality($0)",
    "map_keys(Map)": partial(map_part, 0, "map_keys($0)"),
    "map_values(Map)": partial(map_part, 1, "map_values($0)"),
    "map_contains_key(Map, any) -> BOOLEAN": "map_contains($0, $1)",
    "array_contains(dialect, List, any)": partial(with_item, CONTAINS, "BOOLEAN"),
    "array_position(dialect, List, any)": partial(
        with_item, _ONLY.format("coalesce(list_position($0, $1), 0 * len($0))"), "BIGINT"
    ),
    "array_append(dialect, List, any)": partial(with_item, "$0 || [$1]", None),
    "array_prepend(dialect, List, any)": partial(with_item, "[$1] || $0", None),
    "array_repeat(any, int) -> $0[]": "repeat([$0], $1)",
    "array_remove(dialect, List, any)": partial(
        with_item, _ONLY.format("list_filter($0, lambda __item: __item IS DISTINCT FROM $1)"), None
    ),
    "array_compact(List) -> $0": "list_filter($0, lambda __item: __item IS NOT NULL)",
    "array_distinct(List) -> $0": _firsts("$0"),
    "array_union(same, same) -> $0": _firsts("$0 || $1"),
    "array_intersect(same, same) -> $0": _ONLY.format(_firsts("$0", _IN_SECOND)),
    "array_except(same, same) -> $0": _ONLY.format(_firsts("$0", f"NOT {_IN_SECOND}")),
    "array_min(List) -> item": "list_min($0)",
    "array_max(List) -> item": "list_max($0)",
    "array_join(dialect, List, text)": _join_items,
    "array_join(dialect, List, text, text)": _join_items,
    "arrays_overlap(same, same) -> BOOLEAN": (
        "CASE WHEN list_has_any($0, $1) THEN TRUE WHEN len($0) * len($1) = 0 THEN FALSE"
        " WHEN list_count($0) = len($0) AND list_count($1) = len($1) THEN FALSE END"
    ),
    "sort_array(List, boolean=True)": lambda items, rising: sort_list(
        items, "ASC NULLS FIRST" if rising.as_integer("order") else "DESC NULLS LAST"
    ),
    "array_sort(List)": lambda items: sort_list(items, "ASC NULLS LAST"),
    "slice(List, int, int) -> $0": fail_if(
        "$1 = 0 OR $2 < 0", "list_slice(list_slice($0, $1, -1), 1, CASE WHEN -$1 > len($0) THEN 0 ELSE $2 END)"
    ),
    "flatten(List) -> item": "CASE WHEN list_count($0) = len($0) THEN flatten($0) END",
    "sequence(Date, Date)": _sequence,
    "sequence(Integer, Integer)": _sequence,
    "sequence(Integer, Integer, Integer)": _sequence,
    "sequence(time, time, Interval)": _sequence,
    "transform(List, lambda) -> $1[]": "list_transform($0, $1)",
    "filter(List, lambda) -> $0": "list_filter($0, $1)",
    "exists(List, lambda)": _exists,
    "forall(List, lambda)": _for_all,
}

"""Sorts structs and lists as the vendors do, with a null member first. DuckDB puts it last."""

from nyc_flows.dialects.core.types import parts
from nyc_flows.dialects.core.value import Value, build, constant


def is_nested(value: Value) -> bool:
    """Whether the value is a struct or a list."""
    return value.family in ("struct", "list")


def sortable(value: Value) -> Value:
    """A key that DuckDB sorts in the vendors' order of the value. A plain value is its own key."""
    if value.family == "list":
        item = _flagged(Value("__item", parts(value.type)[0].type))
        return build("list_transform($0, lambda __item: $1)", "", value, item)
    if value.family == "struct":
        fields = [build("struct_extract($0, $1)", type_, value, constant(name)) for name, type_ in parts(value.type)]
        return build("CASE WHEN $0 IS NOT NULL THEN row($1*) END", "", value, *map(_flagged, fields))
    return value


def sort_list(items: Value, direction: str) -> Value:
    """The list with its items sorted. `direction` is as in DESC NULLS LAST."""
    item = Value("__item", parts(items.type)[0].type)
    order, _, nulls = direction.partition(" ")
    way = f"'{order}', '{nulls}'"
    if not is_nested(item):
        return build(f"list_sort($0, {way})", items.type, items)
    keys = build("list_transform($0, lambda __item: $1)", "", items, sortable(item))
    return build(f"list_select($0, list_grade_up($1, {way}))", items.type, items, keys)


def _flagged(part: Value) -> Value:
    return build("row($0 IS NOT NULL, $1)", "", part, sortable(part))

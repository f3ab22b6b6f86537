"""Makes and reads structs, lists and maps."""

from nyc_flows.dialects.core.semantics import Semantics
from nyc_flows.dialects.core.types import NULL, nest, parts
from nyc_flows.dialects.core.value import Value, build, constant
from nyc_flows.dialects.rules.unify_types import common_type, convert, unify_types
from nyc_flows.model.errors import suggest
from nyc_flows.model.schema import Column
from nyc_flows.sql.errors import QueryError

CONTAINS = "CASE WHEN list_contains($0, $1) THEN TRUE WHEN list_count($0) = len($0) THEN list_contains($0, $1) END"
"""As IN: null if the item is not in the list, but a null is."""


def read_field(value: Value, name: str) -> Value:
    """Reads `value.name`: a struct's field, that field of each struct in a list, or a map's value for that key."""
    if value.family == "list":
        item = read_field(Value("__item", parts(value.type)[0].type), name)
        return build("list_transform($0, lambda __item: $1)", f"{item.type}[]", value, item)
    if value.family == "map":
        return build("map_extract_value($0, $1)", parts(value.type)[1].type, value, constant(name))
    fields = parts(value.type) if value.family == "struct" else []
    for field in fields:
        if field.name.lower() == name.lower():
            return build("struct_extract($0, $1)", field.type, value, constant(field.name))
    raise QueryError(f"{value.type} has no field '{name}'.{suggest(name, (field.name for field in fields))}")


def named_struct(*args: Value) -> Value:
    """A struct, from arguments that are a field's name and its value in turn."""
    names, values = _pairs(args)
    members = [Column(name.as_text("name of a field"), value.type) for name, value in zip(names, values, strict=True)]
    if len({member.name.lower() for member in members}) < len(members):
        raise QueryError("The fields of a struct must have different names.")
    fields = ", ".join(f"{name.sql}: {value.sql}" for name, value in zip(names, values, strict=True))
    return Value(f"{{{fields}}}", nest("struct", members))


def empty_list() -> Value:
    """A list with no items, whose item type is still open."""
    return Value("[]", f"{NULL}[]")


def make_map(dialect: Semantics, *args: Value) -> Value:
    """A map, from arguments that are a key and its value in turn."""
    keys, values = (unify_types(dialect, side) for side in _pairs(args))
    lists = (build("[$0*]", "", *side) for side in (keys, values))
    return build("map($0, $1)", f"MAP({keys[0].type}, {values[0].type})", *lists)


def map_part(index: int, template: str, value: Value) -> Value:
    """The list of a map's keys if `index` is 0, and of its values if it is 1. `template` computes it."""
    return build(template, f"{parts(value.type)[index].type}[]", value)


def with_item(template: str, result: str | None, dialect: Semantics, items: Value, item: Value) -> Value:
    """Fills in a template of a list and an item, which are first cast to a common item type.

    `result` is the type of the result. None means the type of that list.
    """
    type_ = common_type(dialect, [parts(items.type)[0].type, item.type])
    items = convert(dialect, items, f"{type_}[]")
    return build(template, result or items.type, items, convert(dialect, item, type_))


def _pairs(args: tuple[Value, ...]) -> tuple[tuple[Value, ...], tuple[Value, ...]]:
    if not args or len(args) % 2:
        raise QueryError("The arguments must come in pairs: a name or key, then its value.")
    return args[::2], args[1::2]

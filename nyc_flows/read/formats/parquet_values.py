"""SQL that gives a Parquet column's values the meaning which the file's metadata states."""

from typing import TYPE_CHECKING

import pyarrow as pa

from nyc_flows.model.schema import children, quote

if TYPE_CHECKING:
    from duckdb.sqltypes import DuckDBPyType

_AS_INTERVAL = {
    "s": "to_microseconds({} * 1000000)",
    "ms": "to_microseconds({} * 1000)",
    "us": "to_microseconds({})",
    "ns": "to_microseconds({} // 1000)",
}


def with_meaning(value: str, as_read: "DuckDBPyType", stated: pa.DataType) -> str:
    """The expression `value`, with each geometry as WKB and each duration as an interval, at any depth.

    DuckDB reads a duration as a bare count, whose unit only the Arrow type `stated` gives.
    """
    if as_read.id == "geometry":
        return f"ST_AsWKB({value})"
    if pa.types.is_duration(stated) and as_read.id == "bigint":
        return _AS_INTERVAL[stated.unit].format(value)
    if as_read.id not in ("list", "map", "struct"):
        return value
    if pa.types.is_map(stated):
        stated = stated.field(0).type
    parts = children(as_read)
    if len(parts) != stated.num_fields:
        return value
    # A lambda's parameter may hide that of an outer one, which is no longer needed there.
    if as_read.id == "list":
        inner = ["item"]
    else:
        inner = [f"({'item' if as_read.id == 'map' else value}).{quote(name)}" for name, _ in parts]
    converted = [with_meaning(inner[n], type_, stated.field(n).type) for n, (_, type_) in enumerate(parts)]
    if converted == inner:
        return value
    if as_read.id == "list":
        return f"list_transform({value}, lambda item: {converted[0]})"
    fields = ", ".join(f"{quote(name)} := {part}" for (name, _), part in zip(parts, converted, strict=True))
    if as_read.id == "map":
        return f"map_from_entries(list_transform(map_entries({value}), lambda item: struct_pack({fields})))"
    return f"CASE WHEN {value} IS NOT NULL THEN struct_pack({fields}) END"

"""Column statistics, merged from those that each file was written with. No row is read."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

from nyc_flows.model.manifest import ColumnStats, Content, DataFile
from nyc_flows.model.schema import Column


def is_number(column: Column) -> bool:
    return bool(re.fullmatch(r"(TINY|SMALL|BIG)INT|INTEGER|FLOAT|DOUBLE|DECIMAL\(\d+,\d+\)", column.type))


def column_statistics(content: Content) -> list[dict[str, str | int | None]]:
    files = content.files
    return [{"column": column.name, **_merge(column, files)} for column in content.columns]


def _merge(column: Column, files: Sequence[DataFile]) -> dict[str, str | int | None]:
    if re.match(r"STRUCT|MAP|.*\[\]$", column.type):
        return {"nulls": None, "min": None, "max": None}
    parts = [file.stats.get(column.name, ColumnStats(nulls=file.rows)) for file in files]
    counts = [part.nulls for part in parts if part.nulls is not None]
    # A file that holds values and no bounds, as one with a NaN may, leaves the table's bounds unknown.
    filled = [part for part, file in zip(parts, files, strict=True) if part.nulls != file.rows]
    return {
        "nulls": sum(counts) if len(counts) == len(parts) else None,
        "min": _bound(min, column, [part.min for part in filled]),
        "max": _bound(max, column, [part.max for part in filled]),
    }


def _bound(choose: Callable[..., Any], column: Column, bounds: list[str | None]) -> str | None:
    if not bounds or None in bounds:
        return None
    bound = choose(bounds, key=_as_number if is_number(column) else None)
    return {"0": "false", "1": "true"}.get(bound, bound) if column.type == "BOOLEAN" else bound


def _as_number(text: str) -> Decimal:
    number = Decimal(text)
    return Decimal("Infinity") if number.is_nan() else number

"""PySpark's `DataFrame.na`. A value applies only to the columns of its own kind, and takes their type."""

import operator
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any

from sqlframe.base import functions
from sqlframe.base.column import Column

from nyc_flows.transforms.dataframe.expressions import backtick, find_field

if TYPE_CHECKING:
    from nyc_flows.transforms.dataframe.frame import DataFrame

Subset = str | Sequence[str] | None


def fill(frame: "DataFrame", value: Any, subset: Subset = None) -> "DataFrame":
    if isinstance(value, Mapping):
        fills = [(*_typed(frame, name)[0], filler) for name, filler in value.items()]
    else:
        fills = [(name, type_, value) for name, type_ in _typed(frame, subset) if kind_of_type(type_) == _kind(value)]
    return frame.withColumns(
        {
            name: functions.coalesce(_known(frame, name, type_), functions.lit(filler).cast(type_))
            for name, type_, filler in fills
        }
    )


def drop(frame: "DataFrame", how: str = "any", thresh: int | None = None, subset: Subset = None) -> "DataFrame":
    present = [_known(frame, name, type_).isNotNull() for name, type_ in _typed(frame, subset)]
    if thresh is not None:
        return frame.filter(reduce(operator.add, (column.cast("int") for column in present)) >= thresh)
    return frame.filter(reduce({"any": operator.and_, "all": operator.or_}[how], present))


def replace(frame: "DataFrame", to_replace: Any, value: Any = None, subset: Subset = None) -> "DataFrame":
    if not isinstance(to_replace, Mapping):
        olds = to_replace if isinstance(to_replace, list | tuple) else [to_replace]
        to_replace = dict(zip(olds, value if isinstance(value, list | tuple) else [value] * len(olds), strict=True))
    changed: dict[str, Column] = {}
    for name, type_ in _typed(frame, subset):
        column = frame[backtick(name)]
        for old, new in to_replace.items():
            if _kind(old) == kind_of_type(type_):
                rest = changed.get(name, column)
                changed[name] = functions.when(column == old, functions.lit(new).cast(type_)).otherwise(rest)
    return frame.withColumns(changed)


def kind_of_type(type_: str) -> str:
    is_number = type_ in ("tinyint", "smallint", "int", "bigint", "float", "double") or type_.startswith("decimal")
    return "number" if is_number else type_


def _kind(value: Any) -> str:
    return "boolean" if isinstance(value, bool) else "string" if isinstance(value, str) else "number"


def _typed(frame: "DataFrame", subset: Subset) -> list[tuple[str, str]]:
    if subset is None:
        return frame.dtypes
    names = [find_field(frame._step.fields, name).name for name in ([subset] if isinstance(subset, str) else subset)]
    return [(name, dict(frame.dtypes)[name]) for name in names]


def _known(frame: "DataFrame", name: str, type_: str) -> Column:
    """The column, with NaN as null."""
    column = frame[backtick(name)]
    return functions.when(~functions.isnan(column), column) if type_ in ("float", "double") else column

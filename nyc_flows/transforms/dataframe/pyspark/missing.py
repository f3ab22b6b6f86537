"""The expressions behind PySpark's `DataFrame.na`. A value applies only to columns of its own kind.

Each function is given the columns to consider, as a mapping from their names to their Spark types.
"""

import operator
from collections.abc import Mapping
from functools import reduce
from typing import Any

from sqlframe.base import functions
from sqlframe.base.column import Column

from nyc_flows.transforms.dataframe.pyspark.expressions import backtick, to_column

_NUMBER_TYPES = ("tinyint", "smallint", "int", "bigint", "float", "double", "decimal")


def filled(name: str, type_: str, value: Any) -> Column:
    """The column with `value`, cast to the column's type, in the place of null and NaN."""
    return functions.coalesce(_nan_as_null(name, type_), functions.lit(value).cast(type_))


def has_enough_values(types: Mapping[str, str], how: str, threshold: int | None) -> Column:
    """The condition for the rows that `dropna` keeps."""
    present = [_nan_as_null(name, type_).isNotNull() for name, type_ in types.items()]
    if threshold is not None:
        return reduce(operator.add, (column.cast("int") for column in present)) >= threshold
    return reduce({"any": operator.and_, "all": operator.or_}[how], present)


def replaced(types: Mapping[str, str], replacements: Mapping[Any, Any]) -> dict[str, Column]:
    """The new expression of each column that a replacement applies to."""
    changed: dict[str, Column] = {}
    for name, type_ in types.items():
        column = to_column(backtick(name))
        for old, new in replacements.items():
            if applies_to(old, type_):
                otherwise = changed.get(name, column)
                changed[name] = functions.when(column == old, functions.lit(new).cast(type_)).otherwise(otherwise)
    return changed


def applies_to(value: Any, type_: str) -> bool:
    """Whether a Python value is of the same kind as a column's type: a boolean, a string or a number."""
    if isinstance(value, bool):
        return type_ == "boolean"
    return type_ == "string" if isinstance(value, str) else is_number(type_)


def is_number(type_: str) -> bool:
    """Whether a Spark type is numeric."""
    return type_.partition("(")[0] in _NUMBER_TYPES


def _nan_as_null(name: str, type_: str) -> Column:
    column = to_column(backtick(name))
    return functions.when(~functions.isnan(column), column) if type_ in ("float", "double") else column

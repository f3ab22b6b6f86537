"""PySpark's GroupedData."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partialmethod
from typing import TYPE_CHECKING, Any, NoReturn

from sqlframe.base import functions
from sqlframe.base.column import Column
from sqlglot import exp

from nyc_flows.transforms.dataframe.expressions import Field, backtick, named, needs_spark, to_column
from nyc_flows.transforms.dataframe.missing import kind_of_type

if TYPE_CHECKING:
    from nyc_flows.transforms.dataframe.frame import DataFrame


@dataclass(frozen=True)
class Grouped:
    frame: "DataFrame"
    keys: Sequence[Field]
    sets: str = ""
    """ROLLUP or CUBE."""
    pivoted: tuple[Column, Sequence[Any]] | None = None

    def agg(self, *exprs: Any) -> "DataFrame":
        if len(exprs) == 1 and isinstance(exprs[0], Mapping):
            exprs = tuple(_apply(function, name) for name, function in exprs[0].items())
        fields = self._spread(exprs) if self.pivoted else self.frame._fields(exprs)
        # A constant key is written as a position, which also keeps an integer from being read as one.
        keys = ", ".join(key.sql if key.history or self.sets else str(i) for i, key in enumerate(self.keys, 1))
        clause = f"GROUP BY {self.sets}({keys})" if self.sets else f"GROUP BY {keys}"
        return self.frame._then([*self.keys, *fields], clause if keys else "")

    def count(self) -> "DataFrame":
        return self.agg(named(functions.count("*"), "count"))

    def _each(self, function: str, *cols: str) -> "DataFrame":
        names = cols or [backtick(name) for name, type_ in self.frame.dtypes if kind_of_type(type_) == "number"]
        return self.agg(*(_apply(function, name) for name in names))

    sum = partialmethod(_each, "sum")
    min = partialmethod(_each, "min")
    max = partialmethod(_each, "max")
    avg = mean = partialmethod(_each, "avg")

    def pivot(self, pivot_col: str, values: Sequence[Any] | None = None) -> "Grouped":
        if values is None:
            raise needs_spark("pivot without a list of values needs the rows")
        return replace(self, pivoted=(to_column(pivot_col), values))

    def applyInPandas(self, *_args: object, **_options: object) -> NoReturn:
        raise needs_spark("applyInPandas runs Python on the rows")

    def _spread(self, exprs: Sequence[Any]) -> list[Field]:
        """Each aggregate for each value. It is null where a group has no row with that value."""
        assert self.pivoted
        column, values = self.pivoted
        fields = []
        for value in values:
            matches = column.eqNullSafe(functions.lit(value))
            present = self.frame._sql(functions.count(functions.when(matches, 1)) > 0)
            label = "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
            for aggregate, field in zip(exprs, self.frame._fields(exprs), strict=True):
                sql = f"CASE WHEN {present} THEN {self.frame._sql(_only_where(aggregate, matches))} END"
                fields.append(Field(label if len(exprs) == 1 else f"{label}_{field.name}", sql))
        return fields


def _apply(function: str, name: str) -> Column:
    return getattr(functions, "avg" if function == "mean" else function)(to_column(name))


def _only_where(aggregate: Column, condition: Column) -> Column:
    holder = exp.Paren(this=aggregate.column_expression.copy())
    calls = list(holder.find_all(exp.AggFunc))
    if not calls:
        raise needs_spark("pivot can take only built-in aggregates such as F.sum")
    for call in calls:
        call.replace(exp.Filter(this=call.copy(), expression=exp.Where(this=condition.column_expression.copy())))
    return Column(holder.this)

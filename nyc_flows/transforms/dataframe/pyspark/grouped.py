"""PySpark's GroupedData."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partialmethod
from typing import Any, NoReturn

from sqlframe.base import functions
from sqlframe.base.column import Column
from sqlglot import exp

from nyc_flows.dialects.core.types import NUMBERS, family
from nyc_flows.transforms.dataframe.errors import cannot_compile
from nyc_flows.transforms.dataframe.fields import FrameField
from nyc_flows.transforms.dataframe.frame import Frame
from nyc_flows.transforms.dataframe.pyspark.expressions import backtick, named, to_column


@dataclass(frozen=True)
class PySparkGroups:
    """The result of `groupBy`, `rollup` or `cube`, which waits for its aggregates."""

    frame: Frame
    keys: Sequence[FrameField]
    grouping: str = ""
    """ROLLUP, CUBE or empty."""
    pivot_column: Column | None = None
    pivot_values: Sequence[Any] = ()

    def agg(self, *exprs: Any) -> Frame:
        """The keys and these aggregates, which are columns or a mapping from names to functions' names."""
        if len(exprs) == 1 and isinstance(exprs[0], Mapping):
            exprs = tuple(_call(function, name) for name, function in exprs[0].items())
        column = self.pivot_column
        aggregates = self.frame._fields(exprs) if column is None else self._pivoted(column, exprs)
        return self.frame._aggregate(self.keys, aggregates, self.grouping)

    def count(self) -> Frame:
        """The keys and each group's number of rows."""
        return self.agg(named(functions.count("*"), "count"))

    def _for_each(self, function: str, *cols: str) -> Frame:
        """Applies an aggregate to these columns, or to every numeric one."""
        names = cols or [backtick(name) for name, type_ in self.frame._schema if family(type_) in NUMBERS]
        return self.agg(*(_call(function, name) for name in names))

    sum = partialmethod(_for_each, "sum")
    min = partialmethod(_for_each, "min")
    max = partialmethod(_for_each, "max")
    avg = mean = partialmethod(_for_each, "avg")

    def pivot(self, pivot_col: str, values: Sequence[Any] | None = None) -> "PySparkGroups":
        """Makes the aggregates give one column for each of these values of a column."""
        if values is None:
            raise cannot_compile("pivot without a list of values needs the rows")
        return replace(self, pivot_column=to_column(pivot_col), pivot_values=values)

    def applyInPandas(self, *_args: object, **_options: object) -> NoReturn:
        """Always an error, as only a running Spark can do it."""
        raise cannot_compile("applyInPandas runs Python on the rows")

    def _pivoted(self, column: Column, aggregates: Sequence[Any]) -> list[FrameField]:
        """Each aggregate for each value. It is null where a group has no row with that value."""
        fields = []
        for value in self.pivot_values:
            matches = column.eqNullSafe(functions.lit(value))
            has_rows = self.frame._sql(functions.count(functions.when(matches, 1)) > 0)
            for aggregate, field in zip(aggregates, self.frame._fields(aggregates), strict=True):
                sql = f"CASE WHEN {has_rows} THEN {self.frame._sql(_only_where(aggregate, matches))} END"
                name = _label(value) if len(aggregates) == 1 else f"{_label(value)}_{field.name}"
                fields.append(FrameField(name, sql))
        return fields


def _label(value: Any) -> str:
    if value is None:
        return "null"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _call(function: str, name: str) -> Column:
    return getattr(functions, "avg" if function == "mean" else function)(to_column(name))


def _only_where(aggregate: Column, condition: Column) -> Column:
    """The expression with a FILTER clause on each aggregate call in it."""
    holder = exp.Paren(this=aggregate.column_expression.copy())
    calls = list(holder.find_all(exp.AggFunc))
    if not calls:
        raise cannot_compile("pivot can take only built-in aggregates such as F.sum")
    for call in calls:
        call.replace(exp.Filter(this=call.copy(), expression=exp.Where(this=condition.column_expression.copy())))
    return Column(holder.this)

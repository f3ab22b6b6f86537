"""PySpark's DataFrame, as a builder of one query. The methods have PySpark's names and parameters.

sqlframe supplies the columns and functions. Its own DataFrame is not used: it puts random text in the SQL of a
self-join, and guesses which side of a join a repeated name means.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property, reduce
from types import SimpleNamespace
from typing import Any, Self

from sqlframe.base import functions
from sqlframe.base.column import Column
from sqlframe.base.types import StructField, StructType
from sqlframe.base.util import sqlglot_to_spark
from sqlglot import exp

from nyc_flows.model.errors import FlowsError
from nyc_flows.transforms.dataframe.errors import cannot_compile
from nyc_flows.transforms.dataframe.fields import FrameField, find_field
from nyc_flows.transforms.dataframe.frame import Frame, as_replacements, flatten
from nyc_flows.transforms.dataframe.pyspark import missing
from nyc_flows.transforms.dataframe.pyspark.expressions import (
    backtick,
    from_sql,
    render,
    select_fields,
    sort_key,
    to_column,
)
from nyc_flows.transforms.dataframe.pyspark.grouped import PySparkGroups
from nyc_flows.transforms.dataframe.steps import FrameSortKey

_Subset = str | Sequence[str] | None

_NEEDS_ROWS = re.compile(
    r"collect|count|first|head|take|tail|show|isEmpty|to(Pandas|_pandas|Arrow|LocalIterator|JSON)|rdd|foreach\w*"
    r"|mapIn\w+|approxQuantile|corr|cov|crosstab|describe|summary|stat|write\w*|sample\w*|randomSplit"
)
_ONLY_TUNES = re.compile(r"cache|persist|unpersist|repartition\w*|coalesce|hint|(localC|c)heckpoint")


class _IndexedStructType(StructType):
    """sqlframe's StructType, which unlike PySpark's cannot be indexed."""

    def __getitem__(self, key: str | int) -> StructField:
        return self.fields[key] if isinstance(key, int) else {field.name: field for field in self.fields}[key]


class PySparkFrame(Frame):
    """The DataFrame that PySpark code is given."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if _NEEDS_ROWS.fullmatch(name):
            raise cannot_compile(f"{name} needs the rows")
        if _ONLY_TUNES.fullmatch(name):
            return self._unchanged
        if self._has_column(name):
            return self[backtick(name)]
        raise self._no_attribute(name)

    def __getitem__(self, item: Any) -> Any:
        if isinstance(item, Column):
            return self.filter(item)
        if isinstance(item, list | tuple):
            return self.select(*item)
        return self.col(backtick(self.columns[item]) if isinstance(item, int) else item)

    def col(self, name: str) -> Column:
        """This frame's column, which a later join can tell from the other side's column of the same name."""
        column = to_column(name)
        found = self._select_fields(column)
        if column.expression.is_star:
            column.expression.meta["origins"] = [(field.name, field.history[0]) for field in found]
        elif found[0].history:
            column.expression.meta.update(origin=found[0].history[0], parts=[found[0].name])
        return column

    @property
    def sparkSession(self) -> Any:
        """The session that made this frame."""
        return self._session

    @property
    def columns(self) -> list[str]:
        """The columns' names."""
        return [field.name for field in self._step.visible]

    @cached_property
    def schema(self) -> StructType:
        """The columns with their Spark types."""
        return _IndexedStructType(
            [
                StructField(name, sqlglot_to_spark(exp.DataType.build(type_, dialect="duckdb")))
                for name, type_ in self._schema
            ]
        )

    @property
    def dtypes(self) -> list[tuple[str, str]]:
        """Each column's name, and the name of its Spark type."""
        return [(field.name, field.dataType.simpleString()) for field in self.schema.fields]

    def printSchema(self) -> None:
        """Prints the columns and their types."""
        print(*(f"{name}: {type_}" for name, type_ in self.dtypes), sep="\n")

    def withColumn(self, colName: str, col: Column) -> Self:
        """Adds a column, or replaces one in its place."""
        return self.withColumns({colName: col})

    def withColumns(self, colsMap: Mapping[str, Column]) -> Self:
        """Like `withColumn`, for several columns that do not use each other."""
        return self._assign([FrameField(name, self._sql(column)) for name, column in colsMap.items()], in_place=True)

    def withColumnRenamed(self, existing: Column | str, new: str) -> Self:
        """Renames a column, if there is one of that name."""
        name = existing if isinstance(existing, str) else self._fields([existing])[0].name
        return self.withColumnsRenamed({name: new})

    rename = withColumnRenamed

    def withColumnsRenamed(self, colsMap: Mapping[str, str]) -> Self:
        """Renames columns, one after another."""
        names = self.columns
        for old, new in colsMap.items():
            names = [new if name.lower() == old.lower() else name for name in names]
        return self.toDF(*names)

    def drop(self, *cols: Any) -> Self:
        """Leaves out columns. A name that no column has is ignored."""
        given = flatten(cols)
        return self._drop([c for c in given if isinstance(c, str)], [c for c in given if not isinstance(c, str)])

    def dropDuplicates(self, *cols: Any, subset: Sequence[str] = ()) -> Self:
        """Keeps one row for each value of these columns, or of all columns."""
        names = [name for name in flatten([*cols, subset]) if name is not None]
        return self._drop_duplicates([find_field(self._step.fields, name) for name in names])

    drop_duplicates = dropDuplicates

    def orderBy(self, *cols: Any, ascending: bool | Sequence[bool] = True) -> Self:
        """Sorts the rows."""
        keys = [to_column(key) for key in flatten(cols)]
        directions = ascending if isinstance(ascending, Sequence) else [ascending] * len(keys)
        return self._sort([key if ascends else key.desc() for key, ascends in zip(keys, directions, strict=True)])

    sort = sortWithinPartitions = orderBy

    def limit(self, num: int) -> Self:
        """Keeps the first rows."""
        return self._limit(num)

    def groupBy(self, *cols: Any) -> PySparkGroups:
        """Groups the rows by these columns."""
        return PySparkGroups(self, self._fields(cols))

    groupby = groupBy

    def rollup(self, *cols: Any) -> PySparkGroups:
        """Groups the rows by each leading part of these columns."""
        return PySparkGroups(self, self._fields(cols), "ROLLUP")

    def cube(self, *cols: Any) -> PySparkGroups:
        """Groups the rows by each subset of these columns."""
        return PySparkGroups(self, self._fields(cols), "CUBE")

    def agg(self, *exprs: Any) -> Frame:
        """Aggregates all the rows."""
        return self.groupBy().agg(*exprs)

    def join(self, other: Frame, on: Any = None, how: str = "inner") -> Self:
        """Joins on names that both frames have, or on conditions."""
        return self._join(other, [] if on is None else flatten([on]), how)

    def crossJoin(self, other: Frame) -> Self:
        """Pairs every row with every row of the other frame."""
        return self.join(other)

    union = Frame.unionAll

    def unionByName(self, other: Frame, allowMissingColumns: bool = False) -> Self:
        """The rows of both frames, with duplicates. The columns are paired by name."""
        return self._combine_by_name("UNION ALL", other, fill=allowMissingColumns)

    def intersectAll(self, other: Frame) -> Self:
        """The rows that both frames have, as often as both have them."""
        return self._combine("INTERSECT ALL", other)

    def exceptAll(self, other: Frame) -> Self:
        """Removes one row for each equal row of the other frame."""
        return self._combine("EXCEPT ALL", other)

    def unpivot(self, ids: Any, values: Any, variableColumnName: str, valueColumnName: str) -> Self:
        """Turns columns into rows, each of which has a column's name and its value."""
        keys = self._fields([ids])
        melted = [f for f in self._step.visible if f not in keys] if values is None else self._fields([values])
        if not melted:
            raise FlowsError("unpivot needs at least one column of values.")
        parts = []
        for field in melted:
            label = FrameField(variableColumnName, self._sql(functions.lit(field.name)))
            parts.append(self._derive([*keys, label, field.renamed(valueColumnName)]))
        return reduce(type(self).unionAll, parts)

    melt = unpivot

    @property
    def na(self) -> SimpleNamespace:
        """The methods for missing values under their other names."""
        return SimpleNamespace(fill=self.fillna, drop=self.dropna, replace=self.replace)

    def fillna(self, value: Any, subset: _Subset = None) -> Self:
        """Replaces null and NaN by a value, or by each column's own value in a mapping."""
        if isinstance(value, Mapping):
            types = self._types_of(list(value))
            fillers = dict(zip(types, value.values(), strict=True))
        else:
            types = self._types_of(subset)
            fillers = {name: value for name, type_ in types.items() if missing.applies_to(value, type_)}
        return self.withColumns({name: missing.filled(name, types[name], filler) for name, filler in fillers.items()})

    def dropna(self, how: str = "any", thresh: int | None = None, subset: _Subset = None) -> Self:
        """Leaves out the rows in which any or all values are missing, or fewer than `thresh` are present."""
        return self.filter(missing.has_enough_values(self._types_of(subset), how, thresh))

    def replace(self, to_replace: Any, value: Any = None, subset: _Subset = None) -> Self:
        """Replaces values, which are given as a mapping, as two lists or singly."""
        return self.withColumns(missing.replaced(self._types_of(subset), as_replacements(to_replace, value)))

    def _types_of(self, subset: _Subset) -> dict[str, str]:
        types = dict(self.dtypes)
        if subset is None:
            return types
        names = [find_field(self._step.fields, name).name for name in flatten([subset])]
        return {name: types[name] for name in names}

    def _select_fields(self, column: Column | str) -> list[FrameField]:
        return select_fields(column, self._step.fields)

    def _write(self, column: Column, fields: Sequence[FrameField]) -> str:
        if not isinstance(column, Column):
            raise FlowsError(f"A column is needed here, not {column!r}. Use F.lit for a value, or F.col for a name.")
        return render(column.expression, fields)

    def _parse(self, sql: str) -> Column:
        return from_sql(sql)

    def _sort_key(self, column: Column) -> FrameSortKey:
        return sort_key(column, self._step.fields)

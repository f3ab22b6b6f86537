"""PySpark's DataFrame, as a builder of one query.

sqlframe supplies the columns and functions. Its own DataFrame is not used: it puts random text in the SQL of a
self-join, and guesses which side of a join a repeated name means.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partialmethod
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from sqlframe.base import functions
from sqlframe.base.column import Column
from sqlframe.base.types import StructField, StructType
from sqlframe.base.util import sqlglot_to_spark
from sqlglot import exp

from nyc_flows.model.errors import FlowsError, suggest
from nyc_flows.transforms.dataframe import joins, missing
from nyc_flows.transforms.dataframe.expressions import (
    Field,
    backtick,
    find_field,
    needs_spark,
    render,
    select_fields,
    sort_key,
    to_column,
    verbatim,
)
from nyc_flows.transforms.dataframe.grouped import Grouped
from nyc_flows.transforms.dataframe.origins import Origin, SortKeys, widen, with_order
from nyc_flows.transforms.dataframe.steps import Step
from nyc_flows.transforms.user_code import calling_line

if TYPE_CHECKING:
    from nyc_flows.transforms.dataframe.session import Session

Name = Column | str

_NEEDS_ROWS = re.compile(
    r"collect|count|first|head|take|tail|show|isEmpty|to(Pandas|Arrow|LocalIterator|JSON)|rdd|foreach\w*|mapIn\w+"
    r"|approxQuantile|corr|cov|crosstab|describe|summary|stat|write\w*|sample\w*|randomSplit"
)
_ONLY_TUNES = re.compile(r"cache|cacheResult|persist|unpersist|repartition\w*|coalesce|hint|(localC|c)heckpoint")
_SYNONYMS = {
    "where": "filter",
    "sort": "orderBy",
    "groupby": "groupBy",
    "sortWithinPartitions": "orderBy",
    "melt": "unpivot",
    "minus": "subtract",
    "except_": "subtract",
    "rename": "withColumnRenamed",
    "toDf": "toDF",
    "createTempView": "createOrReplaceTempView",
}


def flat(items: Iterable[Any]) -> list[Any]:
    """PySpark takes several arguments or one list of them."""
    return [part for item in items for part in (item if isinstance(item, list | tuple | set) else [item])]


class _Schema(StructType):
    def __getitem__(self, key: str | int) -> StructField:
        return self.fields[key] if isinstance(key, int) else {field.name: field for field in self.fields}[key]


class DataFrame:
    def __init__(self, session: "Session", step: Step, origin: Origin | None = None) -> None:
        self.sparkSession = session
        self._step = step
        self._origin = origin

    def __getattr__(self, name: str) -> Any:
        """A column, or a method by its Snowpark name."""
        if name.startswith("__"):
            raise AttributeError(name)
        camel = re.sub(r"_([a-z])", lambda match: match[1].upper(), name)
        if _NEEDS_ROWS.fullmatch(name) or (name not in self.columns and _NEEDS_ROWS.fullmatch(camel)):
            raise needs_spark(f"{name} needs the rows")
        if _ONLY_TUNES.fullmatch(camel):
            return lambda *_args, **_options: self
        if name not in self.columns and hasattr(DataFrame, method := _SYNONYMS.get(camel, camel)):
            self.sparkSession.spoke_snowpark |= camel != name and name != "drop_duplicates"
            return getattr(self, method)
        if name.lower() in map(str.lower, self.columns):
            return self[backtick(name)]
        hint = suggest(name, [*self.columns, *dir(DataFrame)])
        raise AttributeError(f"The DataFrame has no column or method '{name}'.{hint}")

    def __getitem__(self, item: Any) -> Any:
        if isinstance(item, Column):
            return self.filter(item)
        if isinstance(item, list | tuple):
            return self.select(*item)
        column = to_column(backtick(self.columns[item]) if isinstance(item, int) else item)
        found = select_fields(column, self._step.fields)
        if column.expression.is_star:
            column.expression.meta["origins"] = [(field.name, field.history[0]) for field in found]
        elif found[0].history:
            column.expression.meta.update(origin=found[0].history[0], parts=[found[0].name])
        return column

    @property
    def columns(self) -> list[str]:
        return [field.name for field in self._step.visible]

    @cached_property
    def dtypes(self) -> list[tuple[str, str]]:
        return [(field.name, field.dataType.simpleString()) for field in self.schema.fields]

    @cached_property
    def schema(self) -> StructType:
        columns = self.sparkSession.steps.translate(self.select("*")._step).columns
        types = [sqlglot_to_spark(exp.DataType.build(column.type, dialect="duckdb")) for column in columns]
        return _Schema([StructField(name, type_) for name, type_ in zip(self.columns, types, strict=True)])

    @property
    def na(self) -> SimpleNamespace:
        return SimpleNamespace(fill=self.fillna, drop=self.dropna, replace=self.replace)

    def printSchema(self) -> None:
        print(*(f"{name}: {type_}" for name, type_ in self.dtypes), sep="\n")

    def col(self, name: str) -> Column:
        return self[name]

    def select(self, *cols: Any) -> "DataFrame":
        return self._then(self._fields(cols))

    def selectExpr(self, *expressions: Any) -> "DataFrame":
        return self.select(*map(verbatim, flat(expressions)))

    def withColumn(self, colName: str, col: Column) -> "DataFrame":
        return self.withColumns({colName: col})

    def withColumns(self, colsMap: Mapping[str, Column] | Sequence[str], values: Sequence[Column] = ()) -> "DataFrame":
        pairs = colsMap.items() if isinstance(colsMap, Mapping) else zip(colsMap, values, strict=True)
        made = {name.lower(): Field(name, self._sql(column)) for name, column in pairs}
        kept = [made.get(field.name.lower(), field) for field in self._step.visible]
        return self._then([*kept, *(field for field in made.values() if field not in kept)])

    def withColumnRenamed(self, existing: Name, new: str) -> "DataFrame":
        return self.withColumnsRenamed(
            {existing if isinstance(existing, str) else self._fields([existing])[0].name: new}
        )

    def withColumnsRenamed(self, colsMap: Mapping[str, str]) -> "DataFrame":
        names = self.columns
        for old, new in colsMap.items():
            names = [new if name.lower() == old.lower() else name for name in names]
        return self.toDF(*names)

    def toDF(self, *cols: Any) -> "DataFrame":
        return self._then([field.as_(name) for field, name in zip(self._step.visible, flat(cols), strict=True)])

    def drop(self, *cols: Any) -> "DataFrame":
        names = {name.lower() for name in flat(cols) if isinstance(name, str)}
        dropped = {field.sql for field in self._fields([c for c in flat(cols) if not isinstance(c, str)])}
        return self._then([f for f in self._step.visible if f.name.lower() not in names and f.sql not in dropped])

    def alias(self, alias: str) -> "DataFrame":
        return self._then([replace(field, qualifier=alias) for field in self._step.visible])

    def filter(self, condition: Name) -> "DataFrame":
        column = verbatim(condition) if isinstance(condition, str) else condition
        return self._seeing_dropped(lambda frame: frame._then(frame._step.fields, f"WHERE {frame._sql(column)}"))

    def distinct(self) -> "DataFrame":
        return self._then(self._step.visible, distinct=True)

    def dropDuplicates(self, *cols: Any, subset: Sequence[str] = ()) -> "DataFrame":
        """Keeps the first row of each group if the frame is sorted, and else the least, as every build must agree."""
        names = [name for name in flat([*cols, subset]) if name is not None]
        if not names:
            return self.distinct()
        source, sorted_by = with_order(self)
        keys = ", ".join(find_field(self._step.fields, name).sql for name in names)
        order = ", ".join([*sorted_by, *(field.sql for field in self._step.visible)])
        rank = Field("_rank", f"row_number() OVER (PARTITION BY {keys} ORDER BY {order})")
        ranked = source._then([*self._step.visible, rank])
        *fields, rank = ranked._step.fields
        return ranked._then(fields, f"WHERE {rank.sql} = 1")

    def orderBy(self, *cols: Any, ascending: bool | Sequence[bool] = True) -> "DataFrame":
        keys = [to_column(key) for key in flat(cols)]
        rising = ascending if isinstance(ascending, Sequence) else [ascending] * len(keys)
        keys = [key if up else key.desc() for key, up in zip(keys, rising, strict=True)]
        return self._seeing_dropped(lambda frame: frame._sorted(keys))

    def limit(self, num: int) -> "DataFrame":
        return self._then(self._step.fields, f"LIMIT {int(num)}")

    def groupBy(self, *cols: Any) -> Grouped:
        return Grouped(self, self._fields(cols))

    def rollup(self, *cols: Any) -> Grouped:
        return Grouped(self, self._fields(cols), "ROLLUP")

    def cube(self, *cols: Any) -> Grouped:
        return Grouped(self, self._fields(cols), "CUBE")

    def agg(self, *exprs: Any) -> "DataFrame":
        return self.groupBy().agg(*exprs)

    def join(self, other: "DataFrame", on: Any = None, how: str = "inner", *, join_type: str = "") -> "DataFrame":
        return self._with(joins.join, other._step, [] if on is None else flat([on]), join_type or how)

    def crossJoin(self, other: "DataFrame") -> "DataFrame":
        return self.join(other)

    def _combine(self, operator: str, other: "DataFrame") -> "DataFrame":
        return self._with(joins.combine, operator, other._step)

    def union(self, other: "DataFrame") -> "DataFrame":
        self.sparkSession.union_at = calling_line()
        return self.unionAll(other)

    unionAll = partialmethod(_combine, "UNION ALL")
    intersect = partialmethod(_combine, "INTERSECT")
    intersectAll = partialmethod(_combine, "INTERSECT ALL")
    subtract = partialmethod(_combine, "EXCEPT")
    exceptAll = partialmethod(_combine, "EXCEPT ALL")

    def unionByName(self, other: "DataFrame", allowMissingColumns: bool = False) -> "DataFrame":
        self.sparkSession.union_at = calling_line()
        return self.unionAllByName(other, allowMissingColumns)

    def unionAllByName(self, other: "DataFrame", allowMissingColumns: bool = False) -> "DataFrame":
        return self._with(joins.union_by_name, other._step, fill=allowMissingColumns)

    def unpivot(self, ids: Any, values: Any, variableColumnName: str, valueColumnName: str) -> "DataFrame":
        keys = self._fields([ids])
        melted = [f for f in self._step.visible if f not in keys] if values is None else self._fields([values])
        if not melted:
            raise FlowsError("unpivot needs at least one column of values.")
        result, *others = (
            self._then([*keys, Field(variableColumnName, self._sql(functions.lit(f.name))), f.as_(valueColumnName)])
            for f in melted
        )
        for other in others:
            result = result.unionAll(other)
        return result

    def transform(self, func: Callable[..., "DataFrame"], *args: Any, **kwargs: Any) -> "DataFrame":
        return func(self, *args, **kwargs)

    def createOrReplaceTempView(self, name: str) -> None:
        self.sparkSession.views[name.lower()] = self

    fillna = missing.fill
    dropna = missing.drop
    replace = missing.replace

    def _fields(self, cols: Iterable[Any]) -> list[Field]:
        found = (field for column in flat(cols) for field in select_fields(column, self._step.fields))
        return [replace(field, hidden=False) for field in found]

    def _sql(self, column: Column) -> str:
        if not isinstance(column, Column):
            raise FlowsError(f"A column is needed here, not {column!r}. Use F.lit for a value, or F.col for a name.")
        return render(column.expression, self._step.fields)

    def _sorted(self, keys: Sequence[Column]) -> "DataFrame":
        order = [sort_key(key, self._step.fields) for key in keys]
        return self._then(self._step.fields, f"ORDER BY {', '.join(map(' '.join, order))}", sorted_by=order)

    def _seeing_dropped(self, step: Callable[["DataFrame"], "DataFrame"]) -> "DataFrame":
        """A filter or a sort may name a column that an earlier select left out."""
        try:
            return step(self)
        except FlowsError:
            wide = step(widen(self))
            return wide._then(wide._step.fields[: len(self._step.fields)])

    def _then(
        self, fields: Sequence[Field], clause: str = "", *, distinct: bool = False, sorted_by: SortKeys = ()
    ) -> "DataFrame":
        rest = f"FROM {self._step.name} {clause}".strip()
        step = self.sparkSession.steps.select(fields, rest, self._step, distinct=distinct)
        keeps_rows = not distinct and not clause.startswith("GROUP BY")
        return DataFrame(self.sparkSession, step, Origin(self, fields, clause, sorted_by) if keeps_rows else None)

    def _with(self, build: Callable[..., Step], *args: Any, **options: Any) -> "DataFrame":
        return DataFrame(self.sparkSession, build(self.sparkSession.steps, self._step, *args, **options))

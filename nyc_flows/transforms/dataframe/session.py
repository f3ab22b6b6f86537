"""The `session` that DataFrame code is given."""

from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import sqlglot
from sqlframe.base import functions
from sqlframe.base.util import get_column_mapping_from_schema_input
from sqlframe.standalone import StandaloneSession
from sqlglot import exp

from nyc_flows.model.errors import FlowsError, Location, suggest
from nyc_flows.transforms.dataframe.expressions import Field, backtick, needs_spark, render
from nyc_flows.transforms.dataframe.frame import DataFrame
from nyc_flows.transforms.dataframe.spellings import add_spellings
from nyc_flows.transforms.dataframe.steps import Steps

# sqlframe's functions ask one session, which the whole process shares, for their dialect.
StandaloneSession()
add_spellings()


class Session:
    def __init__(self, steps: Steps) -> None:
        self.steps = steps
        self.spoke_snowpark = False
        self.union_at: Location | None = None
        self.views: dict[str, DataFrame] = {}
        for name, schema in steps.inputs.items():
            self.views[name] = self._frame([column.name for column in schema], f"{{{{{name}}}}}")

    def table(self, tableName: str) -> DataFrame:
        """An input or a temporary view."""
        if tableName.lower() not in self.views:
            raise FlowsError(f"'{tableName}' is not among this transform's inputs.{suggest(tableName, self.views)}")
        return self.views[tableName.lower()]

    def sql(self, sqlQuery: str) -> DataFrame:
        text = sqlQuery.strip().rstrip(";")
        tree = sqlglot.parse_one(text, read="spark")
        own = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
        tables = [t for t in tree.find_all(exp.Table) if isinstance(t.this, exp.Identifier)]
        used = {t.name.lower(): self.table(t.name).select("*") for t in tables if t.name.lower() not in own}
        parents = [frame._step for frame in used.values()]
        for table in sorted((t for t in tables if t.name.lower() in used), key=lambda t: -t.this.meta["start"]):
            source = used[table.name.lower()]._step.name + ("" if table.alias else f" AS {backtick(table.name)}")
            text = text[: table.this.meta["start"]] + source + text[table.this.meta["end"] + 1 :]
        source = f"({text}\n) AS _sql"
        columns = self.steps.translate(self.steps.select([Field("*", "*")], f"FROM {source}", *parents)).columns
        return self._frame([column.name for column in columns], source, *parents)

    def createDataFrame(self, data: Sequence[Any], schema: Any = None) -> DataFrame:
        """A small table written in the code, such as a look-up."""
        rows = [row.asDict() if hasattr(row, "asDict") else row for row in data]
        if not rows:
            if not schema or isinstance(schema, list | tuple):
                raise FlowsError("createDataFrame has no rows to take the types from. Give it a schema.")
            return self.createDataFrame([{}], schema).limit(0)
        if schema is None:
            schema = list(rows[0]) if isinstance(rows[0], Mapping) else [f"_{i + 1}" for i in range(len(rows[0]))]
        types = get_column_mapping_from_schema_input(schema, dialect="spark")
        rows = [[row.get(name) for name in types] if isinstance(row, Mapping) else row for row in rows]
        listed = ", ".join(f"({', '.join(map(_value, row, types.values()))})" for row in rows)
        return self._frame(list(types), f"(VALUES {listed}) AS _rows({', '.join(map(backtick, types))})")

    create_dataframe = createDataFrame

    def range(self, start: int, end: int | None = None, step: int = 1) -> DataFrame:
        bounds = (0, start, step) if end is None else (start, end, step)
        return self._frame(["id"], f"range({', '.join(str(int(bound)) for bound in bounds)})")

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise needs_spark(f"session.{name} needs a running Spark")

    def _frame(self, names: Sequence[str], source: str, *parents: Any) -> DataFrame:
        fields = [Field(name, backtick(name)) for name in names]
        return DataFrame(self, self.steps.select(fields, f"FROM {source}", *parents))


def _value(value: Any, type_: exp.DataType | None) -> str:
    column = functions.lit(value)
    type_ = type_ or (exp.DataType.build("bigint") if type(value) is int else None)
    return render((column.cast(type_) if type_ else column).expression, ())

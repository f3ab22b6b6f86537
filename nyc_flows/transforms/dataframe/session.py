"""What PySpark's and Snowpark's sessions have in common. A session is the first argument of DataFrame code."""

from collections.abc import Sequence
from typing import ClassVar, NoReturn

import sqlglot
from sqlglot import exp

from nyc_flows.model.errors import FlowsError, suggest
from nyc_flows.transforms.dataframe.errors import cannot_compile
from nyc_flows.transforms.dataframe.frame import Frame
from nyc_flows.transforms.dataframe.steps import FrameStep, FrameSteps


class FrameSession:
    """Makes frames from a transform's inputs, from SQL over them, and from rows that are written in the code."""

    _frame_class: ClassVar[type[Frame]]

    def __init__(self, steps: FrameSteps) -> None:
        self._steps = steps
        for name, schema in steps.inputs.items():
            steps.views[name] = steps.select_named([column.name for column in schema], f"{{{{{name}}}}}")

    def table(self, tableName: str) -> Frame:
        """An input or a temporary view."""
        views = self._steps.views
        if tableName.lower() not in views:
            raise FlowsError(f"'{tableName}' is not among this transform's inputs.{suggest(tableName, views)}")
        return self._frame(views[tableName.lower()])

    def sql(self, sqlQuery: str) -> Frame:
        """The result of a query, which names inputs and temporary views as plain tables."""
        text = sqlQuery.strip().rstrip(";")
        tree = sqlglot.parse_one(text, read=self._steps.dialect)
        ctes = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
        named = [table for table in tree.find_all(exp.Table) if isinstance(table.this, exp.Identifier)]
        tables = [table for table in named if table.name.lower() not in ctes]
        sources = {table.name.lower(): self.table(table.name).select("*")._step for table in tables}
        # From the end, so that the positions of the earlier names stay right.
        for table in sorted(tables, key=lambda table: table.this.meta["start"], reverse=True):
            source = sources[table.name.lower()].name
            if not table.alias:
                source += f" AS {self._steps.quote(table.name)}"
            text = text[: table.this.meta["start"]] + source + text[table.this.meta["end"] + 1 :]
        return self._frame(self._steps.select_all(f"({text}\n) AS _sql", *sources.values()))

    def range(self, start: int, end: int | None = None, step: int = 1) -> Frame:
        """A column `id` that counts as Python's range does."""
        bounds = (0, start, step) if end is None else (start, end, step)
        call = f"range({', '.join(str(int(bound)) for bound in bounds)})"
        return self._frame(self._steps.select_named(["id"], call))

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise cannot_compile(f"session.{name} needs a running server", self._steps.dialect)

    def _frame_of_rows(self, names: Sequence[str], rows: Sequence[Sequence[str]]) -> Frame:
        """A frame of rows whose cells are given as SQL."""
        listed = ", ".join(f"({', '.join(row)})" for row in rows)
        table = f"(VALUES {listed}) AS _rows({', '.join(map(self._steps.quote, names))})"
        return self._frame(self._steps.select_named(names, table))

    def _frame(self, step: FrameStep) -> Frame:
        return self._frame_class(self, self._steps, step)

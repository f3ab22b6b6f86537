"""The `session` that PySpark code is given."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlframe.base import functions
from sqlframe.base.util import get_column_mapping_from_schema_input
from sqlglot import exp

from nyc_flows.model.errors import FlowsError
from nyc_flows.transforms.dataframe.frame import Frame
from nyc_flows.transforms.dataframe.pyspark.expressions import render
from nyc_flows.transforms.dataframe.pyspark.frame import PySparkFrame
from nyc_flows.transforms.dataframe.session import FrameSession


class PySparkSession(FrameSession):
    """Stands for a SparkSession while the code is compiled."""

    _frame_class = PySparkFrame

    def createDataFrame(self, data: Sequence[Any], schema: Any = None) -> Frame:
        """A small table that is written in the code, such as a look-up."""
        rows = [row.asDict() if hasattr(row, "asDict") else row for row in data]
        if not rows:
            if not schema or isinstance(schema, list | tuple):
                raise FlowsError("createDataFrame has no rows to take the types from. Give it a schema.")
            return self.createDataFrame([{}], schema)._limit(0)
        if schema is None:
            schema = list(rows[0]) if isinstance(rows[0], Mapping) else [f"_{i + 1}" for i in range(len(rows[0]))]
        types = get_column_mapping_from_schema_input(schema, dialect="spark")
        rows = [[row.get(name) for name in types] if isinstance(row, Mapping) else row for row in rows]
        return self._frame_of_rows(list(types), [list(map(_cell, row, types.values())) for row in rows])


def _cell(value: Any, type_: exp.DataType | None) -> str:
    """A value as SQL. With no declared type, a Python integer is a BIGINT, as in PySpark."""
    if type_ is None and type(value) is int:
        type_ = exp.DataType.build("bigint")
    column = functions.lit(value)
    return render((column.cast(type_) if type_ else column).expression, ())

"""Snowpark's session, and all the names that Snowpark code can import."""

from collections.abc import Mapping, Sequence
from typing import Any

from nyc_flows.model.errors import FlowsError
from nyc_flows.transforms.dataframe.frame import Frame
from nyc_flows.transforms.dataframe.session import FrameSession
from nyc_flows.transforms.dataframe.snowpark import types
from nyc_flows.transforms.dataframe.snowpark.column import SnowparkColumn, SnowparkWindow
from nyc_flows.transforms.dataframe.snowpark.frame import SnowparkFrame
from nyc_flows.transforms.dataframe.snowpark.functions import FUNCTIONS
from nyc_flows.transforms.dataframe.snowpark.syntax import literal_sql, unquoted


class SnowparkSession(FrameSession):
    """Stands for Snowpark's Session while the code is compiled."""

    _frame_class = SnowparkFrame

    def create_dataframe(self, data: Sequence[Any], schema: types.StructType | Sequence[str] | None = None) -> Frame:
        """A small table that is written in the code. A row is a sequence, a mapping or a single value."""
        if not data:
            if not isinstance(schema, types.StructType):
                raise FlowsError("create_dataframe has no rows to take the types from. Give it a StructType.")
            return self.create_dataframe([[None] * len(schema.fields)], schema)._limit(0)
        if isinstance(data[0], Mapping):
            names = list(data[0])
            rows = [[row[name] for name in names] for row in data]
        else:
            rows = [list(row) if isinstance(row, list | tuple) else [row] for row in data]
            names = [f"_{position}" for position in range(1, len(rows[0]) + 1)]
        cells = [[literal_sql(value) for value in row] for row in rows]
        if isinstance(schema, types.StructType):
            cells = [[f"CAST({sql} AS {f.datatype.sql})" for sql, f in zip(row, schema, strict=True)] for row in cells]
            schema = schema.names
        return self._frame_of_rows([unquoted(name) for name in schema or names], cells)

    createDataFrame = create_dataframe


NAMES: dict[str, Any] = {
    **FUNCTIONS,
    **{name: value for name, value in vars(types).items() if name.endswith("Type") or name == "StructField"},
    "Column": SnowparkColumn,
    "DataFrame": SnowparkFrame,
    "Session": SnowparkSession,
    "Window": SnowparkWindow(),
}

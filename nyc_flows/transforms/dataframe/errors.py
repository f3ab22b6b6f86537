"""The errors for Python that cannot be part of a query."""

from nyc_flows.model.errors import FlowsError
from nyc_flows.spec.base import Dialect


def cannot_compile(reason: str, dialect: Dialect = "spark") -> FlowsError:
    """The error for a call that needs rows. PySpark code, which writes the spark dialect, can turn to Spark itself."""
    on_spark = ", or engine: {type: spark}" if dialect == "spark" else ""
    return FlowsError(
        f"{reason}, and DataFrame code is compiled to a query before any row is read. "
        f"Use a join or built-in functions, a pandas transform{on_spark}."
    )


def column_has_no_truth() -> FlowsError:
    """The error for a column in Python's `and`, `or`, `not` or `if`."""
    return FlowsError("A column is neither true nor false. Write & for and, | for or, ~ for not and F.when for if.")

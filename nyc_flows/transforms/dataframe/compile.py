"""Runs `transform(session, inputs)` on frames that hold no rows, to get its query."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from nyc_flows.model.errors import FlowsError, Location
from nyc_flows.model.schema import Schema
from nyc_flows.spec.components import Transform
from nyc_flows.sql.query import Query
from nyc_flows.transforms.dataframe.detect import IMPORTS_SNOWPARK, why_snowpark
from nyc_flows.transforms.dataframe.fields import find_field
from nyc_flows.transforms.dataframe.frame import Frame
from nyc_flows.transforms.dataframe.namespace import COMPILED_PYSPARK, SNOWPARK, give_names, look_up, names_from
from nyc_flows.transforms.dataframe.steps import FrameStep, FrameSteps
from nyc_flows.transforms.user_code import user_function


def compile_dataframe(transform: Transform, inputs: Mapping[str, Schema]) -> Query:
    """The DuckDB query that PySpark or Snowpark code describes."""
    with _saying_why_snowpark(transform):
        steps, last = trace(transform, inputs)
        return steps.translate(last)


def trace(transform: Transform, inputs: Mapping[str, Schema]) -> tuple[FrameSteps, FrameStep]:
    """Runs the code, and gives the steps that it takes and the one that it returns."""
    assert transform.file
    is_snowpark = why_snowpark(transform) is not None
    steps = FrameSteps(inputs, "snowflake" if is_snowpark else "spark", Location(transform.file))
    with names_from(SNOWPARK if is_snowpark else COMPILED_PYSPARK):
        session = look_up("Session")(steps)
        frames = [session.table(name) for name in transform.spec.inputs]
        with user_function(transform, give_names) as function:
            result = function(session, frames)
            if not isinstance(result, Frame):
                raise FlowsError(f"transform must return a DataFrame, not {type(result).__name__}.")
    last = result._step
    _require_distinct_names(last)
    has_hidden_fields = len(last.visible) < len(last.fields)
    return steps, steps.derive(last, last.visible) if has_hidden_fields else last


def _require_distinct_names(step: FrameStep) -> None:
    try:
        for field in step.visible:
            find_field(step.fields, field.name)
    except FlowsError as error:
        raise FlowsError(error.message, step.where) from None


@contextmanager
def _saying_why_snowpark(transform: Transform) -> Iterator[None]:
    """Adds to an error why the code was read as Snowpark's, since its author may have meant PySpark."""
    reason = why_snowpark(transform)
    try:
        yield
    except FlowsError as error:
        if reason in (None, IMPORTS_SNOWPARK) or type(error) is not FlowsError:
            raise
        note = f"This is read as Snowpark code, because {reason}. For PySpark, import from pyspark.sql."
        raise FlowsError(f"{error.message}\n{note}", error.where) from None

"""Runs `transform(session, inputs)` on frames that hold no rows, to get its query."""

from collections.abc import Mapping

from nyc_flows.model.errors import FlowsError, Location
from nyc_flows.model.schema import Schema
from nyc_flows.spec.components import Transform
from nyc_flows.sql.query import Query
from nyc_flows.transforms.dataframe.expressions import find_field
from nyc_flows.transforms.dataframe.frame import DataFrame
from nyc_flows.transforms.dataframe.namespace import give_names, imports_snowpark
from nyc_flows.transforms.dataframe.session import Session
from nyc_flows.transforms.dataframe.steps import Step, Steps
from nyc_flows.transforms.user_code import user_function

_UNION_DIFFERS = (
    "This looks like Snowpark code, whose union removes duplicates where PySpark's keeps them. "
    "Write union_all or union_all_by_name, and add distinct() to remove them."
)


def compile_dataframe(transform: Transform, inputs: Mapping[str, Schema]) -> Query:
    steps, last = trace(transform, inputs)
    return steps.translate(last)


def trace(transform: Transform, inputs: Mapping[str, Schema]) -> tuple[Steps, Step]:
    """The steps that the code takes, and the one that it returns."""
    assert transform.file
    session = Session(Steps(inputs, Location(transform.file)))
    frames = [session.table(name) for name in transform.spec.inputs]
    with user_function(transform, give_names) as function:
        result = function(session, frames)
        if not isinstance(result, DataFrame):
            raise FlowsError(f"transform must return a DataFrame, not {type(result).__name__}.")
        if session.union_at and (session.spoke_snowpark or imports_snowpark(function)):
            raise FlowsError(_UNION_DIFFERS, session.union_at)
    last = result._step
    try:
        for field in last.visible:
            find_field(last.fields, field.name)
    except FlowsError as error:
        raise FlowsError(error.message, last.where) from None
    return session.steps, result.select("*")._step if any(field.hidden for field in last.fields) else last

"""Computes the slices of a pandas transform, whose columns are known only once it has run."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from nyc_flows.engines.duck import Duck
from nyc_flows.model.errors import FlowsError
from nyc_flows.model.manifest import Slice
from nyc_flows.model.schema import Column, Schema, no_rows, quote, stored_schema
from nyc_flows.runner.job import Job
from nyc_flows.spec.components import Transform
from nyc_flows.steps.transform.compute import SliceTask
from nyc_flows.store.scan import local_paths
from nyc_flows.store.staging import Staging
from nyc_flows.transforms.frames import call_pandas

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

_NULL = '"NULL"'


def compute_frames(
    job: Job, transform: Transform, orders: Sequence[SliceTask], done: dict[str, Slice]
) -> tuple[Schema, dict[str, Slice]]:
    """The table's columns, and the slices that had to be computed besides those `done`."""

    def run(wanted: list[SliceTask], columns: Schema | None) -> dict[str, Slice]:
        tasks = [partial(_compute, job.staging, transform, order, columns) for order in wanted]
        return {part.key: part for part in job.engine.run(tasks)}

    fresh = run([order for order in orders if order.key not in done], None)
    slices = [(done | fresh)[order.key] for order in orders]
    columns = _common_columns([part for part in slices if part.files] or slices)
    # pandas makes a column of integers fractional where one is missing, so the slices' types can differ.
    misfits = {part.key for part in slices if part.files and not set(_columns(part, "stored")) <= set(columns)}
    return columns, fresh | run([order for order in orders if order.key in misfits], columns)


def _compute(staging: Staging, transform: Transform, order: SliceTask, columns: Schema | None, duck: Duck) -> Slice:
    store = staging.store
    with local_paths(store, order.inputs.values()) as paths, duck.connect() as connection:
        readings = [order.inputs[name.lower()] for name in transform.spec.inputs]
        result = call_pandas(transform, [_frame(connection.sql(r.query(paths)).to_arrow_table()) for r in readings])
        if not result.num_columns:
            raise FlowsError(f"{transform.ref} returned a DataFrame with no columns.", transform.locate("pandas"))
        relation = connection.from_arrow(result)
        own = tuple(
            Column(column.name, _NULL if field.type == "null" else column.type)
            for column, field in zip(stored_schema(relation), result.schema, strict=True)
        )
        stored = columns or tuple(column for column in own if column.type != _NULL) or stored_schema(relation)
        relation.create_view("result")
        casts = ", ".join(f"CAST({quote(c.name)} AS {c.type}) AS {quote(c.name)}" for c in stored)
        with store.draft(staging.table) as draft:
            files = draft.write(connection, f"SELECT {casts} FROM ({no_rows(stored)} UNION ALL BY NAME FROM result)")
    origin: dict[str, Any] = {"own": [list(c) for c in own], "stored": [list(c) for c in stored]}
    return staging.keep(Slice(key=order.key, recipe=order.recipe, files=files, origin=origin))


def _frame(table: "pa.Table") -> "pd.DataFrame":
    import pandas as pd
    import pyarrow as pa

    nullable = {pa.type_for_alias(f"int{bits}"): pd.api.types.pandas_dtype(f"Int{bits}") for bits in (8, 16, 32, 64)}
    return table.to_pandas(types_mapper=(nullable | {pa.bool_(): pd.BooleanDtype()}).get)


def _common_columns(slices: Sequence[Slice]) -> Schema:
    def select(columns: Schema) -> str:
        values = ((c.name, "NULL" if c.type == _NULL else f"CAST(NULL AS {c.type})") for c in columns)
        return "SELECT " + ", ".join(f"{value} AS {quote(name)}" for name, value in values)

    shapes = dict.fromkeys(_columns(part, "own") for part in slices)
    with Duck().connect() as connection:
        return stored_schema(connection.sql(" UNION ALL BY NAME ".join(map(select, shapes))))


def _columns(part: Slice, which: str) -> Schema:
    pairs: Any = part.origin[which]
    return tuple(Column(*pair) for pair in pairs)

"""Computes slices: the transform's own query, with each input bound to the rows that the slice reads."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from nyc_flows.engines.batches import batches
from nyc_flows.engines.duck import Duck
from nyc_flows.engines.engine import Large, Task
from nyc_flows.model.manifest import Slice
from nyc_flows.model.schema import select_as
from nyc_flows.runner.job import Job
from nyc_flows.sql.query import Query, define_input
from nyc_flows.store.scan import Scan, local_paths
from nyc_flows.store.staging import Staging

_ANY_ORDER_FROM_ROWS = 500_000
_LARGE_FROM_ROWS = 3_000_000


@dataclass(frozen=True)
class SliceTask:
    """One slice to compute."""

    key: str
    recipe: str
    inputs: Mapping[str, Scan]

    @property
    def rows(self) -> int:
        return sum(file.rows for reading in self.inputs.values() for file in reading.files)


def compute_slices(
    job: Job, query: Query, orders: Sequence[SliceTask], *, side: bool = False, in_order: bool = True
) -> list[Slice]:
    """Unless `in_order`, a large slice's rows are stored as they come, which is faster and needs less memory."""

    def task(group: list[SliceTask]) -> Task[list[Slice]]:
        work = partial(_compute, job.staging, query, group, side, in_order or group[0].rows < _ANY_ORDER_FROM_ROWS)
        return Large(work) if group[0].rows >= _LARGE_FROM_ROWS else work

    tasks = [task(group) for group in batches(orders, lambda order: order.rows)]
    return [part for group in job.engine.run(tasks) for part in group]


def _compute(
    staging: Staging, query: Query, orders: Sequence[SliceTask], side: bool, in_order: bool, duck: Duck
) -> list[Slice]:
    store = staging.store
    with ExitStack() as stack:
        paths = stack.enter_context(local_paths(store, (r for order in orders for r in order.inputs.values())))
        drafts = [stack.enter_context(store.draft(staging.table, side=side)) for _ in orders]
        connection = stack.enter_context(duck.connect(only=[*paths.values(), *(draft.path for draft in drafts)]))
        if not in_order:
            connection.execute("SET preserve_insertion_order = false")
        slices = []
        for order, draft in zip(orders, drafts, strict=True):
            for name, reading in order.inputs.items():
                connection.execute(define_input(name, reading.query(paths)))
            files = draft.write(connection, select_as(query.columns, query.sql))
            slices.append(staging.keep(Slice(key=order.key, recipe=order.recipe, files=files)))
        return slices

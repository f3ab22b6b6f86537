"""Computes slices in DuckDB: the transform's own query, with each input bound to the rows that the slice reads."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from nyc_flows.engines.batches import batches
from nyc_flows.engines.duck import Duck
from nyc_flows.engines.engine import Large, Task
from nyc_flows.engines.open import open_engine
from nyc_flows.model.manifest import Slice
from nyc_flows.model.schema import select_as
from nyc_flows.spec.common import EngineSpec
from nyc_flows.sql.clock import pin_clock
from nyc_flows.sql.query import Query, define_input
from nyc_flows.store.scan import Scan, local_paths
from nyc_flows.store.staging import Staging
from nyc_flows.store.store import Store

_ANY_ORDER_FROM_ROWS = 500_000
_LARGE_FROM_ROWS = 3_000_000


@dataclass(frozen=True)
class Workspace:
    """Where and when slices are computed. It travels to Spark's executors with each task."""

    engine_spec: EngineSpec
    store: Store
    """Holds the inputs' files."""
    staging: Staging
    """Takes the new files."""
    now: datetime
    uses_clock: bool
    """Whether the query must be made to read `now` in place of the clock."""


@dataclass(frozen=True)
class SliceTask:
    """One slice to compute."""

    key: str
    recipe: str
    inputs: Mapping[str, Scan]

    @property
    def rows(self) -> int:
        """The rows of the files that it reads."""
        return sum(scan.rows for scan in self.inputs.values())


def compute_slices(
    workspace: Workspace, query: Query, tasks: Sequence[SliceTask], *, side: bool = False, in_order: bool = True
) -> list[Slice]:
    """A slice for each task. With `side`, their files are not part of the Delta table.

    Unless `in_order`, a large slice's rows are stored as they come, which is faster and needs less memory.
    """

    def engine_task(batch: list[SliceTask]) -> Task[list[Slice]]:
        work = partial(_compute, workspace, query, batch, side, in_order or batch[0].rows < _ANY_ORDER_FROM_ROWS)
        return Large(work) if batch[0].rows >= _LARGE_FROM_ROWS else work

    engine_tasks = [engine_task(batch) for batch in batches(tasks, lambda task: task.rows)]
    return [part for batch in open_engine(workspace.engine_spec).run(engine_tasks) for part in batch]


def _compute(
    workspace: Workspace, query: Query, tasks: Sequence[SliceTask], side: bool, in_order: bool, duck: Duck
) -> list[Slice]:
    staging = workspace.staging
    with ExitStack() as stack:
        scans = (scan for task in tasks for scan in task.inputs.values())
        paths = stack.enter_context(local_paths(workspace.store, scans))
        drafts = [stack.enter_context(staging.store.draft(staging.table, side=side)) for _ in tasks]
        connection = stack.enter_context(duck.connect(only=[*paths.values(), *(draft.path for draft in drafts)]))
        if workspace.uses_clock:
            connection.execute(pin_clock(workspace.now))
        if not in_order:
            connection.execute("SET preserve_insertion_order = false")
        slices = []
        for task, draft in zip(tasks, drafts, strict=True):
            for name, scan in task.inputs.items():
                connection.execute(define_input(name, scan.query(paths)))
            files = draft.write(connection, select_as(query.columns, query.sql))
            slices.append(staging.keep(Slice(key=task.key, recipe=task.recipe, files=files, reordered=not in_order)))
        return slices

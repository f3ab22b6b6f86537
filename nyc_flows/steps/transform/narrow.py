"""Copies out the few rows of an input that matter to the parts or keys being computed, for the query to run on."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

from nyc_flows.engines.duck import Duck
from nyc_flows.model.errors import FlowsError
from nyc_flows.model.manifest import Content, DataFile
from nyc_flows.model.schema import Schema, quote
from nyc_flows.planner.row_sets import MatchingRows, RowSet
from nyc_flows.planner.slicing import Key, Slicing, Snapshots
from nyc_flows.steps.transform import row_sql
from nyc_flows.steps.transform.compute import SliceTask, Workspace
from nyc_flows.steps.transform.pruning import files_that_may_hold
from nyc_flows.steps.transform.search import load_keys
from nyc_flows.store.scan import Scan, local_paths
from nyc_flows.store.store import scan

# When more of the driving rows than this are computed, most rows of the other inputs matter to them.
_MOST_DRIVING_SHARE = 0.4


@dataclass(frozen=True)
class Narrower:
    """Narrows the inputs of one run of one transform. The copies last until its block ends."""

    workspace: Workspace
    slicing: Slicing
    inputs: Mapping[str, Content]
    snapshots: Snapshots
    copies: list[DataFile]

    def to_keys(self, task: SliceTask, keys: bytes) -> SliceTask:
        """`task`, with only the rows of the changed keys in each divided input."""
        names = list(self.slicing.divided)
        copy = partial(_copy_rows_of_keys, self.workspace, self.slicing.keys, keys)
        work = [partial(copy, name, self.inputs[name].files, self.snapshots[name].columns) for name in names]
        return self._with_copies(task, dict(zip(names, self.workspace.engine.run(work), strict=True)))

    def to_driving_rows(self, task: SliceTask, driving_rows: int) -> SliceTask:
        """`task`, with only the rows that its divided inputs can match in each joined input for which that pays.

        It is sound because leaving a row out is a change, and `Slicing.reach` proves which parts a change affects.
        """
        all_driving = sum(self.inputs[name].rows for name in self.slicing.divided)
        if driving_rows > _MOST_DRIVING_SHARE * all_driving:
            return task
        names = [
            name
            for name, reach in self.slicing.reach.items()
            if not reach.unless_null and (reach.is_aggregated or self.inputs[name].rows > all_driving)
        ]
        scans = {name: replace(found, columns=self.snapshots[name].columns) for name, found in task.inputs.items()}
        work = [
            partial(_copy_relevant_rows, self.workspace, name, self.slicing.reach[name].rows, scans) for name in names
        ]
        return self._with_copies(task, dict(zip(names, self.workspace.engine.run(work), strict=True)))

    def _with_copies(self, task: SliceTask, copies: Mapping[str, tuple[DataFile, ...]]) -> SliceTask:
        self.copies.extend(file for files in copies.values() for file in files)
        narrowed = {name: Scan(files, task.inputs[name].columns) for name, files in copies.items()}
        return replace(task, inputs={**task.inputs, **narrowed})


@contextmanager
def narrowing(
    workspace: Workspace, slicing: Slicing, inputs: Mapping[str, Content], snapshots: Snapshots
) -> Iterator[Narrower]:
    """A narrower whose copies are deleted when the block ends. Those of a killed run are left to `clean`."""
    narrower = Narrower(workspace, slicing, inputs, snapshots, [])
    try:
        yield narrower
    finally:
        with suppress(FlowsError):
            workspace.staging.store.objects.delete(file.key for file in narrower.copies)


def _copy_rows_of_keys(
    workspace: Workspace,
    keys: Sequence[Key],
    changed: bytes,
    name: str,
    files: Sequence[DataFile],
    columns: Schema,
    duck: Duck,
) -> tuple[DataFile, ...]:
    staging = workspace.staging
    with duck.connect() as connection, staging.store.draft(staging.table, side=True) as draft:
        load_keys(connection, changed)
        if keys[0].unit is None:
            files = files_that_may_hold(connection, files, keys[0].columns[name], f"SELECT k0 FROM {row_sql.KEYS}")
        with workspace.store.local(files) as paths:
            return draft.write(connection, row_sql.with_changed_keys(keys, name, scan(paths, columns)))


def _copy_relevant_rows(
    workspace: Workspace, name: str, reach: Sequence[MatchingRows], scans: Mapping[str, Scan], duck: Duck
) -> tuple[DataFile, ...]:
    staging = workspace.staging
    involved = {other: scans[other] for rows in reach for other in _inputs_on_the_way(rows)}
    with (
        local_paths(workspace.store, involved.values()) as paths,
        duck.connect() as connection,
        staging.store.draft(staging.table, side=True) as draft,
    ):
        queries = {other: found.query(paths) for other, found in involved.items()}
        matches = [row_sql.relevant_sql(rows, queries[rows.input], queries) for rows in reach]
        is_matched = " OR ".join(f"EXISTS (FROM ({given}) AS other WHERE {on})" for given, on in dict.fromkeys(matches))
        names = ", ".join(f"own.{quote(column.name)}" for column in scans[name].columns)
        return draft.write(connection, f"SELECT {names} FROM ({queries[name]}) AS own WHERE {is_matched}")


def _inputs_on_the_way(rows: RowSet) -> Iterator[str]:
    yield rows.input
    if isinstance(rows, MatchingRows):
        yield from _inputs_on_the_way(next(iter(row_sql.by_source(rows))))

"""Turns the parts that a transform must compute into tasks, each of which is one run of its query."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from nyc_flows.model.digest import digest
from nyc_flows.model.manifest import Slice
from nyc_flows.model.schema import Schema
from nyc_flows.planner import grouping
from nyc_flows.planner.slicing import PartInputs, Snapshots, files_to_scan
from nyc_flows.steps.transform.compute import SliceTask
from nyc_flows.steps.transform.program import Program
from nyc_flows.store.scan import PeriodFilter, Scan


@dataclass(frozen=True)
class TaskMaker:
    """Makes the tasks of one run of one transform."""

    program: Program
    inputs: Snapshots
    columns: Mapping[str, Schema]
    """All the columns of each input."""
    circumstances: str
    """A digest of what goes into every slice besides the code and the inputs' files."""
    keeps_order: bool
    in_duckdb: bool
    """Whether DuckDB runs the query, and can sort one result into several slices."""

    def recipe(self, key: str, rows: PartInputs) -> str:
        """A digest of all that goes into one part."""
        files = {name: [file.key for file in found.files] for name, found in sorted(rows.items())}
        return digest(self.program.code, self.circumstances, key, files)

    def tasks(self, parts: Mapping[str, PartInputs]) -> list[SliceTask]:
        """A task for each part, or fewer if the parts would each repeat much of the same work."""
        slicing = self.program.slicing
        if self.keeps_order and slicing.strategy == "map" and len(self.inputs) == len(slicing.divided):
            groups: Sequence[tuple[str, ...]] = [(key,) for key in parts]
        else:
            groups = grouping.group_parts(slicing, parts, self.inputs, query_rows=self._query_rows())
        return [self.task({key: parts[key] for key in keys}) for keys in groups]

    def task(self, parts: Mapping[str, PartInputs]) -> SliceTask:
        """One run of the query for all of `parts`. It gives a slice for each, if its rows can be told apart."""
        slicing, names = self.program.slicing, next(iter(parts.values()))
        scans = {name: self._scan(name, list(parts.values())) for name in names}
        is_reordered = len(parts) > 1 and not self.keeps_order
        slices = tuple(
            Slice(key=key, recipe=self.recipe(key, rows), files=(), reordered=is_reordered)
            for key, rows in parts.items()
        )
        task = SliceTask(slices, scans, splits_files=slicing.strategy == "by_key")
        if len(parts) == 1:
            return task
        if self.in_duckdb and slicing.labelled:
            labels = {
                name: tuple(position for position, rows in enumerate(parts.values()) for _ in rows[name].files)
                for name in slicing.divided
            }
            return replace(task, labelled=slicing.labelled, labels=labels)
        if self.in_duckdb and slicing.keys:
            return replace(task, period=slicing.keys[0])
        together = {"covers": tuple(parts), "recipe": digest([part.recipe for part in slices])}
        return replace(task, slices=(slices[0].model_copy(update=together),))

    def _query_rows(self) -> int:
        """What one more run of the query costs, in rows. It counts for less if grouped parts would share a slice."""
        slicing = self.program.slicing
        if self.program.query is None:
            # A Python function is so slow that starting it for each slice is nothing beside it.
            return 0
        gives_several = self.in_duckdb and (slicing.labelled or slicing.keys)
        return grouping.FIRST_STEP_QUERY_ROWS if slicing.combination and gives_several else grouping.QUERY_ROWS

    def _scan(self, name: str, parts: Sequence[PartInputs]) -> Scan:
        slicing = self.program.slicing
        if name not in slicing.divided:
            return Scan(parts[0][name].files, self.columns[name])
        files = tuple({file.key: file for rows in parts for file in rows[name].files}.values())
        periods = tuple(period for rows in parts if (period := rows[name].period))
        time = slicing.divided[name]
        if not (time and slicing.unit and periods):
            return Scan(files, self.columns[name])
        scanned = files_to_scan(self.inputs[name], files, set(periods))
        return Scan(scanned, self.columns[name], PeriodFilter(time, slicing.unit, periods))

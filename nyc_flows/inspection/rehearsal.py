"""Runs the current code on a sample in a scratch store, so that a step can be seen before anything is built."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import accumulate

from nyc_flows.engines.duck import Duck
from nyc_flows.model.manifest import Content, Manifest, Slice
from nyc_flows.model.ref import Ref
from nyc_flows.model.schema import Schema
from nyc_flows.read import sync
from nyc_flows.runner.attempts import explained
from nyc_flows.runner.job import Job
from nyc_flows.runner.sources import is_current, source_digest
from nyc_flows.spec.common import EngineSpec
from nyc_flows.spec.components import Read, Table, Transform
from nyc_flows.spec.project import Project
from nyc_flows.steps.transform.program import Program, compile_program
from nyc_flows.steps.transform.step import build_transform
from nyc_flows.store.store import Store, scan
from nyc_flows.store.tables import read_snapshot
from nyc_flows.transforms.on_spark import runs_on_spark

SAMPLE_ROWS = 100_000


@dataclass(frozen=True)
class Rehearsal:
    project: Project
    scratch: Store
    cut_short: set[Ref] = field(default_factory=set)
    """The tables of which only the first rows were taken."""
    _samples: dict[Ref, Content] = field(default_factory=dict)
    _stored: dict[Ref, Manifest | None] = field(default_factory=dict)
    _programs: dict[Ref, Program] = field(default_factory=dict)

    def sample(self, ref: Ref) -> Content:
        """The table's rows under the current code, in the scratch store."""
        table = self.project.table(ref)
        if table.ref not in self._samples:
            with explained(self.project, table):
                self._samples[table.ref] = self._compute(table)
        return self._samples[table.ref]

    def columns(self, ref: Ref) -> Schema:
        """Reads no rows where the code alone tells."""
        table = self.project.table(ref)
        if stored := self._current(table):
            return stored.content.columns
        query = self.program(table).query if isinstance(table, Transform) else None
        return query.columns if query else self.sample(ref).columns

    def input_columns(self, transform: Transform) -> dict[str, Schema]:
        return {name: self.columns(ref) for name, ref in transform.inputs.items()}

    def program(self, transform: Transform) -> Program:
        if transform.ref not in self._programs:
            inputs = self.input_columns(transform)
            with explained(self.project, transform):
                self._programs[transform.ref] = compile_program(self.project, transform, inputs)
        return self._programs[transform.ref]

    def _compute(self, table: Table) -> Content:
        if stored := self._current(table):
            return self._first_rows(table.ref, stored.content)
        if isinstance(table, Read):
            content = sync.sample(self.project, table, self.scratch, SAMPLE_ROWS)
            if content.rows + content.rejected >= SAMPLE_ROWS:
                self.cut_short.add(table.ref)
            return content
        inputs = {name: _as_manifest(self.sample(ref)) for name, ref in table.inputs.items()}
        # A cluster cannot see the scratch store, so code that needs Spark gets a local one.
        needs_spark = runs_on_spark(table) and self.program(table).query is None
        local = replace(table, engine=EngineSpec(type="spark" if needs_spark else "duckdb"))
        return build_transform(Job(self.project, local, self.scratch, None), local, inputs, "").content

    def _current(self, table: Table) -> Manifest | None:
        """The stored table, if the current code made it from inputs of which the same holds."""
        if table.ref not in self._stored:
            manifest = read_snapshot(Store(self.project.store), table.ref).manifest
            found = {name: self._current(self.project.table(ref)) for name, ref in table.inputs.items()}
            inputs = {name: source for name, source in found.items() if source}
            fresh = manifest and is_current(manifest.content, source_digest(self.project, table), inputs)
            self._stored[table.ref] = manifest if fresh else None
        return self._stored[table.ref]

    def _first_rows(self, ref: Ref, content: Content) -> Content:
        before = accumulate((file.rows for file in content.files), initial=0)
        needed = [file for file, rows in zip(content.files, before, strict=False) if rows < SAMPLE_ROWS]
        with Store(self.project.store).local(needed) as paths, self.scratch.draft(ref) as draft, Duck().connect() as db:
            files = draft.write(db, f"{scan(paths, content.columns)} LIMIT {SAMPLE_ROWS}")
        if content.rows > SAMPLE_ROWS:
            self.cut_short.add(ref)
        return content.model_copy(update={"slices": (Slice(key="sample", recipe="", files=files),)})


@contextmanager
def rehearse(project: Project) -> Iterator[Rehearsal]:
    with tempfile.TemporaryDirectory(prefix="nyc-flows-") as scratch:
        yield Rehearsal(project, Store(scratch))


def _as_manifest(content: Content) -> Manifest:
    now = datetime.now(UTC)
    return Manifest(
        content=content,
        data_version="",
        changed_at=now,
        committed_at=now,
        computed=0,
        reasons=(),
        checks=(),
        checks_source="",
    )

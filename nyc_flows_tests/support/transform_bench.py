"""One transform's step on inputs that a test sets slice by slice. It needs no sources and no Dagster."""

import re
import uuid
from collections import Counter
from datetime import UTC, datetime

import duckdb

from nyc_flows.model.manifest import Content, Manifest, Slice
from nyc_flows.model.ref import Ref
from nyc_flows.model.schema import quote, select_as, stored_schema
from nyc_flows.runner.next_version import next_version
from nyc_flows.sql.clock import pin_clock
from nyc_flows.steps.step import ComputedTable, StepContext
from nyc_flows.steps.transform.step import TransformStep
from nyc_flows.store.store import Store, scan


class TransformBench:
    """`{{name}}` or `@name` in the query is an input. Every run is held against plain DuckDB on the whole inputs."""

    def __init__(self, site, query, now=datetime(2016, 2, 15, 12, tzinfo=UTC), settings=""):
        self.site, self.now, self.settings = site, now, settings
        self.query = re.sub(r"@(\w+)", r"{{\1}}", query)
        self.store = Store(str(site.root / "store"))
        self.db = duckdb.connect(config={"threads": 1})
        self.db.execute("SET TimeZone = 'UTC'")
        self.slices, self.columns, self.versions = {}, {}, {}
        self.manifest = self.project = self.plan = self.slicing = None
        self.log = [self.query]

    def put(self, name, key, rows):
        """Makes the query `rows` the slice `key` of an input. None deletes the slice."""
        self.log.append(f"{name}/{key} = {rows}")
        slices = self.slices.setdefault(name, {})
        if rows is None:
            del slices[key]
        else:
            columns = self.columns.setdefault(name, stored_schema(self.db.sql(rows)))
            with self.store.draft(Ref("f", name)) as draft:
                slices[key] = Slice(key=key, recipe="", files=draft.write(self.db, select_as(columns, rows)))
        self.versions[name] = uuid.uuid4().hex
        return self

    def run(self):
        """Gives what the step computed."""
        if self.project is None:
            self.site.flow(
                f"transform: {{t: {{{self.settings}}}}}", t=self.query, **dict.fromkeys(self.slices, "SELECT 1")
            )
            self.project = self.site.load()
        transform = self.project.find("t")
        inputs = {
            name: Manifest.unstored(self._content(name), self.versions[name], self.now) for name in transform.inputs
        }
        step = TransformStep(
            transform, StepContext(self.project, self.store, previous=self.manifest, inputs=inputs, now=self.now)
        )
        self.plan = step.plan(step.observe())
        if self.plan.work:
            self.slicing = self.plan.work.observation.program.slicing
        computed = step.execute(self.plan) if self.plan.work else ComputedTable(self.manifest.content, share=0)
        self.manifest = Manifest.model_validate_json(next_version(step, computed).model_dump_json())
        step.staging.clear()
        self.log.append(f"run at {self.now}: {self.plan.notes}, {self.plan.reasons}")
        self._assert_equal_to_the_whole()
        return computed

    def rows(self, content):
        with self.store.local(content.files) as paths:
            return scan(paths, content.columns)

    def _content(self, name):
        slices = tuple(part for _, part in sorted(self.slices[name].items()))
        return Content(columns=self.columns[name], strategy="map", slices=slices, source="")

    def _assert_equal_to_the_whole(self):
        for name in self.slices:
            self.db.execute(f"CREATE OR REPLACE TABLE input_{name} AS {self.rows(self._content(name))}")
        self.db.execute(pin_clock(self.now))
        content = self.manifest.content
        whole = select_as(content.columns, re.sub(r"\{\{(\w+)\}\}", r"input_\1", self.query))
        arrange = list if content.ordered else Counter
        expected, found = (arrange(self._texts(query, content.columns)) for query in (whole, self.rows(content)))
        assert found == expected, "\n".join(self.log)

    def _texts(self, query, columns):
        """As text, with fractions rounded. A column called `loaded` is a stamp of the time, and is left out."""
        values = (
            f"round({quote(name)}, 6)" if type_ == "DOUBLE" else quote(name)
            for name, type_ in columns
            if name != "loaded"
        )
        return [
            text
            for (text,) in self.db.sql(
                f"SELECT [{', '.join(f'{v}::VARCHAR' for v in values)}]::VARCHAR FROM ({query})"
            ).fetchall()
        ]

import json

import pyarrow as pa
import pyarrow.parquet as pq

from nyc_flows.engines.duck import Duck
from nyc_flows.model import clock
from nyc_flows.model.manifest import REJECTS, Content, Manifest
from nyc_flows.model.plan import RunOptions
from nyc_flows.steps.kinds import read_step_for
from nyc_flows.steps.step import ComputedTable, StepContext
from nyc_flows.store.store import Store, scan


def read_step(site, name, previous=None, store=None, **options):
    """The step of a read connector whose table holds `previous`."""
    project = site.load()
    project.select([])
    manifest = previous and Manifest.unstored(previous, "", clock.now())
    context = StepContext(project, store or Store(project.store), RunOptions(**options), manifest)
    return read_step_for(project.find(name), context)


def plan_of(step):
    with step.context.resources:
        return step.plan(step.observe())


def execute(step):
    with step.context.resources:
        plan = step.plan(step.observe())
        return step.execute(plan) if plan.work else ComputedTable(step.previous)


class Connector:
    """The read connector f.t of a site, synced without the runner."""

    def __init__(self, site, objects=None, **settings):
        self.site = site
        self.content = None
        (site.root / "src").mkdir(exist_ok=True)
        self.configure(**settings)
        for key, content in (objects or {}).items():
            self.put(key, content)

    def configure(self, **settings):
        chosen = settings.keys() & {"match", "prefix", "glob", "regex", "template"}
        self.site.flow(
            json.dumps({"read": {"t": {"connection": "src", **({} if chosen else {"prefix": ""}), **settings}}})
        )

    def put(self, key, content):
        """Text or bytes as they are, and a mapping of columns as Parquet."""
        if isinstance(content, dict):
            sink = pa.BufferOutputStream()
            pq.write_table(pa.table(content), sink)
            content = sink.getvalue().to_pybytes()
        self.site.write(f"src/{key}", content if isinstance(content, bytes) else content.encode())

    def delete(self, key):
        (self.site.root / "src" / key).unlink()

    def step(self, **options):
        return read_step(self.site, "t", self.content, **options)

    def plan(self, **options):
        return plan_of(self.step(**options))

    def sync(self, **options):
        step = self.step(**options)
        computed = execute(step)
        self.content = Content.model_validate_json(computed.content.model_dump_json())
        step.staging.clear()
        return computed

    def sample(self, scratch, rows):
        return read_step(self.site, "t", store=Store(str(scratch))).sample(rows)

    def load(self):
        self.sync()
        return self

    @property
    def types(self):
        return dict(self.content.columns)

    @property
    def rows(self):
        return self._read(self.content.files, self.content.columns)

    @property
    def rejects(self):
        return self._read([file for part in self.content.slices for file in part.rejects], REJECTS)

    def _read(self, files, columns):
        with Store(self.site.load().store).local(files) as paths, Duck().connect() as connection:
            return connection.execute(scan(paths, columns)).fetchall()

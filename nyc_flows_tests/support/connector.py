import json

import pyarrow as pa
import pyarrow.parquet as pq

from nyc_flows.engines.duck import Duck
from nyc_flows.model.manifest import REJECTS, Content
from nyc_flows.model.plan import RunOptions
from nyc_flows.read import sync
from nyc_flows.runner.job import Job
from nyc_flows.store.store import Store, scan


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

    def job(self, **options):
        project = self.site.load()
        project.select([])
        return Job(project, project.find("t"), Store(project.store), self.content, RunOptions(**options))

    def sync(self, **options):
        job = self.job(**options)
        built = sync.build(job)
        self.content = Content.model_validate_json(built.content.model_dump_json())
        job.staging.clear()
        return built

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

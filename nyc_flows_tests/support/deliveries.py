import uuid
from datetime import UTC, datetime

import pytest

from nyc_flows.engines.duck import Duck
from nyc_flows.model.manifest import Content, Manifest, Slice
from nyc_flows.model.plan import RunOptions
from nyc_flows.model.ref import Ref
from nyc_flows.model.schema import select_as, stored_schema
from nyc_flows.store.store import Store
from nyc_flows.write import delivery

MERGE = "sync: merge, keys: [ID]"
OLD, NEW = [(1, "a"), (2, "b"), (3, None), (4, "d")], [(1, "a"), (2, None), (3, ""), (5, "e")]

both_syncs = pytest.mark.parametrize("sync", ["sync: overwrite", MERGE], ids=["overwrite", "merge"])


def table(rows):
    """A query for these (id, name) rows."""
    return f"from (values {str(rows)[1:-1].replace('None', 'null')}) v(id, name)"


def connector_to(site, database, settings=""):
    return Connector(site, database.connection(), f"table: t, {settings}")


def held(database, columns="*"):
    return database.execute(f"SELECT {columns} FROM t ORDER BY 1")


class Connector:
    """One write connector, whose table the test sets slice by slice."""

    def __init__(self, site, connection, settings):
        self.site = site
        self.stored = {}
        site.write("project.yaml", f"store: store\nconnections:\n  out: {connection}\n")
        self.configure(settings)

    def configure(self, settings):
        self.site.flow(f"write:\n  w: {{input: t, connection: out, {settings}}}\n", t="select 1 as a")
        self.project = self.site.load()
        self.store = Store(self.project.store)
        self.write = self.project.find("f.w")

    def holds(self, *, ordered=False, **queries):
        """Makes each query a slice. One that was given before keeps its files, as in the store."""
        with Duck().connect() as connection:
            columns = stored_schema(connection.sql(next(iter(queries.values()))))
            for query in set(queries.values()) - self.stored.keys():
                with self.store.draft(Ref("f", "t")) as draft:
                    self.stored[query] = draft.write(connection, select_as(columns, query))
        slices = tuple(Slice(key=key, recipe="", files=self.stored[query]) for key, query in queries.items())
        content = Content(columns=columns, strategy="map", slices=slices, source="", ordered=ordered)
        self.manifest = Manifest.unstored(content, uuid.uuid4().hex, datetime.now(UTC))
        return self

    def deliver(self, latest=None, **options):
        return delivery.deliver(
            self.project, self.write, self.store, latest or (lambda: self.manifest), RunOptions(**options)
        )

    def reasons(self):
        return delivery.pending(self.project, self.write, self.manifest).reasons

"""Read connectors on a database's table or query. A database keeps no list of changes, so each look reads it whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from nyc_flows.connections.databases.extract import extracted
from nyc_flows.connections.databases.source import Source
from nyc_flows.digest import digest
from nyc_flows.engines.duck import Duck
from nyc_flows.engines.engine import memory_mb
from nyc_flows.engines.fingerprint import fingerprint
from nyc_flows.errors import FlowsError
from nyc_flows.read.database_rows import Rows, shape_rows
from nyc_flows.runner.job import Built, Job, Pending
from nyc_flows.schema import Schema
from nyc_flows.spec.components import Read
from nyc_flows.spec.connections import ConnectionSpec
from nyc_flows.spec.project import Project
from nyc_flows.spec.table_name import parse_table_name
from nyc_flows.store.manifest import Content, Slice
from nyc_flows.store.store import Store

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


@dataclass(frozen=True)
class _Reader:
    read: Read
    connection: ConnectionSpec
    source: Source

    @contextmanager
    def rows(self, duck: Duck) -> Iterator[tuple["DuckDBPyConnection", Rows, str]]:
        """The source's rows as the table would hold them, with their recipe."""
        import duckdb

        try:
            with extracted(self.connection, self.source, duck) as extract, duck.connect() as local:
                rows = shape_rows(local, self.read, extract)
                found = str(fingerprint(local, extract.query, extract.columns))
                yield local, rows, digest(extract.columns, found, rows.columns, self.read.spec.mode, duckdb.__version__)
        except duckdb.Error as error:
            raise FlowsError(str(error).split("\n\nLINE")[0], self.read.locate(self.read.spec.source)) from None

    def store(self, store: Store, known: str | None, duck: Duck) -> tuple[Schema, Slice] | None:
        """None if the recipe is the one that is `known`."""
        with self.rows(duck) as (local, rows, recipe):
            if recipe == known:
                return None
            with store.draft(self.read.ref) as draft, store.draft(self.read.ref, side=True) as side:
                files = draft.write(local, rows.kept)
                rejects = side.write(local, rows.rejects) if rows.rejects else ()
        rejected = sum(file.rows for file in rejects)
        return rows.columns, Slice(key="all", recipe=recipe, files=files, rejected=rejected, rejects=rejects)


def pending(job: Job) -> Pending:
    reader = _reader(job.project, job.table)
    with reader.rows(Duck(memory_mb(job.table.engine))) as (_, _, recipe):
        reasons = () if recipe == _known_recipe(job) else (_reason(job),)
    if not reasons and job.previous and job.previous.source != _source_digest(job.project, reader.read):
        return Pending(("the settings changed",), 0, recipe)
    return Pending(reasons, len(reasons), recipe)


def build(job: Job) -> Built:
    reader = _reader(job.project, job.table)
    source = _source_digest(job.project, reader.read)
    (stored,) = job.engine.run([partial(reader.store, job.store, _known_recipe(job))])
    if stored:
        return Built(_content(*stored, source), 1, (_reason(job),))
    assert job.previous is not None
    return Built(
        job.previous if job.previous.source == source else job.previous.model_copy(update={"source": source}), 0
    )


def sample(project: Project, read: Read, store: Store, rows: int) -> Content:
    stored = _reader(project, read, rows).store(store, None, Duck(memory_mb(read.engine)))
    assert stored is not None
    return _content(*stored, _source_digest(project, read))


def _reader(project: Project, read: object, limit: int | None = None) -> _Reader:
    assert isinstance(read, Read)
    try:
        table = parse_table_name(read.spec.table) if read.spec.source == "table" and read.spec.table else None
    except ValueError as error:
        raise FlowsError(str(error), read.locate("table")) from None
    query = (read.spec.query or "").strip().rstrip(";")
    return _Reader(read, project.connection(read.spec.connection), Source(table, query, limit))


def _known_recipe(job: Job) -> str | None:
    slices = job.previous.slices if job.previous and not job.options.full else ()
    return slices[0].recipe if len(slices) == 1 else None


def _reason(job: Job) -> str:
    return "the source's rows or their types changed" if _known_recipe(job) else "the source is read whole"


def _content(columns: Schema, part: Slice, source: str) -> Content:
    return Content(columns=columns, strategy="full", slices=(part,), source=source)


def _source_digest(project: Project, read: Read) -> str:
    # sync hands its database sources to this module, so it cannot be imported at the top.
    from nyc_flows.read.sync import source_digest

    return source_digest(project, read)

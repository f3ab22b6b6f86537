"""Read connectors on a database's table or query. A database keeps no list of changes, so each look reads it whole."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from duckdb import DuckDBPyConnection

from nyc_flows.connections.databases.extract import extracted
from nyc_flows.connections.databases.source import Extract, Source
from nyc_flows.engines.duck import Duck
from nyc_flows.engines.engine import memory_mb
from nyc_flows.engines.fingerprint import fingerprint
from nyc_flows.model.digest import digest
from nyc_flows.model.manifest import Content, Slice
from nyc_flows.model.plan import Plan
from nyc_flows.model.schema import select_as
from nyc_flows.read.formats.parse import Writer, convert_files
from nyc_flows.read.inference.drift import table_columns
from nyc_flows.read.inference.reading import Reading
from nyc_flows.read.listing.changes import settings_digest
from nyc_flows.read.listing.source import Fetched
from nyc_flows.runner.job import Built, Job
from nyc_flows.spec.components import Read
from nyc_flows.spec.connections import ConnectionSpec
from nyc_flows.spec.project import Project
from nyc_flows.spec.table_name import parse_table_name
from nyc_flows.store.store import Store

# Semicolons and the comments after them. A comment with a quote in it might be the end of a string instead.
_QUERY_END = re.compile(r""";(?:[\s;]|--[^\n'"$]*+)*+\Z""")


@dataclass(frozen=True)
class _Reader:
    read: Read
    connection: ConnectionSpec
    source: Source
    settings: str

    def look(self, duck: Duck) -> str:
        with extracted(self.connection, self.source, duck) as extract, duck.connect() as local:
            return self._recipe(extract, local)

    def load(self, store: Store, previous: Content | None, duck: Duck) -> Content | None:
        """None if the source still holds what `previous` was made from."""
        with extracted(self.connection, self.source, duck) as extract, duck.connect() as local:
            recipe = self._recipe(extract, local)
            if _is_made_from(previous, recipe):
                return None
            # Read as a Parquet object is, so that rename, schema and mode mean the same for every source.
            copy = Fetched(self.read.spec.table or "the query's result", _as_parquet(extract, local))
            reading = Reading(self.read.spec.model_copy(update={"format": "parquet"}), {})
            writer = Writer(store, self.read.ref, local, reading)
            files, rejects = writer.write(lambda: convert_files([copy], reading, duck))
        part = Slice(key="all", recipe=recipe, files=files, rejected=sum(f.rows for f in rejects), rejects=rejects)
        columns = table_columns(reading.findings, self.read.spec)
        return Content(columns=columns, strategy="full", slices=(part,), source=self.settings)

    def _recipe(self, extract: Extract, local: DuckDBPyConnection) -> str:
        return digest(self.settings, extract.columns, str(fingerprint(local, extract.query, extract.numbered)))


def pending(job: Job) -> Plan:
    reader = _reader_of(job)
    recipe = reader.look(Duck(memory_mb(job.table.engine)))
    return Plan((), 0, recipe) if _is_made_from(job.previous, recipe) else Plan(_reasons(job, reader), 1, recipe)


def build(job: Job) -> Built:
    reader, previous = _reader_of(job), None if job.options.full else job.previous
    (content,) = job.engine.run([partial(reader.load, job.store, previous)])
    if content:
        return Built(content, 1, _reasons(job, reader))
    assert previous is not None
    return Built(previous, 0)


def sample(project: Project, read: Read, store: Store, rows: int) -> Content:
    content = _reader(project, read, rows).load(store, None, Duck(memory_mb(read.engine)))
    assert content is not None
    return content


def _reader_of(job: Job) -> _Reader:
    assert isinstance(job.table, Read)
    return _reader(job.project, job.table)


def _reader(project: Project, read: Read, limit: int | None = None) -> _Reader:
    table = parse_table_name(read.spec.table) if read.spec.table is not None else None
    source = Source(table, _QUERY_END.sub("", read.spec.query or "").strip(), limit)
    return _Reader(read, project.connection(read.spec.connection), source, settings_digest(project, read))


def _as_parquet(extract: Extract, local: DuckDBPyConnection) -> Path:
    file = extract.spool.with_name("typed.parquet")
    local.sql(select_as(extract.columns, extract.query)).write_parquet(str(file))
    return file


def _is_made_from(content: Content | None, recipe: str) -> bool:
    return content is not None and [part.recipe for part in content.slices] == [recipe]


def _reasons(job: Job, reader: _Reader) -> tuple[str, ...]:
    if job.previous is None or job.options.full:
        return ("the source is read anew",)
    return ("the source changed" if job.previous.source == reader.settings else "its settings changed",)

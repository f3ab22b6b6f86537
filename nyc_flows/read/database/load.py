"""Copies a database's table or query to a temporary file, and stores that copy as a slice."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from nyc_flows.connections.databases.extract import extracted
from nyc_flows.connections.databases.spool import Extract, ExtractRequest
from nyc_flows.engines.duck import Duck
from nyc_flows.engines.fingerprint import fingerprint
from nyc_flows.model.digest import digest
from nyc_flows.model.manifest import Slice
from nyc_flows.model.schema import Schema, select_as
from nyc_flows.read.formats.parquet import read_parquet
from nyc_flows.read.inference.converter import RowConverter
from nyc_flows.read.inference.drift import table_columns
from nyc_flows.read.listing.objects import FetchedObject
from nyc_flows.read.slices.writer import SliceWriter
from nyc_flows.spec.connections import ConnectionSpec
from nyc_flows.spec.read import ReadSpec
from nyc_flows.spec.table_name import parse_table_name
from nyc_flows.store.staging import Staging

# Semicolons and the comments after them. A comment with a quote in it might be the end of a string instead.
_QUERY_END = re.compile(r""";(?:[\s;]|--[^\n'"$]*+)*+\Z""")


@dataclass(frozen=True)
class LocalCopy:
    """The rows of a database's table or query, as they were in one snapshot."""

    extract: Extract
    rows: int
    digest: str
    """Equal for copies with equal columns and rows."""


@contextmanager
def local_copy(
    connection: ConnectionSpec, spec: ReadSpec, duck: Duck, *, limit: int | None, ordered: bool
) -> Iterator[LocalCopy]:
    """A copy that lasts until the block ends. If `ordered`, the order of its rows counts in its digest."""
    table = parse_table_name(spec.table) if spec.table is not None else None
    request = ExtractRequest(table, _QUERY_END.sub("", spec.query or "").strip(), limit)
    with extracted(connection, request, duck) as extract:
        with duck.connect() as local:
            found = fingerprint(local, extract.query, extract.numbered, ordered=ordered)
        rows, _ = found
        yield LocalCopy(extract, rows, digest(extract.columns, str(found)))


def store_copy(copy: LocalCopy, spec: ReadSpec, staging: Staging, duck: Duck, recipe: str) -> tuple[Schema, Slice]:
    """The table's columns and its one slice.

    The copy is read as a Parquet object is, so that `rename`, `schema` and `mode` mean the same for every source.
    """
    extract = copy.extract
    file = extract.spool.with_name("typed.parquet")
    converter = RowConverter(spec, {})
    with duck.connect() as local:
        local.sql(select_as(extract.columns, extract.query)).write_parquet(str(file))
        typed = FetchedObject(spec.table or "the query's result", file)
        writer = SliceWriter(staging.store, staging.table, local, converter)
        written = writer.write(lambda: read_parquet([typed], converter, duck))
    part = Slice(key="all", recipe=recipe, files=written.files, rejected=written.rejected, rejects=written.rejects)
    return table_columns(converter.findings, spec), part

"""A quick look at a source: the first rows of a few objects."""

import math
from collections.abc import Sequence
from contextlib import closing

from nyc_flows.engines.duck import Duck
from nyc_flows.model.manifest import Content, Slice
from nyc_flows.read.inference.converter import RowConverter, TypedRows
from nyc_flows.read.inference.drift import table_columns
from nyc_flows.read.inference.kinds import Findings
from nyc_flows.read.listing.source import FetchedObject, ListedObject, ObjectSource
from nyc_flows.read.slices.writer import Blocks, SliceWriter, convert_files
from nyc_flows.spec.components import Read
from nyc_flows.store.store import Store

_MOST_OBJECTS = 12
_MOST_BYTES = 64 << 20


def sample_objects(source: ObjectSource, read: Read, store: Store, rows: int) -> Content:
    converter = RowConverter(read.spec, {})
    with source.started(_spread(source.listing())) as files, Duck().connect() as connection:
        kept, rejects = SliceWriter(store, read.ref, connection, converter).write(
            lambda: _first_rows(files, converter, rows)
        )
    part = Slice(key="sample", recipe="", files=kept, rejected=sum(file.rows for file in rejects), rejects=rejects)
    return Content(columns=table_columns(converter.findings, read.spec), strategy="map", slices=(part,), source="")


def sample_findings(source: ObjectSource, listing: Sequence[ListedObject]) -> Findings:
    converter = RowConverter(source.spec, {})
    with source.started(_spread(listing)) as files:
        list(_first_rows(files, converter, 1))
    return converter.findings


def _spread(listing: Sequence[ListedObject]) -> list[ListedObject]:
    """Objects from the first to the last, since columns drift over time. Large ones are fewer."""
    largest = max((listed.size for listed in listing), default=0)
    count = min(len(listing), _MOST_OBJECTS, max(2, _MOST_BYTES // (largest + 1)))
    return [listing[step * (len(listing) - 1) // max(count - 1, 1)] for step in range(count)]


def _first_rows(files: Sequence[FetchedObject], converter: RowConverter, rows: int) -> Blocks:
    for position, file in enumerate(files):
        share = math.ceil(rows / (len(files) - position))
        with closing(convert_files([file], converter, Duck())) as blocks:
            for table, _, rejects in blocks:
                taken = table.slice(0, share)
                yield TypedRows(taken, {file.key: len(taken)}, rejects)
                share, rows = share - len(taken), rows - len(taken)
                if not share:
                    break

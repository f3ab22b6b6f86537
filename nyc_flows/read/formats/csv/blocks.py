"""Delimited objects as blocks of whole rows: part of a large object, or several small ones with one header."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from nyc_flows.read.formats import text as chunks
from nyc_flows.read.formats.csv.header_checks import refuse_doubtful_header
from nyc_flows.read.formats.csv.layout import CsvLayout, decimal_marks, find_layout
from nyc_flows.read.formats.csv.records import UNCLOSED, may_end_in_total, split_records
from nyc_flows.read.formats.text import TextChunk, read_chunks
from nyc_flows.read.listing.source import FetchedObject
from nyc_flows.spec.read import ReadSpec


@dataclass(frozen=True)
class CsvBlock:
    layout: CsvLayout
    marks: str
    is_regular: bool
    """Its quotes and spaces mean the same to every CSV parser, and it has no total and no second header."""
    chunks: tuple[TextChunk, ...]

    @cached_property
    def data(self) -> bytes:
        return b"".join(chunk.data for chunk in self.chunks)


def read_blocks(files: Iterable[FetchedObject], spec: ReadSpec) -> Iterator[CsvBlock]:
    """The first is never joined to another: it is examined closely, to learn the types for the rest."""
    run: list[CsvBlock] = []
    size = 0
    for position, block in enumerate(_single_blocks(files, spec)):
        if run and (position == 1 or size + len(block.data) > chunks.CHUNK_BYTES or not _are_alike(run[0], block)):
            yield _joined(run)
            run, size = [], 0
        run.append(block)
        size += len(block.data)
    if run:
        yield _joined(run)


def _are_alike(one: CsvBlock, other: CsvBlock) -> bool:
    return one.layout == other.layout and one.marks == other.marks and one.is_regular == other.is_regular


def _joined(run: list[CsvBlock]) -> CsvBlock:
    return CsvBlock(run[0].layout, run[0].marks, run[0].is_regular, tuple(block.chunks[0] for block in run))


def _single_blocks(files: Iterable[FetchedObject], spec: ReadSpec) -> Iterator[CsvBlock]:
    layout: CsvLayout | None = None
    has_one_header_row = spec.header and spec.header_rows in (None, 1)
    for file in files:
        rest = read_chunks(file, spec.encoding)
        for head in rest:
            # Two names or fewer might be a title in the next object.
            if not (layout and has_one_header_row and layout.named > 2 and _starts_with(head, layout.top)):
                layout = find_layout(head, spec)
            if layout:
                body = TextChunk(file.key, head.line + layout.top_lines, head.data[len(layout.top) :])
                if spec.header and spec.header_rows is None:
                    refuse_doubtful_header(body, layout)
                marks = spec.decimal or decimal_marks(body.data, layout.delimiter)
                for chunk, is_regular in _whole_rows(chain([body], rest), layout):
                    yield CsvBlock(layout, marks, is_regular, (chunk,))


def _starts_with(head: TextChunk, top: bytes) -> bool:
    return head.data.startswith(top) and not (top.endswith(b"\r") and head.data.startswith(b"\n", len(top)))


def _whole_rows(parts: Iterable[TextChunk], layout: CsvLayout) -> Iterator[tuple[TextChunk, bool]]:
    """Moves a row whose quoted field goes on past the end of a chunk to the next chunk."""
    unfinished: TextChunk | None = None
    for part in parts:
        chunk = unfinished._replace(data=unfinished.data + part.data) if unfinished else part
        unfinished = None
        is_regular = _is_regular(chunk.data, layout)
        if not is_regular and b'"' in chunk.data:
            chunk, unfinished = _cut_unfinished(chunk, layout)
        yield chunk, is_regular
    if unfinished:
        yield unfinished, False


def _cut_unfinished(chunk: TextChunk, layout: CsvLayout) -> tuple[TextChunk, TextChunk | None]:
    for record in split_records(chunk.lines(), layout.delimiter, spaced=layout.spaced):
        if record.error is UNCLOSED:
            whole, unfinished = chunk.cut(record.start)
            if len(unfinished.data) <= chunks.LONGEST_LINE:
                return whole, unfinished
    return chunk, None


def _is_regular(data: bytes, layout: CsvLayout) -> bool:
    if may_end_in_total(data) or (layout.header and layout.header.encode() in data):
        return False
    if layout.spaced and re.search(rf"(?m)(?:^|[\r{re.escape(layout.delimiter)}]) ".encode(), data):
        return False
    if b'"' not in data:
        return True
    ends = rf"\r\n\x{ord(layout.delimiter):02x}"
    field = rf'"(?:[^"]|"")*"|[^"{ends}][^{ends}]*'
    return pc.match_substring_regex(pa.scalar(data), rf"^(?:(?:{field})?[{ends}])*$").as_py()

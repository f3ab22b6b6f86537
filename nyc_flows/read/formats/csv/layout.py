"""What the first lines of a delimited object show: its delimiter and its header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

from nyc_flows.model.errors import FlowsError
from nyc_flows.read.formats.csv.field_kinds import is_value
from nyc_flows.read.formats.csv.records import CsvRecord, CsvSyntax, split_records
from nyc_flows.read.formats.csv.titles import count_hash_lines, guess_comments, guess_title, share_that_fits
from nyc_flows.read.formats.text import TextChunk
from nyc_flows.read.inference.names import column_names
from nyc_flows.spec.read import ReadSpec

# Of two that fit equally well, the first is the less likely to stand inside a name.
_DELIMITERS = "\t;|,"
_SAMPLE_RECORDS = 40
_JSON_START = re.compile(rb'\s*(?P<array>\[\s*)?\{(?P<indent>\s*)"[^"\n]*"\s*:')


@dataclass(frozen=True)
class CsvLayout:
    """How to read the rows of one object."""

    syntax: CsvSyntax
    names: tuple[str, ...]
    """The table's name for each field."""
    named: int
    """The fields after these have no name in the header, and become columns only if they hold something."""
    header: str
    """The row of names as it is written, if it has several and all are words. A row that repeats it is no data."""
    top: bytes
    """The header, with all that is above it."""
    top_lines: int
    title_lines: int


@dataclass(frozen=True)
class _Candidate:
    """The object's first records, from the header on, under one delimiter."""

    syntax: CsvSyntax
    table: list[CsvRecord]
    has_doubtful_title: bool

    @property
    def score(self) -> tuple[float, int]:
        share = share_that_fits(self.table)
        return share, self.table[0].width if self.table and len(self.table[0].fields) > 1 else 0


def find_layout(chunk: TextChunk, spec: ReadSpec) -> CsvLayout | None:
    """The layout of the object that starts with `chunk`. None if that has only blank lines."""
    lines = chunk.lines()
    _refuse_other_content(chunk, lines, spec)
    lines = _with_blank_top(lines, spec.skip_rows or 0)
    best = _find_table(lines, spec, chunk.key)
    if not best.table:
        return None
    first = best.table[0]
    if best.has_doubtful_title:
        raise FlowsError(
            f"{chunk.key} line {first.start + 1} may be the header below a title, or a row of data. "
            f"If it is the header, set skip_rows: {first.start}. If the first line is, set skip_rows: 0."
        )
    has_spaces = first.width > 1 and all(name.startswith(" ") for name in first.fields[1 : first.width])
    syntax = replace(best.syntax, spaced=has_spaces and best.syntax.delimiter != " ")
    header_rows = list(islice(split_records(lines[first.start :], syntax), spec.header_rows or 1))
    header = header_rows[0]
    if not spec.header:
        names, named, top_lines = _names_by_position(len(header.fields), spec), len(header.fields), first.start
    elif header.error:
        raise FlowsError(
            f"{chunk.key} line {first.start + 1}: in the header, {header.error.reason}. {header.error.fix} "
            "If the object quotes in another way, set quote or escape."
        )
    else:
        names, named, top_lines = header.fields, header.width, first.start + header_rows[-1].end
    is_distinctive = spec.header and named > 1 and not any(map(is_value, names))
    return CsvLayout(
        syntax=syntax,
        names=column_names(names, spec, chunk.key),
        named=named,
        header="".join(lines[first.start : first.end]).rstrip("\r\n") if is_distinctive else "",
        top=chunk.cut(top_lines)[0].data,
        top_lines=top_lines,
        title_lines=sum(bool(record.width) for record in split_records(lines[: first.start], syntax)),
    )


def _refuse_other_content(chunk: TextChunk, lines: Sequence[str], spec: ReadSpec) -> None:
    if lines and "\0" in lines[0]:
        raise FlowsError(f"{chunk.key} has NUL bytes in line 1. If it is text, set encoding, such as utf-16-le.")
    if spec.format is None and (found := _JSON_START.match(chunk.data)):
        format_ = "json" if found["array"] or b"\n" in found["indent"] else "jsonl"
        raise FlowsError(f"{chunk.key} looks like JSON, and its name does not say so. Set format: {format_}.")


def _find_table(lines: list[str], spec: ReadSpec, key: str) -> _Candidate:
    hash_lines = count_hash_lines(lines) if spec.skip_rows is None and spec.comment is None else 0
    if not hash_lines:
        return _best_candidate(lines, spec)
    below = _best_candidate(_with_blank_top(lines, hash_lines), spec)
    comments = guess_comments(lines[:hash_lines], below.table, below.syntax)
    if comments.is_doubtful and spec.header:
        raise FlowsError(
            f"{key} line {comments.size + 1} may be a comment or the header. "
            f"If it is a comment, set comment: '#'. If it is the header, set skip_rows: {comments.size}."
        )
    return _best_candidate(_with_blank_top(lines, comments.size), spec)


def _best_candidate(lines: Sequence[str], spec: ReadSpec) -> _Candidate:
    delimiters = spec.delimiter or [sign for sign in _DELIMITERS if sign not in (spec.quote, spec.escape)]
    best = max((_candidate(lines, delimiter, spec) for delimiter in delimiters), key=lambda found: found.score)
    if any(best.score):
        return best
    return _candidate(lines, spec.delimiter or (";" if spec.decimal == "," else ","), spec)


def _candidate(lines: Sequence[str], delimiter: str, spec: ReadSpec) -> _Candidate:
    syntax = CsvSyntax.of(spec, delimiter)
    records = list(islice((record for record in split_records(lines, syntax) if record.width), _SAMPLE_RECORDS))
    if not spec.header or spec.skip_rows is not None:
        return _Candidate(syntax, records, has_doubtful_title=False)
    title = guess_title(records)
    return _Candidate(syntax, records[title.size :], title.is_doubtful)


def _with_blank_top(lines: list[str], count: int) -> list[str]:
    """Blank lines in place of the first keep the numbers of the others."""
    return ["\n"] * len(lines[:count]) + lines[count:]


def _names_by_position(width: int, spec: ReadSpec) -> list[str]:
    """Without a header, a schema that has every column names them in order."""
    is_by_name = spec.rename or any(re.fullmatch(r"column\d+", name.lower()) for name in spec.columns)
    return list(spec.columns) if len(spec.columns) == width and not is_by_name else [""] * width

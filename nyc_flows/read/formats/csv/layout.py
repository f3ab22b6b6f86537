"""What the first lines of a delimited object show: its delimiter, its header and its decimal mark."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice

from nyc_flows.model.errors import FlowsError
from nyc_flows.read.formats.csv.records import CsvRecord, is_value, kind_of, split_records
from nyc_flows.read.formats.text import TextChunk
from nyc_flows.read.inference.kinds import TEXT
from nyc_flows.read.inference.names import column_names
from nyc_flows.spec.read import ReadSpec

# Of two that fit equally well, the first is the less likely to stand inside a name.
_DELIMITERS = "\t;|,"
_SAMPLE_RECORDS = 40
_SAMPLE_BYTES = 64 << 10


@dataclass(frozen=True)
class CsvLayout:
    delimiter: str
    spaced: bool
    """A space follows each delimiter."""
    names: tuple[str, ...]
    named: int
    """The columns after these have no name in the header, and count only if they hold something."""
    header: str
    """The row of names as it is written, if it has several and all are words. A row that repeats it is no data."""
    top: bytes
    """The header, with all that is above it."""
    top_lines: int
    title_lines: int


def find_layout(chunk: TextChunk, spec: ReadSpec) -> CsvLayout | None:
    """None if there are only blank lines."""
    lines = chunk.lines()
    if lines and "\0" in lines[0]:
        raise FlowsError(f"{chunk.key} has NUL bytes in line 1. If it is text, set encoding, such as utf-16-le.")
    if spec.skip_rows:
        lines[: spec.skip_rows] = ["\n"] * len(lines[: spec.skip_rows])
    delimiter, table = _best_table(lines, spec)
    if not table:
        return None
    first = table[0]
    spaced = delimiter != " " and first.width > 1 and all(name[:1] == " " for name in first.fields[1 : first.width])
    header_rows = list(islice(split_records(lines[first.start :], delimiter, spaced=spaced), spec.header_rows or 1))
    header = header_rows[0]
    if not spec.header:
        names, named, top_lines = _positional(len(header.fields), spec), len(header.fields), first.start
    elif header.error:
        raise FlowsError(f"{chunk.key} line {first.start + 1}: in the header, {'. '.join(header.error)}")
    else:
        names, named, top_lines = header.fields, header.width, first.start + header_rows[-1].end
    title_lines = sum(bool(line.strip(delimiter + " \r\n")) for line in lines[: first.start])
    top, _ = chunk.cut(top_lines)
    is_distinctive = spec.header and named > 1 and not any(map(is_value, names))
    written = "".join(lines[first.start : first.end]).rstrip("\r\n") if is_distinctive else ""
    return CsvLayout(
        delimiter, spaced, column_names(names, spec, chunk.key), named, written, top.data, top_lines, title_lines
    )


def decimal_marks(body: bytes, delimiter: str) -> str:
    """The marks that the object may use, as `Spelling.marks`."""
    sample = body[:_SAMPLE_BYTES]
    if delimiter == "," and b'"' not in sample:
        return "."
    point, comma = (_shows(mark, delimiter, surely=True).search(sample) for mark in ".,")
    if delimiter == ",":
        # "1,5" may be a list. It is not certain enough to read, but it makes "1,234" doubtful.
        return "" if comma and not point else "."
    if bool(point) != bool(comma):
        return "." if point else ","
    usual = "," if delimiter == ";" else "."
    return usual if _shows(usual, delimiter, surely=False).search(sample) else ".,"


@cache
def _shows(mark: str, delimiter: str, *, surely: bool) -> re.Pattern[bytes]:
    """Matches a field that is a number with this mark. `surely` leaves out 1,234, where it may separate thousands."""
    other = "," if mark == "." else "."
    number = rf"\d*[{mark}]\d+"
    if surely:
        number = rf"(?![1-9]\d{{0,2}}[{mark}]\d{{3}}\b){number}|\d{{1,3}}(?:(?:[{other} ]|\xc2\xa0)\d{{3}})+[{mark}]\d+"
    edge = '"' if delimiter == "," and mark == "," else rf'"\r\n{re.escape(delimiter)}'
    return re.compile(rf"(?:^|[{edge}]) *-?(?:{number}) *[{edge}]".encode())


def _best_table(lines: Sequence[str], spec: ReadSpec) -> tuple[str, list[CsvRecord]]:
    tables = {delimiter: _table(lines, delimiter, spec) for delimiter in spec.delimiter or _DELIMITERS}
    best = max(tables, key=lambda delimiter: _regularity(tables[delimiter]))
    if not any(_regularity(tables[best])):
        best = spec.delimiter or (";" if spec.decimal == "," else ",")
    return best, tables[best]


def _table(lines: Sequence[str], delimiter: str, spec: ReadSpec) -> list[CsvRecord]:
    """The first records, from the header on."""
    records = list(islice((r for r in split_records(lines, delimiter) if r.width), _SAMPLE_RECORDS))
    return records[_title_records(records) if spec.header and spec.skip_rows is None else 0 :]


def _title_records(records: list[CsvRecord]) -> int:
    """A title or export details are narrow rows above a wider row of names. In doubt there are none."""
    if _starts_with_group_names(records):
        return 1
    for position, record in enumerate(records[1:], 1):
        above, below = records[:position], records[position + 1 :]
        widest = max(title.width for title in above)
        if widest > 2:
            break
        if record.width > widest and _are_names(record) and _regularity(records[position:])[0] > 0.5:
            is_set_off = record.start > above[-1].end or len(above[0].fields) >= record.width
            has_values = not all(map(_are_names, below))
            is_narrow = widest == 1 or record.width > 2 * widest
            if is_set_off + has_values + is_narrow >= 2:
                return position
    return 0


def _starts_with_group_names(records: list[CsvRecord]) -> bool:
    """Merged cells leave gaps in a row above the names."""
    if len(records) < 3:
        return False
    gaps = [sum(not field.strip() for field in record.fields[: records[1].width]) for record in records[:2]]
    is_sparse = gaps[0] >= max(2, records[1].width / 2) and not gaps[1]
    return is_sparse and _are_names(records[1]) and not any(map(_are_names, records[2:]))


def _are_names(record: CsvRecord) -> bool:
    return all(kind_of(field) == TEXT for field in record.fields if field.strip())


def _regularity(table: list[CsvRecord]) -> tuple[float, int]:
    """The share of records that fit the first, and its width. Any delimiter fits a single column, so that is 0."""
    if not table or len(table[0].fields) < 2:
        return 0, 0
    first = table[0]
    fitting = sum(not r.error and r.width <= len(first.fields) and len(r.fields) >= first.width for r in table)
    return fitting / len(table), first.width


def _positional(width: int, spec: ReadSpec) -> list[str]:
    """Without a header, a schema that has every column names them in order."""
    is_by_name = spec.rename or any(re.fullmatch(r"column\d+", name.lower()) for name in spec.columns)
    return list(spec.columns) if len(spec.columns) == width and not is_by_name else [""] * width

"""Recognises what stands above an object's header: comments, a title, export details or a row of group names."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from nyc_flows.read.formats.csv.field_kinds import are_names, value_columns
from nyc_flows.read.formats.csv.records import CsvRecord, CsvSyntax, split_records


class TitleGuess(NamedTuple):
    """How many records or lines are above the header."""

    size: int
    is_doubtful: bool = False
    """One of them could as well be the header, and the supposed header a row of data."""


def share_that_fits(table: Sequence[CsvRecord]) -> float:
    """The share of records that have as many fields as the first. Any delimiter fits a single column, so that is 0."""
    if not table or len(table[0].fields) < 2:
        return 0
    first = table[0]
    fitting = [
        row for row in table if not row.error and row.width <= len(first.fields) and len(row.fields) >= first.width
    ]
    return len(fitting) / len(table)


def guess_title(records: Sequence[CsvRecord]) -> TitleGuess:
    """A title or export details are narrow rows above a wider row of names. `records` are not blank."""
    if _starts_with_group_names(records):
        return TitleGuess(1, is_doubtful=not _heads_values(records[1:]))
    for position, names in enumerate(records[1:], 1):
        above, below = records[:position], records[position + 1 :]
        widest = max(title.width for title in above)
        if widest > 2:
            break
        if names.width > widest and are_names(names.fields) and share_that_fits(records[position:]) > 0.5:
            follows_blank_line = names.start > above[-1].end
            is_padded = len(above[0].fields) >= names.width
            has_values = not all(are_names(row.fields) for row in below)
            is_narrow = widest == 1 or names.width > 2 * widest
            if (follows_blank_line or is_padded) + has_values + is_narrow >= 2:
                is_proven = follows_blank_line or not is_padded or _heads_values(records[position:])
                return TitleGuess(position, is_doubtful=not is_proven)
    return TitleGuess(0)


def count_hash_lines(lines: Sequence[str]) -> int:
    """How many lines at the top start with #, with the blank lines among them."""
    top = list(takewhile(lambda line: line.startswith("#") or line.isspace(), lines))
    return len(top) if any(line.startswith("#") for line in top) else 0


def guess_comments(hash_lines: Sequence[str], table: Sequence[CsvRecord], syntax: CsvSyntax) -> TitleGuess:
    """How many of the lines above `table` are comments. A header or a row may start with # too, as in `#id,name`."""
    if not table or len(table[0].fields) < 2:
        return TitleGuess(0)
    if _heads_values(table):
        return TitleGuess(len(hash_lines))
    comments = len(hash_lines)
    for number in reversed(range(len(hash_lines))):
        (record,) = split_records(hash_lines[number : number + 1], syntax)
        if record.fields and not table[0].width <= len(record.fields) <= len(table[0].fields):
            break
        if record.fields:
            comments = number
    reads_as_prose = comments < len(hash_lines) and hash_lines[comments].startswith("# ")
    return TitleGuess(comments, is_doubtful=reads_as_prose and are_names(table[0].fields))


def _starts_with_group_names(records: Sequence[CsvRecord]) -> bool:
    """Merged cells leave gaps in a row above the names."""
    if len(records) < 3:
        return False
    groups, names, *rows = records
    gaps = sum(not field.strip() for field in groups.fields[: names.width])
    is_sparse = gaps >= max(2, names.width / 2) and all(field.strip() for field in names.fields[: names.width])
    return is_sparse and are_names(names.fields) and not any(are_names(row.fields) for row in rows)


def _heads_values(table: Sequence[CsvRecord]) -> bool:
    """Whether the first record is names, with a column of values below one of them. That marks it as a header."""
    names = table[0].fields
    columns = value_columns([row.fields for row in table[1:]])
    return are_names(names) and any(position < len(names) and names[position].strip() for position in columns)

"""Parses a whole block in one call, where that is certain to give what parsing value by value would."""

import codecs
import math
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from nyc_flows.read.formats import unquoted
from nyc_flows.read.formats.csv.blocks import CsvBlock
from nyc_flows.read.inference.converter import RowConverter
from nyc_flows.read.inference.kinds import LARGEST_EXACT, LONG, casts_exactly, decimal_digits, type_of
from nyc_flows.read.inference.numbers import LARGEST_PRINTED
from nyc_flows.read.inference.text_column import arrow_type, without_texts
from nyc_flows.read.inference.values import MISSING_WORDS

# Small enough for the processor's cache.
_SCREEN_BYTES = 256 << 10
_LONGEST_NUMBER = 18


class Expected(NamedTuple):
    """What a column is known to hold, and the type that it is wanted in."""

    parsed: pa.DataType
    wanted: pa.DataType
    below: float = math.inf
    """A number of this size or more may be of a new kind."""
    is_inferred: bool = False


def expect(block: CsvBlock, converter: RowConverter) -> dict[str, Expected] | None:
    """None where a plain spelling would not be proof that a value has nothing new to teach."""
    if not converter.spelling(block.marks).reads_iso:
        return None
    expected = {name.lower(): found for name in block.layout.names if (found := _expect(name.lower(), converter))}
    is_doubtful = len(block.marks) > 1 and any(pa.types.is_floating(column.parsed) for column in expected.values())
    return None if is_doubtful or len(expected) < len(block.layout.names) else expected


def read_typed(block: CsvBlock, expected: Mapping[str, Expected] | None, nulls: Sequence[str]) -> pa.Table | None:
    """The block in its columns' types, if every value is the plain spelling of what is expected."""
    if not expected or not block.is_regular:
        return None
    numbers = [column for column in expected.values() if _is_number(column.parsed)]
    if numbers and _has_hex(block.data):
        return None
    if any(column.is_inferred for column in numbers) and _has_odd_numbers(block):
        return None
    table = split_block(block, [column.parsed for column in expected.values()], nulls)
    if table is None or not all(_is_below(table[name], column.below) for name, column in expected.items()):
        return None
    return pa.table({name: table[name].cast(column.wanted) for name, column in expected.items()})


def split_block(block: CsvBlock, types: Sequence[pa.DataType], nulls: Sequence[str]) -> pa.Table | None:
    """None if any row is malformed or is only delimiters, or any value is not of its type."""
    if not block.is_regular or block.data.startswith(codecs.BOM_UTF8):
        return None
    columns = [name.lower() for name in block.layout.names]
    # Fields past the header must be empty. They get names that no column has.
    schema = dict(zip(columns, types, strict=True)) | {f" {n}": pa.null() for n in range(len(columns), _width(block))}
    try:
        table = _read_csv(block, schema, nulls)
    except pa.ArrowInvalid:
        return None
    for position, (name, type_) in enumerate(schema.items()):
        if type_ in (pa.string(), pa.binary(), pa.null()):
            texts = without_texts(table[name], ["", *nulls])
            if type_ == pa.null() and texts.null_count < len(texts):
                return None
            table = table.set_column(position, name, pa.nulls(len(texts)) if type_ == pa.null() else texts)
    return None if _has_blank_row(table) else table.select(columns)


def _read_csv(block: CsvBlock, schema: Mapping[str, pa.DataType], nulls: Sequence[str]) -> pa.Table:
    """Arrow has one list of nulls for all columns. NA is text in a column of text, so those are given no nulls."""
    is_plain = (
        len(block.data) >= unquoted.FROM_BYTES and not nulls and block.marks[:1] != "," and b'"' not in block.data
    )
    if is_plain and (table := unquoted.read_unquoted(block.data, block.layout.delimiter, schema)) is not None:
        return table
    return csv.read_csv(
        pa.BufferReader(block.data),
        csv.ReadOptions(column_names=list(schema), use_threads=False, block_size=len(block.data) + 1),
        csv.ParseOptions(delimiter=block.layout.delimiter, newlines_in_values=True),
        csv.ConvertOptions(
            column_types={name: pa.string() if type_ == pa.null() else type_ for name, type_ in schema.items()},
            null_values=list({*MISSING_WORDS, *map(str.upper, MISSING_WORDS), "NaN", "None", *nulls}),
            true_values=["true", "True", "TRUE"],
            false_values=["false", "False", "FALSE"],
            decimal_point=block.marks[:1] or ".",
        ),
    )


def _width(block: CsvBlock) -> int:
    """A guess at the fields in a row. A wrong one fails the parse."""
    line = next(iter(block.data[: 1 << 16].lstrip(b"\r\n").splitlines()), b"")
    return b"".join(line.split(b'"')[::2]).count(block.layout.delimiter.encode()) + 1


def _has_blank_row(table: pa.Table) -> bool:
    if any(column.type != pa.string() and not column.null_count for column in table.columns):
        return False
    blanks = (
        pc.equal(pc.utf8_trim_whitespace(column), "").fill_null(True)
        if column.type == pa.string()
        else column.is_null()
        for column in table.columns
    )
    return bool(pc.any(reduce(pc.and_, blanks)).as_py())


def _expect(column: str, converter: RowConverter) -> Expected | None:
    if declared := converter.declared.get(column):
        # Arrow's parser of decimals overflows in silence, and crashes on 1e-123456789.
        return None if decimal_digits(declared) else Expected(arrow_type(declared), arrow_type(declared))
    finding = converter.findings.get(column)
    if not finding or not finding.has_values:
        return Expected(pa.null(), pa.null())
    own, wanted = type_of(finding.kinds), converter.target(column).type
    if own not in finding.kinds or not casts_exactly(own, wanted):
        return None
    below = math.inf if LONG in finding.kinds else LARGEST_EXACT if own == "BIGINT" else LARGEST_PRINTED
    return Expected(arrow_type(own), arrow_type(wanted), below, is_inferred=True)


def _is_number(type_: pa.DataType) -> bool:
    return pa.types.is_integer(type_) or pa.types.is_floating(type_)


def _is_below(values: pa.ChunkedArray, size: float) -> bool:
    # Only a sum shows NaN.
    if pa.types.is_floating(values.type) and not math.isfinite(pc.sum(values, min_count=0).as_py()):
        return False
    if size == math.inf or not _is_number(values.type):
        return True
    return all(-size < (end or 0) < size for end in pc.min_max(values).as_py().values())


def _has_hex(data: bytes) -> bool:
    """Arrow reads 0x1F as a number. A search for one byte is much the quicker, so it goes first."""
    return any(letter in data and b"0" + letter in data for letter in (b"x", b"X"))


def _has_odd_numbers(block: CsvBlock) -> bool:
    """Whether any field may be one that Arrow reads as a number although it is TEXT: 007, +1, or too many digits."""
    if b"+" in block.data:
        return True
    codes = np.frombuffer(block.data, np.uint8)
    delimiter, mark = ord(block.layout.delimiter), ord(block.marks[:1] or ".")
    windows = (codes[at : at + _SCREEN_BYTES + _LONGEST_NUMBER] for at in range(0, len(codes), _SCREEN_BYTES))
    starts_with_zero = block.data[:1] == b"0" and block.data[1:2].isdigit()
    return starts_with_zero or any(_is_odd(window, delimiter, mark) for window in windows)


def _is_odd(codes: np.ndarray, delimiter: int, mark: int) -> bool:
    is_digit = codes - np.uint8(ord("0")) < 10
    # Line ends, spaces and the quote are the codes up to 34. The hour in " 08:15" is no number.
    starts_field = (codes[:-3] <= ord('"')) | (codes[:-3] == delimiter)
    if (starts_field & (codes[1:-2] == ord("0")) & is_digit[2:-1] & (codes[3:] != ord(":"))).any():
        return True
    run = is_digit | (codes == mark)
    for step in (1, 2, 4, 8, _LONGEST_NUMBER + 1 - 16):
        run = run[:-step] & run[step:]
    return bool(run.any())

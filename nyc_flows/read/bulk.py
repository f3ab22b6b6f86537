"""Parses a whole block in one call, where that is certain to give what parsing value by value would."""

import math
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from nyc_flows.read.blocks import Block
from nyc_flows.read.columns import arrow_type
from nyc_flows.read.kinds import LARGEST_EXACT, LONG, casts_exactly, type_of
from nyc_flows.read.numbers import LARGEST_PRINTED
from nyc_flows.read.reading import Reading

# Small enough for the processor's cache.
_SCREEN_BYTES = 128 << 10
_LONGEST_NUMBER = 18


class Expected(NamedTuple):
    """What a column is known to hold, and the type that it is wanted in."""

    parsed: pa.DataType
    wanted: pa.DataType
    below: float = math.inf
    """A number of this size or more may be of a new kind."""


def expect(block: Block, reading: Reading) -> dict[str, Expected] | None:
    """None where a plain spelling would not be proof that a value has nothing new to teach."""
    if len(block.marks) > 1 or not reading.spelling(block.marks).reads_iso:
        return None
    expected = {name.lower(): found for name in block.layout.names if (found := _expect(name.lower(), reading))}
    return expected if len(expected) == len(block.layout.names) else None


def read_typed(block: Block, expected: Mapping[str, Expected] | None, nulls: Sequence[str]) -> pa.Table | None:
    """The block in its columns' types, if every value is the plain spelling of what is expected."""
    if not expected or not block.is_regular:
        return None
    types = [column.parsed for column in expected.values()]
    if any(map(_is_number, types)) and _has_odd_numbers(block):
        return None
    table = split_block(block, types, nulls)
    if table is None or not all(_is_below(table[name], column.below) for name, column in expected.items()):
        return None
    return pa.table({name: table[name].cast(column.wanted) for name, column in expected.items()})


def split_block(block: Block, types: Sequence[pa.DataType], nulls: Sequence[str]) -> pa.Table | None:
    """None if any row is malformed or is only delimiters, or any value is not of its type."""
    columns = [name.lower() for name in block.layout.names]
    if not block.is_regular or block.data.startswith(b"\xef\xbb\xbf"):
        return None
    # Fields past the header must be empty. They get names that no column has.
    schema = dict(zip(columns, types, strict=True)) | {f" {n}": pa.null() for n in range(len(columns), _width(block))}
    try:
        table = csv.read_csv(
            pa.BufferReader(block.data),
            csv.ReadOptions(column_names=list(schema), use_threads=False, block_size=len(block.data) + 1),
            csv.ParseOptions(delimiter=block.layout.delimiter, newlines_in_values=True),
            csv.ConvertOptions(
                column_types=schema,
                null_values=["", *nulls],
                strings_can_be_null=True,
                true_values=["true", "True", "TRUE"],
                false_values=["false", "False", "FALSE"],
                decimal_point=block.marks[:1] or ".",
            ),
        )
    except pa.ArrowInvalid:
        return None
    return None if _has_blank_row(table) else table.select(columns)


def _width(block: Block) -> int:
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


def _expect(column: str, reading: Reading) -> Expected | None:
    if declared := reading.declared.get(column):
        return Expected(arrow_type(declared), arrow_type(declared))
    finding = reading.findings.get(column)
    if not finding or not finding.has_values:
        return Expected(pa.null(), pa.null())
    own, wanted = type_of(finding.kinds), reading.target(column).type
    if own not in finding.kinds or not casts_exactly(own, wanted):
        return None
    below = math.inf if LONG in finding.kinds else LARGEST_EXACT if own == "BIGINT" else LARGEST_PRINTED
    return Expected(arrow_type(own), arrow_type(wanted), below)


def _is_number(type_: pa.DataType) -> bool:
    return pa.types.is_integer(type_) or pa.types.is_floating(type_) or pa.types.is_decimal(type_)


def _is_below(values: pa.ChunkedArray, size: float) -> bool:
    # Only a sum shows NaN.
    if pa.types.is_floating(values.type) and not math.isfinite(pc.sum(values, min_count=0).as_py()):
        return False
    return not _is_number(values.type) or all(abs(end or 0) < size for end in pc.min_max(values).as_py().values())


def _has_odd_numbers(block: Block) -> bool:
    """Whether any field may be one that Arrow reads as a number although it is TEXT: 007, 0x1F, +1, or too long."""
    if b"+" in block.data or ((b"x" in block.data or b"X" in block.data) and b"0x" in block.data.lower()):
        return True
    codes = np.frombuffer(block.data, np.uint8)
    delimiter, mark = ord(block.layout.delimiter), ord(block.marks or ".")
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

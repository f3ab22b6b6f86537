"""What the first rows of an object look like, before anything is known about its columns."""

from collections.abc import Sequence
from itertools import zip_longest

from nyc_flows.read.inference.kinds import MISSING, TEXT
from nyc_flows.read.inference.values import ValueSpelling, parse


def kind_of(field: str) -> str:
    """The field's kind, under either decimal mark."""
    kinds = (parse(field, ValueSpelling(mark), None).kind for mark in ".,")
    return next((kind for kind in kinds if kind != TEXT), TEXT)


def is_value(field: str) -> bool:
    """Whether the field is a number, a date or a boolean."""
    return kind_of(field) not in (TEXT, MISSING)


def are_names(fields: Sequence[str]) -> bool:
    """Whether every field that is not blank is text."""
    return all(kind_of(field) == TEXT for field in fields if field.strip())


def value_columns(rows: Sequence[Sequence[str]]) -> list[int]:
    """The positions of the columns that hold numbers, dates or booleans and no text."""
    return [
        position
        for position, fields in enumerate(zip_longest(*rows, fillvalue=""))
        if all(kind_of(field) != TEXT for field in fields) and any(map(is_value, fields))
    ]

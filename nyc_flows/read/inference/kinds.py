"""What was found in a column, and the type that holds all of it.

A column's type follows from the set of kinds among its values. Sets unite in any order, so the type cannot depend on
how objects are grouped or on when they arrived.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from typing import NamedTuple

from nyc_flows.read.inference.nested_types import is_nested, widen_nested
from nyc_flows.spec.read import ReadSpec

TEXT = "VARCHAR"
ZONED = "TIMESTAMP WITH TIME ZONE"
INTEGER_DIGITS = {"TINYINT": 3, "SMALLINT": 5, "INTEGER": 10, "BIGINT": 19}

# A kind is a type inferred from text, one of these marks, or a Parquet type behind one of these prefixes.
MISSING = "missing"
"""A word for no value, such as NA."""
LONG = "long"
DAY_FIRST = "day first"
MONTH_FIRST = "month first"
EITHER_ORDER = "either order"
STORED = "stored "
"""The object states this type."""
UNUSED = "unused "
"""The object states this type, and has no value in the column."""

LARGEST_EXACT = 2**53
"""An integer beyond this is LONG: a double may not hold it."""

_MARKS = frozenset({MISSING, LONG, DAY_FIRST, MONTH_FIRST, EITHER_ORDER})
_INTERCHANGEABLE = ({*INTEGER_DIGITS, "FLOAT", "DOUBLE"}, {"DATE", "TIMESTAMP"})


class ColumnFindings(NamedTuple):
    """The kinds of value that were found in one column."""

    name: str
    kinds: dict[str, str]
    """For each kind, where it was first seen."""

    @property
    def has_values(self) -> bool:
        """Whether any row has something in the column."""
        return any(not kind.startswith(UNUSED) for kind in self.kinds)


Findings = Mapping[str, ColumnFindings]
"""By lower-case name, in the order that the columns first appear."""


class StoredColumn(NamedTuple):
    """How a slice's files hold a column."""

    name: str
    type: str
    day_first: bool = False


def unite(all_findings: Iterable[Findings]) -> dict[str, ColumnFindings]:
    """The findings of several slices together. Of two names or places, the earlier stays."""
    united: dict[str, ColumnFindings] = {}
    for findings in all_findings:
        for key, (name, kinds) in findings.items():
            known = united.setdefault(key, ColumnFindings(name, {})).kinds
            known.update(kinds | known)
    return united


def declared_types(spec: ReadSpec) -> dict[str, str]:
    """The types that a connector's settings fix, by lower-case column name."""
    declared = {name.lower(): type_ for name, type_ in spec.columns.items()}
    return declared | {spec.object_column.lower(): TEXT} if spec.object_column else declared


def target_of(own: ColumnFindings, others: ColumnFindings | None, declared: str | None) -> StoredColumn:
    """How to hold a slice's column, given what the rest of the table has in it."""
    kinds = {*own.kinds, *(others.kinds if others else ())}
    is_day_first = EITHER_ORDER in own.kinds and DAY_FIRST in kinds
    return StoredColumn((others or own).name, declared or type_of(kinds), is_day_first)


def targets_of(own: Findings, others: Findings, declared: Mapping[str, str]) -> dict[str, StoredColumn]:
    """The columns of a slice's files. One with no values is left out, so that its type is free to change."""
    keys = [key for key, finding in own.items() if finding.has_values or key in declared] or list(own)[:1]
    return {key: target_of(own[key], others.get(key), declared.get(key)) for key in keys}


def types_among(kinds: Iterable[str]) -> set[str]:
    """The types that these kinds stand for, without the marks and the types of empty columns."""
    return {kind.removeprefix(STORED) for kind in kinds if kind not in _MARKS and not kind.startswith(UNUSED)}


def type_of(kinds: Collection[str]) -> str:
    """The narrowest type that holds values of all these kinds unaltered."""
    types = types_among(kinds)
    if not types and MISSING not in kinds:
        types = {kind.removeprefix(UNUSED) for kind in kinds}
    if types and all(map(is_nested, types)):
        return common_nested_type(frozenset(types)) or TEXT
    families = set(map(family_of, types))
    if len(types) == 1:
        return types.pop()
    if families == {"number"}:
        return _widest_number(types, LONG in kinds)
    if families == {"time"} and ZONED not in types:
        return "TIMESTAMP"
    if families == {"time"} and not {"DATE", "TIMESTAMP"} & set(kinds):
        return ZONED
    return TEXT


@cache
def common_nested_type(types: frozenset[str]) -> str | None:
    """The type that holds all of these lists, maps or structs, or None. Their parts widen as Parquet columns do."""

    def widen_plain(parts: set[str]) -> str | None:
        is_one_family = len(set(map(family_of, parts))) == 1
        can_be_text = TEXT in parts and "BLOB" not in parts
        return type_of({STORED + part for part in parts}) if is_one_family or can_be_text else None

    return widen_nested(types, widen_plain)


@cache
def family_of(type_: str) -> str:
    """`number`, `time`, or for any other type the type itself."""
    if type_ in INTEGER_DIGITS or type_ in ("FLOAT", "DOUBLE") or decimal_digits(type_):
        return "number"
    return "time" if type_ in ("DATE", "TIMESTAMP", ZONED) else type_


@cache
def decimal_digits(type_: str) -> tuple[int, int] | None:
    """A decimal's digits before and after the point."""
    found = re.fullmatch(r"DECIMAL\((\d+),(\d+)\)", type_)
    return (int(found[1]) - int(found[2]), int(found[2])) if found else None


def casts_exactly(held: str, wanted: str) -> bool:
    """Whether values that fit both types come out of a cast as they would out of their object."""
    return held == wanted or any({held, wanted} <= types for types in _INTERCHANGEABLE)


def _widest_number(types: set[str], has_long: bool) -> str:
    decimals = [digits for type_ in types if (digits := decimal_digits(type_))]
    integers = types & INTEGER_DIGITS.keys()
    if types & {"FLOAT", "DOUBLE"}:
        return TEXT if has_long or any(sum(digits) > 15 for digits in decimals) else "DOUBLE"
    if not decimals:
        return max(integers, key=INTEGER_DIGITS.__getitem__)
    before = max([*(before for before, _ in decimals), *(INTEGER_DIGITS[type_] for type_ in integers)])
    after = max(after for _, after in decimals)
    return f"DECIMAL({before + after},{after})" if before + after <= 38 else TEXT

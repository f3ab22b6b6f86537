"""Turns a slice's rows into typed tables, and learns on the way what its columns hold."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nyc_flows.model.errors import FlowsError
from nyc_flows.read.inference.drift import refuse_many_columns
from nyc_flows.read.inference.kinds import (
    DAY_FIRST,
    EITHER_ORDER,
    MISSING,
    MONTH_FIRST,
    TEXT,
    ColumnFindings,
    Findings,
    StoredColumn,
    declared_types,
    family_of,
    target_of,
    targets_of,
    types_among,
)
from nyc_flows.read.inference.numbers import UnknownMarkError
from nyc_flows.read.inference.text_column import TextColumn
from nyc_flows.read.inference.values import ValueSpelling
from nyc_flows.spec.read import ReadSpec

_ORDERS = (DAY_FIRST, MONTH_FIRST, EITHER_ORDER)
_HINTS = {
    "number": "Correct it, declare another type, or list it under null_values. For a decimal comma, set decimal: ','.",
    "time": "Correct it, set date_format or timestamp_format, or list it under null_values.",
}


class RowLocation(NamedTuple):
    """Where a row is, and its text there."""

    key: str
    line: int
    raw: str

    def __str__(self) -> str:
        return f"{self.key} line {self.line}"


class RowError(NamedTuple):
    reason: str
    fix: str = "Correct the line."


@dataclass(frozen=True)
class RawRows:
    """Rows as they were split, by lower-case column name."""

    objects: Mapping[str, int]
    """How many of the rows each object gave, in order."""
    texts: Mapping[str, pa.Array]
    locate: Callable[[int], RowLocation]
    marks: str = "."
    errors: Mapping[int, RowError] = field(default_factory=dict)
    """Rows that are malformed as a whole. They have no say in any column's type."""
    typed: Mapping[str, pa.Array] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        return sum(self.objects.values())


class TypedRows(NamedTuple):
    table: pa.Table
    """By lower-case name, in the types that `Reading.targets` gives at that moment."""
    objects: Mapping[str, int]
    """How many of the rows each object gave."""
    rejects: Sequence[tuple[str, int, str, str]] = ()


@dataclass(frozen=True)
class RowConverter:
    spec: ReadSpec
    others: Findings
    """What the rest of the table is known to hold."""
    findings: dict[str, ColumnFindings] = field(default_factory=dict)
    headers: dict[frozenset[str], tuple[str, list[str]]] = field(default_factory=dict)
    titles: dict[int, str] = field(default_factory=dict)
    """By how many lines were taken for a title, the first such object."""

    @cached_property
    def declared(self) -> dict[str, str]:
        return declared_types(self.spec)

    @property
    def targets(self) -> dict[str, StoredColumn]:
        return targets_of(self.findings, self.others, self.declared)

    def target(self, column: str) -> StoredColumn:
        return target_of(self.findings[column], self.others.get(column), self.declared.get(column))

    def spelling(self, marks: str) -> ValueSpelling:
        return ValueSpelling(marks, tuple(filter(None, (self.spec.timestamp_format, self.spec.date_format))))

    def note_header(self, names: Sequence[str], key: str) -> list[str]:
        """Notes the columns of the object `key`, named as `bind` names them, and gives their lower-case names."""
        columns = [name.lower() for name in names]
        if frozenset(columns) not in self.headers:
            self.headers[frozenset(columns)] = (key, columns)
            self.add(names)
            refuse_many_columns(len(self.findings), key)
        return columns

    def add(self, names: Iterable[str]) -> None:
        for name in names:
            self.findings.setdefault(name.lower(), ColumnFindings(name, {}))

    def learn(self, column: str, kind: str, place: str) -> None:
        self.findings[column].kinds.setdefault(kind, place)

    def convert(self, cells: RawRows) -> TypedRows:
        errors = {row: [error] for row, error in cells.errors.items()}
        columns = dict(cells.typed)
        for column, array in cells.texts.items():
            columns[column], misfits = self._convert_column(column, array, cells)
            for row in misfits:
                if row not in cells.errors:
                    errors.setdefault(row, []).append(self._misfit(column, array[row].as_py()))
        table = pa.table(columns or {"": pa.nulls(cells.rows)})
        if not errors:
            return TypedRows(table, cells.objects)
        kept = Counter(cells.objects)
        if self.spec.mode == "failfast":
            reason, fix = errors[min(errors)][0]
            keep_going = "To go on past such rows, set mode to permissive or dropmalformed."
            raise FlowsError(f"{cells.locate(min(errors))}: {reason}. {fix} {keep_going}")
        if self.spec.mode == "dropmalformed":
            table = table.filter(_without(errors, cells.rows))
            kept.subtract(cells.locate(row).key for row in errors)
        reasons = {row: "; ".join(error.reason for error in errors[row]) for row in sorted(errors)}
        return TypedRows(table, kept, [(*cells.locate(row), reason) for row, reason in reasons.items()])

    def _convert_column(self, column: str, array: pa.Array, cells: RawRows) -> tuple[pa.Array, list[int]]:
        texts = sound = TextColumn(array, self.spelling(cells.marks), self.declared.get(column))
        if cells.errors:
            sound = TextColumn(
                pc.if_else(_without(cells.errors, cells.rows), array, None), texts.spelling, texts.declared
            )
        try:
            self._learn_from(column, sound, cells)
            if texts is not sound and array.null_count < sound.array.null_count:
                self.learn(column, MISSING, cells.locate(min(cells.errors)).key)
            return texts.values(self.target(column))
        except UnknownMarkError as error:
            place = cells.locate(pc.index(pc.match_substring(array, str(error)), True).as_py())
            raise FlowsError(
                f"{place}: '{error}' in column '{self.findings[column].name}' may have a decimal mark or a thousands "
                "separator. Set decimal to '.' or ','."
            ) from None

    def _learn_from(self, column: str, texts: TextColumn, cells: RawRows) -> None:
        known = self.findings[column].kinds
        if texts.declared and family_of(texts.declared) != "time":
            return
        for kind, row in texts.kinds(known).items():
            if texts.declared and kind not in _ORDERS:
                continue
            place = cells.locate(row)
            stands_out = kind in _ORDERS or (kind == TEXT and types_among(known))
            self.learn(column, kind, f"{place} ({_excerpt(texts.array[row].as_py())})" if stands_out else place.key)

    def _misfit(self, column: str, text: str) -> RowError:
        name, type_, _ = self.target(column)
        hint = _HINTS.get(family_of(type_), "Correct it, or declare another type.")
        return RowError(f"column '{name}' is {type_}, which cannot hold {_excerpt(text)}", hint)


def _without(rows: Iterable[int], count: int) -> pa.Array:
    mask = np.ones(count, bool)
    mask[list(rows)] = False
    return pa.array(mask)


def _excerpt(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:60] + "…")

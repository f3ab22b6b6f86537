"""Gives a slice's rows their types, and learns on the way what its columns hold."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nyc_flows.model.errors import FlowsError
from nyc_flows.read.inference.json_keys import JsonKeyNamer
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
from nyc_flows.read.inference.names import refuse_many_columns
from nyc_flows.read.inference.numbers import UnknownMarkError
from nyc_flows.read.inference.object_columns import ObjectValue
from nyc_flows.read.inference.rows import RawRows, RejectedRow, RowError, RowLocation, TypedRows
from nyc_flows.read.inference.text_column import TextColumn
from nyc_flows.read.inference.values import ValueSpelling
from nyc_flows.spec.read import ReadSpec

_ORDERS = (DAY_FIRST, MONTH_FIRST, EITHER_ORDER)
_FIXES = {
    "number": "Correct it, declare another type, or list it under null_values. For a decimal comma, set decimal: ','.",
    "time": "Correct it, set date_format or timestamp_format, or list it under null_values.",
}
_CAN_BE_NULL = "To keep such rows with null in its place, set mode: permissive."


@dataclass(frozen=True)
class RowConverter:
    """Every format hands it the rows of one slice, batch by batch. A `column` is always a lower-case name."""

    spec: ReadSpec
    others: Findings
    """What the rest of the table is known to hold."""
    findings: dict[str, ColumnFindings] = field(default_factory=dict)
    """What the slice has shown so far."""
    json_keys: JsonKeyNamer = field(default_factory=JsonKeyNamer)
    headers: dict[tuple[str, ...], str] = field(default_factory=dict)
    """For each list of columns, the first object that has it."""
    titles: dict[int, str] = field(default_factory=dict)
    """For each number of lines that were taken for a title, the first such object."""
    object_values: dict[str, Mapping[str, ObjectValue]] = field(default_factory=dict)
    """For each object, the columns that come from its key."""

    @cached_property
    def declared(self) -> dict[str, str]:
        """The types that the user gave, by column."""
        return declared_types(self.spec)

    @property
    def targets(self) -> dict[str, StoredColumn]:
        """How the slice would hold each of its columns if there were no more rows."""
        return targets_of(self.findings, self.others, self.declared)

    def target(self, column: str) -> StoredColumn:
        """How the slice would hold this column if there were no more rows."""
        return target_of(self.findings[column], self.others.get(column), self.declared.get(column))

    def spelling(self, decimal_marks: str) -> ValueSpelling:
        """How an object with these decimal marks writes its values."""
        return ValueSpelling(decimal_marks, tuple(filter(None, (self.spec.timestamp_format, self.spec.date_format))))

    def note_header(self, names: Sequence[str], key: str) -> None:
        """Notes that the object `key` has these columns, named as `column_names` names them."""
        columns = [name.lower() for name in names]
        if self.spec.object_column and self.spec.object_column.lower() in columns:
            raise FlowsError(f"{key} has a column '{self.spec.object_column}'. Give object_column another name.")
        values = self.object_values.get(key, {})
        from_key = {column: value.name for column, value in values.items() if column not in columns}
        header = (*columns, *from_key)
        if header not in self.headers:
            self.headers[header] = key
            self.add_columns([*names, *from_key.values()])
            refuse_many_columns(len(self.findings), key)

    def add_columns(self, names: Iterable[str]) -> None:
        """Makes sure that the slice has these columns."""
        for name in names:
            self.findings.setdefault(name.lower(), ColumnFindings(name, {}))

    def learn(self, column: str, kind: str, place: str) -> None:
        """Notes that the column has a value of this kind. `place` says where, for messages."""
        self.findings[column].kinds.setdefault(kind, place)

    def forget(self) -> None:
        """Drops what was learned about columns, once values turn out to have gone to the wrong ones."""
        self.findings.clear()
        self.headers.clear()

    def convert(self, rows: RawRows) -> TypedRows:
        """The rows in their columns' types. A bad row raises, stays or goes, as the connector's mode says."""
        columns = dict(rows.typed)
        misfits: dict[int, list[RowError]] = defaultdict(list)
        texts, from_keys = dict(rows.texts), self._columns_from_keys(rows)
        for column, values in from_keys.items():
            repeats = np.repeat(np.arange(len(values)), list(rows.objects.values()))
            if column in texts and rows.omits_columns:
                texts[column] = pc.coalesce(texts[column], values.take(repeats))
            elif column not in texts and column not in columns:
                typed, bad_objects = self._convert_from_keys(column, values, list(rows.objects))
                columns[column] = typed.take(repeats)
                for row in np.flatnonzero(np.isin(repeats, bad_objects)).tolist() if bad_objects else ():
                    misfits[row].append(self._misfit(column, values[repeats[row]].as_py()))
        for column, array in texts.items():
            columns[column], bad_rows = self._convert_column(column, array, rows)
            for row in bad_rows:
                misfits[row].append(self._misfit(column, array[row].as_py()))
        table = pa.table(columns or {"": pa.nulls(rows.count)})
        errors = misfits | {row: [error] for row, error in rows.errors.items()}
        return self._apply_mode(table, rows, errors) if errors else TypedRows(table, rows.objects)

    def _apply_mode(self, table: pa.Table, rows: RawRows, errors: Mapping[int, list[RowError]]) -> TypedRows:
        if self.spec.mode == "failfast":
            error = errors[min(errors)][0]
            # When most rows are bad, the settings are wrong, and a lenient mode would only hide that.
            advice = error.mode_advice if 2 * len(errors) <= rows.count else ""
            raise FlowsError(f"{rows.locate(min(errors))}: {error.reason}. {error.fix} {advice}".rstrip())
        rejects = [
            RejectedRow(*rows.locate(row), "; ".join(error.reason for error in errors[row])) for row in sorted(errors)
        ]
        kept = Counter(rows.objects)
        if self.spec.mode == "dropmalformed":
            table = table.filter(_all_but(errors, rows.count))
            kept.subtract(reject.key for reject in rejects)
        return TypedRows(table, kept, rejects)

    def _columns_from_keys(self, rows: RawRows) -> dict[str, pa.Array]:
        """For each column that the keys of the rows' objects give, one text for each object."""
        by_object = [self.object_values.get(key, {}) for key in rows.objects]
        self.add_columns(value.name for values in by_object for value in values.values())
        columns = dict.fromkeys(column for values in by_object for column in values)
        return {
            column: pa.array([values[column].text if column in values else None for values in by_object], pa.string())
            for column in columns
        }

    def _convert_from_keys(self, column: str, array: pa.Array, keys: Sequence[str]) -> tuple[pa.Array, list[int]]:
        """Converts one value for each object, and gives the positions of those that do not fit."""
        texts = TextColumn(array, self.spelling("."), self.declared.get(column))
        to_infer: list[str | None] = []
        for key in keys:
            value = self.object_values[key].get(column)
            if value and value.kind and not texts.declared:
                self.learn(column, value.kind, key)
            to_infer.append(value.text if value and not value.kind else None)
        inferred = replace(texts, array=pa.array(to_infer, pa.string()))
        self._learn_from(column, inferred, lambda position: RowLocation(keys[position], 1, ""))
        return texts.values(self.target(column))

    def _convert_column(self, column: str, array: pa.Array, rows: RawRows) -> tuple[pa.Array, list[int]]:
        """Converts a column, and gives the positions of the values that do not fit."""
        texts = TextColumn(array, self.spelling(rows.decimal_marks), self.declared.get(column))
        well_formed = texts
        if rows.errors:
            well_formed = replace(texts, array=pc.if_else(_all_but(rows.errors, rows.count), array, None))
        try:
            self._learn_from(column, well_formed, rows.locate)
            if array.null_count < well_formed.array.null_count:
                # A column that has values only in malformed rows must still be stored.
                self.learn(column, MISSING, rows.locate(min(rows.errors)).key)
            return texts.values(self.target(column))
        except UnknownMarkError as error:
            place = rows.locate(pc.index(pc.match_substring(array, str(error)), True).as_py())
            raise FlowsError(
                f"{place}: '{error}' in column '{self.findings[column].name}' may have a decimal mark or a thousands "
                "separator. Set decimal to '.' or ','."
            ) from None

    def _learn_from(self, column: str, texts: TextColumn, locate: Callable[[int], RowLocation]) -> None:
        """Of a declared column, only the order of day and month is still open."""
        known = self.findings[column].kinds
        if texts.declared and family_of(texts.declared) != "time":
            return
        for kind, row in texts.kinds(known).items():
            if texts.declared and kind not in _ORDERS:
                continue
            place = locate(row)
            stands_out = kind in _ORDERS or (kind == TEXT and types_among(known))
            self.learn(column, kind, f"{place} ({_excerpt(texts.array[row].as_py())})" if stands_out else place.key)

    def _misfit(self, column: str, text: str) -> RowError:
        target = self.target(column)
        reason = f"column '{target.name}' is {target.type}, which cannot hold {_excerpt(text)}"
        return RowError(
            reason, _FIXES.get(family_of(target.type), "Correct it, or declare another type."), _CAN_BE_NULL
        )


def _all_but(rows: Iterable[int], count: int) -> pa.Array:
    mask = np.ones(count, bool)
    mask[list(rows)] = False
    return pa.array(mask)


def _excerpt(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:60] + "…")

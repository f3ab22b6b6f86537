"""A column of texts as values. Plain spellings are cast together, and any other text is parsed once."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from nyc_flows.read.inference.kinds import MISSING, TEXT, ZONED, StoredColumn, decimal_digits, family_of
from nyc_flows.read.inference.time_of_day import split_clocks
from nyc_flows.read.inference.values import MISSING_WORDS, MisfitError, ParsedText, ValueSpelling, fit, parse

_ARROW_TYPES = {
    TEXT: pa.string(),
    "BLOB": pa.binary(),
    "BOOLEAN": pa.bool_(),
    "TINYINT": pa.int8(),
    "SMALLINT": pa.int16(),
    "INTEGER": pa.int32(),
    "BIGINT": pa.int64(),
    "FLOAT": pa.float32(),
    "DOUBLE": pa.float64(),
    "DATE": pa.date32(),
    "TIMESTAMP": pa.timestamp("us"),
    ZONED: pa.timestamp("us", "UTC"),
}

_INTEGER = r"-?(?:0|[1-9]\d{0,14})"
# At most 17 significant digits, below a thousand million.
_FRACTIONS = [r"0?\.0{0,15}\d{1,17}", *(rf"[1-9]\d{{{whole - 1}}}\.\d{{1,{17 - whole}}}" for whole in range(1, 10))]
_DAY = r"[1-9]\d{3}-\d\d-\d\d"
_CLOCK = r"[ T]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?"
_PLAIN = {
    "BIGINT": _INTEGER,
    "DOUBLE": f"{_INTEGER}|-?(?:{'|'.join(_FRACTIONS)})",
    "DATE": _DAY,
    "TIMESTAMP": _DAY + _CLOCK,
    ZONED: rf"{_DAY}{_CLOCK}(?:Z|[-+]\d\d:\d\d)",
}
_GLANCE = 16


def arrow_type(type_: str) -> pa.DataType:
    """Arrow's form of a stored type. For a nested type, which no text fits, it is the null type."""
    digits = decimal_digits(type_)
    return pa.decimal128(sum(digits), digits[1]) if digits else _ARROW_TYPES.get(type_, pa.null())


def without_texts(array: pa.Array, nulls: Sequence[str]) -> pa.Array:
    """The array with null in place of each text in `nulls`."""
    is_null = pc.is_in(array, pa.array(nulls, array.type))
    return pc.if_else(is_null, None, array) if pc.any(is_null).as_py() else array


class _PlainValues(NamedTuple):
    kind: str
    values: pa.Array


@dataclass(frozen=True)
class TextColumn:
    """One column of a batch of rows, as text."""

    array: pa.Array
    spelling: ValueSpelling
    declared: str | None

    def kinds(self, known: Collection[str]) -> dict[str, int]:
        """Each kind that is not `known`, with the first row that has it. The search ends at the first plain text."""
        if self.array.null_count == len(self.array) or TEXT in known:
            return {}
        if self._plain:
            has_missing_words = self._plain.values.null_count > self.array.null_count
            found = (self._plain.kind, MISSING) if has_missing_words else (self._plain.kind,)
            return {kind: self._first_row(kind) for kind in found if kind not in known}
        if self._days_and_clocks:
            days, _ = self._days_and_clocks
            shown = {"TIMESTAMP" if kind == "DATE" else kind: row for kind, row in days.kinds(()).items()}
            return {kind: row for kind, row in shown.items() if kind not in known}
        codes: dict[str, int] = {}
        for code, (kinds, _) in enumerate(self._parsed if self.declared else self._parsed_until_text):
            for kind in kinds:
                codes.setdefault(kind, code)
        return {
            kind: pc.index(self._encoded.indices, code).as_py() for kind, code in codes.items() if kind not in known
        }

    def values(self, target: StoredColumn) -> tuple[pa.Array, list[int]]:
        """The column in the target's type, and the rows that are null because it cannot hold them."""
        wanted = arrow_type(target.type)
        if target.type in (TEXT, "BLOB"):
            return self.array.cast(wanted), []
        if self.array.null_count == len(self.array):
            return pa.nulls(len(self.array), wanted), []
        with suppress(pa.ArrowInvalid):
            if self._plain and self._plain.kind in ("BIGINT", "DOUBLE") and decimal_digits(target.type):
                return self._bare.cast(wanted), []
            if self._plain and _casts_safely(self._plain.kind, target.type):
                return self._plain.values.cast(wanted), []
        if not self._plain and self._days_and_clocks and target.type in ("TIMESTAMP", ZONED):
            days, clocks = self._days_and_clocks
            return pc.add(days.values(target)[0], clocks), []
        return self._fitted(target)

    def _fitted(self, target: StoredColumn) -> tuple[pa.Array, list[int]]:
        values: list[Any] = []
        misfits: list[int] = []
        for code, parsed in enumerate(self._parsed):
            try:
                values.append(fit(parsed, target))
            except MisfitError:
                values.append(None)
                misfits.append(code)
        codes = self._encoded.indices
        rows = pc.indices_nonzero(pc.is_in(codes, pa.array(misfits, codes.type))).to_pylist() if misfits else []
        return pa.array(values, arrow_type(target.type)).take(codes), rows

    @cached_property
    def _plain(self) -> _PlainValues | None:
        """The kind and the values, if every text is the plain spelling of one kind or a word for no value."""
        texts = self._bare
        glance = texts.drop_null()[:_GLANCE]
        for kind, pattern in _PLAIN.items():
            if self._may_be(kind) and _all_match(glance, pattern) and _all_match(texts, pattern):
                with suppress(pa.ArrowInvalid):
                    return _PlainValues(kind, texts.cast(_ARROW_TYPES[kind]))
        return None

    @cached_property
    def _days_and_clocks(self) -> tuple["TextColumn", pa.Array] | None:
        """The days and the times of day apart, if every text is a timestamp. Days repeat, so few must be parsed."""
        is_likely = self.spelling.reads_iso and split_clocks(self.array[:_GLANCE])
        if not is_likely or not (parts := split_clocks(self.array)):
            return None
        days = TextColumn(parts[0], self.spelling, self.declared)
        return (days, parts[1]) if all(parsed.kind == "DATE" for parsed in days._parsed_until_text) else None

    @cached_property
    def _bare(self) -> pa.Array:
        """The texts without words for no value, and with a point for a decimal comma."""
        texts = pc.ascii_trim_whitespace(self.array)
        is_missing = pc.is_in(pc.ascii_lower(texts), pa.array(list(MISSING_WORDS)))
        if is_missing.true_count:
            texts = pc.if_else(is_missing, None, texts)
        if self.spelling.marks == ",":
            texts = pc.replace_substring(pc.replace_substring(texts, ".", "_"), ",", ".")
        return texts

    def _may_be(self, kind: str) -> bool:
        if kind in ("BIGINT", "DOUBLE"):
            return kind == "BIGINT" or len(self.spelling.marks) < 2
        return self.spelling.reads_iso

    def _first_row(self, kind: str) -> int:
        if kind == MISSING:
            return pc.index(pc.xor(self._bare.is_null(), self.array.is_null()), True).as_py()
        marked = pc.match_substring(self._bare, ".") if kind == "DOUBLE" else self._bare.is_valid()
        return pc.index(marked, True).as_py()

    @cached_property
    def _encoded(self) -> pa.DictionaryArray:
        return self.array.dictionary_encode()

    @cached_property
    def _parsed_until_text(self) -> list[ParsedText]:
        found = []
        for text in self._encoded.dictionary.to_pylist():
            found.append(parse(text, self.spelling, self.declared))
            if found[-1].kind == TEXT:
                break
        return found

    @cached_property
    def _parsed(self) -> list[ParsedText]:
        rest = self._encoded.dictionary[len(self._parsed_until_text) :].to_pylist()
        return self._parsed_until_text + [parse(text, self.spelling, self.declared) for text in rest]


def _all_match(texts: pa.Array, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(texts, f"^(?:{pattern})$")).as_py())


def _casts_safely(kind: str, type_: str) -> bool:
    """Arrow refuses a cast that overflows, but may drop a fraction that is below a double's precision, or a time."""
    if kind == "DOUBLE":
        return type_ in ("FLOAT", "DOUBLE")
    if kind == "BIGINT":
        return family_of(type_) == "number"
    return family_of(type_) == "time" and (type_ != "DATE" or kind == "DATE")

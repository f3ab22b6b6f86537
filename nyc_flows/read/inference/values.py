"""One text as a value: its kinds, and what it is in a given type."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime, time
from decimal import Context, Decimal
from typing import Any, NamedTuple

from nyc_flows.read.inference.kinds import MISSING, TEXT, ZONED, StoredColumn, decimal_digits, family_of
from nyc_flows.read.inference.numbers import read_number
from nyc_flows.read.inference.times import ParsedTime, puts_day_first, read_compact_time, read_time

MISSING_WORDS = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"})

_TRUTHS = dict.fromkeys(["true", "t", "yes", "y", "1"], True) | dict.fromkeys(["false", "f", "no", "n", "0"], False)
_INTEGER_BITS = {"TINYINT": 7, "SMALLINT": 15, "INTEGER": 31, "BIGINT": 63}
_LARGEST = {"FLOAT": 3.4028234e38, "DOUBLE": math.inf}
_EXACT = Context(prec=80)


class ParsedText(NamedTuple):
    """What one text holds."""

    kinds: tuple[str, ...]
    """Its kind, and then any marks, such as that the day comes first."""
    value: Any = None
    """None for plain text and for a word that means no value."""

    @property
    def kind(self) -> str:
        """The type that it has, or MISSING."""
        return self.kinds[0]


class MisfitError(Exception):
    """The type cannot hold the value."""


@dataclass(frozen=True)
class ValueSpelling:
    """How an object writes its values."""

    marks: str = "."
    """The decimal marks that it may use. With none, a number has a point and no comma."""
    formats: tuple[str, ...] = ()

    @property
    def reads_iso(self) -> bool:
        """False where a format gives 2024-01-02 another meaning."""
        return not any(format_.startswith("%Y") and puts_day_first(format_) for format_ in self.formats)


def parse(text: str, spelling: ValueSpelling, declared: str | None) -> ParsedText:
    """Reads one text. A `declared` type admits more spellings, such as `y` for a boolean or 20090101 for a date."""
    text = text.strip()
    word = text.lower()
    if word in MISSING_WORDS:
        return ParsedText((MISSING,))
    if word in ("true", "false") or (declared == "BOOLEAN" and word in _TRUTHS):
        return ParsedText(("BOOLEAN",), _TRUTHS[word])
    wants_time = declared in ("DATE", "TIMESTAMP", ZONED)
    if not wants_time and ":" not in text and (number := read_number(text, spelling.marks)):
        return ParsedText(number.kinds, number.value)
    if moment := read_time(text, spelling.formats) or (read_compact_time(text) if wants_time else None):
        return ParsedText(moment.kinds, moment)
    return ParsedText((TEXT,))


def fit(parsed: ParsedText, target: StoredColumn) -> Any:
    """The value as the type holds it. Raises MisfitError where that would change it."""
    value = parsed.value
    if parsed.kind == MISSING:
        return None
    if isinstance(value, ParsedTime) and family_of(target.type) == "time":
        return _fit_moment(value.day_first if target.day_first else value.value, target.type)
    if isinstance(value, Decimal) and family_of(target.type) == "number":
        return _fit_number(value, target.type)
    if isinstance(value, bool) and target.type == "BOOLEAN":
        return value
    raise MisfitError


def _fit_moment(value: datetime, type_: str) -> Any:
    if type_ != "DATE":
        return value.replace(tzinfo=UTC) if type_ == ZONED else value
    if value.time() != time.min:
        raise MisfitError
    return value.date()


def _fit_number(value: Decimal, type_: str) -> Any:
    if type_ in _LARGEST:
        if value.is_finite() and abs(float(value)) >= _LARGEST[type_]:
            raise MisfitError
        return float(value)
    if digits := decimal_digits(type_):
        return _fit_decimal(value, *digits)
    limit = 2 ** _INTEGER_BITS[type_]
    if not -limit <= value < limit or value != int(value):
        raise MisfitError
    return int(value)


def _fit_decimal(value: Decimal, before: int, after: int) -> Decimal:
    if value.copy_abs() < 10**before:
        rounded = value.quantize(Decimal(1).scaleb(-after), context=_EXACT)
        # 2.6299999999999999 is how a program prints the double 2.63.
        is_noise = len(rounded.as_tuple().digits) <= 15 and float(rounded) == float(value)
        if rounded.copy_abs() < 10**before and (rounded == value or is_noise):
            return rounded
    raise MisfitError

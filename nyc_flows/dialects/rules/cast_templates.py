"""Pieces of SQL from which the vendors' tables of casts are built.

A template for a cast from text gives null for text that the vendor would not read. `cast_value` then makes that null an
error, unless the cast is a safe one.
"""

from sqlglot.expressions import DType

from nyc_flows.dialects.core.types import NUMBERS, TIMES

DATE = r"\d{4}-\d\d?-\d\d?"
_MINUTES, _SECONDS = r"([01]?\d|2[0-3]):\d\d?", r":[0-5]?\d(\.\d*)?"
CLOCK = f"{_MINUTES}({_SECONDS})?"
ZONE = r" ?(Z|[+-]\d\d?(:?\d\d)?|[A-Z][A-Za-z_/]+)"
NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_ENDINGS = "|".join(dict.fromkeys(name[3:] for name in _MONTHS if name[3:]))
MONTH_NAME = f"(?:{'|'.join(f'{name[:3]}(?:{name[3:]})?' for name in _MONTHS)})"
"""A month's name, in full or cut to three letters. Match it without regard to case."""

TRIMMED = "trim($0, ' ' || chr(9) || chr(10) || chr(13))"


def when_matches(pattern: str, then: str = "$0") -> str:
    """A WHEN clause for text that matches `pattern`, with any white space around it."""
    return rf"WHEN regexp_full_match($0, '\s*(?:{pattern})\s*') THEN {then}"


def first_case(*whens: str) -> str:
    """A CASE of these WHEN clauses, which is null if none applies."""
    return f"CASE {' '.join(whens)} END"


def text_to_boolean(true: str, false: str) -> str:
    """A template that reads text as a boolean, given regular expressions for the true and the false words."""
    return first_case(when_matches(f"(?i:{true})", "TRUE"), when_matches(f"(?i:{false})", "FALSE"))


def by_formats(*formats: str) -> str:
    """A template that reads text as a timestamp, by the first of these strptime formats that fits."""
    return f"try_strptime({TRIMMED}, {list(formats)})"


def with_short_month(text: str) -> str:
    """A template for `text` with a month's full name cut to its first three letters."""
    return rf"regexp_replace({text}, '(?i)({'|'.join(name[:3] for name in _MONTHS)})({_MONTH_ENDINGS})', '\1')"


def without_nanoseconds(text: str) -> str:
    """A template for `text` with its fraction of a second cut to six digits."""
    return rf"regexp_replace({text}, '(\.\d{{6}})\d+', '\1')"


def refused(pattern: str, reason: str) -> str:
    """A WHEN that fails the query, even in a safe cast, for text that the vendor reads and we cannot."""
    return when_matches(pattern, f"error('Cannot read ''' || $0 || ''': {reason}')")


NANOSECONDS_ERROR = (
    "error('''' || $0 || ''' has nanoseconds, and a timestamp holds microseconds."
    " Cut the text to six digits of a second first.')"
)
REFUSE_NANOSECONDS = rf"WHEN strlen($0) > 19 AND regexp_matches($0, ':\d\d?\.\d{{6}}0*[1-9]') THEN {NANOSECONDS_ERROR}"

WITHOUT_ZONE = rf"regexp_replace($0, '(:\d\d(\.\d*)?){ZONE}\s*$', '\1')"
DATE_PART = f"regexp_extract($0, '{DATE}')"
_LOCAL_TIME = f"{DATE}([ T]{CLOCK})?"
# Most text has no white space round it, and is spared the trimming.
PLAIN_TIME = f"WHEN regexp_full_match($0, '{_LOCAL_TIME}') THEN TRY_CAST($0 AS TIMESTAMP) " + when_matches(
    _LOCAL_TIME, f"TRY_CAST({TRIMMED} AS TIMESTAMP)"
)

# DuckDB reads an offset only with two digits and no space before it.
_TIGHT = rf"regexp_replace(regexp_replace({TRIMMED}, ' ([+-]|Z$)', '\1'), '(:[\d.]+[+-])(\d(:|$))', '\10\2')"
ZONED_TIME = when_matches(
    f"{DATE}[ T]{_MINUTES}{_SECONDS}{ZONE}", f"CAST(TRY_CAST({_TIGHT} AS TIMESTAMPTZ) AS TIMESTAMP)"
)

# DuckDB prints 0.5 as .5 where the type has no digit before the point.
_DECIMAL_TEXT = r"regexp_replace(CAST($0 AS VARCHAR), '^(-?)\.', '\10.')"

STANDARD_CASTS = {
    **{(source, target): "$0" for source in NUMBERS | {"boolean"} for target in NUMBERS | {"boolean"}},
    **{(source, target): "$0" for source in TIMES for target in TIMES},
    **{(source, "text"): "$0" for source in ("boolean", "integer", "date")},
    ("decimal", "boolean"): "$0 <> 0",
    ("decimal", "text"): _DECIMAL_TEXT,
    ("binary", "text"): "decode($0)",
    ("text", "binary"): "encode($0)",
    ("text", "decimal"): first_case(when_matches(NUMBER)),
    ("text", "float"): first_case(when_matches(f"{NUMBER}|(?i:[+-]?inf(inity)?|nan)")),
}

STANDARD_TYPES = {
    **dict.fromkeys([DType.TEXT, DType.VARCHAR, DType.CHAR], "VARCHAR"),
    **dict.fromkeys([DType.BINARY, DType.VARBINARY], "BLOB"),
    **dict.fromkeys([DType.TINYINT, DType.SMALLINT, DType.INT, DType.BIGINT], "BIGINT"),
    **dict.fromkeys([DType.FLOAT, DType.DOUBLE], "DOUBLE"),
    DType.BOOLEAN: "BOOLEAN",
    DType.DATE: "DATE",
    DType.TIMESTAMP: "TIMESTAMP",
}

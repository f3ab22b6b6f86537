"""How Snowflake casts text to a time when no format is given, and a float to text."""

from nyc_flows.dialects.rules import cast_templates as casts
from nyc_flows.dialects.rules.cast_templates import first_case, when_matches

# Snowflake does not say how many digits of a float it prints, so only a short one is printed here.
_TEN_DIGITS = "printf('%.10g', $0)"
FLOAT_TO_TEXT = (
    f"CASE WHEN CAST({_TEN_DIGITS} AS DOUBLE) = $0 AND NOT contains({_TEN_DIGITS}, 'e') THEN {_TEN_DIGITS}"
    " ELSE error('The float ' || $0 || ' has too many digits to become text. Cast it to NUMBER(p, s) first.') END"
)

# Digits alone count from 1970, in the unit that their size suggests: from seconds to nanoseconds.
_COUNT = "TRY_CAST($0 AS HUGEINT)"
_NANOSECONDS_START = 31_536_000_000_000_000
_SINCE_1970 = (
    f"make_timestamp(CAST(CASE WHEN {_COUNT} < 31536000000 THEN {_COUNT} * 1000000"
    f" WHEN {_COUNT} < 31536000000000 THEN {_COUNT} * 1000"
    f" WHEN {_COUNT} < {_NANOSECONDS_START} THEN {_COUNT} ELSE {_COUNT} // 1000 END AS BIGINT))"
)

# The forms that the manual lists under "Supported formats for AUTO detection". A field may lack leading zeros, and
# a month's name may be written in full.
_YEAR, _FIELD, _WEEKDAY = r"\d{1,4}", r"\d\d?", "[a-z]{3}"
_CLOCK = rf"{_FIELD}:{_FIELD}:{_FIELD}"
_FRACTION = r"(\.\d{1,9})?"
_OFFSET = r" ?(Z|[+-]\d\d?(:?\d\d?)?)"
_LISTED_SHAPES = (
    rf"{_YEAR}-{_FIELD}-{_FIELD}([ T]{_FIELD}(:{_FIELD}(:{_FIELD}{_FRACTION})?({_OFFSET})?)?)?",
    rf"{_FIELD}-{casts.MONTH_NAME}-{_YEAR}",
    rf"{_FIELD}/{_FIELD}/{_YEAR}( {_CLOCK})?",
    rf"{_WEEKDAY}, {_FIELD} {casts.MONTH_NAME} {_YEAR} {_CLOCK}{_FRACTION}( [AP]M)?({_OFFSET})?",
    rf"{_WEEKDAY} {casts.MONTH_NAME} {_FIELD} {_CLOCK}{_OFFSET} {_YEAR}",
)
_LISTED_FORMATS = (
    "%Y-%m-%d",
    *(f"%Y-%m-%d{mark}{clock}" for mark in " T" for clock in ("%H", "%H:%M", "%H:%M:%S", "%H:%M:%S.%f")),
    "%d-%b-%Y",
    "%m/%d/%Y",
    "%m/%d/%Y %H:%M:%S",
    *(f"%a, %d %b %Y {clock}" for clock in ("%H:%M:%S", "%H:%M:%S.%f", "%I:%M:%S %p", "%I:%M:%S.%f %p")),
    "%a %b %d %H:%M:%S %Y",
)

# A timestamp without a zone keeps the clock time as it was written, so the offset is dropped.
_WITHOUT_OFFSET = rf"regexp_replace({casts.TRIMMED}, '(?i)(:[\d.]+(?: [AP]M)?){_OFFSET}( \d+)?$', '\1\4')"
_NORMALISED = casts.with_short_month(casts.without_nanoseconds(_WITHOUT_OFFSET))

_OTHER_FORMS = (
    when_matches(r"-?\d{1,19}", _SINCE_1970),
    when_matches(f"(?i:{'|'.join(_LISTED_SHAPES)})", f"try_strptime({_NORMALISED}, {list(_LISTED_FORMATS)})"),
)
_REFUSE_COUNT_OF_NANOSECONDS = (
    f"WHEN {_COUNT} >= {_NANOSECONDS_START} AND {_COUNT} % 1000 <> 0 THEN {casts.NANOSECONDS_ERROR}"
)

# The plain form comes as early as it can, as nearly all text has it.
TEXT_TO_DATE = first_case(casts.PLAIN_TIME, *_OTHER_FORMS)
TEXT_TO_TIMESTAMP = first_case(casts.REFUSE_NANOSECONDS, casts.PLAIN_TIME, _REFUSE_COUNT_OF_NANOSECONDS, *_OTHER_FORMS)

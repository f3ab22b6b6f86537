"""The elements of date and time patterns in Java, Snowflake and BigQuery."""

from dataclasses import replace

from nyc_flows.dialects.rules.cast_templates import MONTH_NAME
from nyc_flows.dialects.rules.format_time import PatternElement, PatternLanguage

_ONE_OR_TWO, _TWO = r"\d\d?", r"\d\d"
_NUMBERS = {"M": "m", "d": "d", "H": "H", "h": "I", "m": "M", "s": "S"}

_YEAR, _SHORT_YEAR = PatternElement("%Y", r"\d{4}"), PatternElement("%y", _TWO)
_MONTH, _SHORT_MONTH = PatternElement("%B", "[a-z]{3,9}"), PatternElement("%b", "[a-z]{3}")
_WEEKDAY, _SHORT_WEEKDAY = PatternElement("%A"), PatternElement("%a")
_HALF_OF_DAY = PatternElement("%p", "[ap]m")
_QUARTER = PatternElement(template="CAST(quarter($0) AS VARCHAR)")


def _loose(code: str) -> PatternElement:
    return PatternElement(code, _ONE_OR_TWO)


def _fraction(places: int) -> PatternElement:
    return PatternElement("%f", rf"\d{{1,{places}}}", f"left(strftime($0, '%f') || '000', {places})")


def _offset(printed: str, shape: str) -> PatternElement:
    return PatternElement("%z", shape, f"'{printed}' || left(CAST($0 AS VARCHAR), 0)")


JAVA = PatternLanguage(
    token=r"(?P<element>([a-zA-Z])\2*|[\[\]{}#])|'(?P<quoted>[^']*)'|.",
    elements={
        **{letter: _loose(f"%-{code}") for letter, code in _NUMBERS.items()},
        **{letter * 2: PatternElement(f"%{code}", _TWO) for letter, code in _NUMBERS.items()},
        **{"S" * places: _fraction(places) for places in range(1, 10)},
        **dict.fromkeys(["E", "EE", "EEE"], _SHORT_WEEKDAY),
        **dict.fromkeys(["yyyy", "y"], _YEAR),
        **dict.fromkeys(["Q", "q"], _QUARTER),
        **dict.fromkeys(["Z", "ZZ", "ZZZ"], _offset("+0000", r"[+-]\d{4}")),
        "yy": _SHORT_YEAR,
        "MMM": _SHORT_MONTH,
        "MMMM": _MONTH,
        "EEEE": _WEEKDAY,
        "D": PatternElement("%-j", r"\d{1,3}"),
        "DDD": PatternElement("%j", r"\d{3}"),
        "a": _HALF_OF_DAY,
        "X": _offset("Z", r"Z|[+-]\d\d(\d\d)?"),
        "XX": _offset("Z", r"Z|[+-]\d{4}"),
        "XXX": _offset("Z", r"Z|[+-]\d\d:\d\d"),
        "xxx": _offset("+00:00", r"[+-]\d\d:\d\d"),
    },
    century_starts=2000,
)

# SimpleDateFormat counts S in milliseconds, and reads a short year by today's date.
OLD_JAVA = replace(
    JAVA,
    elements={
        **{name: element for name, element in JAVA.elements.items() if name[0] not in "SQqxy"},
        **{letter * 2: _loose(f"%{code}") for letter, code in _NUMBERS.items()},
        "yyyy": PatternElement("%Y", r"\d{1,4}"),
        "yy": PatternElement("%y"),
        "SSS": replace(_fraction(3), shape=r"\d{3}"),
        "u": PatternElement("%u"),
    },
    ignores_rest=True,
)

_NO_OFFSET = "error('A timestamp without a zone has no offset to print.')"
_SNOWFLAKE = {
    "YYYY": PatternElement("%Y", r"\d{1,4}"),
    "YY": _loose("%y"),
    "MMMM": replace(_MONTH, shape=MONTH_NAME),
    "MON": replace(_SHORT_MONTH, shape=MONTH_NAME),
    "MM": _loose("%m"),
    "DD": _loose("%d"),
    "DY": replace(_SHORT_WEEKDAY, shape="[a-z]{3}"),
    "HH24": _loose("%H"),
    "HH12": _loose("%I"),
    "HH": _loose("%H"),
    "MI": _loose("%M"),
    "SS": _loose("%S"),
    "AM": _HALF_OF_DAY,
    "PM": _HALF_OF_DAY,
    **{f"FF{places}": replace(_fraction(places), shape=r"\d{1,9}") for places in range(1, 10)},
    "FF": _fraction(9),
    "TZH:TZM": PatternElement("%z", r"Z|[+-]\d\d?:\d\d?", _NO_OFFSET),
    "TZHTZM": PatternElement("%z", r"Z|[+-]\d{3,4}", _NO_OFFSET),
    "TZH": PatternElement("%z", r"Z|[+-]\d\d?", _NO_OFFSET),
}
SNOWFLAKE = PatternLanguage(
    token=rf"""(?i)(?P<element>{"|".join(_SNOWFLAKE)}|[A-SU-Z]+)|"(?P<quoted>[^"]+)"|.""",
    elements=_SNOWFLAKE,
    century_starts=1970,
    fold_case=True,
    drops_offset=True,
    is_forgiving=True,
    keeps_nanoseconds=True,
)

BIGQUERY = PatternLanguage(
    token=r"(?P<element>%(?:E[*\d]?)?.)|(?P<quoted>.)",
    elements={
        **{f"%{code}": _loose(f"%{code}") for code in "mdHIMS"},
        **{f"%{code}": PatternElement(f"%{code}") for code in "uwUWVG"},
        **{f"%{code}": PatternElement(f"%{code}", "[a-z]+") for code in "aA"},
        **{
            f"%E{places}S": PatternElement(
                "%S.%f", r"\d\d\.\d+", f"strftime($0, '%S.') || {_fraction(places).template}"
            )
            for places in range(1, 7)
        },
        **dict.fromkeys(["%b", "%h"], _SHORT_MONTH),
        "%Y": PatternElement("%Y", r"\d{1,4}"),
        "%E4Y": _YEAR,
        "%y": _SHORT_YEAR,
        "%B": _MONTH,
        "%e": PatternElement("%d", r" ?\d\d?", "lpad(CAST(day($0) AS VARCHAR), 2, ' ')"),
        "%j": PatternElement("%j", r"\d{1,3}"),
        "%p": _HALF_OF_DAY,
        "%Q": _QUARTER,
        "%F": PatternElement("%Y-%m-%d", r"\d{1,4}-\d\d?-\d\d?"),
        "%T": PatternElement("%H:%M:%S", r"\d\d?:\d\d?:\d\d?"),
        "%R": PatternElement("%H:%M", r"\d\d?:\d\d?"),
        "%D": PatternElement("%m/%d/%y", r"\d\d?/\d\d?/\d\d"),
        "%z": _offset("+0000", r"Z|[+-]\d\d(\d\d)?"),
        "%Ez": _offset("+00:00", r"Z|[+-]\d\d(:\d\d)?"),
        "%%": PatternElement("%%", "%"),
    },
    century_starts=1969,
)

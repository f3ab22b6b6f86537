"""Prints and reads times by a pattern, in the pattern language of Java, Snowflake or BigQuery."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from nyc_flows.dialects.core.value import Value, build, constant
from nyc_flows.dialects.rules.cast_templates import NANOSECONDS_ERROR, with_short_month
from nyc_flows.sql.errors import QueryError


@dataclass(frozen=True)
class PatternElement:
    """One part of a pattern, such as `yyyy` or the dash after it."""

    code: str = ""
    """Its code for DuckDB's strftime and strptime."""
    shape: str | None = None
    """A regular expression for the text that it reads. None if it can only be printed."""
    template: str = ""
    """SQL that prints it, where strftime cannot."""


@dataclass(frozen=True)
class PatternLanguage:
    """The elements that a vendor's patterns have, and how strictly its parser reads text."""

    token: str
    """Splits a pattern into the group `element` and plain text, which is the group `quoted` or one character."""
    elements: Mapping[str, PatternElement]
    century_starts: int
    """The earliest year that two digits stand for."""
    fold_case: bool = False
    """An element may be written in any letter case."""
    ignores_rest: bool = False
    """Text may follow what the pattern reads."""
    drops_offset: bool = False
    """An offset in the text is read and dropped, so the time stays as it was written."""
    is_forgiving: bool = False
    """Either form of a month's name is read, and so is text with spaces around it."""
    keeps_nanoseconds: bool = False
    """The vendor keeps nine digits of a second, so cutting them to our six would change the value."""


def format_time(language: PatternLanguage, time: Value, pattern: Value) -> Value:
    """The time as text. The pattern must be a literal."""
    pieces, formats = [], []
    for has_template, run in groupby(_elements(language, pattern), key=lambda element: bool(element.template)):
        if has_template:
            pieces += [element.template for element in run]
        else:
            formats.append(constant("".join(element.code for element in run)))
            pieces.append(f"strftime($0, ${len(formats)})")
    return build(" || ".join(pieces), "VARCHAR", time, *formats)


def parse_time(language: PatternLanguage, safe: bool, text: Value, pattern: Value) -> Value:
    """The timestamp that the text holds. With `safe`, text that does not fit the pattern gives null.

    strptime alone is too forgiving: it reads 96 as a four-digit year. So the text's shape is checked first.
    """
    elements = _elements(language, pattern)
    if any(element.shape is None for element in elements):
        raise QueryError(f"The pattern '{pattern.constant}' has a part that can be printed but not read.")
    shapes = [f"(?:{element.shape})" for element in elements]
    codes = [element.code for element in elements]
    shape = "".join(shapes) + ("" if language.ignores_rest else "$")
    six_places = _up_to_microseconds(elements)

    # The templates below know the text as $0, the pattern as $1, the shape as $2 and strptime's format as $3.
    # $4 to $6 are the regular expressions that are passed to `build` at the end.
    matched = "regexp_extract($0, $2)"
    if language.is_forgiving:
        # trim is slow, and most text needs none.
        matched = "regexp_extract(CASE WHEN $0 LIKE ' %' OR $0 LIKE '% ' THEN trim($0) ELSE $0 END, $2)"
    prepared = rf"regexp_replace({matched}, $4, '\1')" if six_places else matched
    if language.is_forgiving and {"%b", "%B"} & set(codes):
        prepared = with_short_month(prepared)
        codes = ["%b" if code == "%B" else code for code in codes]
    read, strptime_format = _strptime(language, prepared, codes)

    failure = "error('Cannot read ''' || $0 || ''' with the pattern ' || $1 || '.')"
    if not safe:
        read = f"coalesce({read}, {failure})"
    elif language.ignores_rest:
        # Such a parser rolls 31 April over to May. Failing is better than a null that it would not give.
        read = f"coalesce({read}, CASE WHEN {matched} <> '' THEN {failure} END)"
    elif language.is_forgiving:
        # Snowflake's manual says that it forgives extra spaces "in some, but not all" places. Null may be wrong.
        read = f"coalesce({read}, CASE WHEN {matched} = '' AND regexp_full_match($0, $6) THEN {failure} END)"
    if six_places and language.keeps_nanoseconds:
        read = f"CASE WHEN regexp_matches({matched}, $5) THEN {NANOSECONDS_ERROR} ELSE {read} END"

    with_extra_spaces = r"\s*".join(["(?i)", *shapes, ""])
    regexes = [rf"(?i)^({six_places})\d+", f"(?i)^{six_places}0*[1-9]", with_extra_spaces]
    arguments = map(constant, [f"(?i)^{shape}", strptime_format, *regexes])
    return build(read, "TIMESTAMP", text, pattern, *arguments)


def _up_to_microseconds(elements: Sequence[PatternElement]) -> str:
    """A regular expression for the text up to the sixth digit of its fraction. Empty if there can be no seventh."""
    before = ""
    for element in elements:
        shape = element.shape or ""
        if "%f" in element.code:
            seconds, _, repeat = shape.rpartition(r"\d")
            if re.fullmatch(rf"\d{repeat}", "1234567"):
                return rf"{before}{seconds}\d{{6}}"
        before += f"(?:{shape})"
    return ""


def _strptime(language: PatternLanguage, text: str, codes: list[str]) -> tuple[str, str]:
    """A template that reads `text` by the format $3, and that format."""
    if "%z" in codes:
        offset = r"(Z|[+-]\d\d?(:?\d\d?)?)( \d+)?$" if language.drops_offset else "Z$"
        utc = r"+00\3" if language.drops_offset else "+00"
        text = f"regexp_replace({text}, '{offset}', '{utc}')"
    # What the pattern leaves out is put before the text: the morning, and the year 1970.
    if "%p" not in codes and ("%I" in codes or "%-I" in codes):
        text, codes = f"'AM ' || {text}", ["%p ", *codes]
    if not any("%Y" in code or "%y" in code for code in codes):
        text, codes = f"'1970 ' || {text}", ["%Y ", *codes]
    read = f"CAST(try_strptime({text}, $3) AS TIMESTAMP)"
    if "%y" in codes:
        read = f"{read} - to_years(CAST(floor((year({read}) - {language.century_starts}) / 100) * 100 AS INTEGER))"
    return read, "".join(codes)


def _elements(language: PatternLanguage, pattern: Value) -> list[PatternElement]:
    text = pattern.as_text("pattern")
    if not text:
        raise QueryError("The pattern is empty.")
    found = []
    for match in re.finditer(language.token, text, re.DOTALL):
        if name := match["element"]:
            element = language.elements.get(name.upper() if language.fold_case else name)
            if element is None:
                raise QueryError(f"'{name}' in the pattern '{text}' is not supported.")
            found.append(element)
        else:
            plain = match["quoted"] or match[0][0]
            found.append(PatternElement(plain.replace("%", "%%"), re.escape(plain)))
    return found

"""Printing and reading times by a pattern, in any of the dialects' three pattern languages."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby

from nyc_flows.dialects.core.value import Value, build, constant
from nyc_flows.sql.errors import QueryError


@dataclass(frozen=True)
class Element:
    code: str = ""
    """For strftime and strptime."""
    shape: str | None = None
    """A regular expression for the text that it reads. None if it can only be printed."""
    template: str = ""
    """Prints it, where strftime cannot."""


@dataclass(frozen=True)
class PatternLanguage:
    token: str
    """Splits a pattern into the group `element` and text, which is the group `quoted` or one character."""
    elements: Mapping[str, Element]
    century_starts: int
    """The earliest year that two digits stand for."""
    fold_case: bool = False
    ignores_rest: bool = False
    """Text may follow what the pattern reads."""
    keeps_clock: bool = False
    """An offset is read and dropped."""


def format_time(language: PatternLanguage, time: Value, pattern: Value) -> Value:
    pieces, codes = [], []
    for has_template, run in groupby(_elements(language, pattern), key=lambda element: bool(element.template)):
        if has_template:
            pieces += [element.template for element in run]
        else:
            codes.append(constant("".join(element.code for element in run)))
            pieces.append(f"strftime($0, ${len(codes)})")
    return build(" || ".join(pieces), "VARCHAR", time, *codes)


def parse_time(language: PatternLanguage, safe: bool, text: Value, pattern: Value) -> Value:
    """strptime alone is too forgiving: it reads 96 as a four-digit year. So the text's shape is checked first."""
    elements = _elements(language, pattern)
    if any(element.shape is None for element in elements):
        raise QueryError(f"The pattern '{pattern.constant}' has a part that can be printed but not read.")
    shape = "".join(f"(?:{element.shape})" for element in elements) + ("" if language.ignores_rest else "$")
    matched = "regexp_extract($0, $2)"
    read, codes = _strptime(language, matched, [element.code for element in elements])
    failure = "error('Cannot read ''' || $0 || ''' with the pattern ' || $1 || '.')"
    if not safe:
        read = f"coalesce({read}, {failure})"
    elif language.ignores_rest:
        # Such a parser rolls 31 April over to May. Failing is better than a null that it would not give.
        read = f"coalesce({read}, CASE WHEN {matched} <> '' THEN {failure} END)"
    return build(read, "TIMESTAMP", text, pattern, constant(f"(?i)^{shape}"), constant(codes))


def _strptime(language: PatternLanguage, text: str, codes: list[str]) -> tuple[str, str]:
    """A template that reads `text` by the format $3, and that format."""
    if "%z" in codes:
        offset = r"(Z|[+-]\d\d:?\d\d)$" if language.keeps_clock else "Z$"
        text = f"regexp_replace({text}, '{offset}', '+00')"
    if "%p" not in codes and ("%I" in codes or "%-I" in codes):
        text, codes = f"'AM ' || {text}", ["%p ", *codes]
    if not any("%Y" in code or "%y" in code for code in codes):
        text, codes = f"'1970 ' || {text}", ["%Y ", *codes]
    read = f"CAST(try_strptime({text}, $3) AS TIMESTAMP)"
    if "%y" in codes:
        read = f"{read} - to_years(CAST(floor((year({read}) - {language.century_starts}) / 100) * 100 AS INTEGER))"
    return read, "".join(codes)


def _elements(language: PatternLanguage, pattern: Value) -> list[Element]:
    text = pattern.as_text("pattern")
    if not text:
        raise QueryError("The pattern is empty.")
    found = []
    for match in re.finditer(language.token, text, re.DOTALL):
        if name := match["element"]:
            element = language.elements.get(name) or language.elements.get(name.upper() if language.fold_case else name)
            if element is None:
                raise QueryError(f"'{name}' in the pattern '{text}' is not supported.")
            found.append(element)
        else:
            plain = match["quoted"] or match[0][0]
            found.append(Element(plain.replace("%", "%%"), re.escape(plain)))
    return found

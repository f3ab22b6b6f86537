"""Fails a query on the rows where a Java regular expression could match otherwise in DuckDB's RE2.

`read_regex` rewrites a literal pattern so that it means the same. Two cases are left, which only the rows can decide:
a pattern that comes from a column, and a word boundary beside letters that are not ASCII.
"""

import re

from nyc_flows.dialects.core.value import Value, build, constant
from nyc_flows.dialects.rules.read_regex import read_regex

# In Java up to 18, \b takes every letter and digit for part of a word. In RE2 and later Java it takes only ASCII ones.
_FOREIGN_LETTER = r"[^\x00-\x7F\pP\pS\pZ\pC]"
_OTHER_LINE_BREAK = r"[\x0B\r\x{85}\x{2028}\x{2029}]|\n$"

# What RE2 accepts and reads differently: an intersection, a class in a class, flags, and \v. It rejects the rest.
_DIFFERENT_SYNTAX = r"&&|(^|[^\\])\[[^\]]*\[|\(\?i*[-a-hj-zA-OQ-Z]|\\v"

_BOUNDARY_ADVICE = r"Java versions differ on \b beside letters that are not ASCII. Write (^|\PL) or (\PL|$) instead"
_COLUMN_ADVICE = "Java and DuckDB may differ on it, and only a literal pattern can be translated"


def guard_java_regex(text: Value, pattern: Value) -> Value:
    """The text to match. It fails the query on a row where Java could give another result than RE2."""
    if not isinstance(pattern.constant, str):
        return _guard_pattern_from_column(text, pattern)
    without_boundaries = re.sub(r"\\[bB]|(\\.)", lambda escape: escape[1] or "", pattern.constant)
    if without_boundaries == pattern.constant:
        return text
    may_differ = f"regexp_matches($0, '{_FOREIGN_LETTER}') AND regexp_matches($0, $3)"
    return _fail_if(may_differ, text, pattern, _BOUNDARY_ADVICE, constant(read_regex(without_boundaries, end="")))


def refuse_pattern(pattern: Value, condition: str, reason: str) -> Value:
    """A pattern from a column, which fails the query where `condition`, a template of the pattern, is true."""
    return _fail_if(condition, pattern, pattern, reason)


def _guard_pattern_from_column(text: Value, pattern: Value) -> Value:
    differences = (
        f"regexp_matches($1, '{_DIFFERENT_SYNTAX}')",
        rf"regexp_matches($1, '[.$]|\\[sS]') AND regexp_matches($0, '{_OTHER_LINE_BREAK}')",
        rf"regexp_matches($1, '\\[bB]|\(\?i') AND regexp_matches($0, '{_FOREIGN_LETTER}')",
    )
    return _fail_if(" OR ".join(differences), text, pattern, _COLUMN_ADVICE)


def _fail_if(condition: str, value: Value, pattern: Value, reason: str, *more: Value) -> Value:
    """In `condition`, $0 is the value, $1 the pattern, and $3 the first of `more`."""
    failure = "error('Cannot use the regular expression ''' || $1 || ''': ' || $2 || '.')"
    template = f"CASE WHEN {condition} THEN {failure} ELSE $0 END"
    return build(template, "VARCHAR", value, pattern, constant(reason), *more)

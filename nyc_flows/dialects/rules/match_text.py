"""Java's regular expression functions, LIKE and SUBSTRING."""

import re
from contextlib import suppress
from dataclasses import replace

from nyc_flows.dialects.core.value import Value, build, constant, retype
from nyc_flows.dialects.rules.guard_regex import guard_java_regex, refuse_pattern
from nyc_flows.dialects.rules.read_regex import LAST_BREAK, captures_end, read_regex
from nyc_flows.sql.errors import QueryError

_LOOSE_END = f"{LAST_BREAK}?$"

# Tests and rewrites for a pattern or a replacement that comes from a column, and so is known only as the query runs.
_CAN_MATCH_NOTHING = "regexp_matches($0, '[*?{|]') AND NOT starts_with($0, '^') AND regexp_full_match('', $0)"
_HAS_ANCHOR = r"regexp_matches($0, '(^|[^\[\\])\^|\\[AbB]')"
_REPLACEMENT_FROM_COLUMN = (
    r"CASE WHEN contains($0, '\') THEN error('A replacement that comes from a column may hold no backslash: ' || $0)"
    r" ELSE regexp_replace($0, '[$](\d)', '\\\1', 'g') END"
)


def java_regex(pattern: Value, end: str = "$") -> Value:
    """The pattern as RE2 reads it, with `end` for each $. A pattern that is not a literal stays as it is."""
    return constant(read_regex(pattern.constant, end)) if isinstance(pattern.constant, str) else pattern


def java_match(text: Value, pattern: Value) -> Value:
    """Whether a Java regular expression matches anywhere in the text."""
    text = guard_java_regex(text, pattern)
    return build("regexp_matches($0, $1)", "BOOLEAN", text, java_regex(pattern, _LOOSE_END))


def with_java_regex(template: str, type_: str, text: Value, pattern: Value, *rest: Value) -> Value:
    """Fills in a template of a text, a Java regular expression and further arguments.

    Java's $ also matches before a line break that ends the text, and RE2 cannot look ahead for that. So the query fails
    on a row where that would change the matches.
    """
    text = guard_java_regex(text, pattern)
    strict, loose = java_regex(pattern), java_regex(pattern, _LOOSE_END)
    if strict == loose:
        return build(template, type_, text, strict, *rest)
    message = constant(
        f"The $ in '{pattern.constant}' meets text that ends in a line break. Remove that, or write \\z."
    )
    # The three arguments that are added below come after the text, the pattern and the rest.
    last_break, loose_pattern, failure = (f"${len(rest) + position}" for position in (2, 3, 4))
    matches_differ = f"regexp_extract_all($0, $1) <> regexp_extract_all($0, {loose_pattern})"
    checked = (
        f"CASE WHEN regexp_matches($0, {last_break}) AND {matches_differ} THEN error({failure}) ELSE {template} END"
    )
    return build(checked, type_, text, strict, *rest, constant(f"{LAST_BREAK}$"), loose, message)


def java_extract(template: str, type_: str, text: Value, pattern: Value, group: Value) -> Value:
    """Fills in a template that extracts a group of a Java regular expression."""
    if isinstance(pattern.constant, str):
        if not 0 <= group.as_integer("group") <= count_groups(pattern):
            raise QueryError(f"The regular expression '{pattern.constant}' has no group {group.constant}.")
        if group.constant and type_ == "VARCHAR" and not captures_end(pattern.constant):
            return build(template, type_, guard_java_regex(text, pattern), java_regex(pattern, _LOOSE_END), group)
    return with_java_regex(template, type_, text, pattern, group)


def java_replace(text: Value, pattern: Value, replacement: Value) -> Value:
    """Replaces every match of a Java regular expression. The replacement names a group as $1."""

    def rewrite(match: re.Match[str]) -> str:
        return rf"\{match[1]}" if match[1] else match[2].replace("\\", "\\\\")

    if replacement.constant != "":
        pattern = refuse_empty_matches(pattern)
    if isinstance(replacement.constant, str):
        replacement = constant(re.sub(r"\$(\d)|\\(.)", rewrite, replacement.constant))
    else:
        replacement = build(_REPLACEMENT_FROM_COLUMN, "VARCHAR", replacement)
    return with_java_regex("regexp_replace($0, $1, $2, 'g')", "VARCHAR", text, pattern, replacement)


def java_split(text: Value, pattern: Value, limit: Value) -> Value:
    """Splits text at a Java regular expression. A positive `limit` is the greatest number of pieces."""
    pattern = refuse_empty_matches(pattern)
    if pattern.constant is None:
        pattern = refuse_pattern(pattern, _HAS_ANCHOR, "split() supports no ^ or \\b")
    # DuckDB takes the start of each piece for the start of the text.
    if re.search(r"\^|\\[AbB]", re.sub(r"\\[^AbB]|\[(?:\\.|[^\]])*\]", "x", str(pattern.constant))):
        raise QueryError(f"split() supports no ^ or \\b, as in the regular expression '{pattern.constant}'.")
    template = "CASE WHEN $0 = '' THEN [''] ELSE regexp_split_to_array($0, $1) END"
    pieces = with_java_regex(template, "VARCHAR[]", text, pattern)
    count = limit.as_integer("limit")
    if count <= 0:
        return pieces
    separator = java_regex(pattern).as_text("regular expression")
    before_last = constant(f"^(?:(?s:.*?)(?:{separator})){{{count - 1}}}")
    joined_rest = f"list_append(list_slice($0, 1, {count - 1}), regexp_replace($1, $2, ''))"
    return build(f"CASE WHEN len($0) > {count} THEN {joined_rest} ELSE $0 END", "VARCHAR[]", pieces, text, before_last)


def count_groups(pattern: Value) -> int:
    """The number of capturing groups in a literal regular expression."""
    plain = re.sub(r"\\.|\[(?:\\.|[^\]])*\]", "x", pattern.as_text("regular expression"))
    return len(re.findall(r"\((?!\?)|\(\?P?<\w", plain))


def refuse_empty_matches(pattern: Value) -> Value:
    """The pattern, or an error if it can match empty text. Right after a match Java then matches again, and RE2 does
    not.
    """
    if not isinstance(pattern.constant, str):
        return refuse_pattern(pattern, _CAN_MATCH_NOTHING, "it can match nothing. Write + in place of *")
    if pattern.constant.startswith("^"):
        return pattern
    outline = re.sub(r"\\[pP]\{\w+\}|\\.|\[(?:\\.|[^\]])*\]", "x", pattern.constant)
    with suppress(re.error):
        if re.search("[*?{|]", outline) and re.fullmatch(outline, ""):
            raise QueryError(f"The regular expression '{pattern.constant}' can match nothing. Write + in place of *.")
    return pattern


def like(operator: str, text: Value, pattern: Value, escape: Value) -> Value:
    """LIKE or ILIKE, as `operator` says, with an escape character that may be empty."""
    mark = escape.as_text("escape character")
    # Without ESCAPE, DuckDB turns simple patterns into faster tests.
    if not mark or (isinstance(pattern.constant, str) and mark not in pattern.constant):
        return build(f"$0 {operator} $1", "BOOLEAN", text, pattern)
    return build(f"$0 {operator} $1 ESCAPE $2", "BOOLEAN", text, pattern, escape)


def substring(template: str, text: Value, start: Value, length: Value) -> Value:
    """SUBSTRING. `template` is used if the start may be below 1 or the length negative, where the dialects differ."""
    if text.text_of and (start.constant, length.constant) in ((0, 10), (1, 10)):
        # The first ten characters of a timestamp are its day. A cast is quicker, and shows the planner a period.
        day = retype(text.text_of, "DATE")
        return replace(retype(day, "VARCHAR"), text_of=day)
    is_plain = all(isinstance(bound.constant, int) and bound.constant > 0 for bound in (start, length))
    return build("substring($0, $1, $2)" if is_plain else template, "VARCHAR", text, start, length)

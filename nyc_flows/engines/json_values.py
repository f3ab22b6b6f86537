"""DuckDB writes NaN and Infinity into JSON, which has no such values. This module's SQL writes null in their place."""

import re

from nyc_flows.model.schema import literal

_STRING = r'"(?:[^"\\]|\\.)*"'
_NOT_FINITE = "-?(?i:nan|infinity|inf)"
# The group is the text before the next number that is not finite. It takes strings whole, so none is looked into.
_UP_TO_NOT_FINITE = f'((?:{_STRING}|[^"])*?){_NOT_FINITE}'


def may_hold_nan(type_: str) -> bool:
    """Whether a value of this DuckDB type may be NaN or infinite, or have such a number somewhere inside it."""
    return re.search(r"\b(FLOAT|DOUBLE|JSON|VARIANT)\b", type_) is not None


def json_value(value: str, type_: str) -> str:
    """SQL for `value`, with null for each number in it that is not finite, to be written as JSON."""
    if not may_hold_nan(type_):
        return value
    if type_ in ("FLOAT", "DOUBLE"):
        return f"CASE WHEN isfinite({value}) THEN {value} END"
    # Working on the JSON text serves every nested type alike. One more NaN is put at the end, and its null cut off
    # again, because a search that found nothing would start over in the middle of a string.
    text = f"CAST(to_json({value}) AS VARCHAR)"
    replaced = rf"regexp_replace({text} || ' NaN', {literal(_UP_TO_NOT_FINITE)}, '\1null', 'g')"
    repaired = f"CAST(left({replaced}, -{len(' null')}) AS JSON)"
    return f"CASE WHEN regexp_matches({text}, '(?i)nan|inf') THEN {repaired} ELSE to_json({value}) END"

"""The {{name}} references of a SQL file. Braces in a comment or a string are only text."""

import re
from collections.abc import Callable

from nyc_flows.spec.base import Dialect

_COMMENTS = r"--[^\n]*|/\*.*?\*/"
_ESCAPED_SINGLE = r"'(?:[^'\\]|\\.)*'"
_ESCAPED = rf"""{_ESCAPED_SINGLE}|"(?:[^"\\]|\\.)*"|`[^`]*`"""
_TEXT: dict[Dialect, str] = {
    "duckdb": rf"""\b[eE]{_ESCAPED_SINGLE}|'[^']*'|"[^"]*"|\$(?P<tag>\w*)\$.*?\$(?P=tag)\$""",
    "snowflake": rf"""{_ESCAPED_SINGLE}|"[^"]*"|\$\$.*?\$\$|//[^\n]*""",
    "bigquery": rf"""'''.*?'''|\"\"\".*?\"\"\"|{_ESCAPED}|#[^\n]*""",
    "spark": rf"""\b[rR]'[^']*'|{_ESCAPED}""",
    "databricks": rf"""\b[rR]'[^']*'|{_ESCAPED}""",
    "hive": _ESCAPED,
}


def find_references(sql: str, dialect: Dialect) -> list[tuple[str, int]]:
    """Each reference's name and line."""
    matches = _pattern(dialect).finditer(sql)
    return [(m["name"].strip(), sql.count("\n", 0, m.start()) + 1) for m in matches if m["name"] is not None]


def replace_references(sql: str, dialect: Dialect, replacement: Callable[[str], str]) -> str:
    return _pattern(dialect).sub(lambda m: m[0] if m["name"] is None else replacement(m["name"].strip()), sql)


def _pattern(dialect: Dialect) -> re.Pattern[str]:
    return re.compile(rf"{_COMMENTS}|{_TEXT[dialect]}|\{{\{{(?P<name>[^{{}}\n]*)\}}\}}", re.DOTALL)

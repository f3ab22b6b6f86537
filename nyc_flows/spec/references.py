"""Finds what stands between double braces in SQL: references to inputs, and template calls written by error.

A reference such as {{trips}} counts only outside comments, strings and quoted names.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

from nyc_flows.model.errors import Location, ProjectError
from nyc_flows.spec.base import Dialect


@dataclass(frozen=True)
class _Quoting:
    """Regular expressions for the parts of a dialect's text in which braces are not a reference."""

    string: str
    quoted_name: str
    comment: str = r"--[^\n]*|/\*.*?\*/"


_SINGLE_QUOTED = r"'(?:[^'\\]|\\.)*'"
_DOUBLE_QUOTED = r'"(?:[^"\\]|\\.)*"'
_HIVE = _Quoting(string=f"{_SINGLE_QUOTED}|{_DOUBLE_QUOTED}", quoted_name="`[^`]*`")
_SPARK = replace(_HIVE, string=rf"\b[rR]'[^']*'|{_HIVE.string}")
_QUOTING: dict[Dialect, _Quoting] = {
    "duckdb": _Quoting(
        string=rf"\b[eE]{_SINGLE_QUOTED}|'[^']*'|\$(?P<tag>\w*)\$.*?\$(?P=tag)\$",
        quoted_name='"[^"]*"',
    ),
    "snowflake": _Quoting(
        string=rf"{_SINGLE_QUOTED}|\$\$.*?\$\$",
        quoted_name='"[^"]*"',
        comment=rf"{_HIVE.comment}|//[^\n]*",
    ),
    "bigquery": _Quoting(
        string=rf"""'''.*?'''|\"\"\".*?\"\"\"|{_HIVE.string}""",
        quoted_name=_HIVE.quoted_name,
        comment=rf"{_HIVE.comment}|#[^\n]*",
    ),
    "spark": _SPARK,
    "databricks": _SPARK,
    "hive": _HIVE,
}

# A Jinja expression that calls a function, such as {{ var("city") }} or {{ (env_var('N') | int) + 1 }}.
_TEMPLATE_CALL = re.compile(
    r"\{\{[-+]?[\s(]*(?P<function>[A-Za-z_][\w.]*)\s*\((?P<arguments>[^{}]*)\)[^{}()]*\}\}",
)


def find_references(sql: str, dialect: Dialect) -> list[tuple[str, int]]:
    """The name and the line of each reference."""
    references = (token for token in _tokens(dialect).finditer(sql) if token["name"] is not None)
    return [(reference["name"].strip(), _line_at(sql, reference.start())) for reference in references]


def replace_references(sql: str, dialect: Dialect, replacement: Callable[[str], str]) -> str:
    """The SQL with `replacement(name)` in the place of each reference."""

    def rewrite(token: re.Match[str]) -> str:
        return token[0] if token["name"] is None else replacement(token["name"].strip())

    return _tokens(dialect).sub(rewrite, sql)


def refuse_template_calls(sql: str, dialect: Dialect, where: Location) -> None:
    """Raises an error for a call such as {{ var('x') }} anywhere but in a comment. `sql` starts at `where`.

    SQL is not a Jinja template here. Inside a string the call would be taken for plain text, so a filter that was
    pasted from dbt would match nothing and report nothing.
    """
    tokens = [token for token in _tokens(dialect).finditer(sql) if token["string"] or token["name"]]
    # The whole text is searched, because the quotes in '{{ var('x') }}' cut the call into two strings.
    for call in _TEMPLATE_CALL.finditer(sql):
        token = next((token for token in tokens if token.start() <= call.start() < token.end()), None)
        if token:
            line = where.line + _line_at(sql, call.start()) - 1
            raise ProjectError(_explain(call, in_string=bool(token["string"])), replace(where, line=line))


def _explain(call: re.Match[str], *, in_string: bool) -> str:
    written = " ".join(call[0].split())
    message = f"{written} is a template call, and SQL is not run through a template."
    if call["function"] in ("ref", "source"):
        *_, table = ["name", *re.findall(r"\w+", call["arguments"])]
        message += f" Name an input as {{{{{table}}}}}, outside any quotes."
    else:
        message += " Write the value itself in its place."
    if in_string:
        message += " If you mean this very text, split its opening braces, as in '{' || '{ f() }}'."
    return message


def _line_at(sql: str, position: int) -> int:
    return sql.count("\n", 0, position) + 1


@cache
def _tokens(dialect: Dialect) -> re.Pattern[str]:
    """Matches a comment, a quoted name, a string (the group `string`) or a reference (the group `name`)."""
    quoting = _QUOTING[dialect]
    reference = r"\{\{(?P<name>[^{}\n]*)\}\}"
    return re.compile(f"{quoting.comment}|{quoting.quoted_name}|(?P<string>{quoting.string})|{reference}", re.DOTALL)

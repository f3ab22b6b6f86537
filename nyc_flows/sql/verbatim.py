"""Parses DuckDB's SQL for the planner, leaving every call as it was written.

sqlglot turns the functions that it knows into nodes that suit any dialect, and loses some of their arguments on the
way. The planner compares and runs what it parsed, so only the functions that it reasons about get such nodes.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

from sqlglot import ErrorLevel, exp
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.parsers.duckdb import DuckDBParser
from sqlglot.tokens import TokenType

from nyc_flows.sql.catalog import AGGREGATES

_UNDERSTOOD = (
    *("AVG", "COALESCE", "COLUMNS", "COUNT", "DATE", "IFNULL", "MAX", "MIN", "SUM", "UNNEST"),
    # sqlglot writes IGNORE NULLS and WITHIN GROUP only for functions that it knows.
    *("FIRST_VALUE", "LAG", "LAST_VALUE", "LEAD", "NTH_VALUE", "PERCENTILE_CONT", "PERCENTILE_DISC"),
)


def parse(sql: str) -> exp.Expr:
    (tree,) = _Parser(dialect="duckdb").parse(DuckDB().tokenize(sql), sql)
    assert tree
    if chained := [dot for dot in tree.find_all(exp.Dot, bfs=False) if isinstance(dot.expression, exp.Anonymous)]:
        # x.f(y) means f(x, y). The parser takes x for a schema, so it must read the plain form afresh.
        for dot in reversed(chained):
            dot.replace(exp.Anonymous(this=dot.expression.name, expressions=[dot.this, *dot.expression.expressions]))
        return parse(text_of(tree))
    # A struct's field names can become data, as the keys of JSON.
    for field in tree.find_all(exp.PropertyEQ):
        for name in field.this.find_all(exp.Identifier):
            name.meta["case_sensitive"] = True
    return tree


def text_of(tree: exp.Expr) -> str:
    """Raises SqlglotError rather than leave anything out."""
    return tree.sql("duckdb", comments=False, unsupported_level=ErrorLevel.RAISE)


def _aggregate(name: str, arguments: list[exp.Expr]) -> exp.Expr:
    return exp.AnonymousAggFunc(this=name, expressions=arguments)


def _truncation(arguments: list[exp.Expr]) -> exp.Expr:
    if arguments and arguments[0].is_string:
        return DuckDBParser.FUNCTIONS["DATE_TRUNC"](arguments)
    return exp.Anonymous(this="DATE_TRUNC", expressions=arguments)


class _Parser(DuckDBParser):
    FUNCTIONS: ClassVar[dict[str, Callable[..., Any]]] = {
        **{name.upper(): partial(_aggregate, name) for name in AGGREGATES},
        **{name: DuckDBParser.FUNCTIONS[name] for name in _UNDERSTOOD},
        **dict.fromkeys(["DATE_TRUNC", "DATETRUNC"], _truncation),
    }
    # Paths stay text: sqlglot cannot read all of DuckDB's.
    JSON_OPERATORS: ClassVar[dict[TokenType, Callable[..., Any]]] = {
        TokenType.ARROW: lambda _, this, path: exp.JSONExtract(this=this, expression=path),
        TokenType.DARROW: lambda _, this, path: exp.JSONExtractScalar(this=this, expression=path),
    }
    # In DuckDB the arrow always reads JSON.
    LAMBDAS: ClassVar = {token: build for token, build in DuckDBParser.LAMBDAS.items() if token != TokenType.ARROW}

"""Compiles any expression, by the rule for its kind of node."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sqlglot import exp

from nyc_flows.dialects.compiler.compile_call import CALLS, compile_call
from nyc_flows.dialects.compiler.compile_condition import CONDITIONS
from nyc_flows.dialects.compiler.resolve_name import Scope, resolve_name
from nyc_flows.dialects.core.parse_query import allow_only, line_of, unsupported
from nyc_flows.dialects.core.types import family
from nyc_flows.dialects.core.value import NULL_VALUE, Value, build, constant
from nyc_flows.dialects.rules.call_function import call_function
from nyc_flows.dialects.rules.cast_templates import WITHOUT_ZONE
from nyc_flows.dialects.rules.cast_value import cast_value, read_type
from nyc_flows.dialects.rules.nest_values import read_field
from nyc_flows.dialects.rules.shift_time import interval, read_interval
from nyc_flows.sql.errors import QueryError
from nyc_flows.sql.query import input_name

_OPERATORS = {
    exp.Add: "+",
    exp.Sub: "-",
    exp.Mul: "*",
    exp.Div: "/",
    exp.Mod: "%",
    exp.IntDiv: "div",
    exp.DPipe: "concat",
    exp.BitwiseAnd: "bitwise and",
    exp.BitwiseOr: "bitwise or",
    exp.BitwiseXor: "bitwise xor",
    exp.BitwiseLeftShift: "<<",
    exp.BitwiseRightShift: ">>",
    exp.RegexpLike: "rlike",
}


def compile_expression(node: exp.Expr, scope: Scope) -> Value:
    """Compiles an expression. An error inside it that has no line yet gets this node's line."""
    try:
        if type(node) not in _RULES:
            raise unsupported(node, scope.dialect.name)
        value = _RULES[type(node)](node, scope)
    except QueryError as error:
        error.line = error.line or line_of(node)
        raise
    # DuckDB must find a group key unchanged inside any expression over it, so no cast of it may be left out.
    return replace(value, text_of=None) if value.sql in scope.group_keys else value


def _column(node: exp.Column | exp.Identifier, scope: Scope) -> Value:
    path = [part.name for part in node.parts] if isinstance(node, exp.Column) else [node.name]
    value, fields = resolve_name(scope, [input_name(path[0]) or path[0], *path[1:]])
    for name in fields:
        value = read_field(value, name)
    return value


def _literal(node: exp.Literal, scope: Scope) -> Value:
    return constant(node.name) if node.is_string else scope.dialect.number(node.name)


def _negate(node: exp.Neg, scope: Scope) -> Value:
    if isinstance(node.this, exp.Literal) and node.this.is_number:
        return scope.dialect.number(f"-{node.this.name}")
    return call_function(scope.dialect, "negative", scope.compile(node.this))


def _operator(node: exp.Binary, scope: Scope) -> Value:
    allow_only(node, scope.dialect.name, "this", "expression", "safe", "typed", "full_match")
    return call_function(
        scope.dialect, _OPERATORS[type(node)], scope.compile(node.this), scope.compile(node.expression)
    )


def _cast(node: exp.Cast, scope: Scope) -> Value:
    dialect, value = scope.dialect, scope.compile(node.this)
    allow_only(node, dialect.name, "this", "to", "safe", "requires_string")
    if node.to.this == exp.DType.TIMESTAMPNTZ and value.family == "text":
        value = build(WITHOUT_ZONE, "VARCHAR", value)
    target = read_type(dialect, node.to)
    if family(target) == "timestamp" and node.to.expressions:
        precision = constant(int(node.to.expressions[0].name))
        return call_function(dialect, f"{node.key} to a timestamp with a precision", value, precision)
    result = cast_value(dialect, value, target, safe=isinstance(node, exp.TryCast))
    if result.family == "text" and node.to.expressions:
        length = constant(int(node.to.expressions[0].name))
        return call_function(dialect, f"{node.key} to a {node.to.this.name.lower()} with a length", result, length)
    return result


def _interval(node: exp.Interval, scope: Scope) -> Value:
    if isinstance(node.unit, exp.IntervalSpan):
        raise unsupported(node, scope.dialect.name)
    if isinstance(node.this, exp.Literal):
        return read_interval(f"{node.name} {node.text('unit')}")
    return interval(node.text("unit"), cast_value(scope.dialect, scope.compile(node.this), "BIGINT"))


def _subscript(node: exp.Bracket, scope: Scope) -> Value:
    value, keys = scope.compile(node.this), [scope.compile(key) for key in node.expressions]
    if value.family == "struct":
        return read_field(value, keys[0].as_text("field's name"))
    if node.args.get("offset"):
        keys = [call_function(scope.dialect, "-", key, constant(1)) for key in keys]
    return call_function(scope.dialect, "safe []" if node.args.get("safe") else "[]", value, *keys)


def _dot(node: exp.Dot, scope: Scope) -> Value:
    if not isinstance(node.expression, exp.Identifier):
        raise unsupported(node, scope.dialect.name)
    return read_field(scope.compile(node.this), node.expression.name)


def _scalar_subquery(node: exp.Subquery, scope: Scope) -> Value:
    relation = scope.query(node)
    if len(relation.columns) != 1:
        raise QueryError("A subquery that stands for a value gives one column.")
    return Value(f"({relation.sql})", relation.columns[0].type)


_RULES: dict[type, Callable[[Any, Scope], Value]] = {
    exp.Column: _column,
    exp.Identifier: _column,
    exp.Literal: _literal,
    exp.RawString: lambda node, _: constant(node.name),
    exp.Boolean: lambda node, _: constant(node.this),
    exp.Null: lambda *_: NULL_VALUE,
    exp.Paren: lambda node, scope: scope.compile(node.this),
    exp.Neg: _negate,
    exp.Cast: _cast,
    exp.TryCast: _cast,
    exp.Interval: _interval,
    exp.Bracket: _subscript,
    exp.Dot: _dot,
    exp.Subquery: _scalar_subquery,
    **dict.fromkeys(_OPERATORS, _operator),
    **dict.fromkeys(CALLS, compile_call),
    **CONDITIONS,
}

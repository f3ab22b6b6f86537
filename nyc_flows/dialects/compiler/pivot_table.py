"""Compiles PIVOT into filtered aggregates, and UNPIVOT into lists that are unnested."""

from sqlglot import exp

from nyc_flows.dialects.compiler.resolve_name import Relation, Scope, ScopeColumn, select_list
from nyc_flows.dialects.core.parse_query import allow_only, unsupported
from nyc_flows.dialects.core.value import Value, build, constant
from nyc_flows.dialects.rules.unify_types import unify_types
from nyc_flows.model.schema import Column


def pivot_table(node: exp.Pivot, source: str, fields: list[ScopeColumn], scope: Scope) -> Relation:
    """Compiles a PIVOT or UNPIVOT of the FROM item `source`, which has the columns `fields`."""
    dialect = scope.dialect.name
    known = ("expressions", "fields", "columns", "alias", "unpivot", "include_nulls", "pivot_column_naming")
    allow_only(node, dialect, *known, "identify_pivot_strings", "prefixed_pivot_columns")
    if len(node.fields) != 1 or not node.fields[0].expressions or node.alias_column_names:
        raise unsupported(node, dialect)
    scope = scope.with_columns(fields)
    used = {scope.compile(column) for part in (*node.expressions, *node.fields) for column in part.find_all(exp.Column)}
    kept = [ScopeColumn(field.name, field.value) for field in fields if field.value not in used and not field.merged]
    return (_unpivot if node.unpivot else _pivot)(node, source, kept, scope)


def _pivot(node: exp.Pivot, source: str, kept: list[ScopeColumn], scope: Scope) -> Relation:
    (choice,) = node.fields
    cells = [
        _cell(aggregate.unalias(), exp.NullSafeEQ(this=choice.this.copy(), expression=value.unalias().copy()), scope)
        for value in choice.expressions
        for aggregate in node.expressions
    ]
    outputs = kept + [ScopeColumn(name.name, cell) for name, cell in zip(node.args["columns"], cells, strict=True)]
    grouping = f" GROUP BY {', '.join(field.value.sql for field in kept)}" if kept else ""
    return _relation(f"SELECT {select_list(outputs)} FROM {source}{grouping}", outputs)


def _cell(aggregate: exp.Expr, condition: exp.Expr, scope: Scope) -> Value:
    """The aggregate over only the rows that meet the condition."""

    def is_aggregate(node: exp.Expr) -> bool:
        functions = scope.dialect.functions.get(node.name.lower(), []) if isinstance(node, exp.Anonymous) else []
        return any(function.context == "over" for function in functions)

    def filtered(node: exp.Expr) -> exp.Expr:
        return exp.Filter(this=node.copy(), expression=exp.Where(this=condition.copy())) if is_aggregate(node) else node

    value = scope.compile(aggregate.transform(filtered))
    if scope.dialect.name not in ("spark", "databricks"):
        return value
    # Where no row has the value, Spark gives null even for a count.
    return build("CASE WHEN bool_or($0) THEN $1 END", value.type, scope.compile(condition), value)


def _unpivot(node: exp.Pivot, source: str, kept: list[ScopeColumn], scope: Scope) -> Relation:
    (choice,) = node.fields
    if len(node.expressions) != 1 or isinstance(node.expressions[0], exp.Tuple):
        raise unsupported(node, scope.dialect.name)
    values = unify_types(scope.dialect, [scope.compile(column.unalias()) for column in choice.expressions])
    labels = [column.alias_or_name for column in choice.expressions]
    names = [constant(label.upper() if scope.dialect.name == "snowflake" else label) for label in labels]
    outputs = [
        *kept,
        ScopeColumn(choice.this.name, build("unnest([$0*])", "VARCHAR", *names)),
        ScopeColumn(node.expressions[0].name, build("unnest([$0*])", values[0].type, *values)),
    ]
    rows = _relation(f"SELECT {select_list(outputs)} FROM {source}", outputs)
    if node.args.get("include_nulls"):
        return rows
    fields = rows.fields("", "__rows")
    return _relation(f"SELECT * FROM ({rows.sql}) AS __rows WHERE {fields[-1].value.sql} IS NOT NULL", fields)


def _relation(sql: str, outputs: list[ScopeColumn]) -> Relation:
    return Relation(sql, tuple(Column(field.name, field.value.type) for field in outputs))

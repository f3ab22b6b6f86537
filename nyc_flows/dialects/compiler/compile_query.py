"""Compiles a whole query: its CTEs, its set operations, and its ORDER BY and LIMIT."""

from dataclasses import replace

from sqlglot import exp

from nyc_flows.dialects.compiler.compile_select import compile_select
from nyc_flows.dialects.compiler.resolve_name import Relation, Scope, ScopeColumn, select_list
from nyc_flows.dialects.compiler.resolve_tables import rename_columns
from nyc_flows.dialects.compiler.sort_rows import sort_rows
from nyc_flows.dialects.core.parse_query import allow_only, line_of, unsupported
from nyc_flows.dialects.core.types import family
from nyc_flows.dialects.rules.unify_types import common_type, convert, unify_types
from nyc_flows.model.schema import Column, Schema, quote
from nyc_flows.sql.errors import QueryError

_OUTER_CLAUSES = ("with_", "order", "limit", "offset")


def compile_query(node: exp.Expr, scope: Scope) -> Relation:
    """Compiles a query or a subquery. An error inside it that has no line yet gets this node's line."""
    try:
        prefix, scope = _ctes(node.args.get("with_"), scope)
        relation = _body(node, scope)
    except QueryError as error:
        error.line = error.line or line_of(node)
        raise
    if prefix and relation.sql.startswith("WITH"):
        relation = _reselect(relation, relation.columns, scope)
    return replace(relation, sql=prefix + relation.sql)


def _body(node: exp.Expr, scope: Scope) -> Relation:
    if isinstance(node, exp.Select):
        return compile_select(node, scope)
    if isinstance(node, exp.SetOperation):
        allow_only(node, scope.dialect.name, "this", "expression", "distinct", *_OUTER_CLAUSES)
        relation = _set_operation(node, scope.query(node.this), scope.query(node.expression), scope)
    elif isinstance(node, exp.Subquery):
        relation = scope.query(node.this)
    elif isinstance(node, exp.Values):
        relation = _values(node, scope)
    else:
        raise unsupported(node, scope.dialect.name)
    if not any(node.args.get(clause) for clause in ("order", "limit", "offset")):
        return relation
    alias = scope.new_alias("")
    fields = relation.fields("", alias)
    rows = f"SELECT {select_list(fields)} FROM ({relation.sql}) AS {quote(alias)}"
    return replace(relation, sql=" ".join([rows, *sort_rows(node, fields, scope.with_columns(fields))]))


def _ctes(with_: exp.With | None, scope: Scope) -> tuple[str, Scope]:
    """The translated WITH clause, and the scope in which its CTEs can be read."""
    if with_ is None:
        return "", scope
    definitions, is_recursive = [], False
    for cte in with_.expressions:
        name = cte.alias.lower()
        reads_itself = any(table.name.lower() == name for table in cte.this.find_all(exp.Table))
        if reads_itself and with_.recursive and isinstance(cte.this, exp.Union):
            relation, is_recursive = _recursive(cte, scope), True
        else:
            relation = rename_columns(scope.query(cte.this), cte.alias_column_names)
        renamed = f"({relation.column_list})" if cte.alias_column_names else ""
        definitions.append(f"{quote(name)}{renamed} AS ({relation.sql})")
        scope = replace(scope, ctes={**scope.ctes, name: relation.columns})
    return f"WITH {'RECURSIVE ' if is_recursive else ''}{', '.join(definitions)} ", scope


def _recursive(cte: exp.CTE, scope: Scope) -> Relation:
    union = cte.this
    allow_only(union, scope.dialect.name, "this", "expression", "distinct")
    start = rename_columns(scope.query(union.this), cte.alias_column_names)
    step = replace(scope, ctes={**scope.ctes, cte.alias.lower(): start.columns}).query(union.expression)
    _check_widths(start, step)
    return replace(start, sql=f"({start.sql}) {_operator(union)} ({_conform(step, start.columns, scope).sql})")


def _set_operation(node: exp.SetOperation, left: Relation, right: Relation, scope: Scope) -> Relation:
    _check_widths(left, right)
    columns = tuple(
        Column(a.name, common_type(scope.dialect, [a.type, b.type]))
        for a, b in zip(left.columns, right.columns, strict=True)
    )
    first, second = (_conform(side, columns, scope).sql for side in (left, right))
    chained = type(node.this) is type(node) and not any(node.this.args.get(clause) for clause in _OUTER_CLAUSES)
    if not chained and not _is_bare(node.this):
        first = f"({first})"
    if not _is_bare(node.expression):
        second = f"({second})"
    return Relation(f"{first} {_operator(node)} {second}", columns)


def _operator(node: exp.SetOperation) -> str:
    return node.key.upper() + ("" if node.args.get("distinct") else " ALL")


def _is_bare(node: exp.Expr) -> bool:
    """Whether the node is a SELECT that needs no parentheses as a side of a set operation."""
    return isinstance(node, exp.Select) and not any(node.args.get(clause) for clause in _OUTER_CLAUSES)


def _check_widths(left: Relation, right: Relation) -> None:
    if len(left.columns) != len(right.columns):
        raise QueryError(
            f"The two sides have {len(left.columns)} and {len(right.columns)} columns. They must have as many."
        )


def _conform(relation: Relation, columns: Schema, scope: Scope) -> Relation:
    """The relation with the types of `columns`. It is cast only where DuckDB would not widen it by itself."""

    def widens_by_itself(old: str, new: str) -> bool:
        return old == new or (family(old) == "integer" and new == "BIGINT")

    if all(widens_by_itself(old.type, new.type) for old, new in zip(relation.columns, columns, strict=True)):
        return relation
    return _reselect(relation, columns, scope)


def _reselect(relation: Relation, columns: Schema, scope: Scope) -> Relation:
    alias = scope.new_alias("")
    fields = [
        ScopeColumn(field.name, convert(scope.dialect, field.value, column.type))
        for field, column in zip(relation.fields("", alias), columns, strict=True)
    ]
    return Relation(f"SELECT {select_list(fields)} FROM ({relation.sql}) AS {quote(alias)}", columns)


def _values(node: exp.Values, scope: Scope) -> Relation:
    rows = [[scope.compile(cell.unalias()) for cell in row.expressions] for row in node.expressions]
    if len({len(row) for row in rows}) > 1:
        raise QueryError("The rows of VALUES must all have as many values.")
    by_column = [unify_types(scope.dialect, cells) for cells in zip(*rows, strict=True)]
    stem = "column" if scope.dialect.name == "snowflake" else "col"
    columns = tuple(Column(f"{stem}{i}", cells[0].type) for i, cells in enumerate(by_column, 1))
    listed = ", ".join(f"({', '.join(cell.sql for cell in row)})" for row in zip(*by_column, strict=True))
    return Relation(f"SELECT * FROM (VALUES {listed}) AS __rows({', '.join(c.name for c in columns)})", columns)

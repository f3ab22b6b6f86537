"""Compiles a FROM clause: its joins, and its tables, which can only be inputs and CTEs."""

from dataclasses import dataclass, replace

from sqlglot import exp

from nyc_flows.dialects.compiler.compile_condition import compare, compile_condition, connect
from nyc_flows.dialects.compiler.explode_list import count_up, explode_list, is_generator, unnest
from nyc_flows.dialects.compiler.pivot_table import pivot_table
from nyc_flows.dialects.compiler.resolve_name import Relation, Scope, ScopeColumn, resolve_name, select_list
from nyc_flows.dialects.core.parse_query import allow_only, line_of, unsupported
from nyc_flows.dialects.core.types import parts
from nyc_flows.dialects.core.value import Value, build, retype
from nyc_flows.dialects.rules.nest_values import read_field
from nyc_flows.dialects.rules.unify_types import unify_types
from nyc_flows.model.schema import Column, quote
from nyc_flows.sql.errors import QueryError, not_an_input
from nyc_flows.sql.query import input_name, view_name

_PARTS_OF_A_SOURCE = ("this", "db", "catalog", "expressions", "alias", "joins", "pivots", "view", "outer")


@dataclass(frozen=True)
class FromClause:
    """A FROM clause, or one item of it."""

    sql: str
    """Its SQL without the word FROM. Empty for a SELECT that has none."""
    columns: list[ScopeColumn]
    """The columns that it brings into scope."""


def resolve_tables(node: exp.Select, scope: Scope) -> FromClause:
    """Compiles a SELECT's FROM clause, with its joins and its LATERAL VIEWs."""
    source = _source(node.args["from_"].this, scope) if node.args.get("from_") else FromClause("", [])
    for join in node.args.get("joins") or []:
        source = _join(source, join, scope)
    for lateral in node.args.get("laterals") or []:
        view = _source(lateral, scope.with_columns(source.columns))
        sql = f"{source.sql} CROSS JOIN {view.sql}" if source.sql else view.sql
        source = FromClause(sql, source.columns + view.columns)
    return source


def rename_columns(relation: Relation, names: list[str]) -> Relation:
    """The relation with the column names of an alias such as t(a, b). With no names it stays as it is."""
    if not names:
        return relation
    if len(names) != len(relation.columns):
        raise QueryError(f"{len(names)} names are given for {len(relation.columns)} columns.")
    return replace(relation, columns=tuple(Column(n, c.type) for n, c in zip(names, relation.columns, strict=True)))


def _source(node: exp.Expr, scope: Scope) -> FromClause:
    inner = node.this
    if isinstance(node, exp.Subquery) and isinstance(inner, exp.Table) and not node.alias:
        source = _source(inner, scope)
        if inner.args.get("joins"):
            source = replace(source, sql=f"({source.sql})")
    elif isinstance(node, exp.Unnest):
        source = _unnest(node, scope)
    else:
        allow_only(node, scope.dialect.name, *_PARTS_OF_A_SOURCE)
        relation, table = _relation(node, scope)
        names = [] if is_generator(inner, scope) else node.alias_column_names
        source = _aliased(rename_columns(relation, names), node.alias or table, scope, renamed=bool(names))
    for pivot in node.args.get("pivots") or []:
        source = _aliased(_enclosed(pivot_table(pivot, source.sql, source.columns, scope)), pivot.alias, scope)
    for join in node.args.get("joins") or []:
        source = _join(source, join, scope)
    return source


def _relation(node: exp.Expr, scope: Scope) -> tuple[Relation, str]:
    """A FROM item without its alias, and the name that it goes by if it has no alias."""
    inner = node.this
    if is_generator(inner, scope):
        return _rows_of(explode_list(inner, node.alias_column_names, scope, outer=bool(node.args.get("outer")))), ""
    if isinstance(inner, exp.Anonymous) and inner.name.lower() == "range":
        return _rows_of(count_up(inner, scope)), ""
    if isinstance(node, exp.Table) and isinstance(inner, exp.Identifier):
        return _table(node, scope)
    if isinstance(node, exp.Values | exp.Subquery) or isinstance(inner, exp.Subquery | exp.Values):
        return _enclosed(scope.query(node if isinstance(node, exp.Values) else inner)), inner.alias if inner else ""
    raise unsupported(node, scope.dialect.name)


def _table(node: exp.Table, scope: Scope) -> tuple[Relation, str]:
    written = ".".join(part.name for part in node.parts)
    if not node.db and written.lower() in scope.ctes:
        return Relation(quote(written.lower()), scope.ctes[written.lower()]), written
    name = input_name(written)
    if name is None or name not in scope.inputs:
        raise not_an_input(written, scope.inputs, line_of(node))
    return Relation(quote(view_name(name)), scope.inputs[name]), name


def _rows_of(fields: list[ScopeColumn]) -> Relation:
    return Relation(f"(SELECT {select_list(fields)})", tuple(Column(f.name, f.value.type) for f in fields))


def _enclosed(relation: Relation) -> Relation:
    return replace(relation, sql=f"({relation.sql})")


def _aliased(relation: Relation, table: str, scope: Scope, *, renamed: bool = False) -> FromClause:
    alias = scope.new_alias(table)
    names = f"({relation.column_list})" if renamed else ""
    return FromClause(f"{relation.sql} AS {quote(alias)}{names}", relation.fields(table, alias))


def _unnest(node: exp.Unnest, scope: Scope) -> FromClause:
    """BigQuery's UNNEST, whose alias names the item. With no alias, a struct's fields are the columns."""
    values = [scope.compile(argument) for argument in node.expressions]
    if scope.dialect.name != "bigquery" or len(values) != 1 or values[0].family != "list":
        raise unsupported(node, scope.dialect.name)
    position, item = unnest(values[0], position=True)
    columns = [ScopeColumn(next(iter(node.alias_column_names), "item"), item.value)]
    if offset := node.args.get("offset"):
        columns.append(ScopeColumn(offset.name, retype(position.value, "BIGINT")))
    source = _aliased(_rows_of(columns), "", scope)
    if item.value.family != "struct" or node.alias_column_names:
        return source
    struct, *others = source.columns
    members = [ScopeColumn(name, read_field(struct.value, name)) for name, _ in parts(item.value.type)]
    return replace(source, columns=[*members, *others])


def _join(left: FromClause, join: exp.Join, scope: Scope) -> FromClause:
    allow_only(join, scope.dialect.name, "this", "side", "kind", "method", "on", "using")
    if join.method not in ("", "NATURAL") or join.kind not in ("", "INNER", "OUTER", "CROSS", "SEMI", "ANTI"):
        raise unsupported(join, scope.dialect.name)
    is_lateral = isinstance(join.this, exp.Lateral | exp.Unnest)
    right = _source(join.this, scope.with_columns(left.columns) if is_lateral else scope)
    shared = [name.name for name in join.args.get("using") or []]
    if join.method == "NATURAL":
        right_names = {column.name.lower() for column in right.columns}
        shared = [column.name for column in left.columns if not column.merged and column.name.lower() in right_names]
    conditions, fields = _using(shared, left.columns, right.columns, join.side, scope)
    if on := join.args.get("on"):
        conditions.append(compile_condition(on, scope.with_columns(fields)))
    if join.kind in ("SEMI", "ANTI"):
        if join.side == "RIGHT":
            raise unsupported(join, scope.dialect.name)
        right_values = [column.value for column in right.columns]
        kind, fields = join.kind, [field for field in fields if field.value not in right_values]
    else:
        kind = join.side or ("INNER" if conditions else "CROSS")
    on_clause = "" if kind == "CROSS" else f" ON {connect('AND', conditions).sql if conditions else 'TRUE'}"
    return FromClause(f"{left.sql} {kind} JOIN {right.sql}{on_clause}", fields)


def _using(
    names: list[str], left: list[ScopeColumn], right: list[ScopeColumn], side: str, scope: Scope
) -> tuple[list[Value], list[ScopeColumn]]:
    """The conditions of a USING join, and its columns, among which each shared one comes first and once."""
    conditions, merged = [], []
    for name in names:
        left_key, right_key = (_column_among(columns, name, scope) for columns in (left, right))
        conditions.append(compare("=", scope, left_key, right_key))
        if side == "FULL":
            left_key, right_key = unify_types(scope.dialect, [left_key, right_key])
            key = build("coalesce($0, $1)", left_key.type, left_key, right_key)
        else:
            key = right_key if side == "RIGHT" else left_key
        spelling = next(column.name for column in left if column.name.lower() == name.lower())
        merged.append(ScopeColumn(spelling, key))
    hidden = {name.lower() for name in names}
    return conditions, merged + [replace(f, merged=True) if f.name.lower() in hidden else f for f in left + right]


def _column_among(columns: list[ScopeColumn], name: str, scope: Scope) -> Value:
    value, _ = resolve_name(replace(scope, levels=(tuple(columns),)), [name])
    return value

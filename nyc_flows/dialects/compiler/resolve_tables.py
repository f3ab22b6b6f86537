"""A FROM clause: its tables, which can only be inputs and CTEs, and its joins."""

from dataclasses import replace

from sqlglot import exp

from nyc_flows.dialects.compiler.compile_condition import compare, compile_condition, connect
from nyc_flows.dialects.compiler.explode_list import count_up, explode_list, is_generator, unnest
from nyc_flows.dialects.compiler.pivot_table import pivot_table
from nyc_flows.dialects.compiler.resolve_name import Field, Relation, Scope, resolve_name, select_list
from nyc_flows.dialects.core.parse_query import allow_only, line_of, unsupported
from nyc_flows.dialects.core.types import parts
from nyc_flows.dialects.core.value import Value, build, retype
from nyc_flows.dialects.rules.nest_values import read_field
from nyc_flows.dialects.rules.unify_types import unify_types
from nyc_flows.model.schema import Column, quote
from nyc_flows.sql.errors import QueryError, not_an_input
from nyc_flows.sql.query import input_name, view_name

_PARTS_OF_A_SOURCE = ("this", "db", "catalog", "expressions", "alias", "joins", "pivots", "view", "outer")

_Source = tuple[str, list[Field]]
"""SQL for a FROM clause, and the columns that it brings into sight."""


def resolve_tables(node: exp.Select, scope: Scope) -> _Source:
    source = _source(node.args["from_"].this, scope) if node.args.get("from_") else ("", [])
    for join in node.args.get("joins") or []:
        source = _join(source, join, scope)
    for lateral in node.args.get("laterals") or []:
        sql, fields = _source(lateral, scope.seeing(source[1]))
        source = f"{source[0]} CROSS JOIN {sql}" if source[0] else sql, source[1] + fields
    return source[0] and f"FROM {source[0]}", source[1]


def rename_columns(relation: Relation, names: list[str]) -> Relation:
    if not names:
        return relation
    if len(names) != len(relation.columns):
        raise QueryError(f"{len(names)} names are given for {len(relation.columns)} columns.")
    return replace(relation, columns=tuple(Column(n, c.type) for n, c in zip(names, relation.columns, strict=True)))


def _source(node: exp.Expr, scope: Scope) -> _Source:
    inner = node.this
    if isinstance(node, exp.Subquery) and isinstance(inner, exp.Table) and not node.alias:
        sql, fields = _source(inner, scope)
        source = f"({sql})" if inner.args.get("joins") else sql, fields
    elif isinstance(node, exp.Unnest):
        source = _unnest(node, scope)
    else:
        allow_only(node, scope.dialect.name, *_PARTS_OF_A_SOURCE)
        relation, table = _relation(node, scope)
        names = [] if is_generator(inner, scope) else node.alias_column_names
        source = _aliased(rename_columns(relation, names), node.alias or table, scope, renamed=bool(names))
    for pivot in node.args.get("pivots") or []:
        source = _aliased(_enclosed(pivot_table(pivot, *source, scope)), pivot.alias, scope)
    for join in node.args.get("joins") or []:
        source = _join(source, join, scope)
    return source


def _relation(node: exp.Expr, scope: Scope) -> tuple[Relation, str]:
    """A FROM item without its alias, and the name that it has if it is given none."""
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


def _rows_of(fields: list[Field]) -> Relation:
    return Relation(f"(SELECT {select_list(fields)})", tuple(Column(f.name, f.value.type) for f in fields))


def _enclosed(relation: Relation) -> Relation:
    return replace(relation, sql=f"({relation.sql})")


def _aliased(relation: Relation, table: str, scope: Scope, *, renamed: bool = False) -> _Source:
    alias = scope.new_alias(table)
    names = f"({relation.column_list})" if renamed else ""
    return f"{relation.sql} AS {quote(alias)}{names}", relation.fields(table, alias)


def _unnest(node: exp.Unnest, scope: Scope) -> _Source:
    """BigQuery's UNNEST, whose alias names the item. With no alias, a struct's fields are the columns."""
    values = [scope.compile(argument) for argument in node.expressions]
    if scope.dialect.name != "bigquery" or len(values) != 1 or values[0].family != "list":
        raise unsupported(node, scope.dialect.name)
    position, item = unnest(values[0], position=True)
    columns = [Field(next(iter(node.alias_column_names), "item"), item.value)]
    if offset := node.args.get("offset"):
        columns.append(Field(offset.name, retype(position.value, "BIGINT")))
    sql, fields = _aliased(_rows_of(columns), "", scope)
    if item.value.family == "struct" and not node.alias_column_names:
        fields[:1] = [Field(name, read_field(fields[0].value, name)) for name, _ in parts(item.value.type)]
    return sql, fields


def _join(left: _Source, join: exp.Join, scope: Scope) -> _Source:
    allow_only(join, scope.dialect.name, "this", "side", "kind", "method", "on", "using")
    if join.method not in ("", "NATURAL") or join.kind not in ("", "INNER", "OUTER", "CROSS", "SEMI", "ANTI"):
        raise unsupported(join, scope.dialect.name)
    is_lateral = isinstance(join.this, exp.Lateral | exp.Unnest)
    sql, right = _source(join.this, scope.seeing(left[1]) if is_lateral else scope)
    shared = [name.name for name in join.args.get("using") or []]
    if join.method:
        shared = [f.name for f in left[1] if not f.merged and f.name.lower() in {r.name.lower() for r in right}]
    conditions, fields = _using(shared, left[1], right, join.side, scope)
    if on := join.args.get("on"):
        conditions.append(compile_condition(on, scope.seeing(fields)))
    if join.kind in ("SEMI", "ANTI"):
        if join.side == "RIGHT":
            raise unsupported(join, scope.dialect.name)
        kind, fields = join.kind, [field for field in fields if not any(field.value == r.value for r in right)]
    else:
        kind = join.side or ("INNER" if conditions else "CROSS")
    on_clause = "" if kind == "CROSS" else f" ON {connect('AND', conditions).sql if conditions else 'TRUE'}"
    return f"{left[0]} {kind} JOIN {sql}{on_clause}", fields


def _using(
    names: list[str], left: list[Field], right: list[Field], side: str, scope: Scope
) -> tuple[list[Value], list[Field]]:
    """The conditions, and the joined columns with each shared one first and once."""
    conditions, merged = [], []
    for name in names:
        a, b = (resolve_name(replace(scope, levels=(tuple(fields),)), [name])[0] for fields in (left, right))
        conditions.append(compare("=", scope, a, b))
        if side == "FULL":
            a, b = unify_types(scope.dialect, [a, b])
            a = build("coalesce($0, $1)", a.type, a, b)
        merged.append(Field(next(f.name for f in left if f.name.lower() == name.lower()), b if side == "RIGHT" else a))
    hidden = {name.lower() for name in names}
    return conditions, merged + [replace(f, merged=True) if f.name.lower() in hidden else f for f in left + right]

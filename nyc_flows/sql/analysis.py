"""A compiled query in canonical form, and the input columns that it reads."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.pushdown_projections import pushdown_projections
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, traverse_scope

from nyc_flows.model.schema import Schema
from nyc_flows.sql import catalog
from nyc_flows.sql.describe import gives
from nyc_flows.sql.query import Query, input_name, view_name
from nyc_flows.sql.verbatim import parse, text_of

_MAX_INLINED_NODES = 100_000
_BARE_FUNCTIONS = (exp.CurrentDate, exp.CurrentTime, exp.CurrentTimestamp, exp.CurrentUser, exp.SessionUser)


@dataclass(frozen=True)
class Analysis:
    tree: exp.Query | None
    """Qualified, with stars expanded and CTEs inlined. None if the query could not be followed."""
    obstacle: str | None
    """The construct that could not be followed."""
    canonical: str
    """The same for queries that differ only in layout, comments, letter case and table aliases."""
    reads: Mapping[str, Schema]
    """By input, the columns that can affect the result."""
    ordered: bool
    uses_today: bool


class _ObstacleError(Exception):
    pass


def analyse(query: Query, inputs: Mapping[str, Schema]) -> Analysis:
    # A query that cannot be followed may take columns by position, so their order is part of its meaning.
    layout = f"\n-- {sorted(inputs.items())}"
    try:
        parsed = parse(query.sql)
        tidied = text_of(parsed)
    except (SqlglotError, RecursionError):
        unknown = "syntax that the planner does not know"
        return Analysis(None, unknown, query.sql + layout, inputs, ordered=True, uses_today=True)
    ordered = any(node.args.get("order") for node in (parsed, parsed.unnest()))
    today = any(map(catalog.uses_today, parsed.walk()))
    try:
        tree = _qualified(parsed.copy(), inputs, len(query.columns))
        needed = tree if any(map(catalog.shapes_rows, tree.walk())) else pushdown_projections(tree.copy())
        reads, canonical = _columns_read(needed, inputs), text_of(needed)
        # DuckDB has the last word on whether these columns are enough.
        if not gives(query.columns, reads, canonical):
            reads, canonical = dict(inputs), query.sql + layout
        return Analysis(_inline_ctes(tree), None, canonical, reads, ordered, today)
    except (_ObstacleError, SqlglotError, RecursionError) as error:
        obstacle = str(error) if isinstance(error, _ObstacleError) else "a name that the planner cannot resolve"
        return Analysis(None, obstacle, tidied + layout, inputs, ordered, today)


def _qualified(tree: exp.Expr, inputs: Mapping[str, Schema], width: int) -> exp.Query:
    names = {column.name.lower() for columns in inputs.values() for column in columns}
    for node in tree.walk():
        if obstacle := _obstacle(node, names):
            raise _ObstacleError(obstacle)
    for clause in list(tree.find_all(exp.From)):
        # In a query that starts with FROM, the parser hangs the joins on the first table.
        if isinstance(clause.parent, exp.Select) and (joins := clause.this.args.get("joins")):
            clause.this.set("joins", None)
            clause.parent.set("joins", [*joins, *(clause.parent.args.get("joins") or [])])
    schema: dict[str, object] = {view_name(name): {c.name: c.type for c in cs} for name, cs in inputs.items()}
    # Twice, since the renaming of aliases passes over the `t` of `t.*`.
    tree = qualify(tree, dialect="duckdb", schema=schema)
    tree = qualify(tree, dialect="duckdb", schema=schema, canonicalize_table_aliases=True, expand_alias_refs=False)
    if tree.find(exp.TableColumn):
        raise _ObstacleError("a whole row used as a value")
    stars = [star for star in tree.find_all(exp.Star) if not isinstance(star.parent, exp.Count)]
    if stars or not isinstance(tree, exp.Query) or len(output_names(tree)) != width:
        raise _ObstacleError("a * that the planner cannot expand")
    return tree


def _obstacle(node: exp.Expr, input_columns: set[str]) -> str | None:
    if isinstance(node, exp.Pivot):
        return "PIVOT or UNPIVOT"
    if isinstance(node, exp.Columns | exp.PositionalColumn):
        return "columns chosen by pattern or position"
    if isinstance(node, exp.With) and node.recursive:
        return "a recursive CTE"
    if isinstance(node, exp.Table) and input_name(node.name) and node.alias_column_names:
        return "an alias that renames an input's columns"
    if isinstance(node, _BARE_FUNCTIONS) and node.sql_name().lower() in input_columns:
        return f"a column named like the function {node.sql_name().lower()}"
    return None


def output_names(query: exp.Expr) -> list[str]:
    query = query.unnest()
    if isinstance(query, exp.SetOperation):
        left = output_names(query.left)
        return list(dict.fromkeys([*left, *output_names(query.right)])) if query.args.get("by_name") else left
    return query.named_selects if isinstance(query, exp.Query) else []


def _columns_read(tree: exp.Expr, inputs: Mapping[str, Schema]) -> dict[str, Schema]:
    aliases: dict[str | None, set[str]] = {}
    for table in tree.find_all(exp.Table):
        # A column that qualifying left bare, as it does in HAVING, may be any input's.
        aliases.setdefault(input_name(table.name), {""}).add(table.alias_or_name)
    named = {(column.table, column.name.lower()) for column in tree.find_all(exp.Column)}
    return {
        name: tuple(c for c in columns if any((alias, c.name.lower()) in named for alias in aliases.get(name, ())))
        for name, columns in inputs.items()
    }


def _inline_ctes(tree: exp.Query) -> exp.Query:
    size = 0
    for scope in traverse_scope(tree):
        for table in scope.tables:
            cte = scope.cte_sources.get(table.name)
            if isinstance(cte, Scope):
                body = cte.expression.copy()
                size += sum(1 for _ in body.walk())
                if size > _MAX_INLINED_NODES:
                    raise _ObstacleError("CTEs that refer to each other too often")
                others = {key: table.args.get(key) for key in ("alias", "joins", "sample")}
                table.replace(exp.Subquery(this=body, **others))
    for clause in list(tree.find_all(exp.With)):
        clause.pop()
    return tree

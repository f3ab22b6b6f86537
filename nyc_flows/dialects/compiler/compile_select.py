"""Compiles one SELECT. In the result every star is expanded, and every column is qualified by its table."""

from dataclasses import replace

from sqlglot import ErrorLevel, exp

from nyc_flows.dialects.compiler.compile_condition import compile_condition
from nyc_flows.dialects.compiler.expand_star import expand_star
from nyc_flows.dialects.compiler.explode_list import explode_list, is_generator
from nyc_flows.dialects.compiler.resolve_name import Relation, Scope, ScopeColumn, select_list
from nyc_flows.dialects.compiler.resolve_tables import resolve_tables
from nyc_flows.dialects.compiler.sort_rows import position_in, sort_rows
from nyc_flows.dialects.core.parse_query import allow_only
from nyc_flows.dialects.rules.aggregate_rows import not_a_position
from nyc_flows.model.schema import Column
from nyc_flows.sql.errors import QueryError

_CLAUSES = "with_ expressions distinct from_ joins laterals where group having qualify windows order limit offset"
# These say only how to spread the work, and promise no order of the whole.
_IGNORED_CLAUSES = "hint distribute sort cluster"
_GROUPINGS: dict[type, str] = {
    exp.Rollup: "ROLLUP ",
    exp.Cube: "CUBE ",
    exp.GroupingSets: "GROUPING SETS ",
    exp.Tuple: "",
}


def compile_select(node: exp.Select, scope: Scope) -> Relation:
    """Compiles a SELECT with all its clauses but WITH."""
    allow_only(node, scope.dialect.name, *_CLAUSES.split(), *_IGNORED_CLAUSES.split())
    if distinct := node.args.get("distinct"):
        allow_only(distinct, scope.dialect.name)
    source = resolve_tables(node, scope)
    fields = source.columns
    scope = replace(scope.with_columns(fields), windows={w.name.lower(): w for w in node.args.get("windows") or []})
    outputs = _outputs(node, scope)
    grouping, keys = _group(node.args.get("group"), outputs, scope)
    if keys:
        # The select list is compiled again, now that the expressions which must match a group key are known.
        scope = replace(scope, group_keys=frozenset(keys))
        outputs = _outputs(node, scope)
    scope = replace(scope, fallback=tuple(outputs))
    grouped = {field.name.lower() for field in fields if field.value.sql in keys}
    # In HAVING, an alias hides a column of the same name unless that column is a group key.
    after_grouping = replace(scope, preferred=tuple(f for f in outputs if f.name.lower() not in grouped))
    clauses = [
        f"SELECT {'DISTINCT ' if distinct else ''}{select_list(outputs)}",
        f"FROM {source.sql}" if source.sql else "",
        _filter(node, "where", scope),
        grouping,
        _filter(node, "having", after_grouping),
        _filter(node, "qualify", after_grouping if grouping else scope),
        *sort_rows(node, outputs, scope),
    ]
    return Relation(" ".join(filter(None, clauses)), tuple(Column(f.name, f.value.type) for f in outputs))


def _outputs(node: exp.Select, scope: Scope) -> list[ScopeColumn]:
    outputs: list[ScopeColumn] = []
    for item in node.expressions:
        inner = item.this if isinstance(item, exp.Alias | exp.Aliases) else item
        here = replace(scope, fallback=tuple(outputs))
        if isinstance(item, exp.Star | exp.Column) and item.is_star:
            outputs += expand_star(item, scope)
        elif is_generator(inner, scope):
            if sum(is_generator(other.this, scope) or is_generator(other, scope) for other in node.expressions) > 1:
                raise QueryError("A select list can explode only one value. Use LATERAL VIEW for the others.")
            names = [alias.name for alias in item.aliases] if isinstance(item, exp.Aliases) else [item.alias]
            outputs += explode_list(inner, list(filter(None, names)), here)
        else:
            outputs.append(ScopeColumn(_name(item, scope), here.compile(item.unalias())))
    if not outputs:
        raise QueryError("The select list is empty.")
    return outputs


def _name(item: exp.Expr, scope: Scope) -> str:
    """The name of the column that an item of the select list gives."""
    if isinstance(item, exp.Alias | exp.Column | exp.Dot):
        return item.alias_or_name
    if isinstance(item, exp.Paren) or (isinstance(item, exp.Cast) and isinstance(item.this, exp.Column)):
        return _name(item.this, scope)
    if isinstance(item, exp.Subquery):
        return "subquery"
    return item.sql(
        scope.dialect.name, comments=False, normalize_functions="lower", unsupported_level=ErrorLevel.IGNORE
    )


def _filter(node: exp.Select, clause: str, scope: Scope) -> str:
    found = node.args.get(clause)
    return f"{clause.upper()} {compile_condition(found.this, scope).sql}" if found else ""


def _group(group: exp.Group | None, outputs: list[ScopeColumn], scope: Scope) -> tuple[str, list[str]]:
    """The translated GROUP BY clause, and the SQL of each key in it."""
    if group is None:
        return "", []
    allow_only(group, scope.dialect.name, "expressions", "all", "rollup", "cube", "grouping_sets")
    if group.args.get("all") and not group.expressions:
        return "GROUP BY ALL", []
    aliases = tuple(outputs)
    scope = replace(scope, preferred=aliases if scope.dialect.groups_by_alias_first else (), fallback=aliases)
    keys: list[str] = []

    def write(node: exp.Expr) -> str:
        if type(node) in _GROUPINGS:
            # GROUP BY a, b WITH ROLLUP leaves the keys outside the node.
            members = node.expressions or ([] if isinstance(node, exp.Tuple) else group.expressions)
            return f"{_GROUPINGS[type(node)]}({', '.join(map(write, members))})"
        position = position_in(node, outputs)
        keys.append(not_a_position(scope.compile(node) if position is None else outputs[position].value))
        return keys[-1]

    suffixes = [node for name in ("rollup", "cube", "grouping_sets") for node in group.args.get(name) or []]
    return f"GROUP BY {', '.join(map(write, suffixes or group.expressions))}", keys

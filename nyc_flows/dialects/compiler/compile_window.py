"""OVER clauses and sort keys."""

from sqlglot import exp

from nyc_flows.dialects.compiler.resolve_name import Scope
from nyc_flows.dialects.core.parse_query import allow_only
from nyc_flows.dialects.rules.aggregate_rows import SortKey, order_by
from nyc_flows.model.errors import suggest
from nyc_flows.sql.errors import QueryError


def compile_window(node: exp.Window, scope: Scope) -> tuple[str, str]:
    """PARTITION BY with ORDER BY, and the frame."""
    allow_only(node, scope.dialect.name, "this", "alias", "over", "partition_by", "order", "spec")
    clauses = _with_named_window(node, scope, ())
    partition = ", ".join(scope.compile(key).sql for key in clauses.get("partition_by", []))
    order = order_by(sort_keys(clauses["order"], scope)) if "order" in clauses else ""
    frame = _frame(clauses["spec"], scope) if "spec" in clauses else ""
    return f"{partition and f'PARTITION BY {partition}'} {order}".strip(), frame


def sort_keys(order: exp.Order, scope: Scope) -> tuple[SortKey, ...]:
    return tuple(SortKey(scope.compile(key.this), direction_of(key)) for key in order.expressions)


def direction_of(key: exp.Ordered) -> str:
    """The parser has already filled in where the dialect puts nulls."""
    return f"{'DESC' if key.args.get('desc') else 'ASC'} NULLS {'FIRST' if key.args.get('nulls_first') else 'LAST'}"


def _with_named_window(node: exp.Window, scope: Scope, seen: tuple[str, ...]) -> dict:
    own = {key: clause for key, clause in node.args.items() if clause}
    name = node.alias.lower()
    if not name:
        return own
    if name not in scope.windows or name in seen:
        raise QueryError(f"There is no window '{node.alias}'.{suggest(name, scope.windows)}")
    return _with_named_window(scope.windows[name], scope, (*seen, name)) | own


def _frame(spec: exp.WindowSpec, scope: Scope) -> str:
    allow_only(spec, scope.dialect.name, "kind", "start", "start_side", "end", "end_side")

    def bound(name: str) -> str:
        offset = spec.args.get(name) or "CURRENT ROW"
        return f"{offset if isinstance(offset, str) else scope.compile(offset).sql} {spec.text(f'{name}_side')}".strip()

    return f"{spec.text('kind').upper()} BETWEEN {bound('start')} AND {bound('end')}"

"""Compiles OVER clauses and sort keys."""

from dataclasses import replace

from sqlglot import exp

from nyc_flows.dialects.compiler.resolve_name import Scope
from nyc_flows.dialects.core.parse_query import allow_only
from nyc_flows.dialects.core.value import as_window_key
from nyc_flows.dialects.rules.aggregate_rows import AggregateClauses, SortKey, order_by
from nyc_flows.dialects.rules.not_a_number import is_unordered, nan_first_key, refuse_nan
from nyc_flows.model.errors import suggest
from nyc_flows.sql.errors import QueryError


def compile_window(node: exp.Window, over: AggregateClauses, scope: Scope) -> AggregateClauses:
    """`over` with the partitions, the order and the frame of this OVER clause."""
    allow_only(node, scope.dialect.name, "this", "alias", "over", "partition_by", "order", "spec")
    clauses = _with_named_window(node, scope, ())
    partition = ", ".join(as_window_key(scope.compile(key)).sql for key in clauses.get("partition_by", []))
    keys = sort_keys(clauses["order"], scope) if "order" in clauses else ()
    frame = _frame(clauses["spec"], scope) if "spec" in clauses else ""
    if keys and is_unordered(scope.dialect, keys[-1].value) and _has_range_offset(clauses.get("spec")):
        # Such a frame takes one sort key, so there is no room for the key that puts NaN first.
        keys = (replace(keys[-1], value=refuse_nan(keys[-1].value)),)
    order = order_by(tuple(replace(key, value=as_window_key(key.value)) for key in keys))
    window = f"PARTITION BY {partition} {order}" if partition else order
    return replace(over, window=window.strip(), is_window_sorted=bool(keys), frame=frame)


def sort_keys(order: exp.Order, scope: Scope) -> tuple[SortKey, ...]:
    """The keys of an ORDER BY inside a window or an aggregate."""
    keys = []
    for key in order.expressions:
        value, direction = scope.compile(key.this), direction_of(key)
        if is_unordered(scope.dialect, value):
            keys.append(SortKey(nan_first_key(value), direction))
        keys.append(SortKey(value, direction))
    return tuple(keys)


def direction_of(key: exp.Ordered) -> str:
    """A key's direction, as in DESC NULLS LAST. The parser has already filled in where the dialect puts nulls."""
    return f"{'DESC' if key.args.get('desc') else 'ASC'} NULLS {'FIRST' if key.args.get('nulls_first') else 'LAST'}"


def _with_named_window(node: exp.Window, scope: Scope, seen: tuple[str, ...]) -> dict:
    """The window's clauses, together with those of the named window that it builds on."""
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


def _has_range_offset(spec: exp.WindowSpec | None) -> bool:
    if spec is None or spec.text("kind").upper() != "RANGE":
        return False
    return any(isinstance(spec.args.get(bound), exp.Expr) for bound in ("start", "end"))

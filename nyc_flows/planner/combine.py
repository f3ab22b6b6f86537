"""Divides an aggregation into partial results for each input slice, and a query that merges them."""

from collections.abc import Callable
from dataclasses import dataclass

from sqlglot import exp

from nyc_flows.model.schema import Column, Schema
from nyc_flows.planner.clauses import aggregates, group_keys, is_window_function, own_nodes
from nyc_flows.planner.split import NotSplitError
from nyc_flows.sql.query import Query, input_name, view_name

PARTIALS = "__partials"
"""The input name under which the merging query reads the partial results."""

Describe = Callable[[str], list[tuple[str, str]] | None]
"""For each column of a query over the inputs, its type and the type it is stored as. None if the query is not valid."""

_MERGEABLE = (exp.Sum, exp.Count, exp.Min, exp.Max, exp.Avg)


@dataclass(frozen=True)
class Combination:
    partial: Query
    partial_inputs: frozenset[str | None]
    merge: str


def combine(tree: exp.Query, aggregation: exp.Select, describe: Describe) -> Combination:
    """`aggregation` is a SELECT in `tree` whose rows come from row-wise work."""
    keys = list(dict.fromkeys(key.unnest() for key in group_keys(aggregation)))
    calls = list(dict.fromkeys(map(_with_filter, aggregates(aggregation))))
    _check(aggregation, keys, calls)
    parts = list(dict.fromkeys([*keys, *(part for call in calls for part in _parts(call))]))
    partial = _over_same_rows(aggregation, parts, keys)
    types = describe(_over_same_rows(aggregation, [*parts, *calls], keys).sql("duckdb"))
    if not parts or types is None or any(own not in (stored, "HUGEINT") for own, stored in types):
        raise NotSplitError("an aggregation whose partial results cannot be stored")

    own_type = {node: own for node, (own, _) in zip([*parts, *calls], types, strict=True)}
    column = {part: exp.column(f"p{index}", "partials") for index, part in enumerate(parts)}
    merged = {key: _cast(column[key], own_type[key]) for key in keys}
    merged |= {call: _cast(_merge(call, column), own_type[call]) for call in calls}
    merging = _merging(aggregation, merged, keys)
    whole = tree.transform(lambda node: merging.copy() if node == aggregation else node)
    columns: Schema = tuple(Column(f"p{index}", stored) for index, (_, stored) in enumerate(types[: len(parts)]))
    inputs = frozenset(input_name(table.name) for table in partial.find_all(exp.Table))
    return Combination(Query(partial.sql("duckdb"), columns), inputs, whole.sql("duckdb"))


def _check(aggregation: exp.Select, keys: list[exp.Expr], calls: list[exp.Expr]) -> None:
    if any(isinstance(key, exp.Rollup | exp.Cube | exp.GroupingSets | exp.Tuple) for key in keys):
        raise NotSplitError("grouping sets without a time key in each")
    if any(isinstance(node, exp.Collate | exp.TableSample) for node in aggregation.walk()):
        raise NotSplitError("an aggregation with a collation or a sample")
    if any(isinstance(key, exp.Literal) for key in keys):
        raise NotSplitError("a grouping by a constant")
    for call in calls:
        function = call.this if isinstance(call, exp.Filter) else call
        if not isinstance(function, _MERGEABLE) or function.expressions:
            name = function.sql("duckdb").partition("(")[0].upper()
            raise NotSplitError(f"the aggregate {name} without a time key")
        if isinstance(function.this, exp.Distinct | exp.Order):
            raise NotSplitError(f"{function.key.upper()} with DISTINCT or ORDER BY, without a time key")


def _with_filter(call: exp.Expr) -> exp.Expr:
    return call.parent if isinstance(call.parent, exp.Filter) and call.arg_key == "this" else call


def _parts(call: exp.Expr) -> list[exp.Expr]:
    """The partial results that a call needs: itself, or a sum and a count for an average."""
    if isinstance(call, exp.Filter):
        return [exp.Filter(this=part.copy(), expression=call.expression.copy()) for part in _parts(call.this)]
    if isinstance(call, exp.Avg):
        return [exp.Sum(this=call.this.copy()), exp.Count(this=call.this.copy())]
    return [call]


def _merge(call: exp.Expr, column: dict[exp.Expr, exp.Column]) -> exp.Expr:
    function = call.this if isinstance(call, exp.Filter) else call
    first, *others = (column[part].copy() for part in _parts(call))
    if isinstance(function, exp.Avg):
        count = exp.Nullif(this=exp.Sum(this=others[0]), expression=exp.convert(0))
        return exp.Div(this=_cast(exp.Sum(this=first), "DOUBLE"), expression=count, safe=False, typed=False)
    if isinstance(function, exp.Count):
        return exp.Coalesce(this=exp.Sum(this=first), expressions=[exp.convert(0)])
    return type(function)(this=first)


def _over_same_rows(aggregation: exp.Select, columns: list[exp.Expr], keys: list[exp.Expr]) -> exp.Select:
    source = aggregation.copy()
    select = exp.Select(**{clause: source.args.get(clause) for clause in ("from_", "joins", "where")})
    select = select.select(*(exp.alias_(column, f"p{index}") for index, column in enumerate(columns)))
    return select.group_by(*(exp.convert(index + 1) for index in range(len(keys))))


def _merging(aggregation: exp.Select, merged: dict[exp.Expr, exp.Expr], keys: list[exp.Expr]) -> exp.Select:
    select = aggregation.copy()
    for clause in ("from_", "joins", "where", "group"):
        select.set(clause, None)
    if any(node is not select and isinstance(node, exp.Query) for node in own_nodes(select)):
        raise NotSplitError("a subquery beside an aggregation")

    def replace(node: exp.Expr) -> exp.Expr:
        # In sum(x) OVER (), where x is also summed in the group, the window's own function stays.
        return merged[node].copy() if node in merged and not is_window_function(node) else node

    select.transform(replace, copy=False)
    select = select.from_(exp.table_(view_name(PARTIALS), alias="partials", quoted=True))
    return select.group_by(*(merged[key].copy() for key in keys))


def _cast(node: exp.Expr, type_: str) -> exp.Expr:
    return exp.Cast(this=node.copy(), to=exp.DataType.build(type_, dialect="duckdb"))

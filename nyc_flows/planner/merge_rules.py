"""For each aggregate that can be merged: what the slices compute, and the SQL that merges their results.

A rule asks for the partial columns that it needs and returns the merging SQL. That SQL must also be right for a group
that has no partial rows, and for partial rows in which no row passed the call's FILTER.
"""

from collections.abc import Callable, Mapping

from nyc_flows.model.schema import literal, quote
from nyc_flows.planner.partials import CallToMerge
from nyc_flows.planner.split import NotSplitError
from nyc_flows.sql.aggregate_calls import arguments_of, column_node, filled, with_arguments
from nyc_flows.sql.binder import Binder
from nyc_flows.sql.catalog import function_name
from nyc_flows.sql.expressions import AggregateCall
from nyc_flows.sql.syntax import Node, nodes_in

MergeRule = Callable[[CallToMerge], str]

_GROUP_BY_A_KEY = (
    "It needs all of a group's rows, so group by a column of an input or by its period, and select that."
    " Compute any other key in an earlier transform."
)
_DIRECTIONS = {"ORDER_DEFAULT": "", "ASCENDING": " ASC", "DESCENDING": " DESC"}
_NULL_ORDERS = {"ORDER_DEFAULT": "", "NULLS FIRST": " NULLS FIRST", "NULLS LAST": " NULLS LAST"}
# Values of these types are not ordered as their bytes are, and DuckDB's functions differ in whether they mind that.
_NORMALISED_FOR_ORDER = ("INTERVAL", "TIME WITH TIME ZONE")


def rule_for(call: AggregateCall) -> MergeRule:
    """The rule that merges `call`. Raises `NotSplitError` if there is none."""
    name = call.name.upper()
    if call.distinct:
        return _over_distinct_values
    rule = _RULES.get(call.name)
    if rule is None:
        raise NotSplitError(f"the aggregate {name}", _GROUP_BY_A_KEY)
    if rule is not _first_in_order and call.order:
        raise NotSplitError(f"the aggregate {name} with an ORDER BY of its own")
    return rule


def compares_values(rule: MergeRule) -> bool:
    """Whether the rule compares values in the merge, where they no longer have any collation."""
    return rule in (_over_distinct_values, _extreme, _value_at_extreme, _first_in_order)


def _same_again(call: CallToMerge) -> str:
    return f"{call.bound.name}({call.partial(call.bound.name)})"


def _sum_of_results(call: CallToMerge) -> str:
    return f"sum({call.partial(call.bound.name)})"


def _count(call: CallToMerge) -> str:
    return f"coalesce({_sum_of_results(call)}, 0)"


def _average(call: CallToMerge) -> str:
    if call.result_type != "DOUBLE":
        return _combined_states(call, [call.result_type])
    return f"CAST(sum({call.partial('sum')}) AS DOUBLE) / nullif(sum({call.partial('count')}), 0)"


def _bit_string(call: CallToMerge) -> str:
    if len(call.arguments) == 1:
        raise NotSplitError("the aggregate BITSTRING_AGG without a minimum and a maximum")
    return f"bit_or({call.partial(call.bound.name)})"


def _statistic(call: CallToMerge) -> str:
    return _combined_states(call, [argument.type for argument in call.bound.arguments])


def _combined_states(call: CallToMerge, signature: list[str]) -> str:
    """Stores the aggregate's own running state, such as a count, a mean and a sum of squared deviations.

    DuckDB then combines the states as it does those of its threads, so the result has DuckDB's own numerical
    stability, and its own rules for nulls, single rows and infinities.
    """
    name = call.bound.name
    state = {**call.variant(name, call.arguments), "export_state": True}
    stored = filled(f"CAST(_0 AS {_state_layout(name, signature, call.binder)})", [state], call.binder)
    types = ", ".join(map(literal, signature))
    return f"finalize(combine_aggr(to_aggregate_state({call.columns.aggregate(stored)}, {literal(name)}, [{types}])))"


_state_layouts: dict[str, str] = {}


def _state_layout(name: str, signature: list[str], binder: Binder) -> str:
    """The plain struct type that has the fields of an aggregate's state."""
    call = f"{name}({', '.join(f'CAST(NULL AS {type_})' for type_ in signature)})"
    if call not in _state_layouts:
        fields = binder.fields(f"{call} EXPORT_STATE")
        _state_layouts[call] = f"STRUCT({', '.join(f'{quote(field.name)} {field.type}' for field in fields)})"
    return _state_layouts[call]


def _extreme(call: CallToMerge) -> str:
    """`min` and `max`. With a second argument, they give a list of that many values."""
    if len(call.arguments) == 1:
        return _same_again(call)
    return _first_of_lists(call, call.partial(call.bound.name))


def _value_at_extreme(call: CallToMerge) -> str:
    """The `arg_min` and `arg_max` family. Each slice gives its best value, and the key that the value won with."""
    name = call.bound.name
    if len(call.arguments) != len(call.bound.arguments):
        # DuckDB binds `min` and `max` to these where it compares something other than the values themselves.
        return _extreme_as_written(call)
    skip_null_values = name in ("arg_min", "arg_max")
    _, key, *length = call.arguments
    if not length:
        best_key = call.partial(name, [key, key], skip_null_values=skip_null_values)
        had_rows = f" FILTER ({call.had_rows()})" if name.endswith("_nulls_last") else ""
        return f"{name}({call.partial(name)}, {best_key}){had_rows}"
    # The first field puts null keys last, in whichever direction the entries are sorted.
    null_rank = "_1 IS NOT NULL" if "max" in name else "_1 IS NULL"
    entry = call.expression(f"struct_pack(null_rank := {null_rank}, sort_key := _1, item := _0)")
    entries = call.partial(name, [entry, key, *length], skip_null_values=skip_null_values)
    return f"list_transform({_first_of_lists(call, entries)}, lambda entry: entry.item)"


def _extreme_as_written(call: CallToMerge) -> str:
    name = function_name(call.syntax)
    if name not in ("min", "max") or len(call.arguments) > 1:
        raise NotSplitError(f"the aggregate {call.syntax['function_name'].upper()} of these arguments")
    return f"{name}({call.partial(name)})"


def _first_of_lists(call: CallToMerge, lists: str) -> str:
    """The smallest or largest items of the partial column `lists`, as many as the call's last argument says."""
    *_, key, length = call.bound.arguments
    if length.references or any(type_ in key.type for type_ in _NORMALISED_FOR_ORDER):
        raise NotSplitError(f"the aggregate {call.bound.name.upper()} of these arguments")
    direction = "DESC" if "max" in call.bound.name else "ASC"
    items = f"list_sort(flatten(list({lists}) FILTER ({lists} IS NOT NULL)), '{direction}')"
    count = call.columns.aggregate(filled("max(CAST(_0 AS BIGINT))", call.arguments[-1:], call.binder))
    return f"list_slice({items}, 1, max({count}))"


def _first_in_order(call: CallToMerge) -> str:
    """`first`, `last` and `any_value`. Each slice gives its choice, and the sort keys of the row that it chose."""
    name = call.bound.name
    if not call.bound.order:
        raise NotSplitError(f"the aggregate {name.upper()} without an ORDER BY of its own")
    skip_null_values = name == "any_value"
    orders = []
    for order in call.orders:
        key = call.partial(
            "last" if name == "last" else "first", [order["expression"]], skip_null_values=skip_null_values
        )
        orders.append(key + _DIRECTIONS[order["type"]] + _NULL_ORDERS[order["null_order"]])
    return f"{name}({call.partial(name)} ORDER BY {', '.join(orders)}) FILTER ({call.had_rows()})"


def _over_distinct_values(call: CallToMerge) -> str:
    """An aggregate that ignores duplicates. The slices group by its arguments, and the merge calls it on those."""

    def moved(expression: Node) -> Node:
        if function_name(expression) == "row":
            # No table holds a tuple, so each of its values becomes a key.
            return with_arguments(expression, [moved(one) for one in arguments_of(expression)])
        return column_node([call.columns.key(expression)])

    value, *others = call.arguments
    merge = with_arguments(call.syntax, [moved(value), *(one if _is_literal(one) else moved(one) for one in others)])
    orders = [{**order, "expression": moved(order["expression"])} for order in call.orders]
    merge |= {"filter": None, "order_bys": {**merge["order_bys"], "orders": orders}}
    sql = call.binder.write({**call.binder.parse("SELECT 1"), "select_list": [merge]}).removeprefix("SELECT ")
    return f"{sql} FILTER ({call.had_rows()})" if call.syntax["filter"] else sql


def _is_literal(expression: Node) -> bool:
    """Whether `expression` is written of constants alone, as a separator or a list of quantiles is."""
    parts = (node for node in nodes_in(expression) if "class" in node)
    return all(node["class"] in ("CONSTANT", "CAST", "TYPE") or function_name(node) == "list_value" for node in parts)


def _each(names: str, rule: MergeRule) -> dict[str, MergeRule]:
    return dict.fromkeys(names.split(), rule)


_RULES: Mapping[str, MergeRule] = {
    **_each("sum product bool_and bool_or bit_and bit_or bit_xor", _same_again),
    **_each("count count_star regr_count", _count),
    **_each("count_if countif", _sum_of_results),
    **_each("avg mean decimal_average", _average),
    **_each("fsum kahan_sum sumkahan favg", _statistic),
    **_each("var_pop var_samp variance stddev stddev_pop stddev_samp sem skewness kurtosis kurtosis_pop", _statistic),
    **_each("covar_pop covar_samp corr regr_avgx regr_avgy regr_intercept regr_r2 regr_slope", _statistic),
    **_each("regr_sxx regr_sxy regr_syy", _statistic),
    **_each("min max", _extreme),
    **_each("arg_min arg_min_null arg_min_nulls_last arg_max arg_max_null arg_max_nulls_last", _value_at_extreme),
    **_each("first arbitrary last any_value", _first_in_order),
    "approx_count_distinct": _over_distinct_values,
    "bitstring_agg": _bit_string,
}

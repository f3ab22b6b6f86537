"""Snowflake's aggregates and window functions."""

from functools import partial

from nyc_flows.dialects.core.semantics import Definitions
from nyc_flows.dialects.core.types import MAX_DIGITS, decimal, digits, family
from nyc_flows.dialects.core.value import Value, build, retype
from nyc_flows.dialects.rules import aggregate_rows as rows
from nyc_flows.sql.errors import QueryError


def _mean(over: rows.AggregateClauses, value: Value) -> Value:
    if value.family == "float":
        return rows.float_mean(over, value)
    scale = value.digits[1]
    is_running = over.is_window_sorted and not over.frame.startswith("ROWS")
    if over.window is None or is_running:
        return rows.exact_mean(over, value, decimal(MAX_DIGITS, max(scale, min(scale + 6, 12))))
    # Over a whole partition or a frame of ROWS, Snowflake gives three more places and cuts off the rest.
    return rows.exact_mean(over, value, decimal(MAX_DIGITS, scale + 3), cut_off=True)


def _variance(function: str, over: rows.AggregateClauses, value: Value) -> Value:
    """The variance of exact numbers is an exact number, of at most twelve places unless they have more."""
    result = over.apply(f"{function}($0)", "DOUBLE", retype(value, "DOUBLE"))
    if value.family == "float":
        return result
    scale = value.digits[1]
    return retype(result, decimal(MAX_DIGITS, max(scale, min(2 * scale + 6, 12))))


def _percentile_type(value: Value) -> str:
    if value.family == "text":
        raise QueryError("Snowflake rounds text to whole numbers for a percentile. Cast it to the number you mean.")
    return value.type


def _interpolated(value: Value) -> str:
    """The type of an interpolated percentile. For exact numbers it has three more decimal places."""
    if family(_percentile_type(value)) not in ("integer", "decimal"):
        return "DOUBLE"
    precision, scale = digits(value.type)
    return decimal(precision + 3, scale + 3)


def _median(over: rows.AggregateClauses, value: Value) -> Value:
    return over.apply("median($0)", _interpolated(value), retype(value, _interpolated(value)))


def _listagg(over: rows.AggregateClauses, value: Value, separator: Value) -> Value:
    return build("coalesce($0, '')", "VARCHAR", rows.join_texts(over, value, separator))


AGGREGATES: Definitions = {
    # The aggregates read text as a float, where the operators read it as an exact number.
    "sum(over, Number)": partial(rows.sum_values, MAX_DIGITS),
    "sum(over, double)": partial(rows.sum_values, MAX_DIGITS),
    "avg(over, Number)": _mean,
    "avg(over, double)": _mean,
    **{
        f"{names}(over, {kind})": partial(_variance, function)
        for names, function in (("var_samp|variance", "var_samp"), ("var_pop", "var_pop"))
        for kind in ("Number", "double")
    },
    "median(over, Number)": _median,
    "mode(over, any) -> $0": "mode($0)",
    "percentile_cont(over, number)": partial(rows.percentile_within_group, "quantile_cont", type_of=_interpolated),
    "percentile_disc(over, number)": partial(rows.percentile_within_group, "quantile_disc", type_of=_percentile_type),
    "count_if(over, boolean) -> BIGINT": "sum(CASE WHEN $0 THEN 1 ELSE 0 END)",
    "booland_agg(over, boolean) -> BOOLEAN": "bool_and($0)",
    "boolor_agg(over, boolean) -> BOOLEAN": "bool_or($0)",
    "listagg(over, text, text='')": _listagg,
    "array_agg(over, any)": rows.collect,
    "first_value(over, any)": partial(rows.over_whole_partition, "first_value($0)"),
    "last_value(over, any)": partial(rows.over_whole_partition, "last_value($0)"),
    "nth_value(over, any, int)": partial(rows.over_whole_partition, "nth_value($0, $1)"),
}

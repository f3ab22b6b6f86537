"""The BigQuery functions that differ from DuckDB's on NaN, on overflow, or on nulls in a percentile."""

from functools import partial

from nyc_flows.dialects.core.semantics import Definitions, Semantics
from nyc_flows.dialects.core.value import Value, build, retype
from nyc_flows.dialects.rules import aggregate_rows as rows
from nyc_flows.dialects.rules.compute_number import try_number
from nyc_flows.dialects.rules.nest_values import CONTAINS, with_item
from nyc_flows.dialects.rules.not_a_number import compare_floats, may_be_nan, refuse_nan
from nyc_flows.dialects.rules.unify_types import comparable
from nyc_flows.dialects.vendors.standard import extreme_or_null, fail_if, null_if

_SAFE_OPERATORS = {"safe_add": "+", "safe_subtract": "-", "safe_multiply": "*", "safe_divide": "/"}


def _safe_arithmetic(operator: str, dialect: Semantics, left: Value, right: Value) -> Value:
    """Null where the operator fails. BigQuery fails if finite floats give an infinite one."""
    result = try_number(operator, dialect, left, right)
    if result.family != "float" or "float" not in (left.family, right.family):
        return result
    overflows = "isinf($0) AND isfinite($1) AND isfinite($2)"
    operands = retype(left, "DOUBLE"), retype(right, "DOUBLE")
    return build(f"CASE WHEN {overflows} THEN NULL ELSE $0 END", result.type, result, *operands)


def _finite(call: str, *arguments: str) -> str:
    """A template for a call that fails if finite arguments give NaN or infinity."""
    all_finite = " AND ".join(f"isfinite({argument})" for argument in arguments)
    return fail_if(f"{all_finite} AND NOT isfinite({call})", call)


def _or_nan(least: Value, greatest: Value) -> Value:
    """BigQuery's least of some floats is NaN if any is. DuckDB's greatest shows that, as NaN is its greatest float."""
    return build("CASE WHEN isnan($1) THEN $1 ELSE $0 END", least.type, least, greatest)


def _least(*values: Value) -> Value:
    least = extreme_or_null("least", *values)
    return _or_nan(least, extreme_or_null("greatest", *values)) if may_be_nan(least) else least


def _minimum(over: rows.AggregateClauses, value: Value) -> Value:
    least = rows.extreme("min", over, value)
    return _or_nan(least, rows.extreme("max", over, value)) if may_be_nan(value) else least


def _at_extreme(end: str, over: rows.AggregateClauses, value: Value, key: Value) -> Value:
    return rows.at_extreme(end, over, value, refuse_nan(key))


def _null_if(dialect: Semantics, value: Value, other: Value) -> Value:
    if not (may_be_nan(value) and may_be_nan(other)):
        return null_if(dialect, value, other)
    is_equal = compare_floats("=", *comparable(dialect, [value, other]))
    return build("CASE WHEN $1 THEN NULL ELSE $0 END", value.type, value, is_equal)


def _in_unnest(dialect: Semantics, items: Value, item: Value) -> Value:
    return with_item(f"coalesce(len($0), 0) > 0 AND {CONTAINS}", "BOOLEAN", dialect, items, refuse_nan(item))


def _percentile_disc(over: rows.AggregateClauses, value: Value, fraction: Value) -> Value:
    value = refuse_nan(value)
    if not over.respect_nulls:
        return rows.percentile("quantile_disc", over, value, fraction)
    # A struct is never null, so DuckDB counts every row, and the flag sorts the nulls first.
    flagged = build("{'is_known': $0 IS NOT NULL, 'item': $0}", "", value)
    return build("struct_extract($0, 'item')", value.type, rows.percentile("quantile_disc", over, flagged, fraction))


def _percentile_cont(over: rows.AggregateClauses, value: Value, fraction: Value) -> Value:
    value = refuse_nan(value)
    if not over.respect_nulls:
        return rows.percentile("quantile_cont", over, value, fraction)
    # Nulls sort first. Between two nulls the result is null, and between a null and a number it is that number.
    all_rows, known = rows.count_rows(over), rows.count_rows(over, value)
    position = build("$0 * ($1 - 1)", "DOUBLE", retype(fraction, "DOUBLE"), all_rows)
    nulls = build("$0 - $1", "BIGINT", all_rows, known)
    nulls_first = build("coalesce($0, CAST('-inf' AS DOUBLE))", "DOUBLE", value)
    interpolated = rows.percentile("quantile_cont", over, nulls_first, fraction)
    template = "CASE WHEN $0 <= $1 - 1 THEN NULL WHEN $0 <= $1 THEN $2 ELSE $3 END"
    return build(template, "DOUBLE", position, nulls, rows.extreme("min", over, value), interpolated)


FLOATS: Definitions = {
    **{f"{name}(dialect, Number, Number)": partial(_safe_arithmetic, sign) for name, sign in _SAFE_OPERATORS.items()},
    **{f"{name}(double) -> DOUBLE": _finite(f"{name}($0)", "$0") for name in ("exp", "sinh", "cosh", "asin", "acos")},
    "pow|power(double, double) -> DOUBLE": _finite("pow($0, $1)", "$0", "$1"),
    "least(same, same*)": _least,
    "nullif(dialect, any, any)": _null_if,
    "in unnest(dialect, List, any)": _in_unnest,
    "min(over, any)": _minimum,
    **{f"{end}_by(over, any, any)": partial(_at_extreme, end) for end in ("min", "max")},
    "percentile_cont(over, double, Number)": _percentile_cont,
    "percentile_disc(over, any, Number)": _percentile_disc,
}

"""Spark's functions of numbers and nulls, and its aggregates."""

from functools import partial

from nyc_flows.dialects.core.semantics import Definitions, Semantics
from nyc_flows.dialects.core.types import decimal
from nyc_flows.dialects.core.value import Value, build, build_as, retype
from nyc_flows.dialects.rules import aggregate_rows as rows
from nyc_flows.dialects.rules.compute_number import (
    compute_number,
    divide_whole,
    round_as_printed,
    round_towards,
    round_towards_places,
    try_number,
)
from nyc_flows.dialects.rules.read_number import read_number
from nyc_flows.dialects.rules.unify_types import unify_types
from nyc_flows.dialects.vendors.standard import cast_to, decode

_CASTS = {
    "boolean": "BOOLEAN",
    "tinyint": "TINYINT",
    "smallint": "SMALLINT",
    "int": "INTEGER",
    "bigint": "BIGINT",
    "float": "FLOAT",
    "double": "DOUBLE",
    "decimal": "DECIMAL(10,0)",
    "string": "VARCHAR",
    "binary": "BLOB",
    "date": "DATE",
    "timestamp": "TIMESTAMP",
}
_TRIED = {"try_add": "+", "try_subtract": "-", "try_multiply": "*", "try_divide": "/", "try_mod": "%"}


def _positive_remainder(dialect: Semantics, left: Value, right: Value) -> Value:
    rest = compute_number("%", dialect, left, right)
    # The remainder is smaller than the divisor, so only a positive divisor moves it.
    return build_as("CASE WHEN $0 < 0 AND $1 > 0 THEN $0 + $1 ELSE $0 END", rest.type, rest, right)


def _mean(over: rows.AggregateClauses, value: Value) -> Value:
    if value.family != "decimal":
        return rows.float_mean(over, value)
    precision, scale = value.digits
    return rows.exact_mean(over, value, decimal(precision + 4, scale + 4))


def _skewness(over: rows.AggregateClauses, value: Value) -> Value:
    """The skewness of the population. DuckDB gives that of a sample."""
    statistics = [over.apply(f"{name}($0)", "DOUBLE", value) for name in ("count", "var_pop", "skewness")]
    template = "CASE WHEN $1 > 0 THEN coalesce($2, 0) * ($0 - 2) / sqrt($0 * ($0 - 1)) END"
    return build(template, "DOUBLE", *statistics)


def _logarithm(function: str) -> str:
    return f"{function}(CASE WHEN $0 > 0 THEN $0 END)"


def _with_text(operator: str, dialect: Semantics, *operands: Value) -> Value:
    """Arithmetic on an integer and text, in which the text is read as a BIGINT."""
    return compute_number(operator, dialect, *unify_types(dialect, operands))


def _offset_row(function: str, over: rows.AggregateClauses, value: Value, offset: Value, default: Value) -> Value:
    """LAG or LEAD with a default, which is cast to the value's type."""
    if value.family == "integer" and default.family in ("decimal", "float"):
        default = build("trunc($0)", "", default)
    return over.apply(f"{function}($0, $1, $2)", value.type, value, offset, retype(default, value.type))


TEXT_OPERANDS: Definitions = {
    f"{sign}(dialect, {kinds})": partial(_with_text, sign)
    for sign in "+-*%"
    for kinds in ("Integer, Text", "Text, Integer")
}

NUMBERS: Definitions = {
    **{f"{name}(dialect, any)": partial(cast_to, type_) for name, type_ in _CASTS.items()},
    **{f"{name}(dialect, number, number)": partial(try_number, sign) for name, sign in _TRIED.items()},
    "div(dialect, number, number)": divide_whole,
    "pmod(dialect, number, number)": _positive_remainder,
    "round(number, int=0)": partial(round_as_printed, "round"),
    "bround(number, int=0)": partial(round_as_printed, "round_even"),
    "rint(double) -> DOUBLE": "round_even($0, 0)",
    "floor(number)": partial(round_towards, "floor", "BIGINT"),
    "ceil|ceiling(number)": partial(round_towards, "ceil", "BIGINT"),
    "floor(number, int)": partial(round_towards_places, "floor"),
    "ceil|ceiling(number, int)": partial(round_towards_places, "ceil"),
    "sign|signum(double) -> DOUBLE": "CASE WHEN isnan($0) THEN $0 ELSE sign($0) END",
    "positive(number) -> $0": "$0",
    "ln|log(double) -> DOUBLE": _logarithm("ln"),
    "log(double, double) -> DOUBLE": "CASE WHEN $0 > 0 AND $1 > 0 THEN ln($1) / ln($0) END",
    "log10(double) -> DOUBLE": _logarithm("log10"),
    "log2(double) -> DOUBLE": _logarithm("log2"),
    "log1p(double) -> DOUBLE": "CASE WHEN 1 + $0 = 1 THEN $0 WHEN $0 > -1 THEN ln(1 + $0) / (1 + $0 - 1) * $0 END",
    "hypot(double, double) -> DOUBLE": "sqrt($0 * $0 + $1 * $1)",
    "factorial(int) -> BIGINT": "factorial(CAST(CASE WHEN $0 BETWEEN 0 AND 20 THEN $0 END AS INTEGER))",
    "width_bucket(double, double, double, int) -> BIGINT": (
        "CASE WHEN $3 > 0 AND $1 <> $2 AND NOT isnan($0)"
        " THEN least(greatest(floor($3 * ($0 - $1) / ($2 - $1)) + 1, 0), $3 + 1) END"
    ),
    "e() -> DOUBLE": "exp(1)",
    "rand|random() -> DOUBLE": "random()",
    "shiftleft|<<(Integer, int) -> $0": "$0 << $1",
    "shiftright|>>(Integer, int) -> $0": "$0 >> $1",
    "to_number(text, Text)": partial(read_number, False),
    "try_to_number(text, Text)": partial(read_number, True),
}

NULLS: Definitions = {
    "greatest(same, same*) -> $0": "greatest($0*)",
    "least(same, same*) -> $0": "least($0*)",
    "isnull(any) -> BOOLEAN": "$0 IS NULL",
    "isnotnull(any) -> BOOLEAN": "$0 IS NOT NULL",
    "isnan(double) -> BOOLEAN": "coalesce(isnan($0), FALSE)",
    "nanvl(double, double) -> DOUBLE": "CASE WHEN isnan($0) THEN $1 ELSE $0 END",
    "equal_null(same, same) -> BOOLEAN": "$0 IS NOT DISTINCT FROM $1",
    "nullifzero(number) -> $0": "nullif($0, 0)",
    "zeroifnull(number) -> $0": "coalesce($0, 0)",
    "decode(dialect, any, any*)": decode,
    "raise_error(text) -> VARCHAR": "error($0)",
}

AGGREGATES: Definitions = {
    "sum(over, number)": partial(rows.sum_values, 10),
    "avg|mean(over, number)": _mean,
    "count_if(over, boolean) -> BIGINT": "count(CASE WHEN $0 THEN 1 END)",
    "bool_and|every(over, boolean) -> BOOLEAN": "bool_and($0)",
    "bool_or|any|some(over, boolean) -> BOOLEAN": "bool_or($0)",
    "std(over, double) -> DOUBLE": "stddev_samp($0)",
    "kurtosis(over, double) -> DOUBLE": "kurtosis_pop($0)",
    "skewness(over, double)": _skewness,
    "first|first_value|any_value(over, any, boolean=False)": partial(rows.pick_row, "first"),
    "last|last_value(over, any, boolean=False)": partial(rows.pick_row, "last"),
    "collect_list|array_agg(over, any)": rows.collect,
    "collect_set(over, any)": rows.collect_set,
    "listagg|string_agg(over, text, text='')": rows.join_texts,
    "mode(over, any) -> $0": "mode($0)",
    "median(over, double) -> DOUBLE": "median($0)",
    "percentile(over, double, any)": partial(rows.percentile, "quantile_cont"),
    "percentile_approx|approx_percentile(over, number, any, int=0)": (
        lambda over, value, fraction, _accuracy: rows.percentile("quantile_disc", over, value, fraction)
    ),
    "percentile_cont(over, number)": partial(rows.percentile_within_group, "quantile_cont"),
    "percentile_disc(over, number)": partial(rows.percentile_within_group, "quantile_disc"),
    "grouping_id(over, any*) -> BIGINT": "grouping($0*)",
    **{f"{name}(over) -> INTEGER": f"{name}()" for name in ("row_number", "rank", "dense_rank")},
    **{f"{name}(over, any, int=1) -> $0": f"{name}($0, $1)" for name in ("lag", "lead")},
    **{f"{name}(over, any, int, any)": partial(_offset_row, name) for name in ("lag", "lead")},
    **{f"{name}(over, Integer) -> $0": f"{name}($0)" for name in ("bit_and", "bit_or", "bit_xor")},
    "ntile(over, int) -> INTEGER": "ntile($0)",
}

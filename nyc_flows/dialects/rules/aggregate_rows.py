"""Aggregates and window functions: the clauses of a call, and the functions that need more than a template."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from nyc_flows.dialects.core.types import MAX_DIGITS, decimal
from nyc_flows.dialects.core.value import Value, build, build_as, retype
from nyc_flows.dialects.rules.compute_number import divide_exactly
from nyc_flows.dialects.rules.order_nested import is_nested, sortable
from nyc_flows.sql.errors import QueryError

_PICK_A_ROW = ("first_value", "last_value", "nth_value", "lag", "lead")
_WHOLE_PARTITION = "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING"


@dataclass(frozen=True)
class SortKey:
    """One key of an ORDER BY."""

    value: Value
    direction: str
    """As in DESC NULLS LAST."""


@dataclass(frozen=True)
class AggregateClauses:
    """The clauses that say which rows an aggregate or window function takes, and in what order."""

    distinct: bool = False
    ignore_nulls: bool = False
    respect_nulls: bool = False
    order: tuple[SortKey, ...] = ()
    """The order of the rows inside the call, or in its WITHIN GROUP."""
    filters: tuple[str, ...] = ()
    window: str | None = None
    """The PARTITION BY and ORDER BY of its OVER clause. None if it has no such clause."""
    is_window_sorted: bool = False
    frame: str = ""

    def apply(self, call: str, type_: str, *args: Value) -> Value:
        """Writes a call with these clauses. `call` is a template of exactly one DuckDB call."""
        name, _, arguments = call.removesuffix(")").partition("(")
        inside = [
            "DISTINCT" if self.distinct else "",
            build(f"({arguments})", "", *args).sql[1:-1] if "$" in arguments else arguments,
            order_by(self.order),
            "IGNORE NULLS" if self.ignore_nulls and name in _PICK_A_ROW else "",
        ]
        sql = f"{name}({' '.join(filter(None, inside))})"
        if self.filters:
            sql += f" FILTER (WHERE {' AND '.join(self.filters)})"
        if self.window is not None:
            window = f"{self.window} {self.frame}".strip()
            sql += f" OVER ({window})"
        return Value(sql, type_)

    def without_nulls(self, *values: Value) -> "AggregateClauses":
        """These clauses, with a filter for the rows in which none of `values` is null."""
        return replace(self, filters=(*self.filters, *(f"{value.sql} IS NOT NULL" for value in values)))


def order_by(keys: tuple[SortKey, ...]) -> str:
    """The ORDER BY clause for these keys. Empty if there are none."""
    written = [f"{not_a_position(sortable(key.value))} {key.direction}" for key in keys]
    return f"ORDER BY {', '.join(written)}" if written else ""


def not_a_position(key: Value) -> str:
    """SQL for a sort or group key. A literal is cast, or DuckDB would take it for a column's position."""
    return f"CAST({key.sql} AS {key.type})" if key.constant is not None or key.sql == "NULL" else key.sql


def sum_values(extra_digits: int, over: AggregateClauses, value: Value) -> Value:
    """SUM. The sum of decimals has `extra_digits` more digits than they have."""
    if value.family == "float":
        return over.apply("sum($0)", "DOUBLE", value)
    precision, scale = value.digits
    target = "BIGINT" if value.family == "integer" else decimal(precision + extra_digits, scale)
    return retype(over.apply("sum($0)", "", value), target)


def exact_mean(over: AggregateClauses, value: Value, target: str, *, cut_off: bool = False) -> Value:
    """AVG of exact numbers, as the decimal type `target`. It is rounded, or with `cut_off` truncated."""
    sum_ = retype(over.apply("sum($0)", "", value), decimal(MAX_DIGITS, value.digits[1]))
    return divide_exactly(sum_, over.apply("count($0)", "BIGINT", value), target, cut_off=cut_off)


def float_mean(over: AggregateClauses, value: Value) -> Value:
    """AVG, as a double."""
    return over.apply("avg($0)", "DOUBLE", value)


def extreme(end: str, over: AggregateClauses, value: Value) -> Value:
    """MIN or MAX, as `end` says."""
    if is_nested(value):
        return over.apply(f"arg_{end}($0, $1)", value.type, value, sortable(value))
    return over.apply(f"{end}($0)", value.type, value)


def at_extreme(end: str, over: AggregateClauses, value: Value, key: Value) -> Value:
    """MIN_BY or MAX_BY, as `end` says: the value in the row that has the least or greatest key."""
    return over.apply(f"arg_{end}_null($0, $1)", value.type, value, sortable(key))


def count_rows(over: AggregateClauses, *values: Value) -> Value:
    """COUNT, of the rows in which no argument is null."""
    if len(values) > 1:
        return over.without_nulls(*values).apply("count(row($0*))", "BIGINT", *values)
    return over.apply("count($0)" if values else "count(*)", "BIGINT", *values)


def pick_row(end: str, over: AggregateClauses, value: Value, ignore_nulls: Value | None = None) -> Value:
    """FIRST or LAST, as `end` says. It is an aggregate or a window function."""
    skips = over.ignore_nulls or bool(ignore_nulls and ignore_nulls.as_integer("choice to ignore nulls"))
    if over.window is not None:
        return replace(over, ignore_nulls=skips).apply(f"{end}_value($0)", value.type, value)
    return (over.without_nulls(value) if skips else over).apply(f"{end}($0)", value.type, value)


def over_whole_partition(call: str, over: AggregateClauses, *args: Value) -> Value:
    """A window function whose default frame is the whole partition, as FIRST_VALUE's is in Snowflake."""
    return replace(over, frame=over.frame or _WHOLE_PARTITION).apply(call, args[0].type, *args)


def collect(over: AggregateClauses, value: Value) -> Value:
    """The values that are not null, as a list. With no rows it is empty."""
    items = over.without_nulls(value).apply("list($0)", f"{value.type}[]", value)
    return build("coalesce($0, [])", items.type, items)


def collect_set(over: AggregateClauses, value: Value) -> Value:
    """The distinct values that are not null, as a list. It is sorted, so that every build gives the same one."""
    items = collect(replace(over, distinct=True), value)
    return build("list_sort($0)", items.type, items)


def join_texts(over: AggregateClauses, value: Value, separator: Value) -> Value:
    """LISTAGG or STRING_AGG."""
    if over.distinct:
        # DuckDB sorts a DISTINCT aggregate only by its argument, which is here the key's text.
        items = over.without_nulls(value).apply("list($0)", "", over.order[0].value if over.order else value)
        return build("array_to_string($0, $1)", "VARCHAR", items, separator)
    return over.apply("string_agg($0, $1)", "VARCHAR", value, separator)


def correlation(over: AggregateClauses, left: Value, right: Value) -> Value:
    """CORR, which is null where DuckDB gives NaN."""
    return build("nullif($0, CAST('nan' AS DOUBLE))", "DOUBLE", over.apply("corr($0, $1)", "DOUBLE", left, right))


def percentile(function: str, over: AggregateClauses, value: Value, fraction: Value) -> Value:
    """A percentile by DuckDB's `function`. A list of fractions gives a list of results."""
    type_ = f"{value.type}[]" if fraction.family == "list" else value.type
    return over.apply(f"{function}($0, $1)", type_, value, fraction)


def percentile_within_group(
    function: str, over: AggregateClauses, fraction: Value, *, type_of: Callable[[Value], str] = lambda _: "DOUBLE"
) -> Value:
    """A percentile of the key in WITHIN GROUP (ORDER BY key). `type_of` gives its type from that key."""
    if len(over.order) != 1:
        raise QueryError("A percentile needs WITHIN GROUP (ORDER BY one value).")
    (key,) = over.order
    descending, type_ = key.direction.startswith("DESC"), type_of(key.value)
    # DuckDB counts a percentile from the least value, so for a descending order the values are negated.
    signed = build_as("-$0" if descending else "$0", type_, key.value)
    result = percentile(function, replace(over, order=()), signed, fraction)
    return build_as("0 - $0", type_, result) if descending else result

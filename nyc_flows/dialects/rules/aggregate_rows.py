"""Aggregates and window functions: the clauses round them, and those that need more than a template."""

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
    value: Value
    direction: str
    """As in DESC NULLS LAST."""


@dataclass(frozen=True)
class Over:
    """What a call says of the rows that it takes."""

    distinct: bool = False
    ignore_nulls: bool = False
    respect_nulls: bool = False
    order: tuple[SortKey, ...] = ()
    filters: tuple[str, ...] = ()
    window: str | None = None
    """PARTITION BY and ORDER BY."""
    is_window_sorted: bool = False
    frame: str = ""

    def apply(self, call: str, type_: str, *args: Value) -> Value:
        """`call` is a template of one DuckDB call."""
        name, _, arguments = call.removesuffix(")").partition("(")
        inside = [
            "DISTINCT" * self.distinct,
            build(f"({arguments})", "", *args).sql[1:-1] if "$" in arguments else arguments,
            order_by(self.order),
            "IGNORE NULLS" * (self.ignore_nulls and name in _PICK_A_ROW),
        ]
        sql = f"{name}({' '.join(filter(None, inside))})"
        if self.filters:
            sql += f" FILTER (WHERE {' AND '.join(self.filters)})"
        if self.window is not None:
            sql += f" OVER ({f'{self.window} {self.frame}'.strip()})"
        return Value(sql, type_)

    def present(self, *values: Value) -> "Over":
        """Only the rows in which none of `values` is null."""
        return replace(self, filters=(*self.filters, *(f"{value.sql} IS NOT NULL" for value in values)))


def order_by(keys: tuple[SortKey, ...]) -> str:
    return f"ORDER BY {', '.join(f'{unnumbered(sortable(key.value))} {key.direction}' for key in keys)}" if keys else ""


def unnumbered(key: Value) -> str:
    """A sort or group key, written so that DuckDB does not take a literal for a position."""
    return f"CAST({key.sql} AS {key.type})" if key.constant is not None or key.sql == "NULL" else key.sql


def total(extra_digits: int, over: Over, value: Value) -> Value:
    if value.family == "float":
        return over.apply("sum($0)", "DOUBLE", value)
    precision, scale = value.digits
    target = "BIGINT" if value.family == "integer" else decimal(precision + extra_digits, scale)
    return retype(over.apply("sum($0)", "", value), target)


def exact_mean(over: Over, value: Value, target: str, *, cut_off: bool = False) -> Value:
    sum_ = retype(over.apply("sum($0)", "", value), decimal(MAX_DIGITS, value.digits[1]))
    return divide_exactly(sum_, over.apply("count($0)", "BIGINT", value), target, cut_off=cut_off)


def float_mean(over: Over, value: Value) -> Value:
    return over.apply("avg($0)", "DOUBLE", value)


def extreme(end: str, over: Over, value: Value) -> Value:
    """`end` is min or max."""
    if is_nested(value):
        return over.apply(f"arg_{end}($0, $1)", value.type, value, sortable(value))
    return over.apply(f"{end}($0)", value.type, value)


def at_extreme(end: str, over: Over, value: Value, key: Value) -> Value:
    return over.apply(f"arg_{end}_null($0, $1)", value.type, value, sortable(key))


def count_rows(over: Over, *values: Value) -> Value:
    """The rows in which no argument is null."""
    if len(values) > 1:
        return over.present(*values).apply("count(row($0*))", "BIGINT", *values)
    return over.apply("count($0)" if values else "count(*)", "BIGINT", *values)


def pick_row(end: str, over: Over, value: Value, ignore_nulls: Value | None = None) -> Value:
    """`end` is first or last."""
    skips = over.ignore_nulls or bool(ignore_nulls and ignore_nulls.as_integer("choice to ignore nulls"))
    if over.window is not None:
        return replace(over, ignore_nulls=skips).apply(f"{end}_value($0)", value.type, value)
    return (over.present(value) if skips else over).apply(f"{end}($0)", value.type, value)


def over_whole_partition(call: str, over: Over, *args: Value) -> Value:
    return replace(over, frame=over.frame or _WHOLE_PARTITION).apply(call, args[0].type, *args)


def collect(over: Over, value: Value) -> Value:
    """A list without nulls, which is empty when there are no rows."""
    items = over.present(value).apply("list($0)", f"{value.type}[]", value)
    return build("coalesce($0, [])", items.type, items)


def collect_set(over: Over, value: Value) -> Value:
    items = collect(replace(over, distinct=True), value)
    return build("list_sort($0)", items.type, items)


def join_texts(over: Over, value: Value, separator: Value) -> Value:
    if over.distinct:
        # DuckDB sorts a DISTINCT aggregate only by its argument, which is here the key's text.
        items = over.present(value).apply("list($0)", "", over.order[0].value if over.order else value)
        return build("array_to_string($0, $1)", "VARCHAR", items, separator)
    return over.apply("string_agg($0, $1)", "VARCHAR", value, separator)


def correlation(over: Over, left: Value, right: Value) -> Value:
    return build("nullif($0, CAST('nan' AS DOUBLE))", "DOUBLE", over.apply("corr($0, $1)", "DOUBLE", left, right))


def percentile(function: str, over: Over, value: Value, fraction: Value) -> Value:
    type_ = value.type + "[]" * (fraction.family == "list")
    return over.apply(f"{function}($0, $1)", type_, value, fraction)


def percentile_within_group(
    function: str, over: Over, fraction: Value, *, type_of: Callable[[Value], str] = lambda _: "DOUBLE"
) -> Value:
    if len(over.order) != 1:
        raise QueryError("A percentile needs WITHIN GROUP (ORDER BY one value).")
    (key,) = over.order
    descending, type_ = key.direction.startswith("DESC"), type_of(key.value)
    signed = build_as("-$0" if descending else "$0", type_, key.value)
    result = percentile(function, replace(over, order=()), signed, fraction)
    return build_as("0 - $0", type_, result) if descending else result

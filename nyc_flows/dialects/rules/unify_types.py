"""Finds the common type of several values, as a CASE, a UNION or a comparison needs."""

import re
from collections.abc import Sequence
from functools import reduce

from nyc_flows.dialects.core.semantics import Semantics
from nyc_flows.dialects.core.types import (
    INTEGER_DIGITS,
    MAX_DIGITS,
    NULL,
    NUMBERS,
    TIMES,
    ZONED,
    decimal,
    digits,
    family,
    finest_interval,
    nest,
    parts,
)
from nyc_flows.dialects.core.value import Value, retype
from nyc_flows.dialects.rules.cast_value import cast_value
from nyc_flows.model.schema import Column
from nyc_flows.sql.errors import QueryError


def unify_types(dialect: Semantics, values: Sequence[Value]) -> list[Value]:
    """The values, each cast to their common type."""
    values = adopt_decimal(dialect, values)
    target = common_type(dialect, [value.type for value in values])
    return [convert(dialect, value, target) for value in values]


def comparable(dialect: Semantics, values: Sequence[Value]) -> list[Value]:
    """The values, ready to be compared. Unlike `unify_types`, it casts only where DuckDB would compare otherwise."""
    values = _spell_out_numbers(dialect, adopt_decimal(dialect, values))
    others = [value.type for value in values if value.family not in ("text", "null")]
    if not others:
        return list(values)
    target = common_type(dialect, others)
    if any(value.family == "text" for value in values):
        target = _compared_with_text(dialect, target)
    as_is = {"null", "integer", "decimal"} if family(target) in NUMBERS else {"null", "interval"}
    return [value if value.family in as_is else convert(dialect, value, target) for value in values]


def common_type(dialect: Semantics, types: Sequence[str]) -> str:
    """The type that holds values of all these types. It is an error if there is none."""
    texts_last = sorted(types, key=lambda type_: type_ == "VARCHAR")
    return reduce(lambda left, right: _wider(dialect, left, right), texts_last, NULL)


def convert(dialect: Semantics, value: Value, target: str) -> Value:
    """An implicit cast, which the query did not write."""
    if value.family == family(target) == "interval":
        return Value(value.sql, target)
    widens = value.family in NUMBERS and family(target) in NUMBERS
    return retype(value, target) if widens else cast_value(dialect, value, target)


def adopt_decimal(dialect: Semantics, values: Sequence[Value]) -> Sequence[Value]:
    """Makes float literals exact if one of the values is a decimal. In BigQuery, 1.5 is a float only otherwise."""
    if dialect.number("1.5").family != "float" or not any(value.family == "decimal" for value in values):
        return values
    exact = dialect.decimal_result("+", (2, 1), (2, 1))
    return [
        Value(f"CAST('{v.constant:f}' AS {exact})", exact) if v.family == "float" and v.constant is not None else v
        for v in values
    ]


def _spell_out_numbers(dialect: Semantics, values: Sequence[Value]) -> Sequence[Value]:
    """Where text is rounded to be compared with a number, as in Snowflake, a literal still keeps all its digits."""
    if dialect.text_as_number == "DOUBLE" or not any(value.family in NUMBERS for value in values):
        return values

    def spelled_out(value: Value) -> Value:
        if isinstance(value.constant, str) and re.fullmatch(r"-?\d+(\.\d+)?", value.constant):
            return dialect.number(value.constant)
        return value

    return [spelled_out(value) for value in values]


def _compared_with_text(dialect: Semantics, other: str) -> str:
    if family(other) not in NUMBERS:
        return other
    if family(other) != "float" and dialect.text_as_number != "DOUBLE":
        return dialect.text_as_number
    # Spark fails on '0.5' > 0, and gives this answer wherever it gives one. A DOUBLE cannot tell all BIGINTs apart.
    return "DECIMAL(38,18)" if other == "BIGINT" and not dialect.lenient else "DOUBLE"


def _wider(dialect: Semantics, left: str, right: str) -> str:
    kinds = {family(left), family(right)}
    if left in (NULL, right) or right == NULL:
        return right if left == NULL else left
    if kinds <= NUMBERS:
        return _wider_number(left, right)
    if kinds <= TIMES:
        return next(type_ for type_ in (ZONED, "TIMESTAMP", "DATETIME") if type_ in (left, right))
    if kinds == {"interval"}:
        return finest_interval(left, right)
    if "text" in kinds and kinds <= NUMBERS | TIMES | {"text", "boolean"}:
        return dialect.text_meets(left if right == "VARCHAR" else right)
    if kinds in ({"list"}, {"map"}, {"struct"}) and len(parts(left)) == len(parts(right)):
        pairs = zip(parts(left), parts(right), strict=True)
        return nest(family(left), [Column(a.name, _wider(dialect, a.type, b.type)) for a, b in pairs])
    raise QueryError(f"{left} and {right} have no common type. Cast one of them.")


def _wider_number(left: str, right: str) -> str:
    if "float" in (family(left), family(right)):
        return "DOUBLE"
    if left in INTEGER_DIGITS and right in INTEGER_DIGITS:
        return max(left, right, key=INTEGER_DIGITS.__getitem__)
    (p1, s1), (p2, s2) = digits(left), digits(right)
    whole = max(p1 - s1, p2 - s2)
    scale = min(max(s1, s2), MAX_DIGITS - whole)
    return decimal(whole + scale, scale)

"""Snowflake with its default parameters, but a UTC session."""

from decimal import Decimal

from sqlglot.expressions import DType

from nyc_flows.dialects.core.semantics import Semantics, define
from nyc_flows.dialects.core.types import ZONED, decimal, family
from nyc_flows.dialects.core.value import Value
from nyc_flows.dialects.rules import cast_templates as casts
from nyc_flows.dialects.rules.cast_templates import first_case, when_matches
from nyc_flows.dialects.rules.compute_number import bigint_literal, exact_literal, float_literal
from nyc_flows.dialects.vendors import snowflake_casts, standard
from nyc_flows.dialects.vendors.snowflake_aggregates import AGGREGATES
from nyc_flows.dialects.vendors.snowflake_conversions import CONVERSIONS
from nyc_flows.dialects.vendors.snowflake_functions import FUNCTIONS, OPERATORS

_TEXT_AS_NUMBER = "DECIMAL(18,5)"


def _number(text: str) -> Value:
    """Reads a numeric literal. Trailing zeros add no scale, so 1.0 is an integer."""
    number = Decimal(text)
    if abs(number.adjusted()) > 37:
        return float_literal(text)
    if number == int(number):
        return bigint_literal(int(number))
    return exact_literal(Decimal(f"{number:f}".rstrip("0")))


def _decimal_result(operator: str, left: tuple[int, int], right: tuple[int, int]) -> str:
    # p is a precision and s a scale, as in the manual's formulas.
    (p1, s1), (p2, s2) = left, right
    if operator == "*":
        whole, scale = p1 - s1 + p2 - s2, min(s1 + s2, max(s1, s2, 12))
    elif operator == "/":
        whole, scale = p1 - s1 + s2, max(s1, min(s1 + 6, 12))
    else:
        whole, scale = max(p1 - s1, p2 - s2) + (operator != "%"), max(s1, s2)
    return decimal(whole + scale, scale)


SNOWFLAKE = Semantics(
    name="snowflake",
    functions=define(
        standard.SCALARS,
        standard.AGGREGATES,
        standard.NEWER_AGGREGATES,
        {**OPERATORS, **standard.OPERATORS},
        FUNCTIONS,
        CONVERSIONS,
        AGGREGATES,
    ),
    types={
        **casts.STANDARD_TYPES,
        DType.DECIMAL: "DECIMAL(38,0)",
        DType.TIMESTAMPNTZ: "TIMESTAMP",
        DType.DATETIME: "TIMESTAMP",
    },
    casts={
        **casts.STANDARD_CASTS,
        ("float", "integer"): "round($0)",
        ("float", "text"): snowflake_casts.FLOAT_TO_TEXT,
        ("integer", "timestamp"): "make_timestamp(CAST($0 AS BIGINT) * 1000000)",
        ("decimal", "timestamp"): "make_timestamp(CAST($0 * 1000000 AS BIGINT))",
        ("timestamp", "text"): "strftime($0, '%Y-%m-%d %H:%M:%S.%g')",
        (ZONED, "text"): "strftime($0, '%Y-%m-%d %H:%M:%S.%g Z')",
        ("text", "integer"): first_case(when_matches(casts.NUMBER, "TRY_CAST($0 AS DECIMAL(38,0))")),
        ("text", "boolean"): casts.text_to_boolean("true|t|yes|y|on|1", "false|f|no|n|off|0"),
        ("text", "date"): snowflake_casts.TEXT_TO_DATE,
        ("text", "timestamp"): snowflake_casts.TEXT_TO_TIMESTAMP,
    },
    number=_number,
    decimal_result=_decimal_result,
    text_meets=lambda other: _TEXT_AS_NUMBER if family(other) in ("integer", "decimal") else other,
    text_as_number=_TEXT_AS_NUMBER,
)

"""Spark 4 in ANSI mode with a UTC session, and Databricks, which adds a few functions to it."""

import re
from dataclasses import replace
from decimal import Decimal

from sqlglot.expressions import DType

from nyc_flows.dialects.core.semantics import Semantics, define
from nyc_flows.dialects.core.types import DAYS, MAX_DIGITS, SECONDS, decimal, family
from nyc_flows.dialects.core.value import Value, constant
from nyc_flows.dialects.rules import cast_templates as casts
from nyc_flows.dialects.rules.cast_templates import first_case, when_matches
from nyc_flows.dialects.rules.compute_number import exact_literal, float_literal
from nyc_flows.dialects.vendors import spark_numbers, standard
from nyc_flows.dialects.vendors.spark_collections import COLLECTIONS
from nyc_flows.dialects.vendors.spark_texts import TEXTS
from nyc_flows.dialects.vendors.spark_times import INTERVALS, TIMES

_LEAST_SCALE = 6

# Java prints a float from 0.001 up to ten million as DuckDB does, and any other as 1.0E7.
_DIGITS = "trim(regexp_replace(CAST($0 AS VARCHAR), '[-.]|e.*', '', 'g'), '0')"
_MANTISSA = rf"regexp_replace(regexp_replace({_DIGITS}, '^(.)', '\1.'), '\.$', '.0')"
_EXPONENT = f"CAST(log10(abs(CAST($0 AS DOUBLE))) - log10(CAST({_MANTISSA} AS DOUBLE)) AS INTEGER)"
_FLOAT_TEXT = (
    "CASE WHEN $0 = 0 OR (abs($0) >= 0.001 AND abs($0) < 10000000) THEN CAST($0 AS VARCHAR)"
    " WHEN isnan($0) THEN 'NaN' WHEN isinf($0) THEN replace(CAST($0 AS VARCHAR), 'inf', 'Infinity')"
    f" ELSE CASE WHEN $0 < 0 THEN '-' ELSE '' END || {_MANTISSA} || 'E' || {_EXPONENT} END"
)

# Spark reads these, so a null from try_cast would be wrong.
_REFUSE_LONG_YEAR = casts.refused(
    r"([+-]\d{4,7}|\d{5,7})(-\d\d?(-\d\d?([ T].*)?)?)?", "a year has four digits and no sign here."
)
_REFUSE_TIME_ALONE = casts.refused(
    rf"T\d\d?|T?{casts.CLOCK}({casts.ZONE})?", "Spark would put it on the day of the run. Add a date."
)

CASTS = {
    **casts.STANDARD_CASTS,
    ("float", "integer"): "trunc($0)",
    ("decimal", "integer"): "trunc($0)",
    ("float", "decimal"): "CASE WHEN isfinite($0) THEN CAST(CAST($0 AS DOUBLE) AS VARCHAR) END",
    ("float", "text"): _FLOAT_TEXT,
    ("timestamp", "text"): "CAST($0 AS TIMESTAMP)",
    ("timestamp", "integer"): "floor(epoch($0))",
    ("timestamp", "float"): "epoch($0)",
    ("timestamp", "decimal"): "epoch_us($0) * 0.000001",
    ("integer", "timestamp"): "make_timestamp(CAST($0 AS BIGINT) * 1000000)",
    ("decimal", "timestamp"): "make_timestamp(CAST(trunc($0 * 1000000) AS BIGINT))",
    ("float", "timestamp"): "make_timestamp(CAST(trunc(CAST($0 AS DOUBLE) * 1000000) AS BIGINT))",
    (DAYS, "integer"): "epoch_us($0) // 86400000000",
    (SECONDS, "integer"): "epoch_us($0) // 1000000",
    ("text", "integer"): first_case(when_matches(r"[+-]?\d+")),
    ("text", "float"): first_case(
        when_matches(f"{casts.NUMBER}|(?i:[+-]?inf(inity)?|nan)"),
        when_matches(f"{casts.NUMBER}[dDfF]", "rtrim($0, 'dDfF ')"),
    ),
    ("text", "boolean"): casts.text_to_boolean("t|true|y|yes|1", "f|false|n|no|0"),
    ("text", "date"): first_case(
        when_matches(f"{casts.DATE}([ T].*)?", f"TRY_CAST({casts.DATE_PART} AS DATE)"),
        when_matches(r"\d{4}(-\d\d?)?", casts.by_formats("%Y-%m", "%Y")),
        _REFUSE_LONG_YEAR,
    ),
    ("text", "timestamp"): first_case(
        casts.PLAIN_TIME,
        casts.ZONED_TIME,
        when_matches(
            r"\d{4}(-\d\d?(-\d\d?[ T]\d\d?)?)?", casts.by_formats("%Y-%m-%d %H", "%Y-%m-%dT%H", "%Y-%m", "%Y")
        ),
        _REFUSE_LONG_YEAR,
        _REFUSE_TIME_ALONE,
    ),
}

TYPES = {
    **casts.STANDARD_TYPES,
    **dict.fromkeys([DType.TIMESTAMPTZ, DType.TIMESTAMPLTZ, DType.TIMESTAMPNTZ], "TIMESTAMP"),
    DType.TINYINT: "TINYINT",
    DType.SMALLINT: "SMALLINT",
    DType.INT: "INTEGER",
    DType.FLOAT: "FLOAT",
    DType.DECIMAL: "DECIMAL(10,0)",
}


def number(text: str) -> Value:
    """Reads a numeric literal: a double if it has an exponent, else an integer if it is one, else a decimal."""
    if "e" in text.lower():
        return float_literal(text)
    if re.fullmatch(r"-?\d+", text) and abs(int(text)) < 2**63:
        return constant(int(text))
    return exact_literal(Decimal(text))


def decimal_result(operator: str, left: tuple[int, int], right: tuple[int, int]) -> str:
    """The type of an operator's result. If it needs more than 38 digits, it gives up decimal places down to six."""
    # p is a precision and s a scale, as in the manual's formulas.
    (p1, s1), (p2, s2) = left, right
    if operator == "*":
        whole, scale = p1 - s1 + p2 - s2 + 1, s1 + s2
    elif operator == "/":
        whole, scale = p1 - s1 + s2, max(_LEAST_SCALE, s1 + p2 + 1)
    elif operator == "%":
        whole, scale = min(p1 - s1, p2 - s2), max(s1, s2)
    else:
        whole, scale = max(p1 - s1, p2 - s2) + 1, max(s1, s2)
    if whole + scale <= MAX_DIGITS:
        return decimal(whole + scale, scale)
    return decimal(MAX_DIGITS, max(MAX_DIGITS - whole, min(scale, _LEAST_SCALE)))


SPARK = Semantics(
    name="spark",
    functions=define(
        standard.SCALARS,
        standard.AGGREGATES,
        standard.NEWER_AGGREGATES,
        {**INTERVALS, **spark_numbers.TEXT_OPERANDS, **standard.OPERATORS},
        spark_numbers.NUMBERS,
        spark_numbers.NULLS,
        spark_numbers.AGGREGATES,
        TIMES,
        TEXTS,
        COLLECTIONS,
    ),
    types=TYPES,
    casts=CASTS,
    number=number,
    time_words=frozenset({"epoch", "now", "today", "tomorrow", "yesterday"}),
    decimal_result=decimal_result,
    text_meets=lambda other: {"integer": "BIGINT", "decimal": "DOUBLE", "float": "DOUBLE"}.get(family(other), other),
)

DATABRICKS = replace(
    SPARK,
    name="databricks",
    functions={
        **SPARK.functions,
        **define(
            {
                "getdate() -> TIMESTAMP": "now()",
                "charindex(text, text, int=1) -> INTEGER": standard.find_from("$0", "$1"),
            }
        ),
    },
)

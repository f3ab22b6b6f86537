"""BigQuery. A stored timestamp is its TIMESTAMP, and DATETIME is a second name that keeps the two types apart."""

import re

from sqlglot.expressions import DType

from nyc_flows.dialects.core.semantics import Semantics, define
from nyc_flows.dialects.core.value import Value
from nyc_flows.dialects.rules import cast_templates as casts
from nyc_flows.dialects.rules.cast_templates import first_case, when_matches
from nyc_flows.dialects.rules.compute_number import bigint_literal, float_literal
from nyc_flows.dialects.vendors import standard
from nyc_flows.dialects.vendors.bigquery_floats import FLOATS
from nyc_flows.dialects.vendors.bigquery_functions import FUNCTIONS, NUMERIC

_SHORT_FLOAT = "printf('%.15g', $0)"
_FLOAT_TEXT = f"CASE WHEN CAST({_SHORT_FLOAT} AS DOUBLE) = $0 THEN {_SHORT_FLOAT} ELSE printf('%.17g', $0) END"
_TIME_TEXT = r"regexp_replace(strftime($0, '%Y-%m-%d %H:%M:%S.%f'), '(\.000)?000$', '')"
# More than six digits of a second are an error in BigQuery.
_TOO_PRECISE = r"WHEN strlen($0) > 19 AND regexp_matches($0, '\.\d{7}') THEN NULL"


def _number(text: str) -> Value:
    return bigint_literal(int(text)) if re.fullmatch(r"-?\d+", text) else float_literal(text)


BIGQUERY = Semantics(
    name="bigquery",
    functions=define(
        standard.SCALARS, standard.AGGREGATES, standard.NEWER_AGGREGATES, standard.OPERATORS, FUNCTIONS, FLOATS
    ),
    types={**casts.STANDARD_TYPES, DType.DECIMAL: NUMERIC, DType.TIMESTAMP: "DATETIME", DType.TIMESTAMPTZ: "TIMESTAMP"},
    casts={
        **casts.STANDARD_CASTS,
        ("float", "integer"): "round($0)",
        ("float", "text"): _FLOAT_TEXT,
        ("decimal", "text"): rf"regexp_replace({casts.STANDARD_CASTS['decimal', 'text']}, '\.0*$|(\.\d*?)0+$', '\1')",
        ("timestamp", "text"): f"{_TIME_TEXT} || '+00'",
        ("DATETIME", "text"): _TIME_TEXT,
        ("text", "integer"): first_case(when_matches(r"[+-]?\d+|0[xX][[:xdigit:]]+")),
        ("text", "boolean"): "CASE lower($0) WHEN 'true' THEN TRUE WHEN 'false' THEN FALSE END",
        ("text", "date"): f"CASE WHEN regexp_full_match($0, '{casts.DATE}') THEN $0 END",
        ("text", "timestamp"): first_case(_TOO_PRECISE, casts.PLAIN_TIME, casts.ZONED_TIME),
        ("text", "DATETIME"): first_case(_TOO_PRECISE, casts.PLAIN_TIME),
    },
    number=_number,
    decimal_result=lambda *_: NUMERIC,
    text_meets=lambda other: other,
    groups_by_alias_first=True,
    nan_is_unordered=True,
    safe_cast_is_whole=True,
)

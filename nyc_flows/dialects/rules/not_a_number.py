"""NaN as BigQuery has it: it equals nothing, not even itself, and it sorts before every number.

In DuckDB, as in Spark and Snowflake, NaN equals itself and is greater than every number.
"""

from nyc_flows.dialects.core.semantics import Semantics
from nyc_flows.dialects.core.value import Value, build

_UNSUPPORTED = "error('BigQuery and DuckDB differ on NaN in this operation. Leave such rows out with IS_NAN.')"


def is_unordered(dialect: Semantics, value: Value) -> bool:
    """Whether the value may be a NaN that the dialect compares otherwise than DuckDB does."""
    return dialect.nan_is_unordered and may_be_nan(value)


def may_be_nan(value: Value) -> bool:
    """Whether the value is a float that is not a literal."""
    return value.family == "float" and value.constant is None


def compare_floats(operator: str, left: Value, right: Value) -> Value:
    """A comparison that is false if either side is NaN, or true for <>.

    DuckDB's own comparison stays a part of the result, so that it can still drive a join or skip files.
    """
    # DuckDB differs only if the side that should be the greater is NaN, and for = and <> only if both sides are.
    suspect, other = (right, left) if operator in ("<", "<=") else (left, right)
    plain = build(f"$0 {operator} $1", "BOOLEAN", left, right)
    if not may_be_nan(suspect) or (operator in ("=", "<>") and not may_be_nan(other)):
        return plain
    suspect_sql, other_sql = ("$1", "$0") if operator in ("<", "<=") else ("$0", "$1")
    meets_nan = f"isnan({suspect_sql})"
    if other.constant is None:
        meets_nan = f"({meets_nan} AND {other_sql} IS NOT NULL)"
    correction = f"OR {meets_nan}" if operator == "<>" else f"AND NOT {meets_nan}"
    return build(f"$0 {operator} $1 {correction}", "BOOLEAN", left, right)


def nan_first_key(value: Value) -> Value:
    """A sort key to put before `value`, in the same direction, so that NaN comes before the numbers."""
    return build("NOT isnan($0)", "BOOLEAN", value)


def refuse_nan(value: Value) -> Value:
    """The value, for an operation that has no translation if it is NaN. The query then fails."""
    if not may_be_nan(value):
        return value
    return build(f"CASE WHEN isnan($0) THEN {_UNSUPPORTED} ELSE $0 END", value.type, value)

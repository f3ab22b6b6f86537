"""Calls of every aggregate in DuckDB's catalog, on the integer columns k and v."""

from functools import cache

import duckdb

from nyc_flows.planner.repeatable import ORDER_FREE_AGGREGATES

ARGUMENTS = ["v", "v, k", "v, 2", "v, k, 2", "v, 0.5", "v > 1", "v, [1, 2]", "v::VARCHAR, k", "v, k::VARCHAR, 2"]
OWN_ARGUMENTS = {
    "bitstring_agg": ["v % 5, -5, 5"],
    "count_star": [""],
    "decimal_average": ["v::DECIMAL(18, 2)"],
    "variant_group_object": ["DISTINCT coalesce(v, 0)::VARCHAR, coalesce(v, 0)::VARIANT"],
}
NOT_FOR_USERS = {"combine_aggr", "sum_no_overflow"}


@cache
def aggregate_names():
    listed = duckdb.sql("SELECT DISTINCT function_name FROM duckdb_functions() WHERE function_type = 'aggregate'")
    return sorted(name for (name,) in listed.fetchall() if name not in NOT_FOR_USERS)


@cache
def aggregate_calls():
    """Each way to call each aggregate that DuckDB accepts, ordered where the order of the rows could matter."""
    calls = []
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute(
            "CREATE TABLE x AS FROM (VALUES (0, 0), (1, -2), (2, 3), (2, 3), (NULL, 1), (1, NULL)) AS _(k, v)"
        )
        for name in aggregate_names():
            for arguments in OWN_ARGUMENTS.get(name, ARGUMENTS):
                call = f"{name}({arguments}{order(name, arguments)})"
                try:
                    connection.execute(f"SELECT {call} FROM x GROUP BY ROLLUP (k, v)").fetchall()
                except duckdb.Error:
                    continue
                calls.append(call)
    return calls


def order(name, arguments):
    if name in ORDER_FREE_AGGREGATES:
        return ""
    # With DISTINCT, DuckDB orders only by the arguments.
    return " ORDER BY coalesce(v, 0)::VARCHAR" if arguments.startswith("DISTINCT") else " ORDER BY v, k"


def as_integer(call):
    """A small integer that depends on the call's result, whatever its type, but not on how it was rounded."""
    text = f"CAST({call} AS VARCHAR)"
    rounded = f"TRY_CAST(floor(TRY_CAST({text} AS DOUBLE) * 8 + 0.0137) AS BIGINT)"
    return f"coalesce({rounded}, CAST(md5_number_lower({text}) % 97 AS BIGINT)) % 97"

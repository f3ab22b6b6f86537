"""What the planner must know about DuckDB's functions and sqlglot does not. A test holds it against DuckDB."""

from sqlglot import exp

_AGGREGATES = frozenset(
    "arbitrary arg_max_nulls_last arg_min_nulls_last bitstring_agg combine_aggr count_star decimal_average entropy "  # noqa: SIM905
    "favg fsum geomean geometric_mean histogram histogram_exact json_group_array json_group_object "
    "json_group_structure kahan_sum kurtosis_pop lttb mad mean product reservoir_quantile sem sum_no_overflow "
    "sumkahan variant_group_array variant_group_object wavg weighted_avg".split()
)
_VOLATILE = frozenset(
    "ago current_connection_id current_localtime current_localtimestamp current_query current_query_id "  # noqa: SIM905
    "current_transaction_id currval gen_random_uuid get_current_time get_current_timestamp nextval now "
    "pg_conf_load_time pg_postmaster_start_time random setseed setval stats transaction_timestamp txid_current uuid "
    "uuidv4 uuidv7 vector_type".split()
)
_VOLATILE_NODES = (exp.Rand, exp.Uuid, exp.CurrentTimestamp, exp.CurrentTime, exp.Localtime, exp.Localtimestamp)
_MULTIPLYING = frozenset({"generate_subscripts", "regexp_split_to_table", "unlist", "unnest"})


def is_aggregate(node: exp.Expr) -> bool:
    return isinstance(node, exp.AggFunc) or _unknown_name(node) in _AGGREGATES


def is_volatile(node: exp.Expr) -> bool:
    """Its value differs between runs on the same day."""
    return isinstance(node, _VOLATILE_NODES) or _unknown_name(node) in _VOLATILE


def uses_today(node: exp.Expr) -> bool:
    return isinstance(node, exp.CurrentDate) or (_unknown_name(node) == "age" and len(node.expressions) == 1)


def shapes_rows(node: exp.Expr) -> bool:
    """It decides how many rows its SELECT gives, in a way that sqlglot may overlook."""
    return isinstance(node, exp.Explode) or _unknown_name(node) in _MULTIPLYING | _AGGREGATES


def _unknown_name(node: exp.Expr) -> str | None:
    return node.name.lower() if isinstance(node, exp.Anonymous) else None

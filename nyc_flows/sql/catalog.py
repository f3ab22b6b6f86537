"""What the planner must know about DuckDB's functions. A test holds it against DuckDB."""

from sqlglot import exp

AGGREGATES = frozenset(
    """
    any_value approx_count_distinct approx_quantile approx_top_k arbitrary arg_max arg_max_null arg_max_nulls_last
    arg_min arg_min_null arg_min_nulls_last argmax argmin array_agg avg bit_and bit_or bit_xor bitstring_agg
    bool_and bool_or combine_aggr corr count count_if count_star countif covar_pop covar_samp decimal_average
    entropy favg first fsum geomean geometric_mean group_concat grouping grouping_id histogram histogram_exact
    json_group_array json_group_object json_group_structure kahan_sum kurtosis kurtosis_pop last list listagg lttb
    mad max max_by mean median min min_by mode percentile_cont percentile_disc product quantile quantile_cont
    quantile_disc regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy
    reservoir_quantile sem skewness stddev stddev_pop stddev_samp string_agg sum sum_no_overflow sumkahan var_pop
    var_samp variance variant_group_array variant_group_object wavg weighted_avg
    """.split()  # noqa: SIM905
)
_CLOCKS = frozenset(
    """
    ago current_localtime current_localtimestamp current_timestamp get_current_time get_current_timestamp now
    pg_conf_load_time pg_postmaster_start_time transaction_timestamp
    """.split()  # noqa: SIM905
)
_VOLATILE = _CLOCKS | frozenset(
    """
    current_connection_id current_query current_query_id current_transaction_id currval gen_random_uuid nextval random
    setseed setval stats txid_current uuid uuidv4 uuidv7 vector_type
    """.split()  # noqa: SIM905
)
_CLOCK_NODES = (exp.CurrentTimestamp, exp.CurrentTime, exp.Localtime, exp.Localtimestamp)
_MULTIPLYING = frozenset({"generate_subscripts", "regexp_split_to_table", "unlist", "unnest"})


def is_aggregate(node: exp.Expr) -> bool:
    return isinstance(node, exp.AggFunc)


def is_volatile(node: exp.Expr) -> bool:
    """Its value differs between runs on the same day."""
    return isinstance(node, _CLOCK_NODES) or _name(node) in _VOLATILE


def uses_today(node: exp.Expr) -> bool:
    """It reads the date or the clock."""
    if _name(node) == "age":
        return len(node.expressions) == 1
    return isinstance(node, (exp.CurrentDate, *_CLOCK_NODES)) or _name(node) in {"current_date", "today", *_CLOCKS}


def shapes_rows(node: exp.Expr) -> bool:
    """It decides which rows its SELECT gives, in a way that sqlglot overlooks when it drops unused columns."""
    by_all = isinstance(node, exp.Ordered) and isinstance(node.this, exp.Var)
    return by_all or isinstance(node, exp.Explode) or _name(node) in _MULTIPLYING


def _name(node: exp.Expr) -> str | None:
    return node.name.lower() if isinstance(node, exp.Anonymous) else None

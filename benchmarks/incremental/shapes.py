"""Common shapes of analytics query, over the generated `events` and `users`."""

from datetime import UTC, datetime

CLOCK_COLUMN = "loaded_at"
"""An output column that holds the time of the run, and so is left out when rows are compared."""

LATEST_BY_WINDOW = "FROM {{events}} QUALIFY row_number() OVER (PARTITION BY user_id ORDER BY ts DESC) = 1"

_EVENT = "SELECT user_id, event_id, ts, amount FROM {{events}} AS e"
_EVENT_AND_USER = "SELECT user_id, event_id, ts, amount, country FROM {{events}} AS e"
_PAYING = "e.user_id = u.user_id AND u.plan = 'pro'"
_PAYING_USERS = "SELECT user_id FROM {{users}} WHERE plan = 'pro'"
_PURCHASES = "SELECT user_id FROM {{events}} WHERE kind = 'purchase'"

JOINS = {
    "inner_join": _EVENT_AND_USER + " JOIN {{users}} AS u USING (user_id)",
    "left_join": _EVENT_AND_USER + " LEFT JOIN {{users}} AS u USING (user_id)",
    "full_outer_join": _EVENT_AND_USER + " FULL JOIN {{users}} AS u USING (user_id)",
    "semi_join": _EVENT + " SEMI JOIN {{users}} AS u ON " + _PAYING,
    "anti_join": _EVENT + " ANTI JOIN {{users}} AS u ON " + _PAYING,
    "where_exists": _EVENT + " WHERE EXISTS (FROM {{users}} AS u WHERE " + _PAYING + ")",
    "where_in": f"{_EVENT} WHERE user_id IN ({_PAYING_USERS})",
    "where_not_in": f"{_EVENT} WHERE user_id NOT IN ({_PAYING_USERS})",
    "users_who_bought": "FROM {{users}} WHERE user_id IN (" + _PURCHASES + ")",
    "aggregate_joined_back": """
        WITH totals AS (SELECT user_id, count(*) AS events, sum(amount) AS amount FROM {{events}} GROUP BY user_id)
        SELECT user_id, name, country, events, amount FROM {{users}} LEFT JOIN totals USING (user_id)
    """,
}

_IN_ORDER = "OVER (PARTITION BY user_id ORDER BY ts)"

PER_KEY = {
    "latest_by_window": LATEST_BY_WINDOW,
    "latest_by_arg_max": """
        SELECT user_id, max(ts) AS ts, arg_max(amount, ts) AS amount FROM {{events}} GROUP BY user_id
    """,
    "lag": "SELECT user_id, ts, lag(amount) " + _IN_ORDER + " AS previous_amount FROM {{events}}",
    "lead": "SELECT user_id, ts, lead(amount) " + _IN_ORDER + " AS next_amount FROM {{events}}",
    "running_total": "SELECT user_id, ts, sum(amount) " + _IN_ORDER + " AS total FROM {{events}}",
    "distinct_count": "SELECT user_id, count(DISTINCT product_id) AS products FROM {{events}} GROUP BY user_id",
    "median": "SELECT user_id, median(amount) AS amount FROM {{events}} GROUP BY user_id",
    "list": "SELECT user_id, list(product_id ORDER BY ts) AS products FROM {{events}} GROUP BY user_id",
    "select_distinct": "SELECT DISTINCT user_id, kind FROM {{events}}",
    "union_distinct": """
        SELECT user_id, product_id FROM {{events}} WHERE kind = 'cart'
        UNION
        SELECT user_id, product_id FROM {{events}} WHERE kind = 'purchase'
    """,
}


def _active_users(period: str) -> str:
    """A distinct count cannot be merged from parts, so only the period can make this query incremental."""
    return "SELECT " + period + ", count(DISTINCT user_id) AS users FROM {{events}} GROUP BY ALL"


PERIODS = {
    "week": _active_users("date_trunc('week', ts) AS week"),
    "quarter": _active_users("date_trunc('quarter', ts) AS quarter"),
    "year": _active_users("year(ts) AS year"),
    "strftime": _active_users("strftime(ts, '%Y-%m') AS month"),
    "year_with_month": _active_users("year(ts) AS year, month(ts) AS month"),
}

NEARLY_DIVISIBLE = {
    "final_order_by": "SELECT CAST(ts AS DATE) AS day, median(amount) AS amount FROM {{events}} GROUP BY 1 ORDER BY 1",
    "top_n": "FROM {{events}} ORDER BY amount DESC, event_id LIMIT 100",
    "count_if": "SELECT product_id, count_if(kind = 'purchase') AS purchases FROM {{events}} GROUP BY product_id",
    "bool_or": "SELECT product_id, bool_or(amount > 499.9) AS was_dear FROM {{events}} GROUP BY product_id",
    "stddev": "SELECT product_id, stddev(amount) AS spread FROM {{events}} GROUP BY product_id",
    "rollup": "SELECT kind, product_id, sum(amount) AS amount FROM {{events}} GROUP BY ROLLUP (kind, product_id)",
}

BIRTH_DATES = {"distinct_with_birth_dates": "SELECT DISTINCT * FROM {{users}}"}
"""Its time column spans 960 months, and has nothing to do with the files."""


def all_shapes() -> dict[str, str]:
    """Each shape's SQL, by its name."""
    return JOINS | PER_KEY | PERIODS | NEARLY_DIVISIBLE | _clock_shapes() | BIRTH_DATES


def _clock_shapes() -> dict[str, str]:
    # The filter keeps the later half of the events whatever today's date is, and cuts at night, when there are none.
    seconds = int((datetime.now(UTC) - datetime(2024, 1, 15, tzinfo=UTC)).total_seconds())
    return {
        "filter_on_now": f"{_EVENT} WHERE ts >= now() - to_seconds({seconds})",
        "current_timestamp_column": "SELECT *, current_timestamp AS " + CLOCK_COLUMN + " FROM {{events}}",
    }

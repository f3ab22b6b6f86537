"""Makes a query read a given instant in place of the clock, so that all of a version's slices and checks agree."""

from datetime import datetime

from nyc_flows.model.schema import literal, quote

# Keywords such as `current_timestamp`, and built-in macros such as `ago`, are calls of these functions too.
_READINGS = {
    "now": "{}",
    "get_current_timestamp": "{}",
    "transaction_timestamp": "{}",
    "get_current_time": "CAST({} AS TIME WITH TIME ZONE)",
    "current_date": "CAST({} AS DATE)",
    "today": "CAST({} AS DATE)",
    "current_localtimestamp": "CAST({} AS TIMESTAMP)",
    "current_localtime": "CAST(CAST({} AS TIMESTAMP) AS TIME)",
}


def instant_sql(instant: datetime) -> str:
    """`instant` as a SQL constant."""
    return f"CAST({literal(instant.isoformat())} AS TIMESTAMP WITH TIME ZONE)"


def reading_sql(function: str, instant: str) -> str | None:
    """What the clock function of that name gives at the SQL expression `instant`. None for any other function."""
    return _READINGS[function].format(instant) if function in _READINGS else None


def clock_macros(instant: datetime) -> list[str]:
    """A macro for each clock function, which hides the built-in function of its name and gives `instant`."""
    constant = instant_sql(instant)
    since_midnight = f"system.main.age({reading_sql('today', constant)}, since)"
    return [
        *(f"{quote(name)}() AS {reading_sql(name, constant)}" for name in _READINGS),
        f"age(since) AS {since_midnight}, (until, since) AS system.main.age(until, since)",
    ]


def pin_clock(instant: datetime) -> str:
    """The statements after which every clock function of a DuckDB connection gives `instant`."""
    return "; ".join(f"CREATE OR REPLACE TEMP MACRO {macro}" for macro in clock_macros(instant))

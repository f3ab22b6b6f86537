"""Makes a query read a given instant in place of the clock, so that all of a version's slices and checks agree."""

from datetime import datetime

from nyc_flows.model.schema import literal, quote


def pin_clock(instant: datetime) -> str:
    """The statements after which every clock function of a DuckDB connection gives `instant`.

    A temporary macro hides the built-in function of its name. Keywords such as `current_timestamp`, and built-in macros
    such as `ago`, are calls of these functions too.
    """
    zoned = f"CAST({literal(instant.isoformat())} AS TIMESTAMP WITH TIME ZONE)"
    date, local = f"CAST({zoned} AS DATE)", f"CAST({zoned} AS TIMESTAMP)"
    definitions = {
        "now": f"() AS {zoned}",
        "get_current_timestamp": f"() AS {zoned}",
        "transaction_timestamp": f"() AS {zoned}",
        "get_current_time": f"() AS CAST({zoned} AS TIME WITH TIME ZONE)",
        "current_date": f"() AS {date}",
        "today": f"() AS {date}",
        "current_localtimestamp": f"() AS {local}",
        "current_localtime": f"() AS CAST({local} AS TIME)",
        "age": f"(since) AS system.main.age({date}, since), (until, since) AS system.main.age(until, since)",
    }
    return "; ".join(f"CREATE OR REPLACE TEMP MACRO {quote(name)}{body}" for name, body in definitions.items())

import re

import pytest

from nyc_flows.dialects.translate import translate
from nyc_flows.model.errors import Location
from nyc_flows.model.schema import Column
from nyc_flows.planner.analysis import analyse

INPUTS = {
    "trips": (
        Column("t", "TIMESTAMP"),
        Column("ended", "TIMESTAMP"),
        Column("zone", "BIGINT"),
        Column("fare", "DOUBLE"),
    ),
    "days": (Column("day", "DATE"), Column("rain", "DOUBLE")),
    "zones": (Column("zone", "BIGINT"), Column("name", "VARCHAR")),
}


def analysed(sql):
    return analyse(translate(re.sub(r"@(\w+)", r"{{\1}}", sql), "duckdb", INPUTS, Location("q.sql")), INPUTS)


def slicing(sql):
    return analysed(sql).slicing


@pytest.mark.parametrize(
    ("sql", "strategy", "divided"),
    [
        ("SELECT t, fare * 2 FROM @trips WHERE fare > 0", "map", "trips"),
        ("SELECT t FROM @trips UNION ALL SELECT day FROM @days", "map", "trips days"),
        ("SELECT t, name FROM @zones JOIN @trips USING (zone)", "map", "trips"),
        ("SELECT t, name FROM @zones LEFT JOIN @trips USING (zone)", "map", "zones"),
        ("FROM @trips WHERE zone IN (SELECT zone FROM @zones)", "map", "trips"),
        ("SELECT r.*, z.name FROM @trips AS r JOIN @zones AS z ON r.zone = z.zone", "map", "trips"),
        ("SELECT t, n FROM @trips, unnest([1, 2]) AS u(n)", "map", "trips"),
        ("SELECT t, current_date AS today FROM @trips", "map", "trips"),
        ("SELECT COLUMNS('t') FROM @trips", "map", "trips"),
        ("SELECT t FROM @trips UNION SELECT day FROM @days", "by_month", "trips days"),
        ("FROM @trips JOIN @days ON day = CAST(ended AS DATE)", "by_month", "trips days"),
        ("FROM @trips FULL JOIN @days ON day = date_trunc('day', t)", "by_month", "trips days"),
        (
            "WITH d AS (SELECT t::DATE AS day, fare FROM @trips) SELECT day, median(fare) FROM d GROUP BY 1",
            "by_month",
            "trips",
        ),
        (
            "SELECT date_trunc('month', t) AS m, zone, count(*) FROM @trips GROUP BY m, ROLLUP (zone)",
            "by_month",
            "trips",
        ),
        ("SELECT rank() OVER (PARTITION BY t::DATE ORDER BY fare) FROM @trips", "by_month", "trips"),
        ("SELECT zone, avg(fare), count(*) FROM @trips GROUP BY ALL ORDER BY 2 DESC LIMIT 3", "combine", "trips"),
        ("SELECT date_trunc('week', t), sum(fare) FROM @trips GROUP BY 1", "combine", "trips"),
        ("FROM (SELECT zone, max(fare) AS top FROM @trips GROUP BY 1) ORDER BY top LIMIT 3", "combine", "trips"),
        ("SELECT count(*) FROM @trips", "combine", "trips"),
        ("SELECT fare.abs().sum() FROM @trips", "combine", "trips"),
        ("SELECT t::DATE, count(*) FROM @trips GROUP BY ROLLUP (t::DATE)", "combine", "trips"),
        ("SELECT zone, count(DISTINCT fare) FROM @trips GROUP BY 1", "by_key", "trips"),
        ("SELECT geomean(fare) FROM @trips", "combine", "trips"),
        (
            "WITH s AS (SELECT zone, sum(fare) f FROM @trips GROUP BY 1) SELECT f / (SELECT sum(f) FROM s) FROM s",
            "combine",
            "trips",
        ),
    ],
)
def test_incremental_strategies(sql, strategy, divided):
    chosen = slicing(sql)
    assert (chosen.strategy, " ".join(chosen.divided)) == (strategy, divided)


@pytest.mark.parametrize(
    ("sql", "construct"),
    [
        ("SELECT rank() OVER (PARTITION BY zone ORDER BY t) FROM @trips", "a key that the result does not show"),
        ("SELECT rank() OVER (ORDER BY t) FROM @trips", "a window without a key"),
        ("SELECT zone + 1, median(fare) FROM @trips GROUP BY 1", "MEDIAN"),
        ("SELECT json_group_array(fare) FROM @trips", "STRING_AGG"),
        ("FROM @trips WHERE fare > (SELECT avg(fare) FROM @trips)", "subquery"),
        ("SELECT (SELECT max(x.fare)) FROM @trips AS x", "outer columns"),
        ("SELECT DISTINCT ON (zone + 1) * FROM @trips", "DISTINCT"),
        ("FROM @trips LIMIT 5", "LIMIT"),
        ("FROM @trips ORDER BY t", "ORDER BY"),
        ("FROM @trips USING SAMPLE 5", "SAMPLE"),
        ("FROM @trips JOIN @days ON day < now() - (ended - t)", "now()"),
        ("SELECT t, random() FROM @trips", "random()"),
        ("FROM @days POSITIONAL JOIN @zones", "POSITIONAL"),
        ("SELECT zone FROM @zones UNION ALL SELECT 0", "UNION"),
    ],
)
def test_full_names_what_forced_it(sql, construct):
    chosen = slicing(sql)
    assert chosen.strategy == "full"
    assert construct in chosen.forced_by


@pytest.mark.parametrize(
    ("sql", "columns"),
    [
        ("SELECT fare FROM @trips WHERE zone = 1", "zone fare"),
        ("WITH x AS (FROM @trips) SELECT fare FROM x", "fare"),
        ("SELECT fare FROM (SELECT DISTINCT * FROM @trips)", "t ended zone fare"),
        ("SELECT count(*) FROM @trips", ""),
        ("SELECT name FROM @trips NATURAL JOIN @zones", "zone"),
        ("SELECT x FROM @trips AS x", "t ended zone fare"),
        ("SELECT zone FROM @trips GROUP BY zone HAVING max(fare) > 1", "zone fare"),
        ("SELECT (fare + zone).abs() FROM @trips", "zone fare"),
        ("SELECT coalesce(j -> '$..a', []) FROM (SELECT json_object('a', fare) AS j FROM @trips)", "fare"),
        ("SELECT date_diff(unit, t, t) FROM (SELECT t, if(zone = 1, 'day', 'year') AS unit FROM @trips)", "t zone"),
        ("SELECT fare FROM (SELECT zone, fare FROM @trips ORDER BY ALL LIMIT 1)", "zone fare"),
        ("SELECT list_transform([1], lambda x: x + x.zone) FROM @trips AS x", "zone"),
    ],
)
def test_columns_read(sql, columns):
    assert " ".join(column.name for column in analysed(sql).reads["trips"]) == columns


def test_layout_and_aliases_leave_the_canonical_form_alone():
    tidy = analysed("SELECT a.fare FROM @trips AS a WHERE a.zone = 1").canonical
    assert analysed("-- why\nselect FARE\n  from @Trips b\n where zone=1;").canonical == tidy
    assert analysed("SELECT a.fare FROM @trips AS a WHERE a.zone = 2").canonical != tidy


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("to_json({'A': fare})", "to_json({'a': fare})"),
        ("lag(fare IGNORE NULLS) OVER (ORDER BY t)", "lag(fare) OVER (ORDER BY t)"),
        ("last(fare IGNORE NULLS) OVER (ORDER BY t)", "last(fare) OVER (ORDER BY t)"),
    ],
)
def test_another_meaning_has_another_canonical_form(one, other):
    assert (
        analysed(f"SELECT {one} AS x FROM @trips").canonical != analysed(f"SELECT {other} AS x FROM @trips").canonical
    )


def test_a_column_may_be_named_like_a_function():
    inputs = {"stamps": (Column("CURRENT_DATE", "DATE"),)}
    query = translate("SELECT max(current_date) FROM {{stamps}}", "duckdb", inputs, Location("q.sql"))
    assert analyse(query, inputs).reads == inputs

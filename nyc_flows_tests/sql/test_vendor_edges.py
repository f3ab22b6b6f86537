"""Edges where DuckDB's own answer is not the vendor's. Each gives the vendor's value, or fails and says why.

The expected values follow the vendors' manuals, as no server of theirs is at hand.
"""

from datetime import date, datetime
from decimal import Decimal as D

import duckdb
import pytest

from nyc_flows.model.errors import FlowsError
from nyc_flows_tests.support.dialects import Tables

at = datetime.fromisoformat
NAN = float("nan")


@pytest.fixture(scope="module")
def tables():
    return Tables(
        t="SELECT 'nan'::DOUBLE AS nan, 2.5::DOUBLE AS x, NULL::DOUBLE AS none, NULL::VARCHAR AS nothing",
        floats="FROM (VALUES (1, 2.0::DOUBLE), (2, 'nan'::DOUBLE), (3, NULL), (4, '-inf'::DOUBLE)) AS _(id, x)",
        texts="FROM (VALUES (1, '0.000001'), (1, '0.000003'), (0, NULL)) AS _(n, s)",
    )


def value_of(tables, dialect, expression):
    ((value,),) = tables.rows(f"SELECT {expression} AS v FROM {{{{t}}}}", dialect)
    return value


def of_column(tables, dialect, expression, **texts):
    """The expression over columns that hold these texts, so that no rule can treat them as literals."""
    columns = ", ".join(f"coalesce(nothing, '{text}') AS {name}" for name, text in texts.items())
    ((value,),) = tables.rows(f"SELECT {expression} AS v FROM (SELECT {columns} FROM {{{{t}}}}) AS r", dialect)
    return value


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("4-September-2019", "2019-09-04"),
        ("04-may-2019", "2019-05-04"),
        ("4-JUNE-19", "0019-06-04"),
        ("987-9-4", "0987-09-04"),
        ("9/4/2019 7:8:9", "2019-09-04 07:08:09"),
        ("2019-09-04T07", "2019-09-04 07:00"),
        ("2019-09-04T07:08+09:00", "2019-09-04 07:08"),
        ("2019-09-04 07:08:09.25 -0330", "2019-09-04 07:08:09.25"),
        ("2019-09-04 07:08:09.123456000+3", "2019-09-04 07:08:09.123456"),
        ("Wed, 4 Sep 2019 19:08:09", "2019-09-04 19:08:09"),
        ("Wed, 04 September 2019 19:08:09.5 +0100", "2019-09-04 19:08:09.5"),
        ("Wed, 04 Sep 2019 07:08:09 PM -0100", "2019-09-04 19:08:09"),
        ("Wed, 04 Sep 2019 12:08:09.5 am", "2019-09-04 00:08:09.5"),
        (" Wed Sep 04 19:08:09 +0000 2019 ", "2019-09-04 19:08:09"),
    ],
)
def test_snowflake_detects_every_form_that_its_manual_lists(tables, text, expected):
    assert of_column(tables, "snowflake", "try_to_timestamp(s)", s=text) == at(expected)
    assert of_column(tables, "snowflake", "try_to_date(s)", s=text) == at(expected).date()
    assert of_column(tables, "snowflake", "to_date(s, 'auto')", s=text) == at(expected).date()


@pytest.mark.parametrize("text", ["4-Septembe-2019", "4-Jane-2019", "2019/09/04", "09-04-2019", "31-April-2019", ""])
def test_snowflake_detects_no_other_form(tables, text):
    assert of_column(tables, "snowflake", "try_to_date(s)", s=text) is None


VALUES = {
    "snowflake": {
        "try_to_date('September 4, 2019', 'MON DD, YYYY')": date(2019, 9, 4),
        "try_to_date('Sep 4, 2019', 'MMMM DD, YYYY')": date(2019, 9, 4),
        "try_to_date(' 9/4/19 ', 'MM/DD/YYYY')": date(19, 9, 4),
        "try_to_date('20190904', 'YYYYMMDD')": date(2019, 9, 4),
        "try_to_date('2019', 'YYYYMMDD')": None,
        "try_to_date('2019-02-30', 'YYYY-MM-DD')": None,
        "try_to_timestamp('2019-09-04 07 -0330', 'YYYY-MM-DD HH24 TZHTZM')": at("2019-09-04 07:00"),
        "try_to_timestamp('2019-09-04 07-03', 'YYYY-MM-DD HH24TZH')": at("2019-09-04 07:00"),
        "try_to_timestamp('9999-12-31 23:59:59.999', 'YYYY-MM-DD HH24:MI:SS.FF')": at("9999-12-31 23:59:59.999"),
        "to_date('2019-09-04 23:59:59.999999999', 'YYYY-MM-DD HH24:MI:SS.FF')": date(2019, 9, 4),
        "to_date('Wed, 04 Sep 2019 23:59:59.999999999')": date(2019, 9, 4),
        "'2019-09-04 07:08:09.987654'::timestamp_ntz(0)": at("2019-09-04 07:08:09"),
        "'1969-09-04 07:08:09.987654'::timestamp(3)": at("1969-09-04 07:08:09.987"),
        "'2019-09-04 07:08:09.987654321'::timestamp(6)": at("2019-09-04 07:08:09.987654"),
        "0.1234567 = '0.1234567'": True,
        "regexp_count('aAba', 'a', 2, 'i')": 2,
        "upper('ﬁne straße ǰ')": "FINE STRASSE J̌",
    },
    "bigquery": {
        "safe_divide(1e308, x / 100)": None,
        "safe_multiply(1e308, x)": None,
        "safe_add(1e308, x * 4e307)": None,
        "safe_divide(cast('inf' AS float64), x)": float("inf"),
        "safe_divide(NUMERIC '1e28', NUMERIC '0.001')": None,
        "safe_divide(NUMERIC '1', NUMERIC '8')": D("0.125000000"),
        "SAFE.exp(x * 1000)": None,
        "SAFE.pow(-1, x)": None,
        "SAFE.acos(x)": None,
        "split('a,b', nothing)": None,
        "safe_cast(['1', 'x'] AS ARRAY<INT64>)": None,
        "safe_cast(['1', NULL] AS ARRAY<INT64>)": [1, None],
        "safe_cast(STRUCT('1' AS a, 'x' AS b) AS STRUCT<a INT64, b INT64>)": None,
        "safe_cast([STRUCT('x' AS a)] AS ARRAY<STRUCT<a INT64>>)": None,
        "safe_cast('2019-09-04 07:08:09.1234567' AS timestamp)": None,
        "cast([DATETIME '2019-09-04 07:00:00'][OFFSET(0)] AS string)": "2019-09-04 07:00:00",
        "cast(STRUCT(DATETIME '2019-09-04 07:00:00' AS DATETIME).DATETIME AS string)": "2019-09-04 07:00:00",
        "(SELECT cast(d AS string) FROM UNNEST([DATETIME '2019-09-04 07:00:00']) AS d)": "2019-09-04 07:00:00",
        "(SELECT date_diff(d, DATETIME '2019-09-03 23:00:00', DAY) FROM UNNEST([DATETIME '2019-09-04']) AS d)": 1,
        "[nan = nan, nan > 0, nan >= nan, x < nan, x <= nan, nan < x, 0 > nan]": [False] * 7,
        "[nan != nan, nan != x, x = x, x > 0, nan IS NOT DISTINCT FROM nan]": [True] * 5,
        "[nan = none, nan > none, none < nan, nan != none]": [None] * 4,
        "[x BETWEEN 0 AND nan, nan IN (x, nan), x NOT IN (x, nan)]": [False] * 3,
        "CASE nan WHEN nan THEN 'equal' ELSE 'not' END": "not",
        "nullif(nan, nan)": NAN,
        "least(x, nan)": NAN,
        "least(x, 1)": 1.0,
    },
    "spark": {
        "try_to_timestamp('9999-12-31 23:59:59.999', 'yyyy-MM-dd HH:mm:ss.SSS')": at("9999-12-31 23:59:59.999"),
        "to_timestamp('2019 59.999999999', 'yyyy ss.SSSSSSSSS')": at("2019-01-01 00:00:59.999999"),
    },
}


@pytest.mark.parametrize(("dialect", "expression"), [(name, case) for name, cases in VALUES.items() for case in cases])
def test_value(tables, dialect, expression):
    # repr tells 3 from 3.0, and takes NaN for equal to itself.
    assert repr(value_of(tables, dialect, expression)) == repr(VALUES[dialect][expression])


PERCENTILES = "FROM UNNEST([10, NULL, 30, NULL, 20]) AS x LIMIT 1"


@pytest.mark.parametrize(
    ("dialect", "text", "expected"),
    [
        ("snowflake", "SELECT sum(s) FROM {{texts}}", [4e-6]),
        ("snowflake", "SELECT avg(s) FROM {{texts}}", [2e-6]),
        ("snowflake", "SELECT avg(n) OVER () FROM {{texts}} LIMIT 1", [D("0.666")]),
        (
            "snowflake",
            "SELECT avg(n) OVER (ORDER BY n ROWS 2 PRECEDING) AS a FROM {{texts}} QUALIFY a > 0.5",
            [D("0.666")],
        ),
        ("snowflake", "SELECT DISTINCT avg(n) OVER (ORDER BY n) AS a FROM {{texts}} QUALIFY a > 0", [D("0.666667")]),
        ("snowflake", "SELECT variance(n) FROM {{texts}}", [D("0.333333")]),
        ("snowflake", "SELECT count_if(n > 0) FROM {{texts}} WHERE n > 9", [None]),
        ("snowflake", "SELECT count_if(s = '') FROM {{texts}} WHERE n = 0", [0]),
        ("bigquery", f"SELECT percentile_cont(x, 0.25 RESPECT NULLS) OVER () {PERCENTILES}", [None]),
        ("bigquery", f"SELECT percentile_cont(x, 0.3 RESPECT NULLS) OVER () {PERCENTILES}", [10.0]),
        ("bigquery", f"SELECT percentile_cont(x, 0.5 RESPECT NULLS) OVER () {PERCENTILES}", [10.0]),
        ("bigquery", f"SELECT percentile_cont(x, 0.875 RESPECT NULLS) OVER () {PERCENTILES}", [25.0]),
        ("bigquery", f"SELECT percentile_cont(x, 0.5) OVER () {PERCENTILES}", [20.0]),
        ("bigquery", f"SELECT percentile_disc(x, 0.4 RESPECT NULLS) OVER () {PERCENTILES}", [None]),
        ("bigquery", f"SELECT percentile_disc(x, 0.5 RESPECT NULLS) OVER () {PERCENTILES}", [10]),
        ("bigquery", "SELECT id FROM {{floats}} ORDER BY x", [3, 2, 4, 1]),
        ("bigquery", "SELECT id FROM {{floats}} ORDER BY x DESC NULLS FIRST", [3, 1, 4, 2]),
        ("bigquery", "SELECT rank() OVER (ORDER BY x) FROM {{floats}} ORDER BY id", [4, 2, 1, 3]),
        ("bigquery", "SELECT array_agg(id ORDER BY x DESC) FROM {{floats}}", [[1, 4, 2, 3]]),
        ("bigquery", "SELECT min(x) FROM {{floats}}", [NAN]),
        ("bigquery", "SELECT min(x) FROM {{floats}} WHERE x > 0", [2.0]),
        ("bigquery", "SELECT a.id FROM {{floats}} AS a JOIN {{floats}} AS b USING (x) ORDER BY 1", [1, 4]),
    ],
)
def test_query(tables, dialect, text, expected):
    assert repr([value for (value,) in tables.rows(text, dialect)]) == repr(expected)


@pytest.mark.parametrize(
    ("dialect", "expression", "texts", "message"),
    [
        ("snowflake", "try_to_timestamp(s)", {"s": "2019-09-04 07:08:09.1234567"}, "has nanoseconds"),
        ("snowflake", "try_to_timestamp(s)", {"s": "1567580889123456789"}, "has nanoseconds"),
        ("snowflake", "to_timestamp(s::int, 9)", {"s": "1567580889123456789"}, "has nanoseconds"),
        ("snowflake", "try_to_timestamp(s, 'YYYY SS.FF')", {"s": "2019 09.123456789"}, "has nanoseconds"),
        ("snowflake", "try_to_date(s, 'YYYY-MM-DD')", {"s": "2019- 09-04"}, "Cannot read"),
        ("snowflake", "abs(s)", {"s": "0.1234567"}, "too many decimal places"),
        ("hive", "cast(s AS timestamp)", {"s": "2019-09-04 07:08:09.123456789"}, "has nanoseconds"),
        ("hive", "cast(s AS date)", {"s": "19-09-04"}, "four digits"),
        ("spark", "rank() OVER (ORDER BY cast(s AS int))", {"s": "x"}, "Cannot cast"),
        ("spark", "count(*) OVER (PARTITION BY 1 / length(s))", {"s": ""}, "Division by zero"),
        ("spark", "try_cast(s AS date)", {"s": "12019-09-04"}, "four digits"),
        ("spark", "try_cast(s AS timestamp)", {"s": "07:08:09"}, "Add a date"),
        ("spark", r"s RLIKE '\\bcole'", {"s": "école"}, "Java versions differ"),
        ("spark", r"regexp_replace(s, 'caf\\b', '')", {"s": "café"}, "Java versions differ"),
        ("spark", "s RLIKE p", {"s": r"a\n", "p": "a$"}, "only a literal pattern"),
        ("spark", "regexp_extract(s, p, 0)", {"s": r"a\rb", "p": ".+"}, "only a literal pattern"),
        ("spark", "s RLIKE p", {"s": "b", "p": "[a-c&&[^b]]"}, "only a literal pattern"),
        ("spark", "regexp_replace(s, p, '-')", {"s": "ab", "p": "a*"}, "can match nothing"),
        ("spark", "split(s, p)", {"s": "aab", "p": "^a"}, "supports no"),
        ("spark", "regexp_replace(s, 'a', r)", {"s": "a", "r": r"\\1"}, "no backslash"),
        ("bigquery", "cast(s AS float64) IN (SELECT x FROM {{floats}})", {"s": "nan"}, "differ on NaN"),
        ("bigquery", "cast(s AS float64) IN UNNEST([ieee_divide(0, 0)])", {"s": "nan"}, "differ on NaN"),
        ("bigquery", "max_by(s, cast(s AS float64))", {"s": "nan"}, "differ on NaN"),
        ("bigquery", "percentile_cont(cast(s AS float64), 0.5) OVER ()", {"s": "nan"}, "differ on NaN"),
        ("bigquery", "count(*) OVER (ORDER BY cast(s AS float64) RANGE 1 PRECEDING)", {"s": "nan"}, "differ on NaN"),
    ],
)
def test_a_row_that_could_differ_fails_the_query(tables, dialect, expression, texts, message):
    with pytest.raises(duckdb.Error, match=message):
        of_column(tables, dialect, expression, **texts)


def test_a_row_that_cannot_differ_passes_the_same_guards(tables):
    assert of_column(tables, "spark", r"s RLIKE '\\bcole'", s="the cole") is True
    assert of_column(tables, "spark", r"s RLIKE '\\bcole'", s="éclair") is False
    assert of_column(tables, "spark", "regexp_replace(s, p, r)", s="café 12", p=r"(\\d).$", r="<$1>") == "café <1>"
    assert of_column(tables, "spark", "split(s, p)", s="a1b", p="[^a-z]") == ["a", "b"]
    assert of_column(tables, "snowflake", "abs(s)", s="-0.12345000") == D("0.12345")
    assert of_column(tables, "bigquery", "count(*) OVER (ORDER BY cast(s AS float64) RANGE 1 PRECEDING)", s="1") == 1


@pytest.mark.parametrize(
    ("dialect", "expression", "message"),
    [
        ("spark", "try_cast('epoch' AS date)", "'epoch' is not supported as a time"),
        ("spark", "try_to_timestamp('Now')", "'Now' is not supported as a time"),
        ("snowflake", "median(nothing)", "'median' does not take"),
        ("snowflake", "percentile_cont(0.5) WITHIN GROUP (ORDER BY nothing)", "rounds text"),
    ],
)
def test_a_call_that_would_differ_is_refused(tables, dialect, expression, message):
    with pytest.raises(FlowsError, match=message):
        value_of(tables, dialect, expression)

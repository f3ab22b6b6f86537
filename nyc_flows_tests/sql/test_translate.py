from datetime import date, datetime
from pathlib import Path

import pytest

from nyc_flows.dialects.translate import translate
from nyc_flows.dialects.translate_dialect import DIALECTS as SEMANTICS
from nyc_flows.model.errors import FlowsError, Location
from nyc_flows.planner.analysis import analyse
from nyc_flows_tests.support.dialects import Tables

DIALECTS = ["duckdb", "spark", "databricks", "hive", "snowflake", "bigquery"]
TRIPS = """
    SELECT 1::BIGINT AS VendorID, 2.5::DOUBLE AS fare, TIMESTAMP '2016-01-10 10:00:00' AS pickup,
        TIMESTAMPTZ '2016-01-10 10:00:00+00' AS zoned, '0.52' AS distance, 'it''s $0' AS "a ""b' $1"
"""

every_dialect = pytest.mark.parametrize("dialect", DIALECTS)
both_parsers = pytest.mark.parametrize("dialect", ["duckdb", "spark"])


@pytest.fixture(scope="module")
def tables():
    return Tables(trips=TRIPS)


def refusal(tables, text, dialect):
    with pytest.raises(FlowsError) as caught:
        tables.translate(text, dialect)
    assert "__in_" not in str(caught.value)
    assert "\x1b" not in str(caught.value)
    return caught.value


@every_dialect
def test_an_input_goes_by_its_own_name(tables, dialect):
    text = "-- {{nothing}}; é\nSELECT Trips.fare AS Fare_Paid, {{trips}}.VendorID FROM {{ TRIPS }}; -- done;"
    query = tables.translate(text, dialect)
    assert query.columns == (("Fare_Paid", "DOUBLE"), ("VendorID", "BIGINT"))
    assert tables.run(query) == [(2.5, 1)]


@every_dialect
def test_a_star_keeps_names_types_and_text(tables, dialect):
    query = tables.translate("SELECT * FROM (SELECT * FROM {{trips}}) AS inner_", dialect)
    assert query.columns == tables.schemas["trips"]
    assert query.columns[-1].name == "a \"b' $1"


@both_parsers
def test_a_cte_does_not_hide_an_input(tables, dialect):
    text = "WITH trips AS (SELECT 9 AS fare) SELECT a.fare AS a, trips.fare AS b FROM {{trips}} AS a, trips"
    assert tables.rows(text, dialect) == [(2.5, 9)]


def test_duckdb_text_is_kept(tables):
    query = tables.translate("FROM {{trips}} t SELECT COLUMNS('^f') /* as is */", "duckdb")
    assert query.sql == "FROM \"__in_trips\" t SELECT COLUMNS('^f') /* as is */"


def test_unaliased_expressions_are_named_as_written(tables):
    query = tables.translate(
        "SELECT vendorid, CAST(fare AS int), COUNT(*), sum(fare) FROM {{trips}} GROUP BY 1, 2", "spark"
    )
    assert [column.name for column in query.columns] == ["vendorid", "fare", "count(*)", "sum(fare)"]


def test_literals_stay_text(tables):
    text = r"SELECT concat('$1 \' ', lpad('error(', 7, '$0')), date_format(pickup, '$1 yyyy') FROM {{trips}}"
    assert tables.rows(text, "spark") == [("$1 ' $error(", "$1 2016")]


@every_dialect
@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("SELECT 1,\n  faer\nFROM {{trips}}", 2, "There is no column 'faer' here. Did you mean 'fare'?"),
        ("SELECT 1\nFROM {{trips}} t\nWHERE t.faer > 0", 3, "Did you mean 'fare'?"),
        ("SELECT 1,\n  fare + pickup\nFROM {{trips}}", 2, "DOUBLE, TIMESTAMP"),
        ("SELECT 1,\n  uper(distance)\nFROM {{trips}}", 2, "upper"),
        ("SELECT count(*),\n  fare\nFROM {{trips}}", 2, "GROUP BY"),
        ("SELECT 1\nFROM {{trips}}\nWHERE (fare > ) AND true", 3, "near ')'"),
        ("SELECT 1,\n\n'open FROM x", 3, "unterminated"),
        ("SELECT 1\nFROM {{tirps}}", 2, "{{tirps}} is not an input. Did you mean 'trips'?"),
        ("SELECT 1\nFROM Trips", 2, "write it as {{Trips}}"),
        ("SELECT fare, 1 AS FARE FROM {{trips}}", 1, "two columns named 'FARE'"),
        ("SELECT fare FROM {{trips}} a, {{trips}} b", 1, "mbiguous"),
    ],
)
def test_a_mistake_gives_its_line(tables, dialect, text, line, message):
    error = refusal(tables, text, dialect)
    assert message in error.message.replace('")"', "')'")
    assert error.where.line == line


def test_lines_count_from_where_the_text_starts(tables, tmp_path):
    with pytest.raises(FlowsError) as caught:
        translate("SELECT\nfaer FROM {{trips}}", "spark", tables.schemas, Location(tmp_path / "flow.yaml", 12))
    assert caught.value.where == Location(tmp_path / "flow.yaml", 13)


@every_dialect
@pytest.mark.parametrize(
    "text", ["", "-- nothing", "SELECT 1; SELECT 2", "DROP TABLE x", "SHOW TABLES", "DESCRIBE {{trips}}", "SET a = 1"]
)
def test_only_one_select(tables, dialect, text, capfd):
    assert "exactly one SELECT" in refusal(tables, text, dialect).message
    assert capfd.readouterr().err == ""


@both_parsers
@pytest.mark.parametrize(
    "source",
    [
        "'{file}'",
        "read_csv('{file}')",
        "(SELECT 1 AS one WHERE EXISTS (SELECT * FROM read_text('{file}')))",
        "glob('*')",
        "duckdb_settings()",
        "query('SELECT 1')",
        "information_schema.tables",
        "other_flow.trips",
        "(WITH sqlite_master AS (SELECT 1 AS one) SELECT * FROM sqlite_master) a, sqlite_master",
        "(WITH duckdb_views AS (SELECT * FROM duckdb_views) SELECT * FROM duckdb_views)",
        "(SELECT current_setting('temp_directory'))",
    ],
)
def test_a_query_reads_only_its_inputs(tables, tmp_path, dialect, source):
    file = tmp_path / "private.csv"
    file.write_text("a\n1\n")
    message = refusal(tables, f"SELECT * FROM {source.format(file=file)}", dialect).message
    assert "reads only its inputs" in message or "not supported" in message


def test_pure_table_functions_and_recursion_are_allowed(tables):
    text = """
        WITH RECURSIVE r AS (SELECT 1 AS n UNION ALL SELECT n + 1 FROM r WHERE n < 2)
        SELECT count(*) FROM r, range(3), unnest([1, 2]), generate_series(1, 2)
    """
    assert tables.rows(text, "duckdb") == [(24,)]


def test_a_pivot_must_list_its_columns(tables):
    assert "List the values" in refusal(tables, "PIVOT {{trips}} ON distance USING sum(fare)", "duckdb").message


@pytest.mark.parametrize(
    ("dialect", "expression", "sql"),
    [
        ("spark", "TIMESTAMP(pickup)", '"t"."pickup"'),
        ("spark", "to_date(pickup)", 'CAST("t"."pickup" AS DATE)'),
        ("spark", "date_trunc('DAY', TIMESTAMP(pickup))", """date_trunc('day', "t"."pickup")"""),
        ("spark", "TIMESTAMP(SUBSTR(pickup, 1, 10))", 'CAST(CAST("t"."pickup" AS DATE) AS TIMESTAMP)'),
        ("spark", "sum(VendorID)", 'CAST(sum("t"."VendorID") AS BIGINT)'),
        ("snowflake", "TO_TIMESTAMP(pickup)", '"t"."pickup"'),
        ("bigquery", "DATE(pickup)", 'CAST("t"."pickup" AS DATE)'),
        ("hive", "to_date(pickup)", 'CAST("t"."pickup" AS DATE)'),
    ],
)
def test_time_keys_and_aggregates_stay_plain_for_the_planner(tables, dialect, expression, sql):
    query = tables.translate(f"SELECT {expression} AS c FROM {{{{trips}}}} AS t", dialect)
    assert query.sql == f'SELECT {sql} AS "c" FROM "__in_trips" AS "t"'


def test_only_a_zoned_input_gives_a_zoned_output(tables):
    query = tables.translate("SELECT timestamp(zoned) a, date_trunc('day', zoned) b, now() c FROM {{trips}}", "spark")
    assert [column.type for column in query.columns] == ["TIMESTAMP WITH TIME ZONE"] * 2 + ["TIMESTAMP"]
    text = "SELECT to_date(zoned), zoned = pickup, from_utc_timestamp(zoned, 'Asia/Tokyo') FROM {{trips}}"
    assert tables.rows(text, "spark") == [(date(2016, 1, 10), True, datetime(2016, 1, 10, 19))]


@pytest.mark.parametrize(
    ("text", "strategy"),
    [
        ("SELECT round(fare / VendorID, 2), cast(fare AS string), timestamp(distance) FROM {{trips}}", "map"),
        ("SELECT to_date(pickup) AS day, count(DISTINCT fare) FROM {{trips}} GROUP BY day", "by_month"),
        ("SELECT VendorID, round(avg(cast(fare AS decimal(8,2))), 1), sum(fare) FROM {{trips}} GROUP BY 1", "combine"),
        ("SELECT cast(rand() AS string) FROM {{trips}}", "full"),
        ("SELECT unix_timestamp() FROM {{trips}}", "map"),
        ("SELECT count(*) FROM {{trips}} GROUP BY unix_timestamp() % VendorID", "full"),
    ],
)
def test_the_planner_sees_through_rewrites(tables, text, strategy):
    assert analyse(tables.translate(text, "spark"), tables.schemas).slicing.strategy == strategy


def test_current_date_is_not_taken_for_a_column(tables):
    query = tables.translate("SELECT current_date, 1 AS fare FROM {{trips}} WHERE pickup < current_date", "snowflake")
    assert analyse(query, tables.schemas).clock
    assert query.columns[0] == ("CURRENT_DATE", "DATE")


def test_text_with_a_fraction_compares_with_an_integer(tables):
    assert tables.rows("SELECT distance > 0 FROM {{trips}}", "spark") == [(True,)]


def test_a_random_argument_is_drawn_once(tables):
    text = "SELECT DISTINCT greatest(IF(RAND() < 0.5, NULL, 5), 1) FROM UNNEST(generate_array(1, 200)) ORDER BY 1"
    assert tables.rows(text, "bigquery") == [(None,), (5,)]


def test_nested_rewrites_grow_in_step_with_the_query(tables):
    expression = "fare"
    for _ in range(12):
        expression = f"cast(cast({expression} AS string) AS double)"
    query = tables.translate(f"SELECT {expression} AS c FROM {{{{trips}}}}", "spark")
    assert len(query.sql) < 30_000
    assert tables.run(query) == [(2.5,)]


def test_a_query_that_nests_too_deeply_is_refused(tables):
    assert "too deeply" in refusal(tables, f"SELECT {' + '.join('1' * 2000)}", "spark").message


@pytest.mark.parametrize("dialect", ["spark", "hive", "snowflake", "bigquery"])
def test_the_manual_lists_every_function(dialect):
    manual = (Path(__file__).parents[2] / "docs" / "reference" / "dialects.md").read_text()
    listed = manual.partition(f"### {dialect}\n")[2].split("```")[1].split()[1:]
    assert listed == sorted(filter(str.isidentifier, SEMANTICS[dialect].functions))

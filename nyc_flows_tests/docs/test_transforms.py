"""The manual's example transforms run, and give what its pages say. A new one in Python needs its rows listed here."""

from datetime import date

import pytest

from nyc_flows_tests.docs.manual import blocks_in
from nyc_flows_tests.support.compiled import declare, evaluate
from nyc_flows_tests.support.spark_tasks import LOCAL

TABLES = {
    "rides": """
        FROM (VALUES (TIMESTAMP '2016-01-10 08:00:00', 1, 4, 10.0::DOUBLE, 2.0::DOUBLE),
            (TIMESTAMP '2016-01-10 09:00:00', 1, 4, 30, 4), (TIMESTAMP '2016-01-11 09:00:00', 2, 5, 0, 1))
            AS _(pickup_datetime, passenger_count, pickup_location_id, fare, tip)
    """,
    "weather": "FROM (VALUES (DATE '2016-01-10', 1), (DATE '2016-01-11', 0)) AS _(day, rain)",
    "zones": "SELECT 4 AS zone_id, 'Harlem' AS zone_name",
    "trips": "FROM (VALUES ('12.5', 0, 0), ('0', 0, 0)) AS _(trip_distance, extra, mta_tax)",
}
DATAFRAME_ROWS = {
    "tip_percent": [(1, 15.0)],
    "highest_first": [(date(2016, 1, 10), 30.0), (date(2016, 1, 11), 0.0)],
}
PANDAS, UDF = "predicted_tip", "F.udf"


def example(language, holding):
    """The manual's one block of code that holds this text."""
    (text,) = [block.text for block in blocks_in(language) if holding in block.text]
    return text


def test_every_python_transform_is_run_here():
    shown = {block.text for block in blocks_in("python") if block.is_transform}
    assert shown == {example("python", holding) for holding in (*DATAFRAME_ROWS, PANDAS, UDF)}


@pytest.mark.parametrize(("holding", "rows"), DATAFRAME_ROWS.items())
def test_dataframe_code(site, holding, rows):
    site.write("team/f/t.py", example("python", holding))
    table = evaluate(declare(site, "python: t.py\ninputs: [rides, weather]", TABLES), TABLES)
    assert sorted(zip(*table.to_pydict().values(), strict=True)) == rows


def test_the_pandas_function_follows_its_model(site):
    site.flow(example("yaml", "rowwise: true"), rides=TABLES["rides"])
    site.write("team/f/score.py", example("python", PANDAS))
    for base, tips in ((1, [(1,), (6,), (16,)]), (20, [(20,), (25,), (35,)])):
        site.write("team/f/model.json", f'{{"base": {base}, "rate": 0.5}}')
        site.build()
        assert site.rows("scored", "SELECT predicted_tip FROM t ORDER BY 1") == tips


@pytest.mark.xdist_group("spark")
@pytest.mark.usefixtures("spark")
def test_the_udf(site):
    site.write("team/f/t.py", example("python", UDF))
    site.flow(f"transform:\n  t: {{python: t.py, inputs: [rides], engine: {LOCAL}}}", rides=TABLES["rides"])
    assert site.build()["f.t"].strategy == "full"
    assert site.rows("t", "SELECT fare, band FROM t ORDER BY 1") == [(0, "usual"), (10, "usual"), (30, "high")]


@pytest.mark.parametrize(
    ("holding", "table", "rows"),
    [
        ("tip_share", "by_zone", [("Harlem", date(2016, 1, 10), 2, 6.0)]),
        ("  cleaned:", "short", [(12.5,)]),
        ("  labelled:", "labelled", [("0", 0, 0, "short", "SHORT"), ("12.5", 0, 0, "long", "LONG")]),
    ],
)
def test_nodes_and_recipes(site, holding, table, rows):
    site.flow(example("yaml", holding), **TABLES)
    site.build(table)
    assert site.rows(table) == rows

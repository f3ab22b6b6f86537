"""The examples of the manual's pages on transforms and recipes run, and give what the pages say."""

import re
from datetime import date
from pathlib import Path

import pytest

from nyc_flows_tests.support.compiled import declare, evaluate

REFERENCE = Path(__file__).parents[2] / "docs" / "reference"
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


def example(page, language, holding):
    """The page's one block of code that holds this text."""
    blocks = re.findall(rf"^```{language}\n(.*?)^```", (REFERENCE / page).read_text(), re.MULTILINE | re.DOTALL)
    (block,) = [block for block in blocks if holding in block]
    return block


@pytest.mark.parametrize(
    ("holding", "rows"),
    [
        ("tip_percent", [(1, 15.0)]),
        ("highest_first", [(date(2016, 1, 10), 30.0), (date(2016, 1, 11), 0.0)]),
    ],
)
def test_dataframe_code(site, holding, rows):
    site.write("team/f/t.py", example("transforms.md", "python", holding))
    table = evaluate(declare(site, "python: t.py\ninputs: [rides, weather]", TABLES), TABLES)
    assert sorted(zip(*table.to_pydict().values(), strict=True)) == rows


@pytest.mark.parametrize(
    ("page", "holding", "table", "rows"),
    [
        ("transforms.md", "by_zone", "by_zone", [("Harlem", date(2016, 1, 10), 2, 6.0)]),
        ("wrangle.md", "cleaned", "short", [(12.5,)]),
        ("wrangle.md", "labelled", "labelled", [("0", 0, 0, "short", "SHORT"), ("12.5", 0, 0, "long", "LONG")]),
    ],
)
def test_nodes_and_recipes(site, page, holding, table, rows):
    site.flow(example(page, "yaml", holding), **TABLES)
    site.build(table)
    assert site.rows(table) == rows

import csv
from datetime import datetime

import pytest

from nyc_flows.model.errors import FlowsError
from nyc_flows_tests.support.connector import Connector


def connector(site, folder, **settings):
    site.write("project.yaml", f"connections: {{src: {{type: folder, path: {folder}}}}}")
    return Connector(site, **settings)


def test_every_tlc_head_loads_value_for_value_with_no_options(site, shared):
    table = connector(site, shared / "data/tlc/heads").load()
    readers = {"BIGINT": int, "DOUBLE": float, "TIMESTAMP": datetime.fromisoformat, "VARCHAR": str}
    expected = []
    for file in sorted((shared / "data/tlc/heads").iterdir()):
        header, *rows = filter(None, csv.reader(file.read_text().splitlines()))
        for row in rows:
            texts = {name.strip().lower(): text for name, text in zip(header, row, strict=False) if text}
            expected.append(
                tuple(readers[t](texts[c.lower()]) if c.lower() in texts else None for c, t in table.types.items())
            )
    assert len(expected) == 739 + 545
    assert table.rows == expected
    assert {table.types[name] for name in ("Pickup_longitude", "Fare_Amt", "Total_amount")} == {"DOUBLE"}


def test_whole_months_match_the_trips_per_day_that_tlc_reports(site, shared):
    content = connector(site, shared / "data/tlc/months").load().content
    per_day = [part.rows / days for part, days in zip(content.slices, (30, 31, 31, 28, 31), strict=True)]
    assert per_day == pytest.approx([1187, 2467, 2199, 2313, 2323], abs=2)
    assert dict(content.columns)["passenger_count"] == "DOUBLE"


@pytest.mark.parametrize(
    ("key", "rows", "types"),
    [
        (
            "tlc/exports/opendata_yellow_2017_sample.csv",
            22699,
            {"column1": "BIGINT", "tpep_pickup_datetime": "TIMESTAMP"},
        ),
        ("tlc/exports/bigquery_yellow_2018_subset_1.csv", 10011, {"pickup_datetime": "TIMESTAMP"}),
        ("tlc/data_reports_monthly.csv", 824, {"Farebox Per Day": "BIGINT"}),
        ("noaa/weather_data_nyc_centralpark_2016.csv", 366, {"date": "DATE", "precipitation": "VARCHAR"}),
        ("noaa/centralpark_2014_07.csv", 919, {"Time": "VARCHAR", "DryBulbCelsius": "DOUBLE"}),
        ("noaa/ghcnd_central_park_2009_2024.csv", 5538, {"PRCP": "DOUBLE"}),
        ("northwind/orders.csv", 830, {"shippedDate": "TIMESTAMP", "shipPostalCode": "VARCHAR"}),
    ],
)
def test_files_from_portals(site, shared, key, rows, types):
    table = connector(site, shared / "data", match=key).load()
    assert table.content.rows == rows
    assert types.items() <= table.types.items()


def test_ragged_orders_fail_or_are_counted(site, shared):
    table = connector(site, shared / "data/northwind", match="orders_unquoted_commas.csv")
    with pytest.raises(FlowsError, match="line 4: the row has 15 fields"):
        table.sync()
    table.configure(match="orders_unquoted_commas.csv", mode="dropmalformed")
    assert (table.load().content.rows, table.content.rejected) == (830 - 176, 176)

"""The example reads the layouts that its sources also come in, and a check fails on what it cannot read."""

from datetime import date, datetime

import pytest


@pytest.fixture
def only(example):
    """Puts these files in place of all generated ones in a folder under samples/."""

    def replace(folder, files):
        for generated in (example.root / "samples" / folder).glob("*.*"):
            generated.unlink()
        for name, content in files.items():
            example.write(f"samples/{folder}/{name}", content)

    return replace


GREEN = {
    "green_tripdata_2025-01.csv": "VendorID,lpep_pickup_datetime,lpep_dropoff_datetime,total_amount\n"
    "6,2025 Jan 07 09:00:00 PM,2025 Jan 07 09:10:00 PM,5.0\n"
}


def test_trips_reads_camel_case_names_and_the_exports_of_the_portal(example, only):
    yellow = {
        "yellow_tripdata_2025-01.csv": "vendorID,tpepPickupDateTime,tpepDropoffDateTime,tripDistance,totalAmount\n"
        "2,2025-01-05 09:00:00,2025-01-05 09:10:00,1.5,9.8\n1,2025-01-06 10:00:00,2025-01-06 10:20:00,3.0,14.8\n",
        "yellow_tripdata_2025-02.csv": "VendorID,tpep_pickup_datetime,tpep_dropoff_datetime,total_amount\n"
        '7,02/03/2025 01:00:00 PM,02/03/2025 01:30:00 PM,"1,020.5"\n',
    }
    only("trip-data", yellow | GREEN)
    example.build("trips.trips")
    assert example.rows("trips.trips", "SELECT pickup_at, vendor, miles, total_amount FROM t ORDER BY ALL") == [
        (datetime(2025, 1, 5, 9), "VTS", 1.5, 9.8),
        (datetime(2025, 1, 6, 10), "CMT", 3.0, 14.8),
        (datetime(2025, 1, 7, 21), "Myle", None, 5.0),
        (datetime(2025, 2, 3, 13), "Helix", None, 1020.5),
    ]


def test_trips_stops_at_a_file_with_unknown_names(example):
    example.write("samples/trip-data/yellow_tripdata_2025-01.csv", "began,paid\n2025-01-05 09:00:00,9.8\n")
    assert "not_null pickup_at' fails on 1 row" in example.run("trips.yellow")["trips.yellow"].error


HOURLY = "DATE,HourlyDryBulbTemperature,HourlyPrecipitation,HourlyPresentWeatherType,HourlyWindSpeed\n"


def test_central_park_reads_the_current_names(example, only):
    rows = "2024-01-16T01:51:00,28,0.02,-SN:03 BR:1 |SN |,5\n2024-01-16T02:51:00,30s,T,,7\n"
    only("files/noaa/hourly", {"lcd.csv": HOURLY + rows})
    example.build("central_park")
    assert example.rows("central_park.daily") == [(date(2024, 1, 16), 30, 7, 0.02, True)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("DATE,Degrees\n2024-01-16T01:51:00,28\n", "not_null max_temperature"),
        (HOURLY + "2024-07-16T14:51:00,33.9,0,,2\n", "not °C"),
    ],
)
def test_central_park_stops_at_unknown_names_and_metric_units(example, only, content, message):
    only("files/noaa/hourly", {"lcd.csv": content})
    assert message in example.run("central_park")["central_park.max_by_day"].error


def test_ghcn_stops_at_tenths_and_names_the_units(example, only):
    content = "STATION,NAME,DATE,PRCP,SNWD,SNOW,TMAX,TMIN,AWND\nS,PARK,2016-08-02,127,0,0,289,211,-9999\n"
    only("files/noaa", {"ghcnd_park.csv": content})
    outcomes = example.run("ghcn")
    assert "inches, not mm or tenths of mm" in outcomes["ghcn.days"].error
    assert outcomes["ghcn.summaries"].state == "blocked"

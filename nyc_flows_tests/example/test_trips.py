"""The flow `trips` on TLC's real files, from a folder and over HTTP."""

import csv
import io
import threading
from datetime import date, datetime
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nyc_flows.example.install import copy_example
from nyc_flows.example.tlc import TLC_URL, TlcMonths, parse_months
from nyc_flows.model.errors import ProjectError


@pytest.fixture
def tlc_server(tmp_path, monkeypatch):
    """A folder that stands in for TLC's site, on loopback."""
    folder = tmp_path / "tlc"
    folder.mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("NYC_FLOWS_TLC", f"http://127.0.0.1:{server.server_port}/")
        yield folder
        server.shutdown()


def init_for_tlc(site, months):
    (site.root / "project.yaml").unlink()
    copy_example(site.root, parse_months(months))


def raw_trips(file):
    """Each row's colour, pickup time and total, read with no help from the product."""
    header, *rows = (row for row in csv.reader(io.StringIO(file.read_text())) if row)
    total = next(i for i, name in enumerate(header) if name.strip().lower().startswith("total_am"))
    return [(file.name.split("_")[0], datetime.fromisoformat(row[1]), float(row[total])) for row in rows]


def test_every_era_arrives_in_one_table(example, use_files, shared):
    heads = sorted((shared / "data/tlc/heads").iterdir())
    use_files("trip-data/*", *heads)
    outcomes = example.build("trips.trips")

    assert len(heads) == 221
    assert [(outcomes[f"trips.{c}"].rows, outcomes[f"trips.{c}"].rejected) for c in ("yellow", "green")] == [
        (739, 0),
        (545, 0),
    ]
    found = example.rows("trips.trips", "SELECT cab_type, pickup_at, total_amount FROM t ORDER BY ALL")
    assert found == sorted(trip for file in heads for trip in raw_trips(file))
    assert example.rows("trips.trips", "SELECT payment, count(*) FROM t GROUP BY ALL ORDER BY ALL") == [
        ("card", 649),
        ("cash", 620),
        ("dispute", 4),
        ("no charge", 8),
        ("unknown", 3),
    ]
    assert example.rows("trips.trips", "SELECT DISTINCT vendor FROM t ORDER BY ALL") == [("CMT",), ("DDS",), ("VTS",)]
    complete = "SELECT count(miles), count(fare_amount), count(tip_amount), count(passenger_count) FROM t"
    assert example.rows("trips.trips", complete) == [(1284,) * 4]


def test_whole_months_match_the_trips_per_day_that_tlc_reports(example, use_files, shared):
    use_files("trip-data/green_*", *(shared / "data/tlc/months").iterdir())
    use_files("files/noaa/ghcnd_*", *(shared / "data/noaa").glob("ghcnd_*"))
    outcomes = example.build("trips")

    assert "full" not in {outcomes[name].strategy for name in ("trips.trips", "trips.daily")}
    query = "SELECT strftime(month, '%Y-%m'), trips_per_day FROM t WHERE cab_type = 'green' AND trips > 100"
    reported = {"2020-04": 1187, "2021-01": 2467, "2023-01": 2199, "2023-02": 2313, "2023-03": 2323}
    assert dict(example.rows("trips.monthly", query)) == pytest.approx(reported, abs=2)
    assert example.rows(
        "trips.trips", "SELECT count(*) FROM t WHERE cab_type = 'green' AND year(pickup_at) < 2020"
    ) == [(0,)]

    with next((shared / "data/noaa").glob("ghcnd_*")).open() as file:
        rain = {date.fromisoformat(day["DATE"]): float(day["PRCP"]) for day in csv.DictReader(file)}
    joined = example.rows("trips.daily_weather", "SELECT day, precipitation FROM t")
    assert len(joined) == outcomes["trips.daily"].rows
    assert joined == [(day, rain[day]) for day, _ in joined]


def test_init_points_trips_at_a_range_of_months(site, tlc_server, shared):
    for month in ("2023-01", "2023-02", "2023-03"):
        green = pq.read_table(shared / f"data/tlc/months/green_tripdata_{month}.parquet").slice(0, 500)
        pq.write_table(green, tlc_server / f"green_tripdata_{month}.parquet")
        yellow = green.rename_columns([name.replace("lpep", "tpep") for name in green.column_names])
        pq.write_table(yellow, tlc_server / f"yellow_tripdata_{month}.parquet")
    init_for_tlc(site, "2023-01..2023-02")
    outcomes = site.build("trips")

    assert TLC_URL in (site.root / "project.yaml").read_text()
    assert outcomes["trips.yellow"].rows == outcomes["trips.green"].rows == 1000
    # Real trips are never joined to generated weather.
    assert outcomes["ghcn.days"].rows == 0
    assert site.rows("trips.demand", "SELECT count(*) > 0, count(precipitation) FROM t") == [(True, 0)]


def test_the_first_parquet_files_have_old_names_and_times_as_text(site, tlc_server, shared):
    """Those files are not at hand, so these are made from the CSV heads, with the types that they are known to have."""
    months = ("2009-12", "2010-01")
    heads = [shared / f"data/tlc/heads/yellow_tripdata_{month}.csv" for month in months]
    for head in heads:
        rows = list(csv.DictReader(io.StringIO(head.read_text())))
        text = ("vendor", "datetime", "payment", *(("rate_code", "store_and") if "2010" in head.name else ()))
        columns = {
            name: pa.array([row[name] or None for row in rows], pa.string()).cast(
                pa.string() if any(word in name.lower() for word in text) else pa.float64()
            )
            for name in rows[0]
        }
        pq.write_table(pa.table(columns), tlc_server / head.with_suffix(".parquet").name)
    init_for_tlc(site, "..".join(months))
    site.build("trips.trips")

    found = site.rows("trips.trips", "SELECT cab_type, pickup_at, total_amount FROM t ORDER BY ALL")
    assert found == sorted(trip for head in heads for trip in raw_trips(head))


def test_an_open_range_runs_to_the_present(site):
    init_for_tlc(site, "2012-06..")
    ranges = [site.load().find(f"trips.{colour}").spec.months for colour in ("yellow", "green")]
    assert [(months.start, months.end) for months in ranges] == [("2012-06", None), ("2014-01", None)]


def test_one_month_is_a_range():
    assert parse_months("2023-01") == TlcMonths("2023-01", "2023-01")


@pytest.mark.parametrize(
    ("text", "message"),
    [("2023", "Cannot read"), ("2023-13..", "Cannot read"), ("2023-03..2023-01", "end before"), ("2008-12..", "early")],
)
def test_wrong_months_are_refused(text, message):
    with pytest.raises(ProjectError, match=message):
        parse_months(text)

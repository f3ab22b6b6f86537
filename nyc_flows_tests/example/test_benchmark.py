"""The benchmark's own parts. Its peers need their own environment, so only `python -m benchmarks` runs them."""

import sys

import duckdb
import pytest

from benchmarks import peers, report
from benchmarks.data import Data
from benchmarks.measure import BenchmarkError, Cost, median_of, timed


def rows(folder):
    return sorted(line for file in folder.glob("*/*.csv") for line in file.read_text().splitlines()[1:] if line)


def test_generated_months_hold_strays_and_repeats_however_they_are_cut(tmp_path):
    data = Data(tmp_path, scale=0.002)
    (yellow,) = data.full_month().glob("yellow/*")
    trips = duckdb.read_csv(yellow, header=True, all_varchar=True)
    assert (len(trips), len(trips.distinct())) == (21_800, 21_798)
    assert sorted(trips.select("left(tpep_pickup_datetime, 7)").distinct().fetchall()) == [
        ("2009-01",),
        ("2015-12",),
        ("2016-01",),
    ]
    assert len(set(rows(data.tenfold()))) == 10 * len(set(rows(data.full_month())))

    pieces = data.in_pieces("2016-01", 70)
    assert len(list(pieces.glob("*/*"))) == 70
    assert rows(pieces) == rows(data.month("2016-01"))


def test_a_command_that_fails_gives_no_figure(tmp_path):
    with pytest.raises(BenchmarkError, match="out of luck"):
        timed([sys.executable, "-c", "raise SystemExit('out of ' + 'luck')"], tmp_path)


def test_repeats_give_the_median():
    costs = iter([Cost(9, 1, 2), Cost(1, 2, 3), Cost(2, 9, 1)])
    assert median_of(lambda: next(costs), runs=3) == Cost(2, 2, 2, runs=3)


def test_the_report_judges_each_target_that_was_measured():
    costs = {report.FIRST_BUILD: Cost(12, 20, 2.6), peers.DBT: Cost(20, 40, 2.6), peers.BY_HAND: Cost(10, 20, 1.3)}
    lines = report.render(costs, scale=1).splitlines()
    assert lines[-3:] == [
        "| first build of a month | dbt-duckdb | 0.6x | 0.5x | 1x | wall 0.85x | met |",
        "| first build of a month | DuckDB stages by hand | 1.2x | 1x | 2x | wall 1.15x | missed |",
        "| first build of a month |  |  |  | 2.60 GB | 2.5 GB | missed |",
    ]

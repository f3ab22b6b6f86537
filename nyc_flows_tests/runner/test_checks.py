from datetime import UTC, datetime

import pytest

from nyc_flows.model import clock
from nyc_flows.model.check_error import CheckError
from nyc_flows.runner.check_queries import check_names

JANUARY = "id,kind,fare\n1,a,5\n2,b,6\n"


def checked(site, checks):
    site.flow(f"""
        read:
          rides: {{connection: src, prefix: "2016", checks: {checks}}}
        write:
          export: {{input: rides, connection: out, prefix: rides}}
    """)


@pytest.mark.parametrize(
    ("check", "bad_row"),
    [
        ("{not_null: [id, KIND]}", "3,,7"),
        ("{unique: id}", "1,a,7"),
        ("{unique: [kind, fare]}", "3,a,5"),
        ("{accepted: {kind: [a, b], fare: [5, 6, 7]}}", "3,it's,7"),
        ("{accepted: {fare: [5, 6, 7]}}", "3,a,8"),
        ("{accepted: {fare: [5, 6, 7.4]}}", "3,a,7"),
        ("{expect: fare >= 0 -- never a refund}", "3,a,-7"),
        ("{expect: 'fare <= 2 * (SELECT min(fare) FROM {{candidate}})'}", "3,a,70"),
    ],
)
def test_bad_rows_reach_neither_the_table_nor_the_export(site, check, bad_row):
    checked(site, f"[{check}]")
    site.write("src/2016-01.csv", JANUARY)
    site.build()
    site.write("src/2016-02.csv", f"id,kind,fare\n{bad_row}\n")
    outcomes = site.run()
    assert "fails on" in outcomes["f.rides"].error
    assert outcomes["f.export"].state == "blocked"
    assert site.rows("f.rides") == [(1, "a", 5), (2, "b", 6)]
    assert len(list(site.root.glob("out/rides/*.csv"))) == 1


@pytest.mark.parametrize(
    ("options", "state", "passed"),
    [
        ("severity: warn", "up_to_date", False),
        ("tolerate: 1", "up_to_date", True),
        ("tolerate: 50%", "up_to_date", True),
        ("tolerate: 49.5%", "error", None),
    ],
)
def test_severity_and_tolerance(site, options, state, passed):
    checked(site, f"[{{expect: fare > 5, {options}}}]")
    site.write("src/2016-01.csv", JANUARY)
    outcome = site.run()["f.rides"]
    assert outcome.state == state
    if outcome.manifest:
        (result,) = outcome.manifest.checks
        assert (result.passed, result.failing_rows, result.sample) == (
            passed,
            1,
            ({"id": "1", "kind": "a", "fare": "5"},),
        )


def test_an_edited_check_runs_again_with_no_recomputing(site):
    checked(site, "[{expect: fare > 0}]")
    site.write("src/2016-01.csv", JANUARY)
    site.build()
    checked(site, "[{expect: fare > 5, severity: warn}]")
    outcome = site.build()["f.rides"]
    assert (outcome.computed, outcome.changed, outcome.manifest.checks[0].failing_rows) == (0, False, 1)
    checked(site, "[{expect: fare > 5}]")
    assert "fare > 5" in site.run()["f.rides"].error


def test_a_check_on_an_unknown_column_names_its_line(site):
    checked(site, "[{not_null: fair}]")
    site.write("src/2016-01.csv", JANUARY)
    assert site.run()["f.rides"].error.endswith("flow.yaml:2: There is no column 'fair'. Did you mean 'fare'?")


def test_rejected_rows_raise_a_warning(site):
    site.flow("read:\n  rides: {connection: src, match: a.csv, mode: permissive, schema: {fare: int}}")
    site.write("src/a.csv", JANUARY + "3,c,free\n")
    (result,) = site.build()["f.rides"].manifest.checks
    assert (result.name, result.passed, result.severity, result.sample[0]["raw"]) == (
        "rejected_rows",
        False,
        "warn",
        "3,c,free",
    )


def test_names_are_unique(site):
    checked(site, "[{expect: fare > 0}, {expect: fare < 0}, {expect: fare = 0}]")
    assert len({name for name, _ in check_names(site.load().find("rides"))}) == 3


@pytest.mark.parametrize("today", ["now()", "current_date", "ago(INTERVAL 0 DAY)"])
def test_a_check_that_reads_the_clock_runs_again_each_day(site, monkeypatch, today):
    checked(site, f"[{{expect: \"DATE '2016-01-10' > {today}\"}}]")
    site.write("src/2016-01.csv", JANUARY)
    monkeypatch.setattr(clock, "now", lambda: datetime(2016, 1, 9, 8, tzinfo=UTC))
    site.build()
    monkeypatch.setattr(clock, "now", lambda: datetime(2016, 1, 9, 23, tzinfo=UTC))
    assert not site.statuses()["rides"].due
    monkeypatch.setattr(clock, "now", lambda: datetime(2016, 1, 10, 1, tzinfo=UTC))
    assert site.statuses()["rides"].reasons == ("a check reads the clock, and the day changed",)
    error = site.run()["f.rides"].exception
    assert isinstance(error, CheckError) and error.results[0].failing_rows == 2

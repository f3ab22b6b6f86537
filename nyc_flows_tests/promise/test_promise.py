"""After any sequence of changes, one run leaves every table and export equal to a build from nothing."""

import os

import pytest

from nyc_flows.planner import split
from nyc_flows.steps.transform import periods
from nyc_flows_tests.promise.scenario import Scenario
from nyc_flows_tests.support.site import Site

SEEDS = int(os.environ.get("NYC_FLOWS_TEST_SEEDS", "8"))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_tables_and_exports_equal_plain_duckdb(site, monkeypatch, seed):
    if seed % 2:
        monkeypatch.setattr(periods, "STRAYS_FROM_ROWS", 1)
        monkeypatch.setattr(periods, "_MAIN_SHARE", 0)
    Scenario(site, seed).play(steps=5)
    assert not any(outcome.computed for outcome in site.build().values())


def test_a_loosened_planner_rule_is_caught(tmp_path, monkeypatch):
    monkeypatch.setattr(split.Division, "_aggregation", lambda division, aggregation, rows: rows)
    with pytest.raises(AssertionError, match="seed"):
        for seed in range(8):
            Scenario(Site(tmp_path / str(seed)), seed).play(steps=1)

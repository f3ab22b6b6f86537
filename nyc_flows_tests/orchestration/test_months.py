"""A read connector's partitions, as the UI shows and launches them."""

import dagster as dg
import pytest

from nyc_flows_tests.support.daemon import run_backfill, workspace_in_process
from nyc_flows_tests.support.orchestration import FLOW

GREEN = {"MATERIALIZED"}


def test_a_month_added_by_hand_ends_green_on_every_connector(stage, daemon):
    stage.flow(FLOW.replace("  zones:", "  tips: {connection: src, prefix: tips/}\n  zones:"))
    stage.site.write("src/tips/2016-01.csv", "tip\n1\n")
    stage.run("f.trips", "f.tips", "f.zones", "f.totals", "f.export")
    daemon.reload()
    assert not daemon.tick()

    stage.month("2016-06", 1)
    stage.site.write("src/tips/2016-06.csv", "tip\n2\n")
    stage.instance.add_dynamic_partitions("f_months", ["2016-06"])
    assert not daemon.tick()
    assert daemon.materialize("f.trips", partition="2016-06").success
    assert stage.unsynced() == {"total"}
    assert daemon.tick() == {"tips", "total", "export", "totals"}
    assert daemon.execute().success

    assert [set(stage.partitions(f"f.{name}").values()) for name in ("trips", "tips", "zones")] == [GREEN] * 3
    assert stage.metadata("f.zones")["dagster/row_count"].value == 1
    assert not daemon.tick() and not stage.unsynced()


def test_a_new_month_is_offered_before_its_refresh_and_is_grey_only_where_it_waits(stage, daemon):
    stage.flow(FLOW.replace("refresh: manual", "refresh: manual, checks: [{not_null: zone}]"))
    stage.run()
    daemon.reload()
    daemon.tick()
    stage.month("2016-03", 1)
    assert not daemon.tick(after=60) and not daemon.tick()
    assert stage.shown_result("f.zones", "not_null_zone").passed
    assert (stage.partitions("f.trips")["2016-03"], stage.partitions("f.zones")["2016-03"]) == (None, "MATERIALIZED")


def test_a_sync_that_changes_nothing_leaves_the_readers_current(stage, settled, capfd):
    stage.month("2016-02", 6)
    stage.run()
    # January was last synced at another data version than the table has now, and May never was.
    stage.instance.add_dynamic_partitions("f_months", ["2016-05"])
    months = {"asset_partition_range_start": "2016-01", "asset_partition_range_end": "2016-05"}
    assert settled.materialize("f.trips", **months).success
    assert "DEBUG" not in capfd.readouterr().err

    assert not stage.unsynced()
    assert stage.states("f.trips") == ["ok"]
    assert stage.metadata("f.trips")["dagster/row_count"].value == 3
    assert not settled.tick()


def test_a_key_that_is_no_month_is_explained_breaks_no_backfill_and_is_removed(stage, settled):
    stage.instance.add_dynamic_partitions("f_months", ["2016-6"])
    with pytest.raises(dg.DagsterUnknownPartitionError, match="YYYY-MM"):
        settled.repository.get_job("f_job").execute_in_process(instance=stage.instance, partition_key="2016-6")
    (failure,) = settled.materialize("f.trips", partition="2016-6").get_step_failure_events()
    assert "'2016-6' is not a partition. Write a month as YYYY-MM" in failure.step_failure_data.error.to_string()
    assert settled.materialize("f.trips", partition="all").success
    assert stage.partitions("f.trips")["2016-6"] != "MATERIALIZED"

    everything = {"asset_partition_range_start": "all", "asset_partition_range_end": "2016-6"}
    assert settled.materialize("f.trips", **everything).success
    assert not settled.tick()
    assert "YYYY-MM" in settled.skipped
    assert list(stage.partitions("f.trips")) == ["all", "2016-01", "2016-02"]


def test_a_backfill_of_months_that_are_not_adjacent_is_one_pass(stage, daemon, monkeypatch):
    stage.month("2016-03", 1)
    stage.month("2016-04", 1)
    stage.run()
    daemon.tick()
    for month in ("2016-01", "2016-03", "2016-04"):
        stage.month(month, 10)

    def sensor_waits():
        assert not daemon.tick()
        assert "is still working on this flow" in daemon.skipped

    monkeypatch.setenv("NYC_FLOWS_PROJECT", str(stage.site.root))
    with workspace_in_process(stage.instance, "team") as workspace:
        names = ["f.trips", "f.total", "f.totals", "f.export"]
        status, runs = run_backfill(stage, workspace, names, ["2016-01", "2016-03", "2016-04"], sensor_waits)

    assert status == "COMPLETED_SUCCESS"
    assert [len(run.asset_selection) for run in runs] == [1, 1, 3]
    assert stage.site.rows("f.total", "select sum(fare) from t") == [(35,)]
    assert all(month in stage.metadata("f.total")["reasons"].value for month in ("2016-01", "2016-03", "2016-04"))
    assert not daemon.tick() and not stage.unsynced()

import dagster as dg
import pytest

from nyc_flows.orchestration.locations import merged_definitions
from nyc_flows_tests.support.orchestration import FLOW, key


def execute(stage, definitions=None, job="f_job", **options):
    job = (definitions or stage.definitions()).resolve_job_def(job)
    return job.execute_in_process(instance=stage.instance, raise_on_error=False, **options)


def test_a_flow_is_a_group_a_job_and_a_sensor(stage):
    repository = stage.definitions().get_repository_def()
    graph = repository.asset_graph

    assert graph.asset_keys_for_group("f") == {key(f"f.{n}") for n in ("trips", "zones", "total", "export", "totals")}
    assert {k for k in graph.get_all_asset_keys() if graph.get(k).is_partitioned} == {key("f.trips"), key("f.zones")}
    assert graph.get(key("f.total")).parent_keys == {key("f.trips")}
    assert [graph.get(key(name)).io_manager_key for name in ("f.total", "f.export")] == ["store", "files"]
    assert repository.get_sensor_def("f_sensor").default_status == dg.DefaultSensorStatus.RUNNING
    assert repository.get_sensor_def("f_sensor").job_name == "f_job"


def test_a_month_syncs_its_own_objects_and_a_range_its_months(stage):
    assert execute(stage, partition_key="2016-02").success
    assert stage.site.rows("f.total", "select sum(fare) from t") == [(5,)]
    assert stage.partitions("f.trips") == {"all": None, "2016-02": "MATERIALIZED"}

    stage.month("2016-03", 100)
    stage.instance.add_dynamic_partitions("f_months", ["2016-01"])
    tags = {"dagster/asset_partition_range_start": "2016-02", "dagster/asset_partition_range_end": "2016-01"}
    assert execute(stage, tags=tags).success
    assert stage.site.rows("f.total", "select sum(fare) from t") == [(12,)]

    with pytest.raises(dg.DagsterUnknownPartitionError):
        execute(stage, partition_key="2016-13")
    (failure,) = execute(stage, asset_selection=[key("f.trips")]).get_step_failure_events()
    assert "no partition" in failure.step_failure_data.user_failure_data.description


def test_all_turns_a_month_that_failed_green(stage):
    stage.site.write("src/trips/2016-02.csv", "day,fare\n1,2,3\n")
    assert not execute(stage, partition_key="2016-02", asset_selection=[key("f.trips")]).success
    assert stage.partitions("f.trips")["2016-02"] == "FAILED"

    (stage.site.root / "src/trips/2016-02.csv").unlink()
    assert execute(stage, partition_key="all", asset_selection=[key("f.trips")]).success
    assert set(stage.partitions("f.trips").values()) == {"MATERIALIZED"}


def test_a_run_sees_the_files_as_they_are_when_it_starts(stage):
    loaded = stage.definitions()
    stage.site.flow(FLOW, total="select count(*) as trips from {{trips}}")
    assert execute(stage, loaded, partition_key="all").success
    assert stage.site.rows("f.total") == [(3,)]


def test_a_runs_config_asks_for_a_full_build(stage):
    stage.run("f.total")
    full = {"resources": {"session": {"config": {"full": True}}}}
    assert execute(stage, asset_selection=[key("f.total")], run_config=full).success
    shown = stage.metadata("f.total")
    assert (shown["slices_computed"].value, shown["changed"].value) == (shown["slices"].value, False)


def test_paused_assets_neither_fail_a_run_nor_look_built(stage):
    stage.flow(FLOW + "transform:\n  total: {paused: true, checks: [{not_null: day}]}\n")
    result = execute(stage, partition_key="all")

    assert result.success
    assert {event.asset_key for event in result.get_asset_materialization_events()} == {key("f.trips"), key("f.zones")}


def test_a_check_runs_alone_on_the_committed_table(stage):
    stage.run("f.total")
    stage.month("2016-03", 9)
    stage.flow(FLOW + "transform:\n  total: {checks: [{not_null: day}, {expect: fare < 5}]}\n")
    selection = dg.AssetSelection.checks(dg.AssetCheckKey(key("f.total"), "expect_fare_below_5"))
    checking = dg.Definitions.merge(stage.definitions(), dg.Definitions(jobs=[dg.define_asset_job("check", selection)]))
    result = execute(stage, checking, "check")

    (evaluation,) = result.get_asset_check_evaluations()
    assert (evaluation.passed, evaluation.metadata["failing_rows"].value) == (False, 1)
    assert not result.get_asset_materialization_events()


def test_a_subscriber_reads_and_delivers_a_feed_of_another_location(stage):
    flow = "subscribe: {totals: f.totals}\nwrite: {copy: {input: totals, connection: out, prefix: copy}}"
    stage.site.flow(flow, at="other/g", best="select max(fare) as fare from {{totals}}")
    stage.run("f.totals")
    other = stage.definitions("other")

    graph = other.resolve_asset_graph()
    assert graph.get(key("g.best")).parent_keys == {key("f.totals")}
    assert graph.get(key("f.totals")).is_external
    assert execute(stage, other, "g_job").success
    assert stage.site.rows("g.best") == [(5,)]
    assert stage.metadata("g.copy")["dagster/row_count"].value == 3


def test_a_broken_flow_is_shown_and_stops_no_other(stage):
    stage.site.flow("subscribe: {totals: f.totals}", at="other/g", best="from {{totals}}")
    stage.site.flow("", at="team/sound", one="select 1 as n")
    stage.site.flow("", at="team/bad name")
    stage.flow("raed: {}")

    for service in ("team", "other"):
        dg.Definitions.validate_loadable(stage.definitions(service))
    assert "Did you mean 'read'" in stage.definitions().resolve_asset_graph().get(key("f._mistake")).description

    everything = merged_definitions(stage.site.load()).resolve_implicit_global_asset_job_def()
    result = everything.execute_in_process(instance=stage.instance, partition_key="all", raise_on_error=False)
    assert not result.success
    assert [event.asset_key for event in result.get_asset_materialization_events()] == [key("sound.one")]


def test_names_that_dagster_reserves_or_would_confuse(stage):
    flow = "transform: {context: {checks: [{not_null: n}]}}\nfeed: {config: {input: context}}"
    stage.site.flow(flow, at="type/input", context="select 1 as n")
    stage.site.flow("", at="type/a", b__c="select 2 as n", job="select 3 as n")
    stage.site.flow("", at="type/a__b", c="select 4 as n")

    dg.Definitions.validate_loadable(stage.definitions("type"))
    assert {outcome.rows for outcome in stage.run("type").values()} == {1}
    assert len(set(stage.steps())) == 5

import time
from types import SimpleNamespace

import dagster as dg
import pytest

from nyc_flows.orchestration import liveness
from nyc_flows.orchestration.automation import sensors
from nyc_flows_tests.support.orchestration import FLOW
from nyc_flows_tests.support.servers import wait_for

CRON = FLOW.replace("refresh: 10m", "refresh: {cron: '0 6 * * *', timezone: America/New_York}")
DOWNSTREAM = {"trips", "total", "export", "totals"}


class Daemon:
    """Evaluates the flow's sensor and schedule as Dagster's daemon does, with a clock that can be put forward."""

    def __init__(self, stage, monkeypatch):
        self.stage, self.cursor, self.ahead = stage, None, 0
        monkeypatch.setattr(sensors, "time", SimpleNamespace(time=lambda: time.time() + self.ahead))
        self.reload()

    def reload(self):
        self.repository = self.stage.definitions().get_repository_def()

    def tick(self, after=0):
        """The names that the sensor asks to run."""
        self.ahead += after
        context = dg.build_sensor_context(self.stage.instance, self.cursor, repository_def=self.repository)
        result = self.repository.get_sensor_def("f_sensor").evaluate_tick(context)
        self.cursor = result.cursor
        return self._requested(result)

    def cron(self):
        context = dg.build_schedule_context(self.stage.instance, repository_def=self.repository)
        return self._requested(self.repository.get_schedule_def("f__trips_schedule").evaluate_tick(context))

    def _requested(self, result):
        self.skipped = result.skip_message
        self.request = result.run_requests[0] if result.run_requests else None
        return {key.path[1] for key in self.request.asset_selection} if self.request else set()

    def execute(self):
        request = self.request
        return self.repository.get_job("f_job").execute_in_process(
            instance=self.stage.instance,
            asset_selection=request.asset_selection,
            tags=request.tags,
            raise_on_error=False,
        )

    def start(self):
        """A run of the flow that has begun, and whose process is somewhere else."""
        job = self.repository.get_job("f_job")
        return self.stage.instance.create_run_for_job(job, status=dg.DagsterRunStatus.STARTED, tags=job.run_tags)


@pytest.fixture
def daemon(stage, monkeypatch):
    return Daemon(stage, monkeypatch)


@pytest.fixture
def settled(stage, daemon):
    stage.run()
    assert not daemon.tick()
    return daemon


def test_a_first_build_includes_manual_sources_and_then_nothing_runs(daemon):
    assert daemon.tick() == DOWNSTREAM | {"zones"}
    assert daemon.execute().success
    assert not daemon.tick()
    assert not daemon.tick(after=86400)
    assert daemon.skipped == "Nothing to run: 5 up to date."


def test_a_source_is_looked_at_on_its_refresh_and_a_manual_one_never(stage, settled):
    stage.month("2016-03", 1)
    stage.site.write("src/zones.csv", "zone\nQueens\n")
    assert not settled.tick(after=540)
    assert settled.tick(after=61) == DOWNSTREAM


def test_an_edit_runs_at_once_and_a_new_component_asks_for_a_reload(stage, settled):
    stage.site.flow(FLOW, total="select count(*) as n from {{trips}}")
    assert settled.tick() == {"total", "export", "totals"}
    assert settled.execute().success
    assert stage.site.rows("f.total") == [(3,)]

    stage.site.flow(FLOW, extra="from {{zones}}")
    assert not settled.tick()
    assert "Reload the code location" in settled.skipped
    settled.reload()
    assert settled.tick() == {"extra"}

    stage.flow("raed: {}")
    assert not settled.tick()
    assert "flow.yaml:1" in settled.skipped


def test_a_file_deleted_at_the_destination_comes_back(stage, settled):
    next((stage.site.root / "out").rglob("*.csv")).unlink()
    assert settled.tick(after=3600) == {"export"}


def test_runs_never_stack_and_a_dead_one_loses_no_change(stage, settled):
    stage.month("2016-03", 1)
    settled.cursor = None
    assert settled.tick() == DOWNSTREAM
    run = settled.start()

    assert not settled.tick(after=30)
    assert run.run_id[:8] in settled.skipped
    assert settled.tick(after=40) == DOWNSTREAM
    assert stage.instance.get_run_by_id(run.run_id).is_failure


def test_changes_at_two_sources_are_both_owed(stage, settled):
    stage.flow(FLOW.replace("manual", "10m"))
    stage.month("2016-03", 1)
    stage.site.write("src/zones.csv", "zone\nQueens\n")
    settled.cursor = None
    assert settled.tick() == settled.tick(after=20) == DOWNSTREAM | {"zones"}


def test_a_source_that_keeps_changing_still_waits_for_its_refresh(stage, settled):
    stage.month("2016-03", 1)
    settled.cursor = None
    settled.tick()
    assert settled.execute().success
    stage.month("2016-04", 1)
    assert not settled.tick(after=60)


def test_runs_that_keep_dying_are_started_ever_later(stage, daemon):
    for _ in range(3):
        stage.instance.report_run_failed(daemon.start())
    assert not daemon.tick(after=45)
    assert "died" in daemon.skipped
    assert daemon.tick(after=20)


def test_a_failure_backs_off_until_an_edit(stage, daemon):
    stage.site.flow(FLOW, total="select nonsense from {{trips}}")
    daemon.tick()
    assert not daemon.execute().success
    assert not daemon.tick()
    assert "1 error" in daemon.skipped

    stage.flow()
    assert daemon.tick() == {"total", "export", "totals"}


def test_what_is_paused_is_not_requested(stage, daemon):
    stage.flow(FLOW + "transform:\n  total: {paused: true}\n")
    assert daemon.tick() == {"trips", "zones"}


def test_a_new_instance_shows_a_store_that_is_built(stage, daemon):
    stage.site.build()
    assert daemon.tick() == DOWNSTREAM


def test_a_cron_refresh_is_a_schedule_whose_tick_survives_an_active_run(stage, settled):
    stage.flow(CRON)
    settled.reload()
    schedule = settled.repository.get_schedule_def("f__trips_schedule")
    assert (schedule.cron_schedule, schedule.execution_timezone) == ("0 6 * * *", "America/New_York")
    assert not settled.cron()

    stage.month("2016-03", 1)
    assert not settled.tick(after=86400)
    settled.ahead = 0
    assert settled.cron() == DOWNSTREAM
    requested = settled.request
    assert not settled.tick()
    settled.request = requested
    assert settled.execute().success

    stage.month("2016-04", 1)
    run = settled.start()
    assert not settled.cron()
    stage.instance.report_run_canceled(run)
    assert settled.tick(after=20) == DOWNSTREAM


def test_a_live_run_gives_signs_of_life(stage, daemon, monkeypatch):
    monkeypatch.setattr(liveness, "_BEAT_SECONDS", 0.01)
    run_id = daemon.start().run_id
    before = stage.instance.get_run_record_by_id(run_id).update_timestamp
    with liveness.heartbeat(stage.instance, run_id):
        wait_for(lambda: stage.instance.get_run_record_by_id(run_id).update_timestamp > before, "a heartbeat")
    assert liveness.active_run(stage.instance, "f", time.time()).run_id == run_id
    assert liveness.active_run(stage.instance, "other", time.time()) is None

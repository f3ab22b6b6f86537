import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

import dagster as dg
import pandas  # noqa: F401  A first import takes so long that a signal meant for a query would arrive during it.
import pytest

from nyc_flows.engines import interruption
from nyc_flows.engines.engine import LocalEngine
from nyc_flows_tests.support.answering import answering
from nyc_flows_tests.support.orchestration import FLOW
from nyc_flows_tests.support.servers import wait_for
from nyc_flows_tests.support.site import PROJECT

# Without a working interrupt these tests would never end, and the usual timeout is a signal too.
pytestmark = pytest.mark.timeout(300, method="thread")

ENDLESS = "SELECT count(*) AS n FROM range(2000000000000) t(i) WHERE hash(i) % 7 = 3"
TERMINATED_RUN = """
import sys
import dagster as dg, nyc_flows
from nyc_flows.orchestration import termination

termination._GRACE_SECONDS = 0.1
job = nyc_flows.open(sys.argv[1]).definitions().resolve_job_def("g_job")
job.execute_in_process(instance=dg.DagsterInstance.get())
"""
DEAF_FUNCTION = """
import os, signal, time
import dagster as dg

def transform(inputs):
    instance = dg.DagsterInstance.get()
    instance.report_run_canceling(instance.get_runs()[0])
    signal.signal(signal.SIGINT, lambda *_: None)
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(600)
"""


def leases(stage):
    return list((stage.site.root / "store").rglob("running/*"))


def ctrl_c():
    os.kill(os.getpid(), signal.SIGINT)


@contextmanager
def once_computing(action, queries=1):
    """Calls `action` from another thread when that many connections have been open for a moment."""

    def watch():
        while True:
            first = wait_for(lambda: len(found := set(interruption._connections)) >= queries and found, "the query")
            threading.Event().wait(0.3)
            if first == interruption._connections:
                return action()

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield
    finally:
        thread.join()


def test_a_signal_interrupts_the_queries_of_every_thread():
    def task(duck):
        with duck.connect() as connection:
            return connection.execute(ENDLESS).fetchall()

    with (
        once_computing(ctrl_c, queries=2),
        pytest.raises(KeyboardInterrupt),
        interruption.interrupt_on_signal(lambda is_signalled: None),
    ):
        list(LocalEngine(800).run([task] * 4))
    assert not interruption._connections


def test_a_terminated_run_stops_is_no_failure_and_stays_stopped_until_an_edit(stage, daemon, monkeypatch):
    def terminate():
        # The UI can do no more than this to a run that it did not launch.
        stage.instance.report_run_canceling(stage.instance.get_runs()[0])

    monkeypatch.setattr(interruption, "_IDLE_SECONDS", 0.05)
    with answering() as webhook:
        stage.site.write("project.yaml", PROJECT + f"  chat: {{type: webhook, url: '{webhook.url}/hook'}}\n")
        stage.site.flow(FLOW + "notify: chat", total=f"{ENDLESS} + (SELECT count(*) * 0 FROM {{{{trips}}}})")
        daemon.tick()
        with once_computing(terminate):
            daemon.execute()

    assert stage.instance.get_runs()[0].status == dg.DagsterRunStatus.CANCELED
    assert (leases(stage), webhook.requests, list(stage.site.root.rglob("failure.json"))) == ([], [], [])
    assert not daemon.tick(after=86400)
    assert stage.states("f.trips", "f.total", "f.export") == ["ok", "stopped", "stopped"]

    stage.site.flow(FLOW + "notify: chat", total="FROM {{trips}}")
    assert daemon.tick() >= {"total", "export", "totals"}


def test_a_stopped_sync_waits_for_other_data_or_for_someone_to_launch_it(stage, settled):
    def terminate_while_queued():
        request = settled.request
        run = stage.instance.create_run_for_job(
            settled.requested_job(), tags=request.tags, asset_selection=frozenset(request.asset_selection)
        )
        stage.instance.report_run_canceled(run)

    stage.month("2016-02", 6)
    assert "trips" in settled.tick(after=600)
    terminate_while_queued()
    assert not settled.tick(after=20) and not settled.tick(after=600)

    stage.month("2016-02", 7)
    assert settled.tick(after=600) == {"trips", "total", "export", "totals"}
    terminate_while_queued()
    assert not settled.tick()
    assert settled.materialize("f.trips", partition="all").success
    assert settled.tick() == {"total", "export", "totals"}


def test_ctrl_c_between_staging_and_commit_cancels_the_run_and_leaves_no_lease(stage, monkeypatch):
    from nyc_flows.orchestration.definitions import io_managers

    monkeypatch.setattr(io_managers, "commit_table", lambda staged: (ctrl_c(), threading.Event().wait(60)))
    with pytest.raises(KeyboardInterrupt):
        stage.run("f.zones")
    assert (stage.instance.get_runs()[0].status, leases(stage)) == (dg.DagsterRunStatus.CANCELED, [])


def test_a_step_that_does_not_stop_has_its_process_ended(stage):
    stage.site.flow("transform: {deaf: {pandas: deaf.py}}", at="team/g")
    stage.site.write("team/g/deaf.py", DEAF_FUNCTION)
    env = {**os.environ, "DAGSTER_HOME": str(stage.site.root / ".nyc_flows/dagster")}
    assert subprocess.run([sys.executable, "-c", TERMINATED_RUN, stage.site.root], env=env, timeout=200).returncode == 1
    assert (stage.instance.get_runs()[0].status, leases(stage)) == (dg.DagsterRunStatus.CANCELED, [])

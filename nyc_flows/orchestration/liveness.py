"""Tells runs that are alive from those whose process died, on any machine."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile

import dagster as dg

from nyc_flows.orchestration.dagster_internals import unfinished_backfills
from nyc_flows.orchestration.names import FLOWS_TAG, asset_key, flows_of, job_name
from nyc_flows.spec.components import Flow

_BEAT_SECONDS = 10
_Status = dg.DagsterRunStatus
# How long a run may give no sign of life. One that is starting may be waiting for a container.
_SILENCE_SECONDS = {_Status.STARTED: 60, _Status.CANCELING: 60, _Status.STARTING: 300, _Status.NOT_STARTED: 300}
_FIRST_WAIT_SECONDS = 30
_LONGEST_WAIT_SECONDS = 3600


@contextmanager
def heartbeat(instance: dg.DagsterInstance, run_id: str) -> Iterator[None]:
    """Touches the run's record every few seconds while the block runs, to show that its process is alive."""
    stop = threading.Event()

    def beat() -> None:
        while not stop.wait(_BEAT_SECONDS):
            try:
                instance.add_run_tags(run_id, {".dagster/heartbeat": str(int(time.time()))})
            except Exception:
                logging.getLogger(__name__).debug("The run storage missed a heartbeat.", exc_info=True)

    thread = threading.Thread(target=beat, name="heartbeat", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def active_run(
    instance: dg.DagsterInstance, flow: str, now: float, *, shares_runs: bool = False
) -> dg.DagsterRun | None:
    """An unfinished run that works on the flow, whoever started it. A silent one is marked as failed instead.

    Taking a live run for dead is safe: two runs of a table are settled at its commit. But where the flow
    `shares_runs` with the user's assets, such a run is silent during the user's steps. It is only ignored.
    """
    for record in instance.get_run_records(dg.RunsFilter(statuses=[_Status.QUEUED, *_SILENCE_SECONDS])):
        run = record.dagster_run
        if flow not in flows_of(run):
            continue
        if run.status == _Status.QUEUED or now - record.update_timestamp.timestamp() < _SILENCE_SECONDS[run.status]:
            return run
        if shares_runs and FLOWS_TAG not in run.tags:
            continue
        if run.status == _Status.CANCELING:
            instance.report_run_canceled(run, "The run was terminated, and its process is gone.")
        else:
            instance.report_run_failed(run, "The run gives no sign of life: its process was killed or lost.")
    return None


def active_backfill(instance: dg.DagsterInstance, flow: Flow) -> str | None:
    """The id of an unfinished backfill that has any of the flow's assets. It may be between two of its runs."""
    keys = {asset_key(component.ref) for component in flow.components}
    for backfill in unfinished_backfills(instance):
        if backfill.asset_keys & keys or backfill.job_name == job_name(flow.name):
            return backfill.id
    return None


def crash_backoff(instance: dg.DagsterInstance, flow: str, now: float) -> float:
    """The seconds to wait when the flow's runs keep dying, as for lack of memory, and so record no failure."""
    latest = instance.get_run_records(dg.RunsFilter(tags={FLOWS_TAG: flow}), limit=10)
    crashes = list(takewhile(lambda record: _crashed(record.dagster_run), latest))
    if len(crashes) < 2:
        return 0
    wait = min(_FIRST_WAIT_SECONDS * 2 ** (len(crashes) - 2), _LONGEST_WAIT_SECONDS)
    return max(0, crashes[0].update_timestamp.timestamp() + wait - now)


def _crashed(run: dg.DagsterRun) -> bool:
    return run.status == _Status.FAILURE and run.tags.get("dagster/failure_reason") != "STEP_FAILURE"

"""Tells runs that are alive from those whose process died, on any machine."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile

import dagster as dg

from nyc_flows.orchestration.names import FLOWS_TAG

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


def active_run(instance: dg.DagsterInstance, flow: str, now: float) -> dg.DagsterRun | None:
    """An unfinished run that works on the flow, whoever started it. A silent one is marked as failed instead.

    Taking a live run for dead is safe: two runs of a table are settled at its commit.
    """
    for record in instance.get_run_records(dg.RunsFilter(statuses=[_Status.QUEUED, *_SILENCE_SECONDS])):
        run = record.dagster_run
        flows = {*run.tags.get(FLOWS_TAG, "").split(","), *(key.path[0] for key in run.asset_selection or ())}
        if flow not in flows:
            continue
        if run.status == _Status.QUEUED or now - record.update_timestamp.timestamp() < _SILENCE_SECONDS[run.status]:
            return run
        instance.report_run_failed(run, "The run gives no sign of life: its process was killed or lost.")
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

"""Makes a run stop within seconds when someone terminates it, whatever it is computing."""

import logging
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import dagster as dg

from nyc_flows.engines.interruption import interrupt_on_signal
from nyc_flows.store import leases

_GRACE_SECONDS = 10
# The command line ends its own process a second later.
_INTERACTIVE_GRACE_SECONDS = 2
_TERMINATED = (dg.DagsterRunStatus.CANCELING, dg.DagsterRunStatus.CANCELED)


@contextmanager
def terminable(instance: dg.DagsterInstance, run_id: str, *, is_interactive: bool) -> Iterator[None]:
    """Interrupts the block's queries when the process gets a signal, or when the run is terminated in the UI.

    In a run that `is_interactive`, a signal is the user's Ctrl-C, so the run ends as canceled. In any other, a signal
    that nobody asked for stays a failure, as when a machine is shut down, and the sensor starts the work again.
    """
    watcher = _TerminationWatcher(instance, run_id, is_interactive)
    signalled = None
    try:
        with interrupt_on_signal(watcher.tick) as signalled:
            yield
    finally:
        if signalled and signalled.is_set():
            watcher.note_ctrl_c()


@dataclass
class _TerminationWatcher:
    instance: dg.DagsterInstance
    run_id: str
    is_interactive: bool
    was_terminated: bool = False
    deadline: float | None = None

    def tick(self, is_signalled: bool) -> None:
        try:
            if is_signalled:
                self._give_up_if_overdue()
            else:
                self._signal_if_terminated()
        except Exception:
            # This thread must live on to interrupt the queries, even when the run storage is out of reach.
            logging.getLogger(__name__).debug("Could not reach the run storage.", exc_info=True)

    def note_ctrl_c(self) -> None:
        if self.is_interactive and (run := self._run()).status == dg.DagsterRunStatus.STARTED:
            self.instance.report_run_canceling(run, "The command was interrupted.")

    def _run(self) -> dg.DagsterRun:
        run = self.instance.get_run_by_id(self.run_id)
        assert run
        return run

    def _signal_if_terminated(self) -> None:
        """Dagster cannot signal a run that a command started. It gets one tick to signal any other by itself."""
        if self.was_terminated:
            os.kill(os.getpid(), signal.SIGINT)
        else:
            self.was_terminated = self._run().status in _TERMINATED

    def _give_up_if_overdue(self) -> None:
        """Nothing can interrupt a user's function in another thread. Ending the process is as safe as any kill."""
        grace = _INTERACTIVE_GRACE_SECONDS if self.is_interactive else _GRACE_SECONDS
        self.deadline = self.deadline or time.monotonic() + grace
        # Without a lease, what is still running is one of the user's own steps.
        if time.monotonic() < self.deadline or not leases.holds_any():
            return
        self.deadline = time.monotonic() + grace
        run = self._run()
        if (self.is_interactive or run.status in _TERMINATED) and not run.is_finished:
            self.instance.report_run_canceled(run, "A step did not stop when told to, so its process is being ended.")
        if run.status in _TERMINATED and not self.is_interactive:
            leases.release_all()
            os._exit(1)

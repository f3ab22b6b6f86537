"""Makes Ctrl-C end a command, also in the middle of a long query."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from nyc_flows.engines.interruption import interrupt_on_signal
from nyc_flows.store.leases import release_all

# Longer than a run's own grace, so that a run which is stuck is marked as canceled first.
_GRACE_SECONDS = 3
_SHOW_CURSOR = "\x1b[?25h"


@contextmanager
def interruptible() -> Iterator[None]:
    """Interrupts the block's queries on a signal. If other work carries on, such as a user's function in another
    thread, the process ends a few seconds later, which is as safe as any killed run.
    """
    deadline: float | None = None

    def end_if_overdue(is_signalled: bool) -> None:
        nonlocal deadline
        if not is_signalled:
            return
        deadline = deadline or time.monotonic() + _GRACE_SECONDS
        if time.monotonic() > deadline:
            release_all()
            print(f"{_SHOW_CURSOR * sys.stderr.isatty()}\nAborted!", file=sys.__stderr__, flush=True)
            os._exit(1)

    with interrupt_on_signal(end_if_overdue) as signalled:
        try:
            yield
        except Exception:
            if signalled.is_set():
                raise KeyboardInterrupt from None
            raise

"""Makes Ctrl-C end a command, also in the middle of a long query."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_GRACE_SECONDS = 3
_SHOW_CURSOR = "\x1b[?25h"


@contextmanager
def interruptible() -> Iterator[None]:
    """Ends the process if the block outlasts a signal by a few seconds, which is as safe as any killed run.

    Python runs no signal handler while the main thread is inside DuckDB, and never stops another thread. It does write
    each signal to a pipe at once.
    """
    received, sent = os.pipe()
    os.set_blocking(sent, False)
    ended = threading.Event()

    def watch() -> None:
        with os.fdopen(received, "rb", buffering=0) as signals:
            while (number := signals.read(1)) and number[0] not in (signal.SIGINT, signal.SIGTERM):
                pass
            if not ended.wait(_GRACE_SECONDS):
                print(f"{_SHOW_CURSOR * sys.stderr.isatty()}\nAborted!", file=sys.__stderr__, flush=True)
                os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    earlier = signal.set_wakeup_fd(sent)
    try:
        yield
    finally:
        signal.set_wakeup_fd(earlier)
        ended.set()
        os.close(sent)

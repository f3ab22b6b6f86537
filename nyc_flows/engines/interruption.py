"""Stops DuckDB's queries, in every thread, when the process is told to stop.

Python runs a signal's handler only in the main thread, and only between two bytecodes. So a signal does nothing while
that thread is inside a query, and never reaches another thread. But Python does write each signal to a pipe at once.
A thread that reads the pipe can interrupt the queries.
"""

import os
import select
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_IDLE_SECONDS = 1.0
# DuckDB forgets an interrupt that comes between two queries, so it is sent again and again.
_REPEAT_SECONDS = 0.05

_interrupted = threading.Event()
_connections: set["DuckDBPyConnection"] = set()
_connections_lock = threading.Lock()


def raise_if_interrupted() -> None:
    """Raises KeyboardInterrupt if the process has been told to stop. Any error since then is only a result of that."""
    if _interrupted.is_set():
        raise KeyboardInterrupt from None


@contextmanager
def interruptible_connection(connection: "DuckDBPyConnection") -> Iterator[None]:
    """Lets a signal interrupt the connection's queries until the block ends."""
    raise_if_interrupted()
    with _connections_lock:
        _connections.add(connection)
    try:
        yield
    finally:
        with _connections_lock:
            _connections.discard(connection)


@contextmanager
def interrupt_on_signal(on_tick: Callable[[bool], None]) -> Iterator[threading.Event]:
    """Interrupts all queries from the first SIGINT or SIGTERM until the block ends. The event says if one has come.

    A background thread calls `on_tick` at least once a second, and tells it the same. Blocks can be nested. Outside
    the main thread this does nothing, since Python lets only that thread watch for signals.
    """
    signalled = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield signalled
        return
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    outer_writer = signal.set_wakeup_fd(writer)
    watcher = threading.Thread(target=_watch, args=(reader, outer_writer, signalled, on_tick), daemon=True)
    watcher.start()
    try:
        yield signalled
    finally:
        signal.set_wakeup_fd(outer_writer)
        os.close(writer)
        watcher.join()
        os.close(reader)
        _interrupted.clear()


def _watch(reader: int, outer_writer: int, signalled: threading.Event, on_tick: Callable[[bool], None]) -> None:
    """Runs until the pipe is closed."""
    while True:
        if select.select([reader], [], [], _REPEAT_SECONDS if signalled.is_set() else _IDLE_SECONDS)[0]:
            numbers = os.read(reader, 64)
            if not numbers:
                return
            if signal.SIGINT in numbers or signal.SIGTERM in numbers:
                signalled.set()
                _interrupted.set()
            if outer_writer >= 0:
                # Whoever was watching for signals before, such as an event loop, must still hear of them.
                with suppress(OSError):
                    os.write(outer_writer, numbers)
        if signalled.is_set():
            _interrupt_queries()
        on_tick(signalled.is_set())


def _interrupt_queries() -> None:
    with _connections_lock:
        for connection in _connections:
            # Its user may have closed it already.
            with suppress(Exception):
                connection.interrupt()

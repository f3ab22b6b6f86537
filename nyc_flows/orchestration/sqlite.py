"""Spares a run most of what Dagster's SQLite history costs it."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from sqlalchemy import Engine, event


@contextmanager
def kept_open(home: Path) -> Iterator[None]:
    """Dagster opens a database for each event, and closing the last connection waits for the disk every time.

    So one more connection is held to each database under `home`. In SQLite's WAL mode a power cut can then lose the
    latest events, and cannot corrupt the history.
    """
    held: set[str] = set()

    def on_connect(connection: object, _: object) -> None:
        if isinstance(connection, sqlite3.Connection):
            file = connection.execute("PRAGMA database_list").fetchone()[2]
            if Path(file).is_relative_to(home) and connection.execute("PRAGMA journal_mode").fetchone() == ("wal",):
                connection.execute("PRAGMA synchronous = NORMAL")
                if file not in held:
                    held.add(file)
                    spare = stack.enter_context(closing(sqlite3.connect(file, check_same_thread=False)))
                    # A connection counts as open only once it has read.
                    spare.execute("PRAGMA user_version").fetchall()

    with ExitStack() as stack:
        event.listen(Engine, "connect", on_connect)
        stack.callback(event.remove, Engine, "connect", on_connect)
        yield

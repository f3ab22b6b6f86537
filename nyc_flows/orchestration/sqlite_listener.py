"""Makes Dagster's SQLite history cheaper to write during a run, with a listener on SQLAlchemy's connections.

Dagster makes a new engine for every event and offers no way to configure it, so the listener has to be on the Engine
class. This is the only place that does so. It lasts for one run, and changes only the databases in Dagster's home.
test_sqlite_listener.py fails if a new Dagster or SQLAlchemy makes it useless.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from sqlalchemy import Engine, event


@contextmanager
def keep_history_open(home: Path) -> Iterator[None]:
    """Holds a spare connection to each of Dagster's databases under `home`, and spares their commits a disk sync.

    Dagster opens a database for each event, and closing the last connection to it waits for the disk every time.
    In SQLite's WAL mode, a power cut during the run can lose the latest events, and cannot corrupt the history.
    """
    open_files: set[Path] = set()

    def on_connect(connection: object, _: object) -> None:
        if not isinstance(connection, sqlite3.Connection):
            return
        _, _, name = connection.execute("PRAGMA database_list").fetchone()
        file = Path(name)
        if not file.is_relative_to(home) or connection.execute("PRAGMA journal_mode").fetchone() != ("wal",):
            return
        connection.execute("PRAGMA synchronous = NORMAL")
        if file not in open_files:
            open_files.add(file)
            spare = cleanup.enter_context(closing(sqlite3.connect(file, check_same_thread=False)))
            # SQLite counts a connection as open only once it has read something.
            spare.execute("PRAGMA user_version").fetchall()

    with ExitStack() as cleanup:
        event.listen(Engine, "connect", on_connect)
        cleanup.callback(event.remove, Engine, "connect", on_connect)
        yield

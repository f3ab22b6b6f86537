import sqlite3
from contextlib import closing

import pytest

from nyc_flows_tests.support import mariadb, postgres

SERVERS = {"postgres": postgres, "mariadb": mariadb}


@pytest.fixture(params=["duckdb", "sqlite", "postgres", "mariadb"])
def database(request):
    return Database(request.param, request)


def only(*kinds):
    """Runs a test on these kinds of `database`, and not on all."""
    return pytest.mark.parametrize("database", kinds, indirect=True)


class Database:
    """A database as someone other than nyc_flows uses it."""

    def __init__(self, kind, request):
        self.kind = kind
        self.file = request.getfixturevalue("tmp_path") / f"data.{kind}"
        self.url = request.getfixturevalue(kind) if kind in SERVERS else f"sqlite:///{self.file}"

    def connection(self, access="read_write"):
        place = f"type: duckdb, path: '{self.file}'" if self.kind == "duckdb" else f"type: database, url: '{self.url}'"
        return f"{{{place}, access: {access}}}"

    def execute(self, *statements):
        """The rows of the last statement."""
        import duckdb

        if self.kind in SERVERS:
            return [SERVERS[self.kind].execute(self.url, statement) for statement in statements][-1]
        opened = (
            duckdb.connect(self.file) if self.kind == "duckdb" else sqlite3.connect(self.file, isolation_level=None)
        )
        with closing(opened) as connection:
            return [connection.execute(statement).fetchall() for statement in statements][-1]

"""A real MariaDB server on loopback."""

import getpass
import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from nyc_flows_tests.support.servers import free_port, serving

PASSWORD = "maria-test-password"


def connect(url):
    """A PyMySQL connection that commits each statement, and takes double quotes around names as the others do."""
    import pymysql

    parts = urlsplit(url)
    login = {"host": parts.hostname, "port": parts.port, "user": parts.username, "password": parts.password}
    mode = "ANSI_QUOTES,STRICT_ALL_TABLES"
    return closing(pymysql.connect(**login, database=parts.path[1:] or None, autocommit=True, sql_mode=mode))


def execute(url, statement):
    """The statement's rows, or None if it has no result."""
    with connect(url) as connection, connection.cursor() as cursor:
        cursor.execute(statement)
        return list(cursor.fetchall()) if cursor.description else None


def _program(name):
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no MariaDB server is installed ({name} is missing)")
    return found


@pytest.fixture(scope="session")
def mariadb_server():
    """The server's URL, without a database."""
    server, install, port = _program("mariadbd"), _program("mariadb-install-db"), free_port()
    with tempfile.TemporaryDirectory(prefix="nyc-flows-mariadb-") as folder:
        common = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}"]
        common += ["--innodb-log-file-size=16M", "--innodb-flush-log-at-trx-commit=0", "--skip-name-resolve"]
        subprocess.run([install, *common, "--skip-test-db"], check=True, capture_output=True)
        Path(folder, "init.sql").write_text(
            f"CREATE USER flows IDENTIFIED BY '{PASSWORD}';\nGRANT ALL ON *.* TO flows WITH GRANT OPTION;\n"
        )
        address = ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket"]
        # A zone other than UTC, a lax mode and the default character set latin1 show up code that depends on them.
        settings = ["--default-time-zone=-05:00", "--sql-mode=", f"--init-file={folder}/init.sql", f"--tmpdir={folder}"]
        with serving([server, *common, *address, *settings], port, Path(folder, "server.log")):
            yield f"mariadb://flows:{PASSWORD}@127.0.0.1:{port}"


@pytest.fixture
def mariadb(mariadb_server):
    """The URL of a new, empty database."""
    name = f"d{uuid.uuid4().hex[:12]}"
    execute(mariadb_server, f"CREATE DATABASE {name}")
    yield f"{mariadb_server}/{name}"
    execute(mariadb_server, f"SET STATEMENT foreign_key_checks = 0 FOR DROP DATABASE {name}")

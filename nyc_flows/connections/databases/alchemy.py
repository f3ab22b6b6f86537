"""A database that a SQLAlchemy URL names."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy import exc

from nyc_flows.model.errors import FlowsError, TransientError, suggest
from nyc_flows.spec.connections import DatabaseConnection
from nyc_flows.spec.table_name import TableName

_CONNECT_SECONDS = 10
_BEGIN_READING = {
    "sqlite": "PRAGMA query_only = ON; BEGIN",
    **dict.fromkeys(["postgresql", "mysql", "mariadb", "oracle"], "SET TRANSACTION READ ONLY"),
}
# Python's sqlite3 would leave CREATE and DROP outside the transaction.
_BEGIN_WRITING = {"sqlite": "BEGIN IMMEDIATE"}

# Lost connections, deadlocks, too many connections, lock timeouts and shutdowns.
_PASSING_STATES = ("08", "40", "53300", "55P03", "57P")
_PASSING_WORDS = re.compile(
    r"database is locked|connection (refused|timeout|is closed|is lost)|(closed|lost|terminating) (the )?connection"
    r"|timed out|starting up|shutting down|too many (clients|connections)|resolve host|is unreachable",
    re.IGNORECASE,
)


def parse_url(spec: DatabaseConnection) -> sa.URL:
    try:
        url = sa.make_url(spec.url.get_secret_value())
    except (exc.ArgumentError, ValueError):
        raise FlowsError("The connection's url must look like postgresql://user:password@host/database.") from None
    if "@" in (url.host or ""):
        raise FlowsError("Write an @ in the password of the connection's url as %40.")
    if url.get_backend_name() not in ("postgres", "postgresql"):
        return url
    return url.set(drivername="postgresql+psycopg", query={"connect_timeout": str(_CONNECT_SECONDS), **url.query})


def address(url: sa.URL) -> str:
    """How to name the database to a user: no password, and no options, which may hold one."""
    return str(sa.URL.create(url.get_backend_name(), host=url.host, port=url.port, database=url.database))


def missing_file(url: sa.URL) -> Path | None:
    """The file that connecting would create."""
    file = Path(url.database or "")
    return file if url.get_backend_name() == "sqlite" and not file.is_file() else None


@contextmanager
def transaction(spec: DatabaseConnection, *, write: bool) -> Iterator[sa.Connection]:
    """It is rolled back unless the block commits it."""
    url = parse_url(spec)
    if write and "write" not in spec.access:
        raise FlowsError(f"The connection to {address(url)} is for reading only.")
    if file := missing_file(url):
        if not write:
            raise FlowsError(f"There is no SQLite database at {file}.")
        file.parent.mkdir(parents=True, exist_ok=True)
    begin = (_BEGIN_WRITING if write else _BEGIN_READING).get(url.get_backend_name(), "")
    engine = _engine(url)
    try:
        with engine.connect() as connection:
            for statement in filter(None, begin.split("; ")):
                connection.exec_driver_sql(statement)
            yield connection
    except (exc.SQLAlchemyError, engine.dialect.loaded_dbapi.Error) as error:
        raise explain(getattr(error, "orig", error), url) from None


def explain(error: Exception, url: sa.URL) -> FlowsError:
    message = re.sub(r"\s*\n\s*", " ", re.sub(r"\nLINE \d+:.*\n *\^", "", str(error))).strip()
    state = getattr(error, "sqlstate", None)
    passing = state.startswith(_PASSING_STATES) if state else _PASSING_WORDS.search(message)
    return (TransientError if passing else FlowsError)(f"{address(url)}: {message}")


def find_table(connection: sa.Connection, wanted: TableName) -> TableName:
    """The table or view of that name, or else of that name in another letter case."""
    inspector = sa.inspect(connection)
    if inspector.has_table(wanted.name, wanted.schema):
        return wanted
    schema = wanted.schema and _spelling(wanted.schema, inspector.get_schema_names(), "schema")
    tables = [*inspector.get_table_names(schema), *inspector.get_view_names(schema)]
    return TableName(schema, _spelling(wanted.name, tables, "table"))


def table_clause(table: TableName, *columns: str) -> sa.TableClause:
    return sa.table(table.name, *map(sa.column, columns), schema=table.schema)


def quoted(connection: sa.Connection, table: TableName) -> str:
    """For the driver's cursor, with no parameters."""
    name = connection.dialect.identifier_preparer.format_table(table_clause(table))
    return name.replace("%%", "%") if connection.dialect.paramstyle in ("format", "pyformat") else name


def _spelling(name: str, known: list[str], kind: str) -> str:
    matches = [name] if name in known else [other for other in known if other.lower() == name.lower()]
    if len(matches) != 1:
        raise FlowsError(f"The database has no {kind} '{name}'.{suggest(name, known)}")
    return matches[0]


def _engine(url: sa.URL) -> sa.Engine:
    try:
        return sa.create_engine(url, poolclass=sa.NullPool)
    except (ImportError, exc.ArgumentError) as error:
        package = "'nyc-flows[postgres]'" if url.get_backend_name() == "postgresql" else "its SQLAlchemy driver"
        raise FlowsError(f"There is no driver for {url.drivername} ({error}). Install {package}.") from None

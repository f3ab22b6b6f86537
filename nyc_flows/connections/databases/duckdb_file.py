"""A DuckDB database file."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

from nyc_flows.connections.databases.source import Extract, Source, numbered
from nyc_flows.engines.duck import Duck
from nyc_flows.model.errors import FlowsError, TransientError
from nyc_flows.model.schema import literal, quote, stored_schema
from nyc_flows.spec.connections import DuckDBConnection


@contextmanager
def reading(spec: DuckDBConnection, duck: Duck, only: list[str] | None = None) -> Iterator[DuckDBPyConnection]:
    """With `only`, SQL can reach the database and those files, and no others."""
    if not spec.path.is_file():
        raise FlowsError(f"There is no DuckDB database at {spec.path}.")
    allowed = None if only is None else [str(spec.path), f"{spec.path}.wal", *only]
    with _explained(spec), duck.connect(allowed) as connection:
        # Named as DuckDB would name it, for views that mention their database.
        alias = quote(
            f"{spec.path.stem}_db" if spec.path.stem in ("main", "memory", "system", "temp") else spec.path.stem
        )
        connection.execute(f"ATTACH {literal(str(spec.path))} AS {alias} (READ_ONLY, TYPE duckdb); USE {alias}")
        yield connection


@contextmanager
def writing(spec: DuckDBConnection, duck: Duck) -> Iterator[DuckDBPyConnection]:
    """Inside a transaction, which closing the connection rolls back unless it was committed."""
    from dagster_duckdb import DuckDBResource

    if "write" not in spec.access:
        raise FlowsError(f"The connection to {spec.path} is for reading only.")
    config: dict[str, Any] = {
        "custom_user_agent": "nyc_flows",
        "memory_limit": f"{duck.memory_mb}MB",
        "autoinstall_known_extensions": False,
    }
    with _explained(spec):
        spec.path.parent.mkdir(parents=True, exist_ok=True)
        # The resource waits for minutes on a locked file. Taking the lock first gives an answer at once.
        with (
            duckdb.connect(spec.path, config=config),
            DuckDBResource(database=str(spec.path), connection_config=config).get_connection() as connection,
            closing(connection),
        ):
            connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false; BEGIN")
            yield connection


def schema_path(connection: DuckDBPyConnection, schema: str | None) -> str:
    """With the database's name, without which a schema called after its file is ambiguous."""
    ((database,),) = connection.execute("SELECT current_database()").fetchall()
    return f"{quote(database)}.{quote(schema or 'main')}"


def extract(spec: DuckDBConnection, source: Source, duck: Duck, spool: Path) -> Extract:
    # The database's own views may read files. A flow's query may not: it could read any flow's table that way.
    with reading(spec, duck, None if source.table else [str(spool)]) as connection:
        if source.table:
            relation = connection.sql(f"FROM {schema_path(connection, source.table.schema)}.{quote(source.table.name)}")
        else:
            statements = connection.extract_statements(source.query)
            if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
                raise source.not_a_select()
            relation = connection.sql(source.query)
        columns = stored_schema(relation)
        rows = relation if source.limit is None else relation.limit(source.limit)
        casts = (f"CAST(#{i} AS {column.type}) AS {column.name}" for i, column in enumerate(numbered(columns), 1))
        rows.project(", ".join(casts)).write_parquet(str(spool))
    return Extract(columns, spool, [column.name for column in numbered(columns)])


@contextmanager
def _explained(spec: DuckDBConnection) -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, OSError) as error:
        cause = str(error).split("\n\nLINE")[0]
        if holder := re.search(r"Conflicting lock is held in (.*?\(PID \d+\))", cause):
            raise TransientError(f"{spec.path} is locked by {holder[1]}. Close the database there.") from None
        if re.search(r"set lock|file handle conflict|different configuration|write-write conflict|Conflict on", cause):
            raise TransientError(f"{spec.path} is locked by another connection. Close the database there.") from None
        raise FlowsError(f"{spec.path}: {cause}") from None

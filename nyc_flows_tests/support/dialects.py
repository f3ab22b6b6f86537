"""Translates a query and runs it as the runner does."""

from pathlib import Path

import duckdb

from nyc_flows.dialects.translate import translate
from nyc_flows.model.errors import Location
from nyc_flows.model.schema import select_as, stored_schema
from nyc_flows.sql.query import define_input


class Tables:
    """Inputs given as DuckDB queries."""

    def __init__(self, **tables):
        self.connection = duckdb.connect()
        self.connection.execute("SET TimeZone = 'UTC'; SET threads = 1")
        self.schemas = {name: stored_schema(self.connection.sql(rows)) for name, rows in tables.items()}
        for name, rows in tables.items():
            self.connection.execute(f"CREATE TABLE {name} AS {rows}")
            self.connection.execute(define_input(name, f"FROM {name}"))

    def translate(self, text, dialect):
        return translate(text, dialect, self.schemas, Location(Path("q.sql")))

    def run(self, query):
        return self.connection.execute(select_as(query.columns, query.sql)).fetchall()

    def rows(self, text, dialect):
        return self.run(self.translate(text, dialect))

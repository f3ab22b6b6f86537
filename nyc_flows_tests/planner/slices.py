"""Runs a query slice by slice, as the planner says to, in plain DuckDB and without a store."""

import re
from collections import Counter

from nyc_flows.model.manifest import DataFile, InputSnapshot
from nyc_flows.model.schema import quote, select_as, stored_schema
from nyc_flows.planner.analysis import analyse
from nyc_flows.planner.combine import PARTIALS
from nyc_flows.planner.slicing import wanted_slices
from nyc_flows.sql.query import Query, define_input, view_name
from nyc_flows.store.scan import in_month, month_of


class SlicedInputs:
    """Tables whose column `file` says which slice of the input a row is in."""

    def __init__(self, db, names):
        self.db = db
        self.schemas = {name: stored_schema(db.sql(f"SELECT * EXCLUDE (file) FROM {name}")) for name in names}

    def query(self, text):
        """`text` names its inputs as {{name}} or @name."""
        sql = re.sub(r"\{\{(\w+)\}\}|@(\w+)", lambda match: view_name(match[1] or match[2]), text)
        for name in self.schemas:
            self.db.execute(define_input(name, f"SELECT * EXCLUDE (file) FROM {name}"))
        return Query(sql, stored_schema(self.db.sql(sql)))

    def check(self, text, label=""):
        """Asserts that the slices together give what the query gives on whole inputs, and returns its analysis."""
        query = self.query(text)
        expected = self.db.sql(select_as(query.columns, query.sql)).fetchall()
        analysis = analyse(query, self.schemas)
        found = self.by_slices(query, analysis)
        message = f"{label}{analysis.slicing.strategy}: {text}"
        assert Counter(map(repr, found)) == Counter(map(repr, expected)), message
        return analysis

    def by_slices(self, query, analysis):
        slicing = analysis.slicing
        each = slicing.combination.partial if slicing.combination else query
        columns = ", ".join(f"c{position} {column.type}" for position, column in enumerate(each.columns))
        self.db.execute(f"CREATE OR REPLACE TABLE gathered ({columns})")
        seen = {name: self._snapshot(name, slicing.divided.get(name)) for name in self.schemas}
        for name in self.schemas:
            self.db.execute(f"DROP VIEW {view_name(name)}")
        for parts in wanted_slices(slicing, seen).values():
            for name, part in parts.items():
                month = in_month(slicing.divided[name], part.month) if part.month else "true"
                self._narrow(name, analysis, f"file IN {[file.key for file in part.files] or ['']} AND {month}")
            self.db.execute(f"INSERT INTO gathered {select_as(each.columns, each.sql)}")
        if not slicing.combination:
            return self.db.sql("FROM gathered").fetchall()
        for name in self.schemas:
            self._narrow(name, analysis, "false" if name in slicing.divided else "true")
        self.db.execute(define_input(PARTIALS, select_as(each.columns, "FROM gathered")))
        return self.db.sql(select_as(query.columns, slicing.combination.merge)).fetchall()

    def _narrow(self, name, analysis, where):
        # A column that the analysis calls unread must make no difference.
        columns = ", ".join(
            quote(column.name) if column in analysis.reads[name] else f"NULL::{column.type} AS {quote(column.name)}"
            for column in self.schemas[name]
        )
        self.db.execute(define_input(name, f"SELECT {columns} FROM {name} WHERE {where}"))

    def _snapshot(self, name, time):
        month = month_of(time) if time else "''"
        counts = self.db.sql(f"SELECT file, {month}, count(*) FROM {name} GROUP BY ALL").fetchall()
        probes = {key: {month: rows for other, month, rows in counts if other == key} for key, _, _ in counts}
        slices = {key: (DataFile(key=key, rows=1, size=1),) for key in probes}
        return InputSnapshot(data_version="", columns=self.schemas[name], slices=slices, months=probes)

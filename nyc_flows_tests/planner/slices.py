"""Runs a query slice by slice, as the planner says to, in plain DuckDB and without a store."""

import re
from collections import Counter

from nyc_flows.model.manifest import DataFile, InputSnapshot
from nyc_flows.model.periods import label_of, start_sql
from nyc_flows.model.schema import quote, select_as, stored_schema
from nyc_flows.planner.analysis import analyse
from nyc_flows.planner.combine import PARTIALS
from nyc_flows.planner.slicing import wanted_parts
from nyc_flows.sql.query import Query, define_input, view_name
from nyc_flows.steps.transform.row_sql import key_columns, select_keys
from nyc_flows.store.scan import PeriodFilter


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
        each = slicing.divisible_step(query)
        columns = ", ".join(f"c{position} {column.type}" for position, column in enumerate(each.columns))
        self.db.execute(f"CREATE OR REPLACE TABLE gathered ({columns})")
        parts = list(self._parts(slicing))
        for name in self.schemas:
            self.db.execute(f"DROP VIEW {view_name(name)}")
        for conditions, shown in parts:
            for name, condition in conditions.items():
                self._narrow(name, analysis, condition)
            self.db.execute(f"INSERT INTO gathered FROM ({select_as(each.columns, each.sql)}) AS own WHERE {shown}")
        if not slicing.combination:
            return self.db.sql("FROM gathered").fetchall()
        for name in self.schemas:
            self._narrow(name, analysis, "true" if name in slicing.merge_inputs else "false")
        self.db.execute(define_input(PARTIALS, select_as(each.columns, "FROM gathered")))
        return self.db.sql(select_as(query.columns, slicing.combination.merge)).fetchall()

    def _parts(self, slicing):
        """For each part: the condition on each input's rows, and one that all rows of its result must meet."""
        if slicing.strategy == "by_key":
            rows = " UNION ".join(select_keys(slicing.keys, name, f"FROM {name}") for name in slicing.divided)
            parts = f"SELECT *, row_number() OVER () % 4 AS part FROM (SELECT DISTINCT * FROM ({rows}))"
            self.db.execute(f"CREATE OR REPLACE TABLE all_keys AS {parts}")
            for part in range(4):
                conditions = {
                    name: _has_key(slicing, name, part) if name in slicing.divided else "true" for name in self.schemas
                }
                yield conditions, _has_key(slicing, None, part)
            return
        seen = {name: self._snapshot(name, slicing.divided.get(name), slicing.unit) for name in self.schemas}
        for key, rows in wanted_parts(slicing, seen).items():
            conditions = {}
            for name, part in rows.items():
                period = (
                    PeriodFilter(slicing.divided[name], slicing.unit, (part.period,)).sql if part.period else "true"
                )
                conditions[name] = f"file IN {[file.key for file in part.files] or ['']} AND ({period})"
            yield conditions, PeriodFilter(slicing.keys[0].shown, slicing.unit, (key,)).sql if slicing.keys else "true"

    def _narrow(self, name, analysis, where):
        # A column that the analysis calls unread must make no difference.
        columns = ", ".join(
            quote(column.name) if column in analysis.reads[name] else f"NULL::{column.type} AS {quote(column.name)}"
            for column in self.schemas[name]
        )
        self.db.execute(define_input(name, f"SELECT {columns} FROM {name} AS own WHERE {where}"))

    def _snapshot(self, name, time, unit):
        start = start_sql(quote(time.name), time.type, unit) if time else "NULL"
        periods = {}
        for key, day, rows in self.db.sql(f"SELECT file, {start}, count(*) FROM {name} GROUP BY ALL").fetchall():
            periods.setdefault(key, {})[label_of(day, unit) if time else ""] = rows
        slices = {key: (DataFile(key=key, rows=1, size=1),) for key in periods}
        return InputSnapshot(data_version="", columns=self.schemas[name], slices=slices, periods=periods)


def _has_key(slicing, name, part):
    values = key_columns(slicing.keys, name, "own")
    same = " AND ".join(f"({value}) IS NOT DISTINCT FROM all_keys.k{index}" for index, value in enumerate(values))
    return f"EXISTS (FROM all_keys WHERE part = {part} AND {same})"

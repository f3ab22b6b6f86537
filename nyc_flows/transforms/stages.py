"""Builds a query in stages. Each stage is translated from its own dialect, and checked against the one before."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from sqlglot import exp

from nyc_flows.dialects.translate import translate
from nyc_flows.model.errors import FlowsError, Location
from nyc_flows.model.schema import Column, Schema, find_column, quote
from nyc_flows.spec.base import Dialect
from nyc_flows.sql.query import Query, view_name

Selection = Iterable[tuple[str, str]]
"""Pairs of a name and an expression."""


def quote_in(dialect: Dialect, name: str) -> str:
    """A name as the dialect quotes it."""
    return exp.to_identifier(name, quoted=True).sql(dialect=dialect)


@dataclass(frozen=True)
class Stages:
    """The stages so far. A method that adds one gives new Stages, and reports any error at `where`."""

    queries: tuple[Query, ...]

    @classmethod
    def start(cls, sql: str, inputs: Mapping[str, Schema], where: Location) -> "Stages":
        """The first stage, which is DuckDB SQL over the transform's inputs."""
        return cls((translate(sql, "duckdb", inputs, where),))

    @property
    def columns(self) -> Schema:
        """The columns of the last stage."""
        return self.queries[-1].columns

    @property
    def query(self) -> Query:
        """All the stages as one query, in which each earlier one is a CTE."""
        *earlier, last = (query.sql for query in self.queries)
        ctes = ",\n".join(f"{_name(n)} AS (\n{sql}\n)" for n, sql in enumerate(earlier, 1))
        return Query(f"WITH {ctes}\nSELECT * FROM (\n{last}\n)" if ctes else last, self.columns)

    def find(self, name: str, where: Location) -> Column:
        """The last stage's column of this name, in any letter case."""
        return find_column(self.columns, name, where)

    def select(self, selection: Selection, where: Location, dialect: Dialect = "duckdb", clause: str = "") -> "Stages":
        """Adds a stage that selects these expressions, with a WHERE or GROUP BY in `clause` if one is wanted."""
        pairs = list(selection)
        if not pairs:
            raise FlowsError("This leaves the table with no columns.", where)
        source = _name(len(self.queries))
        listed = ", ".join(f"{sql} AS {quote_in(dialect, name)}" for name, sql in pairs)
        try:
            query = translate(f"SELECT {listed} FROM {{{{{source}}}}} {clause}", dialect, {source: self.columns}, where)
        except FlowsError as error:
            raise FlowsError(error.message.replace(view_name(source), "the table"), where) from None
        return Stages((*self.queries, Query(query.sql.replace(view_name(source), source), query.columns)))

    def rename(self, names: Iterable[tuple[str, str]], where: Location) -> "Stages":
        """Adds a stage that keeps only the columns in `names`, each of which is a new name and an old one."""
        return self.select(((new, quote(old)) for new, old in names), where)

    def assign(self, values: Selection, where: Location, dialect: Dialect = "duckdb") -> "Stages":
        """Adds a stage in which these expressions replace the columns of their names, or are added at the end."""
        selection = {name.lower(): (name, sql) for name, sql in self._all(dialect)}
        for name, sql in values:
            # A replaced column keeps the spelling of its name.
            spelling = selection[name.lower()][0] if name.lower() in selection else name
            selection[name.lower()] = (spelling, sql)
        return self.select(selection.values(), where, dialect)

    def filter(self, condition: str, where: Location, dialect: Dialect = "duckdb") -> "Stages":
        """Adds a stage that keeps the rows where the condition is true."""
        return self.select(self._all(dialect), where, dialect, f"WHERE {condition}")

    def drop(self, names: Iterable[str], where: Location) -> "Stages":
        """Adds a stage without these columns."""
        dropped = {self.find(name, where) for name in names}
        return self.rename(((c.name, c.name) for c in self.columns if c not in dropped), where)

    def _all(self, dialect: Dialect) -> Selection:
        return [(column.name, quote_in(dialect, column.name)) for column in self.columns]


def _name(number: int) -> str:
    """The name of a stage's CTE. It cannot be an input's, as no input's name starts with an underscore."""
    return f"_stage{number}"

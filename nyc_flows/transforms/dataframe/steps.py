"""The query behind a DataFrame: a chain of steps, each of which becomes a CTE."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from nyc_flows.dialects.translate import translate
from nyc_flows.model.errors import FlowsError, Location
from nyc_flows.model.schema import Schema
from nyc_flows.sql.query import Query
from nyc_flows.transforms.dataframe.expressions import Field, backtick
from nyc_flows.transforms.naming import unique_names
from nyc_flows.transforms.user_code import calling_line


@dataclass(frozen=True, eq=False)
class Step:
    name: str
    sql: str
    fields: tuple[Field, ...]
    parents: tuple["Step", ...]
    where: Location

    @property
    def visible(self) -> list[Field]:
        return [field for field in self.fields if not field.hidden]


@dataclass
class Steps:
    """Every step that one call of the user's function has made, in order."""

    inputs: Mapping[str, Schema]
    file: Location
    made: list[Step] = field(default_factory=list)

    def select(self, fields: Sequence[Field], rest: str, *parents: Step, distinct: bool = False) -> Step:
        """The step `SELECT fields rest`."""
        if not fields:
            raise FlowsError("This leaves the DataFrame with no columns.")
        name = f"_step{len(self.made) + 1}"
        aliases = [backtick(alias) for alias in unique_names(field.name for field in fields)]
        pairs = list(zip(fields, aliases, strict=True))
        selected = ", ".join(_select_items(pairs))
        results = tuple(
            replace(f, sql=alias, generated=False, history=((name, alias), *f.history)) for f, alias in pairs
        )
        sql = f"SELECT {'DISTINCT ' * distinct}{selected} {rest}"
        self.made.append(Step(name, sql, results, parents, calling_line() or self.file))
        return self.made[-1]

    def text(self, last: Step) -> str:
        """Spark SQL with {{name}} references."""
        earlier = ",\n".join(f"{step.name} AS ({step.sql})" for step in self._before(last))
        return f"WITH {earlier}\n{last.sql}" if earlier else last.sql

    def translate(self, last: Step) -> Query:
        """A mistake is reported at the line of the first step that has it."""
        try:
            return self._translate(last)
        except FlowsError:
            for step in self._before(last):
                self._translate(step)
            raise

    def _translate(self, last: Step) -> Query:
        try:
            return translate(self.text(last), "spark", self.inputs, last.where)
        except FlowsError as error:
            raise FlowsError(error.message, last.where) from None

    def _before(self, last: Step) -> Iterator[Step]:
        needed = set(last.parents)
        for step in reversed(self.made):
            if step in needed:
                needed.update(step.parents)
        return (step for step in self.made if step in needed)


def _select_items(pairs: Sequence[tuple[Field, str]]) -> Iterator[str]:
    for call, run in groupby(pairs, key=lambda pair: pair[0].generated and pair[0].sql):
        if call:
            yield f"{call} AS ({', '.join(alias for _, alias in run)})"
        else:
            yield from (f.sql if f.sql in (alias, "*") else f"{f.sql} AS {alias}" for f, alias in run)

"""Snowflake SQL in which the names of columns are still open, and how Python's values and names are written in it."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from sqlglot import exp

from nyc_flows.dialects.core.parse_query import parse_query
from nyc_flows.model.errors import FlowsError
from nyc_flows.sql.errors import QueryError
from nyc_flows.transforms.dataframe.fields import FieldIdentity, FrameField, find_descendant, find_field


@dataclass(frozen=True)
class ColumnName:
    """A column that an expression names. The frame that the expression is used on decides which it is."""

    name: str
    qualifier: str = ""
    origin: FieldIdentity | None = None
    """Set if it was taken from a particular frame, as in `frame['name']`."""
    written: str | None = None
    """Its text, if it is a word in SQL that the user wrote. Such a word may be no column, as DAY is in DATEADD."""

    def find(self, fields: Sequence[FrameField]) -> FrameField:
        """The field that it means among these."""
        if self.origin:
            return find_descendant(fields, self.origin, self.name)
        return find_field(fields, self.name, self.qualifier)

    def sql(self, fields: Sequence[FrameField]) -> str:
        """How SQL over these fields refers to it."""
        if self.written is not None and all(field.name.lower() != self.name.lower() for field in fields):
            return self.written
        return self.find(fields).sql


Pieces = tuple[str | ColumnName, ...]
"""SQL as a sequence of plain text and columns."""


def write(pieces: Pieces, write_name: Callable[[ColumnName], str]) -> str:
    """The SQL, with each column written by `write_name`."""
    return "".join(piece if isinstance(piece, str) else write_name(piece) for piece in pieces)


def separated(items: Iterable[Pieces], separator: str = ", ") -> Pieces:
    """The items, one after another, with the separator between them."""
    pieces = [piece for item in items for piece in (separator, *item)]
    return tuple(pieces[1:])


def unquoted(name: str) -> str:
    """A column's name without the double quotes that Snowpark code may put around it."""
    return name[1:-1].replace('""', '"') if re.fullmatch(r'".+"', name, re.DOTALL) else name


def as_reported(name: str) -> str:
    """A column's name as Snowpark reports it: in capitals, or in quotes if it is not a plain word."""
    return name.upper() if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_$]*", name) else '"' + name.replace('"', '""') + '"'


def literal_sql(value: Any, *, as_argument: bool = False) -> str:
    """A Python value as SQL. Snowpark casts a float or a Decimal to its type, except in a function's argument."""
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).upper()
        case int():
            return str(value) if value >= 0 else f"({value})"
        case float() | Decimal() if as_argument and math.isfinite(value):
            return f"({value})" if value < 0 else str(value)
        case float():
            return f"'{value}'::FLOAT"
        case Decimal():
            return f"'{value:f}'::NUMBER(38, 18)"
        case str():
            return "'" + value.replace("\\", "\\\\").replace("'", "''") + "'"
        case datetime():
            return f"'{value}'::TIMESTAMP_NTZ" if value.tzinfo is None else f"'{value}'::TIMESTAMP_TZ"
        case date():
            return f"'{value}'::DATE"
    raise FlowsError(f"A {type(value).__name__} cannot be a value in Snowpark code here.")


def parse_expression(text: str) -> tuple[Pieces, str | None]:
    """The pieces of an expression that the user wrote in SQL, and its alias if it has one."""
    prefix = "SELECT "
    try:
        select = parse_query(prefix + text, "snowflake")
    except QueryError as error:
        raise FlowsError(error.message) from None
    clauses = [name for name, clause in select.args.items() if clause]
    if clauses != ["expressions"] or len(select.expressions) != 1:
        raise FlowsError(f"This must be one SQL expression: {text}")
    (item,) = select.expressions
    if isinstance(item, exp.Alias):
        before_alias = text[: item.args["alias"].meta["start"] - len(prefix)]
        return parse_expression(re.sub(r"(?i)\bAS\s*$", "", before_alias))[0], item.alias

    columns = [c for c in item.find_all(exp.Column) if not c.is_star and c.find_ancestor(exp.Select) is select]
    pieces: list[str | ColumnName] = []
    position = 0
    for column in sorted(columns, key=lambda column: column.this.meta["start"]):
        start, end = column.parts[0].meta["start"] - len(prefix), column.this.meta["end"] + 1 - len(prefix)
        pieces += [text[position:start], ColumnName(column.name, column.table, written=text[start:end])]
        position = end
    pieces.append(text[position:])
    if isinstance(item, exp.Column):
        return tuple(piece for piece in pieces if isinstance(piece, ColumnName)), None
    # The line break ends a comment at the end of the text.
    return ("(", *pieces, "\n)"), None

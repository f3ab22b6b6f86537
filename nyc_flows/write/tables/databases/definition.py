"""Edits a table's CREATE TABLE statement, for the databases in which changing columns means creating it again.

The statement's text is kept wherever a column does not change, and with it whatever other people added to the table.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import takewhile

import sqlglot
from sqlglot.tokens import Token, TokenType

from nyc_flows.write.tables.columns import ColumnChange, ColumnMatch

_OPENING = (TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE)
_CLOSING = (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE)
# The words that can follow a column's type. COLLATE is not among them, because it goes with the type.
_AFTER_TYPE = {
    *("AS", "AUTO_INCREMENT", "CHECK", "COMMENT", "CONSTRAINT", "DEFAULT", "GENERATED", "INVISIBLE"),
    *("NOT", "NULL", "PRIMARY", "REFERENCES", "UNIQUE"),
}


@dataclass(frozen=True)
class ColumnDefinition:
    """The text that defines a column, after its name."""

    type: str
    constraints: str
    """Such as NOT NULL DEFAULT 0."""


@dataclass(frozen=True)
class TableDefinition:
    """A CREATE TABLE statement, taken apart."""

    dialect: str
    columns: dict[str, ColumnDefinition]
    constraints: tuple[str, ...]
    """The table's own constraints, and in MariaDB its indexes."""
    options: str
    """What follows the closing parenthesis."""

    @property
    def has_foreign_key(self) -> bool:
        """Whether any of the table's constraints refers to a table."""
        tokens = sqlglot.tokenize(", ".join(self.constraints), self.dialect)
        return any(token.token_type == TokenType.REFERENCES for token in tokens)

    def column_after(self, match: ColumnMatch) -> str:
        """The text that defines a column after the change, without its name."""
        if match.existing is None:
            return match.wanted.type
        old = self.columns[match.existing.name]
        return f"{match.wanted.type if match.is_retyped else old.type} {old.constraints}".strip()

    def body_after(self, change: ColumnChange, quote: Callable[[str], str]) -> str:
        """The columns and constraints after the change. A constraint on a dropped column goes with that column."""
        columns = [f"{quote(match.wanted.name)} {self.column_after(match)}" for match in change.columns]
        constraints = [text for text in self.constraints if not mentions(text, change.dropped, self.dialect)]
        return ",\n".join(columns + constraints)


def parse_definition(statement: str, column_names: Sequence[str], dialect: str) -> TableDefinition:
    """Take apart the statement of a table that has these columns. They come first in it, and in this order."""
    items: list[list[Token]] = []
    depth = 0
    for token in sqlglot.tokenize(statement, dialect):
        depth -= token.token_type in _CLOSING
        if depth == 0 and items:
            break
        starts_item = token.token_type == (TokenType.L_PAREN if depth == 0 else TokenType.COMMA)
        if starts_item and depth <= 1:
            items.append([])
        elif items:
            items[-1].append(token)
        depth += token.token_type in _OPENING
    columns = {name: _parse_column(statement, item) for name, item in zip(column_names, items, strict=False)}
    constraints = tuple(_text(statement, item) for item in items[len(column_names) :])
    return TableDefinition(dialect, columns, constraints, options=statement[token.end + 1 :].rstrip("; \n"))


def mentions(sql: str, columns: Collection[str], dialect: str) -> bool:
    """Whether a constraint or a CREATE INDEX statement uses any of these columns of its own table."""
    names = {name.lower() for name in columns}
    tokens = list(takewhile(lambda token: token.token_type != TokenType.REFERENCES, sqlglot.tokenize(sql, dialect)))
    # Before the first parenthesis there are only keywords and the names of the constraint, the index and the table.
    in_columns = False
    for token, following in zip(tokens, [*tokens[1:], None], strict=True):
        in_columns = in_columns or token.token_type == TokenType.L_PAREN
        is_call = following is not None and following.token_type == TokenType.L_PAREN
        is_name = token.token_type == TokenType.IDENTIFIER or (token.token_type != TokenType.STRING and not is_call)
        if in_columns and is_name and token.text.lower() in names:
            return True
    return False


def _parse_column(statement: str, tokens: list[Token]) -> ColumnDefinition:
    after_name = tokens[1:]
    depth = 0
    for position, token in enumerate(after_name):
        if depth == 0 and _text(statement, [token]).split()[0].upper() in _AFTER_TYPE:
            return ColumnDefinition(_text(statement, after_name[:position]), _text(statement, after_name[position:]))
        depth += (token.token_type in _OPENING) - (token.token_type in _CLOSING)
    return ColumnDefinition(_text(statement, after_name), "")


def _text(statement: str, tokens: list[Token]) -> str:
    return statement[tokens[0].start : tokens[-1].end + 1] if tokens else ""

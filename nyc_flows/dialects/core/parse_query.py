"""Parses a dialect's text into a syntax tree in which every call is still a name with its arguments."""

import re
from functools import cache

from sqlglot import Dialect, Parser, Tokenizer, exp
from sqlglot.errors import ErrorLevel, ParseError, TokenError

from nyc_flows.sql.errors import QueryError, not_one_select

# Calls with keywords among their arguments.
_SPECIAL_CALLS = {"ARRAY", "CAST", "EXTRACT", "OVERLAY", "POSITION", "SAFE_CAST", "SUBSTRING", "TRIM", "TRY_CAST"}


def parse_query(text: str, name: str) -> exp.Expr:
    """The tree of the one query in `text`, which is written in the dialect `name`."""
    dialect = Dialect.get_or_raise(name)
    tokenizer = dialect.tokenizer()
    try:
        statements = _parser(name)(dialect=dialect).parse(tokenizer.tokenize(text), text)
    except TokenError:
        raise QueryError("A string, name or comment is unterminated.", _line_of_open_quote(tokenizer, text)) from None
    except ParseError as error:
        first = error.errors[0] if error.errors else {}
        problem = re.sub(r" but got <Token.*| for <class.*", "", first.get("description") or "It is incomplete")
        near = first.get("highlight", "")
        raise QueryError(f"This is not valid {name} SQL near '{near}': {problem}.", first.get("line")) from None
    found = [statement for statement in statements if statement and not isinstance(statement, exp.Semicolon)]
    if len(found) != 1 or not isinstance(found[0], exp.Query | exp.Values):
        raise not_one_select(line_of(found[-1]) if found else None)
    return found[0]


def line_of(node: exp.Expr) -> int | None:
    """The line where a node starts, if the parser recorded one for any part of it."""
    return next((part.meta["line"] for part in node.dfs() if "line" in part.meta), None)


def unsupported(node: exp.Expr, dialect: str) -> QueryError:
    """The error for syntax that has no translation. It quotes that syntax."""
    text = node.sql(dialect, comments=False, unsupported_level=ErrorLevel.IGNORE).strip() or node.key.upper()
    shown = text if len(text) <= 80 else f"{text[:77]}..."
    return QueryError(
        f"'{shown}' is not supported in the {dialect} dialect. Write it another way, or use the duckdb dialect.",
        line_of(node),
    )


def allow_only(node: exp.Expr, dialect: str, *clauses: str) -> None:
    """Raises an error if the node has a clause other than these, so that no clause is silently ignored."""
    for name, clause in node.args.items():
        if clause and name not in clauses:
            first = clause[0] if isinstance(clause, list) else clause
            raise unsupported(first if isinstance(first, exp.Expr) else node, dialect)


@cache
def _parser(name: str) -> type[Parser]:
    """sqlglot's parser without its table of functions, which would merge calls that mean different things."""
    base = Dialect.get_or_raise(name).parser_class
    members = {
        "FUNCTIONS": {},
        "EXTRACT_FUNCTIONS": {},
        "FUNCTION_PARSERS": {key: parse for key, parse in base.FUNCTION_PARSERS.items() if key in _SPECIAL_CALLS},
        "NO_PAREN_FUNCTION_PARSERS": {key: base.NO_PAREN_FUNCTION_PARSERS[key] for key in ("ANY", "CASE")},
        "STRICT_CAST": True,
        # Or array(1, 2)[0] would be read as the array [0].
        "ARRAY_CONSTRUCTORS": {"ARRAY": exp.Array} if name == "bigquery" else {},
        "_warn_unsupported": lambda _: None,
    }
    if name == "hive":
        # sqlglot's Hive parser drops the length of VARCHAR(n), to which Hive cuts the text.
        members["_parse_types"] = Parser._parse_types
    return type(base.__name__, (base,), members)


def _line_of_open_quote(tokenizer: Tokenizer, text: str) -> int:
    end = tokenizer.tokens[-1].end + 1 if tokenizer.tokens else 0
    return text.count("\n", 0, len(text) - len(text[end:].lstrip())) + 1

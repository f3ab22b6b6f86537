"""Checks that an expression from flow.yaml is exactly one expression, so that it cannot change the query around it."""

from sqlglot import Dialect as SqlDialect
from sqlglot.errors import TokenError
from sqlglot.tokens import TokenType

from nyc_flows.model.errors import FlowsError, Location
from nyc_flows.spec.base import Dialect

_DEPTH = {
    **dict.fromkeys([TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE], 1),
    **dict.fromkeys([TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE], -1),
}


def one_expression(text: str, dialect: Dialect, where: Location) -> str:
    """The expression in parentheses, without any comment or semicolon at its end."""
    try:
        tokens = SqlDialect.get_or_raise(dialect).tokenize(text)
    except TokenError:
        raise FlowsError(f"A quote or comment is not closed in: {text}", where) from None
    if tokens and tokens[-1].token_type == TokenType.SEMICOLON:
        tokens = tokens[:-1]
    depth = 0
    for token in tokens:
        depth += _DEPTH.get(token.token_type, 0)
        starts_another = token.token_type == TokenType.COMMA and depth == 0
        if depth < 0 or token.token_type == TokenType.SEMICOLON or starts_another:
            raise FlowsError(f"This must be one expression, and '{token.text}' ends it early: {text}", where)
    if depth or not tokens:
        raise FlowsError(f"This expression is not complete: {text}", where)
    return f"({text[: tokens[-1].end + 1]})"

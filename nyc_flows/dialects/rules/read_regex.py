"""Rewrites a Java regular expression for RE2, the engine that DuckDB uses."""

import re

from nyc_flows.sql.errors import QueryError

_BREAKS = r"\n\r\x{85}\x{2028}\x{2029}"
LAST_BREAK = rf"(?:\r\n|[{_BREAKS}])"
"""Java's $ matches before a line break that ends the text, too."""

_ESCAPE = r"\\Q.*?(?:\\E|\Z)|\\[pP]\{\w+\}|\\u[0-9a-fA-F]{4}|\\."
_TOKEN = re.compile(
    rf"{_ESCAPE}|\[\^?\]?(?:{_ESCAPE}|[^\]\\])*\]|\(\?<?[=!]|\(\?[<>]|\(\?[-a-zA-Z]+[:)]|[*+?}}]\+|.", re.DOTALL
)
# RE2 either lacks these or reads them as something else.
_JAVA_ONLY = re.compile(r"\(\?<?[=!]|\(\?[<>]|\\[1-9kZGhHRXvV]|[*+?}]\+|\(\?[-a-zA-Z]+[:)]")
_NAMED_CLASSES = "Alnum Alpha ASCII Blank Cntrl Digit Graph Lower Print Punct Space Upper XDigit"
_CLASSES = {
    r"\s": "[:space:]",
    r"\S": "[:^space:]",
    **{rf"\p{{{name}}}": f"[:{name.lower()}:]" for name in _NAMED_CLASSES.split()},
    **{rf"\P{{{name}}}": f"[:^{name.lower()}:]" for name in _NAMED_CLASSES.split()},
}


def read_regex(pattern: str, end: str = "$") -> str:
    """The pattern for RE2, with `end` in the place of each $. Syntax that RE2 lacks is an error."""
    start = re.match(r"(\^?)(?:\(\?([isu]+)\))?", pattern)
    assert start
    flags, body = start[2] or "", pattern[start.end() :]
    if "i" in flags and "u" not in flags and any(c.lower() != c.upper() and not c.isascii() for c in body):
        raise QueryError(f"In '{pattern}', (?i) covers only the letters a to z. Write (?iu).")
    rewritten = {"$": end, ".": "(?s:.)" if "s" in flags else f"[^{_BREAKS}]"}
    tokens = (rewritten.get(token) or _token(token, pattern) for token in _TOKEN.findall(body))
    return start[1] + ("(?i)" if "i" in flags else "") + "".join(tokens)


def captures_end(pattern: str) -> bool:
    """Whether a $ stands inside a group."""
    depth = 0
    for token in _TOKEN.findall(re.sub(r"\(\?[a-z]+\)", "", pattern)):
        if token.startswith("("):
            depth += 1
        elif token == ")":
            depth -= 1
        elif token == "$" and depth:
            return True
    return False


def _token(token: str, pattern: str) -> str:
    if token in ("(?i)", "(?i:", "(?-i)"):
        return token
    if not token.startswith("["):
        return f"[{_CLASSES[token]}]" if token in _CLASSES else _checked(token, pattern)
    if re.search(r"\[|&&", re.sub(_ESCAPE, "x", token[1:])):
        raise _unsupported(token, pattern)
    return re.sub(_ESCAPE, lambda escape: _CLASSES.get(escape[0]) or _checked(escape[0], pattern), token)


def _checked(token: str, pattern: str) -> str:
    if _JAVA_ONLY.fullmatch(token):
        raise _unsupported(token, pattern)
    return rf"\x{{{token[2:]}}}" if token.startswith(r"\u") else token


def _unsupported(token: str, pattern: str) -> QueryError:
    return QueryError(
        f"'{token}' in the regular expression '{pattern}' is not supported: there is no look-around, back-reference, "
        "named group, possessive repeat or class inside a class, and no flag but (?i) and a leading (?s)."
    )

"""Parses Wrangler's expressions, which are JEXL, and writes them as Spark SQL."""

import re
from collections.abc import Iterator

from sqlglot import exp

from nyc_flows.model.errors import Location
from nyc_flows.model.schema import Schema, find_column
from nyc_flows.transforms.stages import quote_in
from nyc_flows.transforms.wrangle.jexl_functions import call_jexl, is_jexl_only
from nyc_flows.transforms.wrangle.jexl_values import (
    JexlValue,
    Kind,
    NotJexlError,
    as_condition,
    as_number,
    negate,
    operate,
)

_NUMBER = r"\d+\.?\d*(?:[eE][-+]?\d+)?"
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]+`"""
_NAME = r"(?:math|string|dq):\w+(?=\s*\()|\w+"
_SIGN = r"[=!][=~^$]|[<>]=|&&|\|\||\?:|\?\?|[-+*/%<>!?:(),.\[\]]"
_TOKEN = re.compile(rf"\s*({_NUMBER}|{_QUOTED}|{_NAME}|{_SIGN})")

_WORDS = {"or": "||", "and": "&&", "not": "!", "eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}

# The binary operators, from those that bind least to those that bind most.
_PRECEDENCE = (
    ("||",),
    ("&&",),
    ("==", "!="),
    ("<", "<=", ">", ">=", "=~", "!~", "=^", "!^", "=$", "!$"),
    ("+", "-"),
    ("*", "/", "%"),
)

_KIND_OF_TYPE: dict[str, Kind] = {
    "VARCHAR": "text",
    r"\w*INT(EGER)?": "integer",
    r"FLOAT|DOUBLE|DECIMAL\(.*\)": "number",
}


def parse_jexl(text: str, columns: Schema, where: Location) -> JexlValue:
    """The expression over a table with these columns. Raises NotJexlError if the text is not JEXL."""
    parser = _JexlParser(list(_tokens(text)), columns, where)
    value = parser.expression()
    if parser.tokens:
        raise NotJexlError
    # Only now is it sure that the text is JEXL, and so that a word such as CASE was meant as a column.
    for name in parser.column_names:
        find_column(columns, name, where)
    return value


def _tokens(text: str) -> Iterator[str]:
    position, text = 0, text.rstrip()
    while position < len(text):
        found = _TOKEN.match(text, position)
        if not found:
            raise NotJexlError
        position = found.end()
        yield _WORDS.get(found[1], found[1])


class _JexlParser:
    """A recursive-descent parser that takes tokens from the front of its list."""

    def __init__(self, tokens: list[str], columns: Schema, where: Location) -> None:
        self.tokens = tokens
        self.where = where
        self.types = {column.name.lower(): column.type for column in columns}
        self.column_names: list[str] = []

    def expression(self) -> JexlValue:
        """A whole expression, which may be a choice: `a ? b : c`, `a ?: b` or `a ?? b`."""
        value = self._binary(0)
        if self._take("??"):
            return JexlValue(f"coalesce({value.sql}, {self.expression().sql})", value.kind)
        if self._take("?:"):
            return self._first_true(value, self.expression())
        if not self._take("?"):
            return value
        then = self.expression()
        self._expect(":")
        otherwise = self.expression()
        kind = then.kind if otherwise.kind in (then.kind, "other") and then.kind != "condition" else "other"
        return JexlValue(f"CASE WHEN {as_condition(value)} THEN {then.sql} ELSE {otherwise.sql} END", kind)

    def _first_true(self, value: JexlValue, otherwise: JexlValue) -> JexlValue:
        # A value of another kind is a boolean or a time. A time is always true.
        is_true = as_condition(value) if value.kind != "other" else f"CAST({value.sql} AS string) <> 'false'"
        return JexlValue(f"CASE WHEN {is_true} THEN {value.sql} ELSE {otherwise.sql} END", value.kind)

    def _binary(self, level: int) -> JexlValue:
        if level == len(_PRECEDENCE):
            return self._unary()
        value = self._binary(level + 1)
        while operator := self._take(*_PRECEDENCE[level]):
            value = operate(value, operator, self._binary(level + 1))
        return value

    def _unary(self) -> JexlValue:
        if self._take("!"):
            return negate(self._unary())
        if self._take("-"):
            value = as_number(self._unary())
            return JexlValue(f"(-{value.sql})", value.kind)
        value = self._atom()
        while self._take("."):
            method = self._next()
            self._expect("(")
            value = call_jexl(method, [value, *self._items(")")], self.where)
        return value

    def _atom(self) -> JexlValue:
        token = self._next()
        if token == "(":
            value = self.expression()
            self._expect(")")
            return value
        if token == "[":
            return JexlValue(", ".join(item.sql for item in self._items("]")), "list")
        if token[0] in "'\"":
            unescaped = re.sub(r"""\\(['"\\])""", r"\1", token[1:-1])
            return JexlValue(exp.Literal.string(unescaped).sql("spark"), "text")
        if re.fullmatch(_NUMBER, token):
            return JexlValue(token, "integer") if token.isdigit() else JexlValue(f"{float(token)}D", "number")
        if token in ("true", "false", "null"):
            return JexlValue(token.upper())
        if not re.match(r"[\w`]", token):
            raise NotJexlError
        return self._call(token) if self._take("(") else self._column(token.strip("`"))

    def _call(self, name: str) -> JexlValue:
        arguments = self._items(")")
        if ":" not in name and not is_jexl_only(name):
            raise NotJexlError
        return call_jexl(name, arguments, self.where)

    def _column(self, name: str) -> JexlValue:
        self.column_names.append(name)
        type_ = self.types.get(name.lower(), "")
        kinds = [kind for pattern, kind in _KIND_OF_TYPE.items() if re.fullmatch(pattern, type_)]
        return JexlValue(quote_in("spark", name), kinds[0] if kinds else "other", is_float32=type_ == "FLOAT")

    def _items(self, end: str) -> list[JexlValue]:
        """Expressions with commas between them, up to and including the bracket `end`."""
        items: list[JexlValue] = []
        while not self._take(end):
            if items:
                self._expect(",")
            items.append(self.expression())
        return items

    def _next(self) -> str:
        if not self.tokens:
            raise NotJexlError
        return self.tokens.pop(0)

    def _take(self, *wanted: str) -> str | None:
        """Removes and returns the next token if it is one of those wanted."""
        return self.tokens.pop(0) if self.tokens and self.tokens[0] in wanted else None

    def _expect(self, wanted: str) -> None:
        if not self._take(wanted):
            raise NotJexlError

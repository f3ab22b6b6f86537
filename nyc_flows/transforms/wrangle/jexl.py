"""Wrangler's expressions, which are JEXL, as Spark SQL."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import exp

from nyc_flows.model.errors import FlowsError, Location, suggest
from nyc_flows.model.schema import Schema, find_column
from nyc_flows.transforms.stages import quote_in

_TOKEN = re.compile(
    r"""\s*(\d+\.?\d*(?:[eE][-+]?\d+)?|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]+`"""
    r"|(?:math|string|dq):\w+(?=\s*\()|\w+|[=!][=~^$]|[<>]=|&&|\|\||\?:|\?\?|[-+*/%<>!?:(),.\[\]])"
)
_WORDS = {"or": "||", "and": "&&", "not": "!", "eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_LEVELS = (["||"], ["&&"], ["==", "!="], ["<", "<=", ">", ">=", "=~", "!~", "=^", "!^", "=$", "!$"], "+-", "*/%")

# By name: the kind of the result, and the SQL. A method's first argument is the value before the dot.
_FUNCTIONS = {
    **{f"math:{name}": ("number", f"CAST({name}({{}}) AS double)") for name in ("ceil", "floor", "sqrt", "exp", "log")},
    "math:abs": ("same", "abs({})"),
    "math:round": ("integer", "floor({} + 0.5D)"),
    "math:pow": ("number", "power({}, {})"),
    "math:max": ("same", "greatest({}, {})"),
    "math:min": ("same", "least({}, {})"),
    **dict.fromkeys(["string:upperCase", "toUpperCase"], ("text", "upper({})")),
    **dict.fromkeys(["string:lowerCase", "toLowerCase"], ("text", "lower({})")),
    **dict.fromkeys(["string:trim", "trim"], ("text", "trim({})")),
    **dict.fromkeys(["string:length", "length"], ("integer", "length({})")),
    **dict.fromkeys(["string:contains", "contains"], ("other", "contains({}, {})")),
    **dict.fromkeys(["string:startsWith", "startsWith"], ("other", "startswith({}, {})")),
    **dict.fromkeys(["string:endsWith", "endsWith"], ("other", "endswith({}, {})")),
    **dict.fromkeys(["string:replace", "replace"], ("text", "replace({}, {}, {})")),
    **dict.fromkeys(["string:substring", "substring"], ("text", "substring({0}, {1} + 1, {2} - {1})")),
    **dict.fromkeys(
        ["empty", "dq:isempty", "isEmpty", "string:isEmpty"], ("other", "(coalesce(CAST({} AS string), '') = '')")
    ),
    "dq:isnull": ("other", "({} IS NULL)"),
    "equals": ("other", "({} <=> {})"),
    "DOUBLE": ("number", "CAST({} AS double)"),
    "FLOAT": ("number", "CAST({} AS float)"),
}


class NotJexlError(Exception):
    """The text may be SQL."""


class _Value(NamedTuple):
    sql: str
    kind: str = "other"
    """text, integer, number, list or other."""
    is_single: bool = False
    """A float of 32 bits."""


def to_spark(text: str, columns: Schema, where: Location) -> str:
    parser = _Parser(list(_tokens(text)), columns, where)
    value = parser.expression()
    if parser.tokens:
        raise NotJexlError
    if parser.unknown:
        find_column(columns, parser.unknown[0], where)
    return value.sql


def _tokens(text: str) -> Iterator[str]:
    position, text = 0, text.rstrip()
    while position < len(text):
        if not (found := _TOKEN.match(text, position)):
            raise NotJexlError
        position = found.end()
        yield _WORDS.get(found[1], found[1])


class _Parser:
    def __init__(self, tokens: list[str], columns: Schema, where: Location) -> None:
        self.tokens, self.where = tokens, where
        self.types = {column.name.lower(): column.type for column in columns}
        self.unknown: list[str] = []

    def expression(self) -> _Value:
        value = self._binary(0)
        if self._take("?:", "??"):
            return _Value(f"coalesce({value.sql}, {self.expression().sql})", value.kind)
        if not self._take("?"):
            return value
        then = self.expression()
        self._expect(":")
        otherwise = self.expression()
        kind = then.kind if otherwise.kind in (then.kind, "other") else "other"
        return _Value(f"CASE WHEN {value.sql} THEN {then.sql} ELSE {otherwise.sql} END", kind)

    def _binary(self, level: int) -> _Value:
        if level == len(_LEVELS):
            return self._unary()
        value = self._binary(level + 1)
        while operator := self._take(*_LEVELS[level]):
            value = _operate(value, operator, self._binary(level + 1))
        return value

    def _unary(self) -> _Value:
        if self._take("!"):
            return _Value(f"(NOT coalesce({self._unary().sql}, false))")
        if self._take("-"):
            value = _as_number(self._unary())
            return _Value(f"(-{value.sql})", value.kind)
        value = self._atom()
        while self._take("."):
            name = self._next()
            self._expect("(")
            value = self._call(name, [value, *self._items(")")], known=True)
        return value

    def _atom(self) -> _Value:
        token = self._next()
        if token == "(":
            value = self.expression()
            self._expect(")")
            return value
        if token == "[":
            return _Value(", ".join(item.sql for item in self._items("]")), "list")
        if token[0] in "'\"":
            return _Value(exp.Literal.string(re.sub(r"""\\(['"\\])""", r"\1", token[1:-1])).sql("spark"), "text")
        if re.fullmatch(r"\d[\d.eE+-]*", token):
            return _Value(token, "integer") if token.isdigit() else _Value(f"{float(token)}D", "number")
        if token in ("true", "false", "null"):
            return _Value(token.upper())
        if not re.match(r"[\w`]", token):
            raise NotJexlError
        return self._call(token, self._items(")"), known=":" in token) if self._take("(") else self._column(token)

    def _column(self, token: str) -> _Value:
        name = token.strip("`")
        if not (type_ := self.types.get(name.lower(), "")):
            self.unknown.append(name)
        kinds = {"VARCHAR": "text", r"\w*INT(EGER)?": "integer", r"FLOAT|DOUBLE|DECIMAL\(.*\)": "number"}
        kind = next((kind for pattern, kind in kinds.items() if re.fullmatch(pattern, type_)), "other")
        return _Value(quote_in("spark", name), kind, is_single=type_ == "FLOAT")

    def _call(self, name: str, arguments: list[_Value], *, known: bool) -> _Value:
        if name == "concat":
            return _Value(f"concat({', '.join(_as_text(argument) for argument in arguments)})", "text")
        if name not in _FUNCTIONS and known:
            raise FlowsError(f"The function {name} is not supported.{suggest(name, _FUNCTIONS)}", self.where)
        if name not in _FUNCTIONS or (name.islower() and name != "empty" and not known):
            raise NotJexlError
        kind, template = _FUNCTIONS[name]
        needed = template.count("{}") or len(set(re.findall(r"\{\d\}", template)))
        if len(arguments) != needed:
            raise FlowsError(f"{name} is supported with {needed} values, and has {len(arguments)}.", self.where)
        arguments = [_as_number(argument) for argument in arguments] if name.startswith("math:") else arguments
        if kind == "same":
            kind = "integer" if all(argument.kind == "integer" for argument in arguments) else "number"
        return _Value(template.format(*(a.sql for a in arguments)), kind)

    def _items(self, end: str) -> list[_Value]:
        items: list[_Value] = []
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
        return self.tokens.pop(0) if self.tokens and self.tokens[0] in wanted else None

    def _expect(self, wanted: str) -> None:
        if not self._take(wanted):
            raise NotJexlError


def _operate(left: _Value, operator: str, right: _Value) -> _Value:
    kinds = {left.kind, right.kind}
    if operator in ("&&", "||"):
        if kinds != {"other"}:
            raise NotJexlError
        return _Value(f"({left.sql} {'AND' if operator == '&&' else 'OR'} {right.sql})")
    if operator[0] == "!":
        return _Value(f"(NOT coalesce({_operate(left, '=' + operator[1], right).sql}, false))")
    if operator in ("=~", "=^", "=$"):
        return _match(left, operator, right)
    if operator == "+" and "text" in kinds:
        return _Value(f"concat({_as_text(left)}, {_as_text(right)})", "text")
    if operator in "-*/%" or kinds & {"integer", "number"}:
        # Nothing but its sign matters to a comparison with zero, and widening a float is slow.
        if operator in "+-*/%" or right.sql not in ("0", "0.0D"):
            left, right = _widened(left), _widened(right)
        left, right = _as_number(left), _as_number(right)
    if operator not in "+-*/%":
        return _Value(f"({left.sql} {'<=>' if operator == '==' else operator} {right.sql})")
    whole = left.kind == right.kind == "integer"
    operator = "div" if whole and operator == "/" else operator
    return _Value(f"({left.sql} {operator} {right.sql})", "integer" if whole else "number")


def _match(left: _Value, operator: str, right: _Value) -> _Value:
    if operator != "=~":
        return _Value(f"{'startswith' if operator == '=^' else 'endswith'}({_as_text(left)}, {_as_text(right)})")
    if right.kind == "list":
        return _Value(f"({left.sql} IN ({right.sql}))")
    whole = rf"'^(?:{right.sql[1:-1]})\\z'" if right.sql.startswith("'") else f"concat('^(?:', {right.sql}, ')$')"
    return _Value(f"({_as_text(left)} RLIKE {whole})")


def _as_number(value: _Value) -> _Value:
    return _Value(f"CAST(nullif({value.sql}, '') AS double)", "number") if value.kind == "text" else value


def _widened(value: _Value) -> _Value:
    """JEXL makes a double from a float's printed digits, so the float 0.1 equals 0.1."""
    return _Value(f"CAST(CAST({value.sql} AS string) AS double)", "number") if value.is_single else value


def _as_text(value: _Value) -> str:
    return value.sql if value.kind == "text" else f"CAST({value.sql} AS string)"

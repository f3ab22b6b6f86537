"""An expression in DuckDB SQL with its type, and the templates that build larger expressions from it.

A template is SQL in which $0 stands for the first argument, $1 for the second, and $1* for all from the second on.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from nyc_flows.dialects.core.types import NULL, digits, family
from nyc_flows.model.schema import literal
from nyc_flows.sql.errors import QueryError

_PLACEHOLDER = re.compile(r"\$(\d+)(\*?)")
_QUOTED = r"""'[^']*'|"[^"]*\""""
_LONGEST_REPEATED = 160


@dataclass(frozen=True)
class Value:
    """A translated expression. Its type is empty where no later rule needs to know it."""

    sql: str
    """It can be used as an operand with no more parentheses."""
    type: str
    constant: str | int | Decimal | None = None
    """Its value, if it is a literal."""
    text_of: "Value | None" = None
    """If it is a date or timestamp cast to text, that date or timestamp. A cast back can then be left out."""

    @property
    def family(self) -> str:
        """The family of its type, such as integer or text."""
        return family(self.type)

    @property
    def is_random(self) -> bool:
        """Whether it gives another result each time that it is evaluated."""
        return bool(re.search(r"\b(random|uuid)\(\)", re.sub(_QUOTED, "", self.sql)))

    @property
    def digits(self) -> tuple[int, int]:
        """The precision and scale of an exact number. An integer literal has only the digits that were written."""
        if self.family == "integer" and isinstance(self.constant, int):
            return len(str(abs(self.constant))), 0
        return digits(self.type)

    def as_text(self, what: str) -> str:
        """The value of a text literal. Any other expression is an error, which calls this argument `what`."""
        if not isinstance(self.constant, str):
            raise QueryError(f"The {what} must be written as a text literal.")
        return self.constant

    def as_integer(self, what: str) -> int:
        """The value of an integer or boolean literal. Any other expression is an error, as in `as_text`."""
        if not isinstance(self.constant, int):
            raise QueryError(f"The {what} must be written as a literal.")
        return self.constant


NULL_VALUE = Value("NULL", NULL)


def constant(value: str | int) -> Value:
    """A literal for a Python string, integer or boolean."""
    if isinstance(value, str):
        return Value(literal(value), "VARCHAR", value)
    if isinstance(value, bool):
        return Value(str(value).upper(), "BOOLEAN", value)
    if value == -(2**31):
        # DuckDB would read the digits first, and they alone need a BIGINT.
        return Value(f"CAST({value} AS INTEGER)", "INTEGER", value)
    return Value(f"({value})" if value < 0 else str(value), "INTEGER" if abs(value) < 2**31 else "BIGINT", value)


def build(template: str, type_: str, *args: Value) -> Value:
    """Fills in a template whose result has the type `type_`.

    An argument that the template repeats is evaluated only once if it is random, or so long that copies would add up.
    """
    used = [int(index) for index, _ in _PLACEHOLDER.findall(template)]
    repeated = {i: arg for i, arg in enumerate(args) if used.count(i) > 1 and arg.constant is None}
    # A lambda's body can hold no aggregate or subquery, so what it uses is computed outside it.
    after_lambda = template.partition("lambda")[2]
    if any(arg.is_random or len(arg.sql) > _LONGEST_REPEATED or f"${i}" in after_lambda for i, arg in repeated.items()):
        return evaluate_once(lambda *names: Value(_fill(template, names), type_), args)
    return Value(_fill(template, args), type_)


def build_as(template: str, type_: str, *args: Value) -> Value:
    """Like `build`, but casts the result, for a template to which DuckDB may give another type."""
    return retype(build(template, "", *args), type_)


def retype(value: Value, type_: str) -> Value:
    """Applies DuckDB's own cast. Where a dialect's cast may differ from that, use `cast_value`."""
    return value if value.type == type_ else Value(f"CAST({value.sql} AS {type_})", type_)


def evaluate_once(body: Callable[..., Value], args: Sequence[Value]) -> Value:
    """Gives `body(*args)`, with each argument written and evaluated once, outside the body."""
    bound = {i: arg for i, arg in enumerate(args) if arg.constant is None}
    if not bound:
        return body(*args)
    result = body(*(Value(f"__v['a{i}']", arg.type) if i in bound else arg for i, arg in enumerate(args)))
    fields = ", ".join(f"'a{i}': {arg.sql}" for i, arg in bound.items())
    return Value(f"list_extract(list_transform([{{{fields}}}], lambda __v: {result.sql}), 1)", result.type)


def null_on_error(body: Callable[..., Value], args: Sequence[Value]) -> Value:
    """Gives `body(*args)`, or null where the body fails. An argument that fails still fails the query."""

    def tried(*names: Value) -> Value:
        result = body(*names)
        # DuckDB allows no error() inside TRY, so each becomes a null.
        quiet = re.sub(rf"({_QUOTED})|\berror\(", lambda token: token[1] or "constant_or_null(NULL, ", result.sql)
        return replace(result, sql=f"TRY({quiet})", constant=None, text_of=None)

    return evaluate_once(tried, args)


def as_window_key(value: Value) -> Value:
    """The value, for a window's PARTITION BY or ORDER BY, where DuckDB refuses any call of error().

    Each error(message) becomes a cast of the message to a boolean, which fails on the same rows and shows it too.
    """
    closings = []

    def rewrite(token: re.Match[str]) -> str:
        if token[0] == "error(":
            closings.append(" AS BOOLEAN) THEN NULL END)")
            return "(CASE WHEN CAST("
        if token[0] == "(":
            closings.append(")")
        return closings.pop() if token[0] == ")" else token[0]

    return replace(value, sql=re.sub(rf"{_QUOTED}|\berror\(|[()]", rewrite, value.sql))


def _fill(template: str, args: Sequence[Value]) -> str:
    def argument(placeholder: re.Match[str]) -> str:
        index, takes_rest = int(placeholder[1]), bool(placeholder[2])
        return ", ".join(arg.sql for arg in args[index:]) if takes_rest else args[index].sql

    return _PLACEHOLDER.sub(argument, template if _is_operand(template) else f"({template})")


def _is_operand(template: str) -> bool:
    """Whether the template needs no parentheses, as it is a single name or call."""
    outline, nested = re.sub(_QUOTED, "", template), 1
    while nested:
        outline, nested = re.subn(r"\([^()]*\)", "", outline)
    return bool(re.fullmatch(r"[$\w]*", outline))

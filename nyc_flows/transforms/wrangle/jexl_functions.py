"""The functions and methods of Wrangler's expressions.

`math:` is Java's Math, and `string:` is StringUtils of Apache Commons. StringUtils accepts nulls and positions
outside the text, so its functions differ from the String methods of the same names.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from string import Formatter

from nyc_flows.model.errors import FlowsError, Location, suggest
from nyc_flows.transforms.wrangle.jexl_values import JexlValue, Kind, as_condition, as_number, as_text


@dataclass(frozen=True)
class _JexlFunction:
    result: Kind | None
    """None if the result is an integer just when all the arguments are."""
    template: str
    """Spark SQL in which {0} is the first argument. A method's first argument is the value before its dot."""

    @property
    def argument_count(self) -> int:
        return len({field for _, field, _, _ in Formatter().parse(self.template) if field})


# Java counts a character above U+FFFF, such as an emoji, as two.
_WIDE_CHARACTER = r"'[\\x{{10000}}-\\x{{10FFFF}}]'"
_LENGTH = f"(length({{0}}) + regexp_count({{0}}, {_WIDE_CHARACTER}))"
_TRIM = r"regexp_replace({0}, '^[\\x00-\\x20]+|[\\x00-\\x20]+\\z', '')"
_IS_EMPTY = "(coalesce(CAST({0} AS string), '') = '')"
_LOG = "CASE WHEN {0} = 0 THEN double('-Infinity') WHEN {0} < 0 THEN double('NaN') ELSE ln({0}) END"


def _substring(start: str, end: str) -> str:
    failure = "raise_error(concat('substring cannot count the characters of ', {0}, ' as Java does.'))"
    part = f"substring({{0}}, {start} + 1, {end} - {start})"
    return f"CASE WHEN {{0}} RLIKE {_WIDE_CHARACTER} THEN {failure} ELSE {part} END"


def _from_either_end(position: str) -> str:
    return f"greatest(CASE WHEN {position} < 0 THEN length({{0}}) + {position} ELSE {position} END, 0)"


_STRICT_SUBSTRING = (
    "CASE WHEN {1} < 0 OR {1} > {2} OR {2} > length({0})"
    " THEN raise_error(concat('The positions of substring are outside the text ', {0}, '.'))"
    f" ELSE {_substring('{1}', '{2}')} END"
)

_FUNCTIONS = {
    **{
        f"math:{name}": _JexlFunction("number", f"CAST({name}({{0}}) AS double)")
        for name in ("ceil", "floor", "sqrt", "exp")
    },
    "math:log": _JexlFunction("number", _LOG),
    "math:abs": _JexlFunction(None, "abs({0})"),
    "math:round": _JexlFunction("integer", "floor({0} + 0.5D)"),
    "math:pow": _JexlFunction("number", "power({0}, {1})"),
    "math:max": _JexlFunction(None, "greatest({0}, {1})"),
    "math:min": _JexlFunction(None, "least({0}, {1})"),
    "string:upperCase": _JexlFunction("text", "upper({0})"),
    "string:lowerCase": _JexlFunction("text", "lower({0})"),
    "string:trim": _JexlFunction("text", _TRIM),
    "string:length": _JexlFunction("integer", f"coalesce({_LENGTH}, 0)"),
    "string:contains": _JexlFunction("condition", "coalesce(contains({0}, {1}), false)"),
    "string:startsWith": _JexlFunction("condition", "coalesce(startswith({0}, {1}), {0} <=> {1})"),
    "string:endsWith": _JexlFunction("condition", "coalesce(endswith({0}, {1}), {0} <=> {1})"),
    "string:replace": _JexlFunction("text", "coalesce(replace({0}, {1}, {2}), {0})"),
    "string:substring": _JexlFunction("text", _substring(_from_either_end("{1}"), _from_either_end("{2}"))),
    "string:isEmpty": _JexlFunction("condition", _IS_EMPTY),
    "dq:isempty": _JexlFunction("condition", _IS_EMPTY),
    "dq:isnull": _JexlFunction("condition", "({0} IS NULL)"),
    "empty": _JexlFunction("condition", _IS_EMPTY),
    "DOUBLE": _JexlFunction("number", "CAST({0} AS double)"),
    "FLOAT": _JexlFunction("number", "CAST({0} AS float)"),
    # The methods.
    "toUpperCase": _JexlFunction("text", "upper({0})"),
    "toLowerCase": _JexlFunction("text", "lower({0})"),
    "trim": _JexlFunction("text", _TRIM),
    "length": _JexlFunction("integer", _LENGTH),
    "contains": _JexlFunction("condition", "contains({0}, {1})"),
    "startsWith": _JexlFunction("condition", "startswith({0}, {1})"),
    "endsWith": _JexlFunction("condition", "endswith({0}, {1})"),
    "replace": _JexlFunction("text", "replace({0}, {1}, {2})"),
    "substring": _JexlFunction("text", _STRICT_SUBSTRING),
    "isEmpty": _JexlFunction("condition", _IS_EMPTY),
    "equals": _JexlFunction("condition", "({0} <=> {1})"),
}


def is_jexl_only(name: str) -> bool:
    """Whether a bare call, with no namespace or dot, is JEXL's. Others, such as trim(a), are SQL's."""
    return name in ("concat", "empty") or (name in _FUNCTIONS and not name.islower())


def call_jexl(name: str, arguments: Sequence[JexlValue], where: Location) -> JexlValue:
    """The result of a function or a method."""
    if name == "concat":
        return _concat(*map(as_text, arguments))
    if name not in _FUNCTIONS:
        raise FlowsError(f"The function {name} is not supported.{suggest(name, _FUNCTIONS)}", where)
    function = _FUNCTIONS[name]
    if len(arguments) != function.argument_count:
        raise FlowsError(f"{name} is supported with {function.argument_count} values, and has {len(arguments)}.", where)
    if name == "empty" and arguments[0].kind in ("integer", "number"):
        return JexlValue(f"(NOT coalesce({as_condition(arguments[0])}, false))", "condition")
    if name.startswith("math:"):
        arguments = [as_number(argument) for argument in arguments]
    all_integers = all(argument.kind == "integer" for argument in arguments)
    sql = function.template.format(*(argument.sql for argument in arguments))
    return JexlValue(f"({sql})", function.result or ("integer" if all_integers else "number"))


def _concat(*texts: str) -> JexlValue:
    """Wrangler's concat(a, b) and concat(a, separator, b), which leave out an `a` or a `b` that is null."""
    if len(texts) not in (2, 3):
        return JexlValue(f"concat({', '.join(texts)})", "text")
    first, *separator, last = texts
    parts = [f"coalesce({first}, '')", *separator, f"coalesce({last}, '')"]
    return JexlValue(f"CASE WHEN coalesce({first}, {last}) IS NOT NULL THEN concat({', '.join(parts)}) END", "text")

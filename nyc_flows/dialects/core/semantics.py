"""The description of a dialect: its functions, types, casts and literals."""

import ast
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from sqlglot.expressions import DType

from nyc_flows.dialects.core.value import Value, constant

Body = str | Callable[..., Value]
"""How a function is translated: a template of DuckDB SQL, or a Python function that is given the arguments."""

Definitions = dict[str, Body]
"""A table of functions, in which a key is a signature such as `"lpad|left_pad(text, int, text=' ') -> VARCHAR"`.

Each parameter is named by its kind:

- text, int, double, number, boolean, date and timestamp: the argument is cast to that.
- time and day: a date or a timestamp stays as it is. Text is cast to a timestamp for time, and to a date for day.
- Text, Integer, Number, Date, List and the other families, with a capital: the argument must be one already.
- same: all such arguments are cast to their common type.
- any: the argument stays as it is. lambda: it is a lambda. word: it is a bare name such as DAY.

A `*` lets the last parameter repeat. A first parameter `dialect` or `over` takes no argument: it hands the body the
Semantics, or the AggregateClauses of the call. After `->` stands the type of a template's result, or `$0` for the
type of the first argument, or `item` for the type of that argument's items. The first signature that fits is used.
"""

_SIGNATURE = re.compile(r"(?P<names>[^(]+)\((?P<parameters>.*)\)(?: -> (?P<result>.+))?")
_PARAMETER = re.compile(r"(\w+)(\*?)(?:=('[^']*'|[-\w]+))?")


@dataclass(frozen=True)
class FunctionForm:
    """One signature of a function, with its translation."""

    kinds: tuple[str, ...]
    """The kind of each parameter, as `Definitions` lists them."""
    defaults: tuple[Value, ...]
    """The values of the last parameters, for a call that leaves them out."""
    repeats: bool
    """The last parameter takes any number of arguments."""
    context: str | None
    """What the body is given before the arguments: `dialect`, `over` or nothing."""
    result: str
    body: Body

    def kinds_for(self, count: int) -> tuple[str, ...] | None:
        """The kinds of the parameters for a call with `count` arguments, or None if that is too few or too many."""
        extra = count - len(self.kinds)
        if extra < -len(self.defaults) or (extra > 0 and not self.repeats):
            return None
        return self.kinds + self.kinds[-1:] * extra


@dataclass(frozen=True)
class Semantics:
    """Everything in which one dialect differs from another."""

    name: str
    functions: Mapping[str, list[FunctionForm]]
    """The forms of each function by its name, and of each operator by its sign. Any other call is an error."""
    types: Mapping[DType, str]
    """The DuckDB type for each type that a cast may name."""
    casts: Mapping[tuple[str, str], str]
    """For each pair of a source and a target type or family, a template that prepares the value for DuckDB's cast."""
    number: Callable[[str], Value]
    """Reads a numeric literal."""
    decimal_result: Callable[[str, tuple[int, int], tuple[int, int]], str]
    """Gives the type of an operator's result, from the precision and scale of its two operands."""
    text_meets: Callable[[str], str]
    """Gives the common type of text and another type, as in the branches of a CASE."""
    text_as_number: str = "DOUBLE"
    """The type that text is cast to in arithmetic."""
    time_words: frozenset[str] = frozenset()
    """Literals such as 'today' that the vendor casts to a time. They are refused."""
    lenient: bool = False
    """A bad cast and a division by zero give null."""
    groups_by_alias_first: bool = False
    """In GROUP BY, an alias of the select list hides a column of the same name."""
    nan_is_unordered: bool = False
    """A comparison with NaN is false, and NaN sorts before every number."""
    safe_cast_is_whole: bool = False
    """A safe cast of an array or struct gives null if any part fails, and not a null in that part's place."""


def define(*tables: Definitions) -> dict[str, list[FunctionForm]]:
    """Parses tables of functions. A name in a later table replaces all its signatures in the earlier ones."""
    functions: dict[str, list[FunctionForm]] = {}
    for table in tables:
        defined: dict[str, list[FunctionForm]] = {}
        for signature, body in table.items():
            match = _SIGNATURE.fullmatch(signature)
            assert match, signature
            function = _function(match["parameters"], match["result"] or "", body)
            for name in match["names"].split("|"):
                defined.setdefault(name, []).append(function)
        functions |= defined
    return functions


def pick(functions: Mapping[str, list[FunctionForm]], *names: str) -> dict[str, list[FunctionForm]]:
    """These functions of one dialect, for another dialect that has them too."""
    return {name: functions[name] for name in names}


def _function(text: str, result: str, body: Body) -> FunctionForm:
    parameters = _PARAMETER.findall(text)
    context = parameters.pop(0)[0] if parameters and parameters[0][0] in ("dialect", "over") else None
    return FunctionForm(
        kinds=tuple(kind for kind, _, _ in parameters),
        defaults=tuple(constant(ast.literal_eval(default)) for _, _, default in parameters if default),
        repeats=any(star for _, star, _ in parameters),
        context=context,
        result=result,
        body=body,
    )

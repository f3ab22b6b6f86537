"""All that sets one dialect apart from another."""

import ast
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from sqlglot.expressions import DType

from nyc_flows.dialects.core.value import Value, constant

Body = str | Callable[..., Value]
"""A template, or a function of the arguments."""

Definitions = dict[str, Body]
"""Functions by signature: `"lpad|left_pad(text, int, text=' ') -> VARCHAR"`.

A parameter is one of:
- a kind that the argument is cast to: text, int, double, number, boolean, date, timestamp;
- time or day: a date or a timestamp as it is, with text read as a timestamp or as a date;
- a family that the argument must already have: Text, Integer, Number, Date, List...;
- same: all such arguments meet in one type;
- any, lambda, or word: a bare name such as DAY.

`*` repeats the last. A first parameter `dialect` or `over` is no argument: the body is given the Semantics, or the
clauses of an aggregate. A template's result is a type, `$0` for the first argument's, or `item` for that of its items.
The first signature of a name that fits is used.
"""

_SIGNATURE = re.compile(r"(?P<names>[^(]+)\((?P<parameters>.*)\)(?: -> (?P<result>.+))?")
_PARAMETER = re.compile(r"(\w+)(\*?)(?:=('[^']*'|[-\w]+))?")


@dataclass(frozen=True)
class Function:
    kinds: tuple[str, ...]
    defaults: tuple[Value, ...]
    repeats: bool
    given: str | None
    result: str
    body: Body

    def kinds_for(self, count: int) -> tuple[str, ...] | None:
        """The kind of each of `count` arguments and of the defaults after them, if it takes so many."""
        extra = count - len(self.kinds)
        if extra < -len(self.defaults) or (extra > 0 and not self.repeats):
            return None
        return self.kinds + self.kinds[-1:] * extra


@dataclass(frozen=True)
class Semantics:
    name: str
    functions: Mapping[str, list[Function]]
    """Operators too, by their sign. What is not here is refused."""
    types: Mapping[DType, str]
    casts: Mapping[tuple[str, str], str]
    """By the type or family of the source and of the target: what DuckDB's cast is applied to."""
    number: Callable[[str], Value]
    """A numeric literal."""
    decimal_result: Callable[[str, tuple[int, int], tuple[int, int]], str]
    """The type of an operator's result, from its operands' digits."""
    text_meets: Callable[[str], str]
    """The type in which text and a value of the given type meet."""
    text_as_number: str = "DOUBLE"
    time_words: frozenset[str] = frozenset()
    """Literals such as 'today' that the vendor casts to a time. They are refused."""
    lenient: bool = False
    """A bad cast and a division by zero give null."""
    groups_by_alias_first: bool = False
    nan_is_unordered: bool = False
    """A comparison with NaN is false, and NaN sorts before every number."""
    safe_cast_is_whole: bool = False
    """A safe cast of an array or struct gives null if any part fails, and not a null in that part's place."""


def define(*tables: Definitions) -> dict[str, list[Function]]:
    """A name in a later table replaces all its signatures in the earlier ones."""
    functions: dict[str, list[Function]] = {}
    for table in tables:
        defined: dict[str, list[Function]] = {}
        for signature, body in table.items():
            match = _SIGNATURE.fullmatch(signature)
            assert match, signature
            function = _function(match["parameters"], match["result"] or "", body)
            for name in match["names"].split("|"):
                defined.setdefault(name, []).append(function)
        functions |= defined
    return functions


def pick(functions: Mapping[str, list[Function]], *names: str) -> dict[str, list[Function]]:
    """The functions that another dialect shares."""
    return {name: functions[name] for name in names}


def _function(text: str, result: str, body: Body) -> Function:
    parameters = _PARAMETER.findall(text)
    given = parameters.pop(0)[0] if parameters and parameters[0][0] in ("dialect", "over") else None
    return Function(
        kinds=tuple(kind for kind, _, _ in parameters),
        defaults=tuple(constant(ast.literal_eval(default)) for _, _, default in parameters if default),
        repeats=any(star for _, star, _ in parameters),
        given=given,
        result=result,
        body=body,
    )

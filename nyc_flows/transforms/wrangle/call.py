"""One directive's arguments, which it takes from left to right."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from nyc_flows.model.errors import FlowsError, Location, suggest
from nyc_flows.model.schema import Column
from nyc_flows.spec.base import Dialect
from nyc_flows.transforms.expression import one_expression
from nyc_flows.transforms.stages import Stages
from nyc_flows.transforms.wrangle.jexl import parse_jexl
from nyc_flows.transforms.wrangle.jexl_values import NotJexlError

_NAME = re.compile(r""":?(?:`([^`]+)`|'([^']+)'|"([^"]+)"|([^\s,]+))\s*""")


@dataclass
class Call:
    table: Stages
    rest: str
    usage: str
    where: Location
    dialect: Dialect
    later: str
    """The rest of the recipe."""

    def mistake(self, message: str) -> FlowsError:
        return FlowsError(f"{message} Usage: {self.usage}", self.where)

    def name(self) -> str:
        """A word, or a column's name with or without its colon."""
        if not (found := _NAME.match(self.rest)):
            raise self.mistake("An argument is missing.")
        self.rest = self.rest[found.end() :]
        return next(filter(None, found.groups()))

    def names(self) -> list[str]:
        names = [self.name()]
        while self.rest.startswith(","):
            self.rest = self.rest[1:].lstrip()
            names.append(self.name())
        return names

    def column(self) -> Column:
        return self.table.find(self.name(), self.where)

    def columns(self) -> list[Column]:
        return [self.table.find(name, self.where) for name in self.names()]

    def choice(self, choices: Iterable[str], default: str = "") -> str:
        word = default if default and not self.rest else self.name().lower()
        if word not in choices:
            raise self.mistake(f"'{word}' is not one of {', '.join(choices)}.{suggest(word, choices)}")
        return word

    def last(self, pattern: str) -> str | None:
        """Takes an optional last word off the end, so that the argument before it may hold spaces."""
        if found := re.search(rf"(?<=\S)\s+({pattern})$", self.rest, re.IGNORECASE):
            self.rest = self.rest[: found.start()]
            return found[1]
        return None

    def text(self) -> str:
        """The rest of the line, without the quotes around it."""
        text, self.rest = self.rest, ""
        if not text:
            raise self.mistake("An argument is missing.")
        return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text

    def expression(self, *, as_filter: bool = False) -> tuple[str, Dialect]:
        """The rest of the line as SQL, and that SQL's dialect. It is JEXL as in Wrangler, or else SQL already."""
        text, self.rest = re.sub(r"^exp:\s*\{(.*)\}$", r"\1", self.rest), ""
        if not text.strip():
            raise self.mistake("The expression is missing.")
        try:
            value = parse_jexl(text, self.table.columns, self.where)
        except NotJexlError:
            return one_expression(text, self.dialect, self.where), self.dialect
        # JEXL has no unknown truth: a comparison with null is false. A filter takes null for false anyway.
        if value.kind == "condition" and not as_filter:
            return f"coalesce({value.sql}, false)", "spark"
        return value.sql, "spark"

    def finish(self) -> None:
        if self.rest:
            raise self.mistake(f"'{self.rest}' is one argument too many.")


Directives = dict[str, tuple[str, Callable[[Call], Stages]]]
"""By name, how the arguments are written, and what the directive does."""

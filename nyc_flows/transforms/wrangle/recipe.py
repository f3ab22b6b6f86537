"""Applies a recipe, which has one directive on each line."""

import re
from collections.abc import Iterator
from dataclasses import replace

from nyc_flows.model.errors import FlowsError, Location, suggest
from nyc_flows.spec.components import Transform
from nyc_flows.sql.errors import QueryError
from nyc_flows.transforms.stages import Stages
from nyc_flows.transforms.wrangle import columns, rows, values
from nyc_flows.transforms.wrangle.call import DirectiveCall

DIRECTIVES = columns.DIRECTIVES | rows.DIRECTIVES | values.DIRECTIVES

_OLD_SPELLINGS = {"set column": "set-column", "set columns": "set-headers", "set-columns": "set-headers"}
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`"""
# A comment after a directive needs a space on both sides, or a semicolon before it: // is also part of s/a//g.
_ENDING = re.compile(rf"{_QUOTED}|(?P<end>;\s*(?://.*)?$|\s+//(?:\s.*)?$)")


def apply_recipe(stages: Stages, transform: Transform) -> Stages:
    """Adds a stage for each directive of the transform's recipe."""
    lines = list(_lines(transform))
    for index, (text, where) in enumerate(lines):
        head = re.match(r"set\s+columns?\b|\S+", text)
        assert head
        name = " ".join(head[0].lower().split())
        name = _OLD_SPELLINGS.get(name, name)
        if name not in DIRECTIVES:
            raise FlowsError(f"There is no directive '{head[0]}'.{suggest(name, DIRECTIVES)}", where)
        directive = DIRECTIVES[name]
        call = DirectiveCall(
            table=stages,
            rest=text[head.end() :].strip(),
            usage=f"{name} {directive.usage}".strip(),
            where=where,
            dialect=transform.dialect,
            later="\n".join(line for line, _ in lines[index + 1 :]),
        )
        try:
            stages = directive.apply(call)
        except QueryError as error:
            raise FlowsError(error.message, where) from None
        call.finish()
    return stages


def _lines(transform: Transform) -> Iterator[tuple[str, Location]]:
    """Each directive's text, without its comment or semicolon, and its place."""
    recipe = transform.spec.wrangle
    for index, block in enumerate([recipe] if isinstance(recipe, str) else recipe):
        start = transform.locate("wrangle", index)
        for offset, line in enumerate(map(str.strip, block.splitlines())):
            end = next((found.start() for found in _ENDING.finditer(line) if found["end"]), len(line))
            if line[:end] and not line.startswith(("#", "//")):
                yield line[:end], replace(start, line=start.line + offset)

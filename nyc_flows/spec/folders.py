"""The folder pattern of a write connector, such as ${day(yyyy/MM-dd)}/borough=${borough}."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from nyc_flows.spec.base import mistake

_TIME_FIELDS = {
    **{"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%-m"},
    **{"dd": "%d", "d": "%-d", "DDD": "%j", "EEEE": "%A", "EEE": "%a"},
    **{"HH": "%H", "H": "%-H", "mm": "%M", "ss": "%S"},
}


class Field(NamedTuple):
    column: str
    time_format: str = ""
    """In the letters of strftime."""


Level = tuple[str | Field, ...]
"""The pieces of one folder's name."""


def parse_folders(pattern: str) -> tuple[Level, ...]:
    levels = tuple(tuple(level) for is_slash, level in groupby(_pieces(pattern), lambda p: p == "/") if not is_slash)
    if any(level in ((".",), ("..",)) for level in levels):
        raise mistake("A folder in 'folders' cannot be '.' or '..'.", "folders")
    return levels


def _pieces(pattern: str) -> Iterator[str | Field]:
    for text, column, time_format, stray in re.findall(
        r"(/|(?:(?!\$\{)[^/])+)|\$\{\s*([^(){}]+?)\s*(?:\(([^{}]+)\)\s*)?\}|(.+)", pattern, re.DOTALL
    ):
        if stray:
            raise mistake(f"Cannot read '{stray}'. Write ${{column}} or ${{column(yyyy-MM-dd)}}.", "folders")
        if text:
            yield text
        elif not time_format:
            yield Field(column)
        else:
            for piece in re.findall(r"/|[^/]+", time_format):
                yield piece if piece == "/" else Field(column, _strftime(piece))


def _strftime(time_format: str) -> str:
    def translate(found: re.Match[str]) -> str:
        if found[2] is None:
            return (found[1] or found[0]).replace("%", "%%")
        if found[0] not in _TIME_FIELDS:
            fix = f"Use {', '.join(_TIME_FIELDS)}, and put other letters in single quotes."
            raise mistake(f"'{found[0]}' is not a part of a date or time. {fix}", "folders")
        return _TIME_FIELDS[found[0]]

    return re.sub(r"'([^']+)'|([A-Za-z])\2*|%", translate, time_format)

"""The folder pattern of a write connector, such as ${day(yyyy/MM-dd)}/borough=${borough}."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from nyc_flows.spec.base import invalid

_TIME_FIELDS = {
    **{"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%-m"},
    **{"dd": "%d", "d": "%-d", "DDD": "%j", "EEEE": "%A", "EEE": "%a"},
    **{"HH": "%H", "H": "%-H", "mm": "%M", "ss": "%S"},
}


class FolderField(NamedTuple):
    """A column's value as a piece of a folder's name."""

    column: str
    time_format: str = ""
    """In the letters of strftime."""


Level = tuple[str | FolderField, ...]
"""The pieces of one folder's name."""


def parse_folders(pattern: str) -> tuple[Level, ...]:
    """The levels of folders that a pattern describes, outermost first."""
    levels = tuple(tuple(level) for is_slash, level in groupby(_pieces(pattern), lambda p: p == "/") if not is_slash)
    if any(level in ((".",), ("..",)) for level in levels):
        raise invalid("A folder in 'folders' cannot be '.' or '..'.", "folders")
    return levels


def _pieces(pattern: str) -> Iterator[str | FolderField]:
    for text, column, time_format, stray in re.findall(
        r"(/|(?:(?!\$\{)[^/])+)|\$\{\s*([^(){}]+?)\s*(?:\(([^{}]+)\)\s*)?\}|(.+)", pattern, re.DOTALL
    ):
        if stray:
            raise invalid(f"Cannot read '{stray}'. Write ${{column}} or ${{column(yyyy-MM-dd)}}.", "folders")
        if text:
            yield text
        elif not time_format:
            yield FolderField(column)
        else:
            for piece in re.findall(r"/|[^/]+", time_format):
                yield piece if piece == "/" else FolderField(column, _strftime(piece))


def _strftime(time_format: str) -> str:
    def translate(found: re.Match[str]) -> str:
        if found[2] is None:
            return (found[1] or found[0]).replace("%", "%%")
        if found[0] not in _TIME_FIELDS:
            fix = f"Use {', '.join(_TIME_FIELDS)}, and put other letters in single quotes."
            raise invalid(f"'{found[0]}' is not a part of a date or time. {fix}", "folders")
        return _TIME_FIELDS[found[0]]

    return re.sub(r"'([^']+)'|([A-Za-z])\2*|%", translate, time_format)

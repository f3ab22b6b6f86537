"""The s/pattern/replacement/flags scripts of find-and-replace and columns-replace."""

import re
from typing import NamedTuple

from nyc_flows.transforms.wrangle.call import DirectiveCall


class Substitution(NamedTuple):
    """The three parts of a script."""

    pattern: str
    replacement: str
    """Groups are \\1 to \\9, and the whole match is \\0."""
    flags: str


def read_substitution(call: DirectiveCall) -> Substitution:
    """Takes the rest of the line as a script."""
    # The first group is the delimiter, which a part may hold only after a backslash.
    part = r"((?:\\.|(?!\1)[^\\])*)"
    if not (found := re.fullmatch(rf"s([^\w\s\\]){part}\1{part}\1([giI]*)", call.text())):
        raise call.error("The script must have the form s/pattern/replacement/, with the flags g and i if wanted.")
    return Substitution(found[2], re.sub(r"\\(.)|\$(\d)", _escape, found[3]), found[4].lower())


def _escape(found: re.Match[str]) -> str:
    """Wrangler hands the replacement to Java, where a group is $1. sed's own \\1 is taken too."""
    character = found[1] or found[2]
    return f"\\{character}" if character.isdigit() or character == "\\" else character

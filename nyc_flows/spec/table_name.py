"""The name of a table in a database."""

import re
from typing import NamedTuple

from nyc_flows.spec.base import invalid

_PART = r'"(?:[^"]|"")+"|[^."]+'


class TableName(NamedTuple):
    """A table's name without quotes. With no schema, it is in the connection's default one."""

    schema: str | None
    name: str

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name


def parse_table_name(text: str) -> TableName:
    """Reads `name` or `schema.name`, where either part may be in double quotes."""
    found = re.fullmatch(rf"(?:({_PART})\.)?({_PART})", text)
    if not found:
        raise invalid(f"Write the table '{text}' as name or schema.name, with double quotes around a dot.", "table")
    return TableName(found[1] and _unquoted(found[1]), _unquoted(found[2]))


def _unquoted(part: str) -> str:
    return part[1:-1].replace('""', '"') if part.startswith('"') else part

"""Reads a part of JSON text by its path."""

import re

from nyc_flows.dialects.core.value import Value, build, constant
from nyc_flows.sql.errors import QueryError

_STEP = r"""\.([^.\[*"\\]+)|\['([^'*"\\]+)'\]|(\[\d+\])"""


def json_part(text: Value, path: Value) -> Value:
    """The part at a literal path, as text. Text that is not JSON gives null."""
    return build("CASE WHEN json_valid($0) THEN json_extract_string($0, $1) END", "VARCHAR", text, _read_path(path))


def json_scalar(text: Value, path: Value) -> Value:
    """Like `json_part`, but an object or an array gives null."""
    scalar = "CASE WHEN json_type($0, $1) NOT IN ('OBJECT', 'ARRAY') THEN json_extract_string($0, $1) END"
    return build(f"CASE WHEN json_valid($0) THEN {scalar} END", "VARCHAR", text, _read_path(path))


def _read_path(path: Value) -> Value:
    text = path.as_text("JSON path")
    if not re.fullmatch(rf"\$(?:{_STEP})*", text):
        raise QueryError(
            f"The JSON path '{text}' is not supported. Write $ and then .name, ['name'] or [0], with no *."
        )
    return constant(re.sub(_STEP, lambda step: step[3] or f'."{step[1] or step[2]}"', text))

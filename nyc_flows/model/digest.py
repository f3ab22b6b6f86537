"""The one way that settings and code are reduced to a comparable string."""

import hashlib
import json

from pydantic_core import to_jsonable_python


def digest(*parts: object) -> str:
    """Hash JSON-like values, models and dataclasses. The order of a mapping's keys counts."""
    return hashlib.sha256(json.dumps(to_jsonable_python(parts)).encode()).hexdigest()[:32]

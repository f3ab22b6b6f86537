"""A receipt is the record, kept at a target, of what was last delivered there and by whom.

This module has what the receipts of exports and of database tables share: the format's number, and its migrations.
"""

import json
from collections.abc import Callable
from typing import Any, TypeVar

from nyc_flows.model.errors import FlowsError
from nyc_flows.model.manifest import Record
from nyc_flows.write.ownership import Owner

FORMAT = 2


class Receipt(Record):
    """The fields that every receipt has."""

    format: int = FORMAT
    owner: Owner | None
    """None if nobody has claimed the target yet."""


ReceiptT = TypeVar("ReceiptT", bound=Receipt)


def _add_owner(fields: dict[str, Any]) -> dict[str, Any]:
    """Format 1 named no owner, so its target goes to the first connector that runs."""
    return {**fields, "owner": None}


# For each format, the function that turns its fields into those of the next.
_MIGRATIONS: dict[int, Callable[[dict[str, Any]], dict[str, Any]]] = {1: _add_owner}


def parse_receipt(model: type[ReceiptT], text: str | bytes, name: str) -> ReceiptT | None:
    """Read a receipt of this or an earlier format. A damaged one gives None, so that everything is delivered again."""
    try:
        fields = json.loads(text)
        if fields["format"] > FORMAT:
            raise FlowsError(f"A newer version of nyc_flows wrote {name}. Upgrade to go on.")
        for number in range(fields["format"], FORMAT):
            fields = _MIGRATIONS[number](fields)
        return model.model_validate({**fields, "format": FORMAT})
    except (ValueError, KeyError, TypeError):
        return None

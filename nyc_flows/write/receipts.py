"""What the receipts of exports and of database tables share."""

from typing import TypeVar

from pydantic import ValidationError

from nyc_flows.model.errors import FlowsError
from nyc_flows.model.manifest import Record

FORMAT = 1


class Versioned(Record):
    format: int = FORMAT


R = TypeVar("R", bound=Versioned)


def parse_receipt(model: type[R], text: str | bytes, name: str) -> R | None:
    """None for a damaged one, which vouches for nothing."""
    try:
        if Versioned.model_validate_json(text).format > FORMAT:
            raise FlowsError(f"A newer version of nyc_flows wrote {name}. Upgrade to go on.")
        return model.model_validate_json(text)
    except ValidationError:
        return None

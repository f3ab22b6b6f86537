"""What a delivery reports."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class DeliveryResult:
    """What a write connector's target holds after a delivery."""

    target: str
    """Where the target is, for the user, with no secret in it."""
    rows: int
    slices: int
    """The number of files, or 1 for a database table."""
    computed: int
    """The number of files or tables that this delivery wrote."""
    changed: bool
    delivered_at: datetime

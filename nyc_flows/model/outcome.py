"""What the runner reports."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from nyc_flows.model.manifest import Manifest, Strategy
from nyc_flows.model.ref import Ref

State = Literal["up_to_date", "out_of_date", "running", "blocked", "paused", "error"]


@dataclass(frozen=True)
class Outcome:
    """A component after a step of a run."""

    ref: Ref
    state: State
    strategy: Strategy | None = None
    rows: int | None = None
    slices: int = 0
    computed: int = 0
    changed: bool = False
    rejected: int = 0
    error: str | None = None
    seconds: float = 0.0
    reasons: tuple[str, ...] = ()
    months: tuple[str, ...] = ()
    """The months of a read connector that this step synced a change in."""
    target: str | None = None
    """Where a write connector delivered."""
    manifest: Manifest | None = None
    """The table, or the one that is published or delivered."""


@dataclass(frozen=True)
class ComponentStatus:
    """A component as it is now, and what a run would do about it."""

    ref: Ref
    state: State
    strategy: Strategy | None = None
    rows: int | None = None
    slices: int = 0
    rejected: int = 0
    changed_at: datetime | None = None
    data_version: str | None = None
    target: str | None = None
    reasons: tuple[str, ...] = ()
    """Why it is not up to date."""
    notes: tuple[str, ...] = ()
    """Such as "full: a window without a time key"."""
    months: tuple[str, ...] = ()
    """The months in which a read connector's objects changed."""
    to_compute: int | None = 0
    """Slices that a run would compute. None when that depends on what its inputs turn out to be."""
    error: str | None = None
    due: bool = False
    """A sensor should run it now: it has work, and is not held, blocked or backing off after a failure."""


def outcome_of(ref: Ref, manifest: Manifest | None, **fields: Any) -> Outcome:
    """An up-to-date outcome with the figures of `manifest`."""
    if manifest is None:
        return Outcome(ref, "up_to_date", **fields)
    content = manifest.content
    slices = len(content.partials or content.slices)
    return Outcome(
        ref,
        "up_to_date",
        content.strategy,
        content.rows,
        slices,
        rejected=content.rejected,
        manifest=manifest,
        **fields,
    )


@dataclass(frozen=True)
class Delivery:
    """What a write connector's destination holds."""

    target: str
    """Where that is, for the user, with no secret in it."""
    rows: int
    slices: int
    """Files, or 1 for a database table."""
    computed: int
    """The files or tables that this call wrote."""
    changed: bool
    delivered_at: datetime

"""Errors whose message is written for the user, and is shown without a traceback."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Location:
    file: Path
    line: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class FlowsError(Exception):
    """A fault that trying again will not mend."""

    def __init__(self, message: str, where: Location | None = None) -> None:
        super().__init__(f"{where}: {message}" if where else message)
        self.message = message
        self.where = where


class ProjectError(FlowsError):
    """A mistake in the project's files or in the call."""


class TransientError(FlowsError):
    """A fault that may pass, such as an outage or a lock. The runner tries again with backoff."""


class ConflictError(TransientError):
    """Someone else changed what this run had read, so it must plan again."""


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence to append to a message about an unknown name."""
    by_lower = {candidate.lower(): candidate for candidate in valid}
    nearest = difflib.get_close_matches(name.lower(), by_lower, n=1, cutoff=0)
    return f" Did you mean '{by_lower[nearest[0]]}'?" if nearest else ""

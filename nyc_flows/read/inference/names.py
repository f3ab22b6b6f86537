"""From the names in an object to the names in the table."""

import unicodedata
from collections.abc import Sequence

from nyc_flows.model.errors import FlowsError
from nyc_flows.read.inference.drift import refuse_many_columns
from nyc_flows.spec.read import ReadSpec


def column_names(header: Sequence[str], spec: ReadSpec, key: str) -> tuple[str, ...]:
    """Trimmed, distinct and renamed, and in the letter case of `schema` where that has them."""
    refuse_many_columns(len(header), key)
    renames = {old.lower(): new for old, new in spec.rename.items()}
    declared = {name.lower(): name for name in spec.columns}
    bound: dict[str, tuple[str, str]] = {}
    for old in _distinct([_tidy(name) or f"column{position}" for position, name in enumerate(header, 1)]):
        new = renames.get(old.lower(), old)
        if new.lower() in bound:
            raise FlowsError(
                f"{key} has both '{bound[new.lower()][0]}' and '{old}', and rename makes them one column, '{new}'. "
                "Rename one of them to something else."
            )
        bound[new.lower()] = (old, declared.get(new.lower(), new))
    return tuple(new for _, new in bound.values())


def _tidy(name: str) -> str:
    """A spreadsheet may wrap a name over lines, and macOS may store its accents apart."""
    return unicodedata.normalize("NFC", " ".join(name.replace("\0", "").strip().splitlines()))


def _distinct(names: list[str]) -> list[str]:
    written = {name.lower() for name in names}
    taken: dict[str, str] = {}
    for name in names:
        free, number = name, 0
        while free.lower() in taken or (number and free.lower() in written):
            number += 1
            free = f"{name}_{number}"
        taken[free.lower()] = free
    return list(taken.values())

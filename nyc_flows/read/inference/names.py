"""From the names in an object to the names in the table."""

import unicodedata
from collections.abc import Sequence

from nyc_flows.model.errors import FlowsError
from nyc_flows.spec.read import ReadSpec

MOST_COLUMNS = 5000


def refuse_many_columns(count: int, where: str) -> None:
    """Raises if an object or a table has more columns than the limit."""
    if count > MOST_COLUMNS:
        raise FlowsError(f"{where} has {count:,} columns, and the limit is {MOST_COLUMNS:,}.")


def column_names(header: Sequence[str], spec: ReadSpec, key: str) -> tuple[str, ...]:
    """The table's name for each of an object's: trimmed, distinct, renamed, and in the letter case of `schema`."""
    refuse_many_columns(len(header), key)
    renames = {old.lower(): new for old, new in spec.rename.items()}
    declared = {name.lower(): name for name in spec.columns}
    bound: dict[str, tuple[str, str]] = {}
    for old in distinct_names([tidy_name(name) or f"column{position}" for position, name in enumerate(header, 1)]):
        new = renames.get(old.lower(), old)
        if new.lower() in bound:
            raise FlowsError(
                f"{key} has both '{bound[new.lower()][0]}' and '{old}', and rename makes them one column, '{new}'. "
                "Rename one of them to something else."
            )
        bound[new.lower()] = (old, declared.get(new.lower(), new))
    return tuple(new for _, new in bound.values())


def tidy_name(name: str) -> str:
    """The name on one line and trimmed. A spreadsheet may wrap a name, and macOS may store its accents apart."""
    return unicodedata.normalize("NFC", " ".join(name.replace("\0", "").strip().splitlines()))


def distinct_names(names: list[str]) -> list[str]:
    """The names, where each that repeats an earlier one in any letter case gets a number, as in fare_1."""
    written = {name.lower() for name in names}
    taken: dict[str, str] = {}
    for name in names:
        free, number = name, 0
        while free.lower() in taken or (number and free.lower() in written):
            number += 1
            free = f"{name}_{number}"
        taken[free.lower()] = free
    return list(taken.values())

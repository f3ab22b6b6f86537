"""From what changed in a transform's inputs to the parts of its table that must be computed."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from nyc_flows.model.manifest import DataFile
from nyc_flows.planner.slicing import InputRows, Slicing, Snapshots, count_rows, wanted_parts


@dataclass(frozen=True)
class Replacement:
    """Files of one input that were replaced, in the rows that one part reads or in those that all parts read."""

    input: str
    part: str | None
    """None for an input that is read whole."""
    gone: InputRows
    come: InputRows
    is_certain: bool
    """The rows differ for sure. If not, the old and the new files must be compared to tell."""


@dataclass(frozen=True)
class Effect:
    """The parts of the table whose rows may differ, for one cause."""

    input: str
    parts: frozenset[str] | None
    """None for all of them."""
    is_of_clock: bool = False
    """The input's rows are the same, but a filter on the clock now takes others of them."""


@dataclass(frozen=True)
class StaleParts:
    """The parts that a change reaches."""

    parts: frozenset[str]
    """The keys of the wanted parts whose rows may differ from those stored."""
    reasons: tuple[str, ...]
    """Empty when no row of the table can have changed."""
    is_everything: bool
    """The table has parts, and all of them are stale."""


def replaced_files(
    slicing: Slicing, before: Snapshots, after: Snapshots, ordered: Collection[str]
) -> list[Replacement]:
    """The places where the inputs are now other files. In the inputs named in `ordered`, row order counts.

    A file never changes, so files on both sides cancel out. If the rest differ in their number of rows, the change is
    certain. That is why newly arrived data is never hashed.
    """
    old_parts, new_parts = wanted_parts(slicing, before), wanted_parts(slicing, after)
    found = []
    for name in after:
        pairs: Mapping[str | None, tuple[InputRows, InputRows]]
        if name in slicing.divided and slicing.strategy != "by_key":
            pairs = {
                key: (old_parts[key][name] if key in old_parts else InputRows((), rows[name].period), rows[name])
                for key, rows in new_parts.items()
            }
        else:
            pairs = {None: (InputRows(before[name].files), InputRows(after[name].files))}
        for part, (old, new) in pairs.items():
            gone, come = _difference_in_order(old, new) if name in ordered else _difference(old, new)
            is_certain = count_rows(gone, before[name]) != count_rows(come, after[name])
            # A query that reads none of an input's columns can tell only how many rows it has.
            if is_certain or (gone.files and after[name].columns):
                found.append(Replacement(name, part, gone, come, is_certain))
    return found


def stale_parts(slicing: Slicing, before: Snapshots, after: Snapshots, effects: Sequence[Effect]) -> StaleParts:
    """What follows from `effects`, and from the parts that have come and gone."""
    old_keys, new_keys = wanted_parts(slicing, before).keys(), wanted_parts(slicing, after).keys()
    stale = {key for key in new_keys if key not in old_keys}
    reasons: list[str] = []
    for effect in effects:
        is_in_first_step = not slicing.combination or effect.input in slicing.combination.partial_inputs
        reached = new_keys & (new_keys if effect.parts is None else effect.parts) if is_in_first_step else set()
        stale |= reached
        if effect.is_of_clock:
            reasons += [f"the clock crossed rows of {effect.input}"] if reached else []
        elif effect.input in slicing.divided and effect.parts is not None and slicing.strategy != "by_key":
            verbs = {key: "changed" if key in old_keys else "is new" for key in sorted(reached)}
            reasons += [f"{_label(slicing, key)} {verb} in {effect.input}" for key, verb in verbs.items()]
        elif reached or effect.input in slicing.merge_inputs:
            reasons.append(f"{effect.input} changed")
    reasons += [f"rows of {_label(slicing, key)} are gone" for key in old_keys if key not in new_keys]
    return StaleParts(frozenset(stale), tuple(dict.fromkeys(reasons)), 0 < len(stale) == len(new_keys))


def _difference(old: InputRows, new: InputRows) -> tuple[InputRows, InputRows]:
    """The files that only `old` has, and those that only `new` has."""
    shared = {file.key for file in old.files} & {file.key for file in new.files}

    def own(rows: InputRows) -> InputRows:
        return InputRows(tuple(file for file in rows.files if file.key not in shared), rows.period)

    return own(old), own(new)


def _difference_in_order(old: InputRows, new: InputRows) -> tuple[InputRows, InputRows]:
    """What is left of each when the files that both start with, and those that both end with, are taken off."""
    start = _shared_length(old.files, new.files)
    old_rest, new_rest = old.files[start:], new.files[start:]
    end = _shared_length(old_rest[::-1], new_rest[::-1])
    gone, come = old_rest[: len(old_rest) - end], new_rest[: len(new_rest) - end]
    return InputRows(gone, old.period), InputRows(come, new.period)


def _shared_length(one: Sequence[DataFile], other: Sequence[DataFile]) -> int:
    differing = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a.key != b.key)
    return next(differing, min(len(one), len(other)))


def _label(slicing: Slicing, key: str) -> str:
    """A part as a user thinks of it: by its month, if its objects' keys have one."""
    month = None if slicing.unit else re.search(r"(?<!\d)\d{4}-(0[1-9]|1[0-2])(?!\d)", key)
    return month[0] if month else key

"""From what changed in a transform's inputs to the slices that must be computed."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from nyc_flows.model.manifest import DataFile, InputSnapshot
from nyc_flows.planner.slicing import InputRows, SliceInputs, Slicing, count_rows, wanted_slices, whole_inputs

Snapshots = Mapping[str, InputSnapshot]
"""A transform's inputs at one moment, by their local names."""

_MERGE = "/merge"
"""Stands for the merging of partial results, which is no slice and yet reads inputs of its own."""


@dataclass(frozen=True)
class InputChange:
    """Files of one input that were replaced, in the part of it that some slices read."""

    input: str
    slices: tuple[str, ...]
    """The keys of the slices that read this part."""
    gone: InputRows
    come: InputRows
    is_certain: bool
    """The rows differ for sure. If not, the old and the new files must be compared to tell."""


@dataclass(frozen=True)
class SliceChanges:
    """The slices that a change reaches."""

    stale: frozenset[str]
    """The keys of the wanted slices whose rows may differ from those stored."""
    reasons: tuple[str, ...]
    """Empty when no row of the table can have changed."""


def replaced_files(
    slicing: Slicing, before: Snapshots, after: Snapshots, ordered: Collection[str]
) -> list[InputChange]:
    """The places where a slice's inputs are now other files. In the inputs named in `ordered`, row order counts.

    A file never changes, so files on both sides cancel out. If the rest differ in their number of rows, the change is
    certain. That is why newly arrived data is never hashed.
    """
    old_slices, new_slices = _readers(slicing, before), _readers(slicing, after)
    changes = []
    for name in after:
        if name in slicing.divided:
            groups: list[tuple[str, ...]] = [(key,) for key, inputs in new_slices.items() if name in inputs]
        else:
            groups = [tuple(key for key, inputs in new_slices.items() if name in inputs and key in old_slices)]
        for keys in filter(None, groups):
            new = new_slices[keys[0]][name]
            old = old_slices[keys[0]][name] if keys[0] in old_slices else InputRows((), new.month)
            gone, come = _difference_in_order(old, new) if name in ordered else _difference(old, new)
            is_certain = count_rows(gone, before[name]) != count_rows(come, after[name])
            # A query that reads none of an input's columns can tell only how many rows it has.
            if is_certain or (gone.files and after[name].columns):
                changes.append(InputChange(name, keys, gone, come, is_certain))
    return changes


def reached_slices(
    slicing: Slicing, before: Snapshots, after: Snapshots, changes: Sequence[InputChange]
) -> SliceChanges:
    """What follows from `changes`, all of which are known to have changed rows."""
    old_keys, new_keys = wanted_slices(slicing, before).keys(), wanted_slices(slicing, after).keys()
    reasons = [_reason(slicing, change, old_keys) for change in sorted(changes, key=lambda change: change.slices)]
    reasons += [f"rows of {_label(key)} are gone" for key in old_keys if key not in new_keys]
    changed = {key for change in changes for key in change.slices}
    stale = frozenset(key for key in new_keys if key in changed or key not in old_keys)
    return SliceChanges(stale, tuple(dict.fromkeys(reasons)))


def _readers(slicing: Slicing, inputs: Snapshots) -> dict[str, SliceInputs]:
    slices = wanted_slices(slicing, inputs)
    return {**slices, _MERGE: whole_inputs(slicing, inputs)} if slicing.combination else slices


def _difference(old: InputRows, new: InputRows) -> tuple[InputRows, InputRows]:
    """The files that only `old` has, and those that only `new` has."""
    shared = {file.key for file in old.files} & {file.key for file in new.files}

    def own(rows: InputRows) -> InputRows:
        return InputRows(tuple(file for file in rows.files if file.key not in shared), rows.month)

    return own(old), own(new)


def _difference_in_order(old: InputRows, new: InputRows) -> tuple[InputRows, InputRows]:
    """What is left of each when the files that both start with, and those that both end with, are taken off."""
    start = _shared_length(old.files, new.files)
    old_rest, new_rest = old.files[start:], new.files[start:]
    end = _shared_length(old_rest[::-1], new_rest[::-1])
    return InputRows(old_rest[: len(old_rest) - end], old.month), InputRows(new_rest[: len(new_rest) - end], new.month)


def _shared_length(one: Sequence[DataFile], other: Sequence[DataFile]) -> int:
    differing = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a.key != b.key)
    return next(differing, min(len(one), len(other)))


def _reason(slicing: Slicing, change: InputChange, old_keys: Collection[str]) -> str:
    if change.input not in slicing.divided:
        return f"{change.input} changed"
    (key,) = change.slices
    return f"{_label(key)} {'changed' if key in old_keys else 'is new'} in {change.input}"


def _label(key: str) -> str:
    """A slice as a user thinks of it: by its month, if it has one."""
    month = re.search(r"(?<!\d)\d{4}-(0[1-9]|1[0-2])(?!\d)", key)
    return month[0] if month else key

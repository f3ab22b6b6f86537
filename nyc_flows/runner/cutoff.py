"""Stops a cascade where recomputing gave the rows that were already there."""

from collections.abc import Iterable

from nyc_flows.engines.fingerprint import Fingerprint
from nyc_flows.model.manifest import Content, Slice
from nyc_flows.runner.job import Job
from nyc_flows.steps.transform.probes import fingerprints
from nyc_flows.store.scan import Scan


def keep_equal_slices(job: Job, content: Content) -> tuple[Content, bool]:
    """`content` with the committed files in place of new ones of equal rows, and whether the table changed."""
    previous = job.previous
    if previous is None or (previous.columns, previous.ordered) != (content.columns, content.ordered):
        return content, True
    old, new = _replaced(previous, content), _replaced(content, previous)
    same_size = previous.rows == content.rows
    # Rows that only moved between slices leave the table as it was, which takes every replaced slice to tell.
    suspects = old.keys() | new.keys() if same_size else {k for k in old if k in new and old[k].rows == new[k].rows}
    before, after = (_fingerprints(job, content, side, suspects) for side in (old, new))

    equal = {key for key, found in before.items() if found is not None and found == after.get(key)}
    slices = tuple(s.model_copy(update={"files": old[s.key].files}) if s.key in equal else s for s in content.slices)
    unchanged = same_size and None not in before.values() and _total(before.values()) == _total(after.values())
    return content.model_copy(update={"slices": slices}), not unchanged


def _replaced(content: Content, other: Content) -> dict[str, Slice]:
    """The slices of `content` whose files `other` does not have."""
    shared = {file.key for file in other.files}
    return {part.key: part for part in content.slices if any(file.key not in shared for file in part.files)}


def _fingerprints(
    job: Job, content: Content, slices: dict[str, Slice], keys: set[str]
) -> dict[str, Fingerprint | None]:
    readings = {key: Scan(slices[key].files, content.columns, ordered=content.ordered) for key in keys & slices.keys()}
    return dict(zip(readings, fingerprints(job.engine, job.store, readings.values()), strict=True))


def _total(found: Iterable[Fingerprint | None]) -> int:
    return sum(total for _, total in filter(None, found))

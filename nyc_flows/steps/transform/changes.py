"""Finds the slices of a transform that a change in its inputs can reach."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from nyc_flows.model.digest import digest
from nyc_flows.model.manifest import Content, InputSnapshot, Manifest, Slice
from nyc_flows.planner.slicing import InputRows, SliceInputs, count_rows, wanted_slices, whole_inputs
from nyc_flows.runner.job import Job
from nyc_flows.steps.transform.probes import files_for_month, fingerprints, probe_months
from nyc_flows.steps.transform.program import Program
from nyc_flows.store.scan import Scan


@dataclass(frozen=True)
class TransformWork:
    program: Program
    seen: dict[str, InputSnapshot]
    wanted: dict[str, SliceInputs]
    kept: dict[str, Slice]
    """The wanted slices that need no computing."""
    reasons: tuple[str, ...]
    """Empty when no row can have changed."""

    def recipe(self, key: str) -> str:
        files = {name: [file.key for file in part.files] for name, part in sorted(self.wanted[key].items())}
        return digest(self.program.code, key, files)


def plan_changes(job: Job, program: Program, inputs: Mapping[str, Manifest], *, building: bool) -> TransformWork:
    """Unless `building`, nothing is written to the store."""
    previous = job.previous if job.previous and job.previous.code == program.code and not job.options.full else None
    seen = {name: _see(job, program, name, manifest, previous, building) for name, manifest in inputs.items()}
    wanted = wanted_slices(program.slicing, seen)
    if previous is None:
        return TransformWork(program, seen, wanted, {}, (_why_everything(job, program),))

    before = wanted_slices(program.slicing, previous.inputs)
    ordered = {name for name, manifest in inputs.items() if manifest.content.ordered}
    changed = _changed_inputs(
        job, program, _side(program, previous.inputs, before), _side(program, seen, wanted), ordered
    )
    stored = {part.key: part for part in (previous.partials if program.slicing.combination else previous.slices)}
    kept = {key: stored[key] for key in wanted if key in stored and not changed[key]}
    reasons = [_why(program, key, name, key in before) for key, names in changed.items() for name in names]
    reasons += [f"rows of {_label(key)} are gone" for key in before if key not in wanted]
    return TransformWork(program, seen, wanted, kept, tuple(dict.fromkeys(reasons)))


def _see(
    job: Job, program: Program, name: str, manifest: Manifest, previous: Content | None, building: bool
) -> InputSnapshot:
    # A file's statistics serve the probe, and would only swell the reader's manifest.
    slices = {part.key: part.files for part in manifest.content.slices if part.files}
    seen = InputSnapshot(data_version=manifest.data_version, columns=program.reads[name], slices=slices)
    if time := program.slicing.divided.get(name):
        seen = probe_months(job, seen, time, previous.inputs[name] if previous else None, copy_strays=building)
    bare = {key: tuple(file.model_copy(update={"stats": {}}) for file in files) for key, files in slices.items()}
    return seen.model_copy(update={"slices": bare})


_Side = tuple[Mapping[str, InputSnapshot], Mapping[str, SliceInputs]]


def _side(program: Program, seen: Mapping[str, InputSnapshot], slices: dict[str, SliceInputs]) -> _Side:
    """The merging of partial results is no slice, and yet reads inputs of its own."""
    merge = {"/merge": whole_inputs(program.slicing, seen)} if program.slicing.combination else {}
    return seen, {**slices, **merge}


def _changed_inputs(job: Job, program: Program, old: _Side, new: _Side, ordered: set[str]) -> dict[str, list[str]]:
    """For each wanted slice, the inputs whose rows differ in the columns and the month that it reads.

    Files on both sides cancel out. The rest are hashed only if their row counts agree, so new data is never hashed.
    """
    (old_seen, before), (new_seen, wanted) = old, new
    changed: dict[str, list[str]] = {key: [] for key in wanted}
    doubts: dict[tuple[str, str | None], tuple[list[Scan], list[str]]] = {}
    for key, parts in wanted.items():
        for name, part in parts.items():
            divided = name in program.slicing.divided
            if key not in before:
                changed[key] += [name] if divided and part.files else []
                continue
            gone, come = _without(before[key][name], part), _without(part, before[key][name])
            if not gone.files and not come.files:
                continue
            if count_rows(gone, old_seen[name]) != count_rows(come, new_seen[name]):
                changed[key].append(name)
            elif new_seen[name].columns:
                sides = ((gone, old_seen[name]), (come, new_seen[name]))
                pair = [_reading(program, name, rows, seen, name in ordered) for rows, seen in sides]
                doubts.setdefault((name, key if divided else None), (pair, []))[1].append(key)

    found = iter(fingerprints(job.engine, job.store, (reading for pair, _ in doubts.values() for reading in pair)))
    for (name, _), (_, keys) in doubts.items():
        old_rows, new_rows = next(found), next(found)
        if old_rows is None or old_rows != new_rows:
            for key in keys:
                changed[key].append(name)
    return changed


def _without(part: InputRows, other: InputRows) -> InputRows:
    keys = {file.key for file in other.files}
    return InputRows(tuple(file for file in part.files if file.key not in keys), part.month)


def _reading(program: Program, name: str, part: InputRows, seen: InputSnapshot, ordered: bool) -> Scan:
    files = files_for_month(part.files, part.month, seen)
    return Scan(files, tuple(sorted(seen.columns)), program.slicing.divided.get(name), part.month, ordered)


def _why(program: Program, key: str, name: str, existed: bool) -> str:
    if name not in program.slicing.divided:
        return f"{name} changed"
    return f"{_label(key)} {'changed' if existed else 'is new'} in {name}"


def _label(key: str) -> str:
    """A slice as a user thinks of it: by its month, if it has one."""
    month = re.search(r"(?<!\d)\d{4}-(0[1-9]|1[0-2])(?!\d)", key)
    return month[0] if month else key


def _why_everything(job: Job, program: Program) -> str:
    if job.previous is None:
        return "never built"
    if job.options.full:
        return "a full rebuild was asked for"
    if job.previous.day and program.day and job.previous.day != program.day:
        return "current_date moved on"
    if {name: seen.columns for name, seen in job.previous.inputs.items()} != program.reads:
        return "the code or the columns that it reads changed"
    return "the code or its engine changed"

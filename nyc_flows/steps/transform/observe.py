"""Compiles a transform, and finds which rows of its inputs differ from those that its table was made from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from nyc_flows.model.manifest import Content, InputSnapshot, Manifest
from nyc_flows.planner.changes import InputChange, Snapshots, replaced_files
from nyc_flows.planner.slicing import InputRows
from nyc_flows.spec.components import Transform
from nyc_flows.steps.step import TableStep
from nyc_flows.steps.transform.months import files_for_month, with_months
from nyc_flows.steps.transform.program import Program, compile_program
from nyc_flows.store.fingerprints import fingerprints
from nyc_flows.store.scan import Scan
from nyc_flows.transforms.external import state as external

AnyTransformStep = TableStep[Transform, Any, Any]


@dataclass(frozen=True)
class TransformObservation:
    """All that planning a transform needs."""

    program: Program
    inputs: Snapshots
    keeps_order: bool
    """The order of the rows counts, in the inputs and in the result."""
    base: Content | None = None
    """The table's content, if this same program made it, so that its slices can be kept."""
    rebuild_reasons: tuple[str, ...] = ()
    """Why there is no base."""
    changes: tuple[InputChange, ...] = ()
    """The rows that differ between the base's inputs and today's."""
    maybe_reordered: frozenset[str] = frozenset()
    """The slices whose input files were replaced, and compared without regard to the order of their rows."""


def observe_transform(step: AnyTransformStep) -> TransformObservation:
    """Reads only those of the inputs' files that the table has not seen, and those that they replace."""
    manifests = step.context.inputs
    program = compile_program(step.component, {name: found.content.columns for name, found in manifests.items()})
    rebuild_reasons = _why_rebuild(step, program)
    base = None if rebuild_reasons else step.previous
    inputs = {name: _snapshot(step, program, name, manifest, base) for name, manifest in manifests.items()}
    if base is None:
        return TransformObservation(program, inputs, step.needs_order, rebuild_reasons=rebuild_reasons)

    ordered = {name for name, manifest in manifests.items() if manifest.content.ordered or step.needs_order}
    candidates = replaced_files(program.slicing, base.inputs, inputs, ordered)
    changes = _confirm(step, program, candidates, base.inputs, inputs, ordered)
    unordered = (change for change in candidates if change.input not in ordered)
    maybe_reordered = frozenset(key for change in unordered for key in change.slices)
    return TransformObservation(program, inputs, step.needs_order, base, (), changes, maybe_reordered)


def _why_rebuild(step: AnyTransformStep, program: Program) -> tuple[str, ...]:
    """Why none of the stored slices can be kept. Empty if they can."""
    manifest = step.context.previous
    if manifest is None:
        return ("never built",)
    if step.context.options.full:
        return ("a full rebuild was asked for",)
    content = manifest.content
    outside = tuple(external.changes(step.component, content.external))
    if content.code != program.code:
        if {name: snapshot.columns for name, snapshot in content.inputs.items()} != program.reads:
            return ("the code or the columns that it reads changed",)
        return outside or ("the code or its engine changed",)
    # What DataFrame code reads from outside shows in its query, and so in the code's digest.
    if outside and program.query is None:
        return outside
    if program.clock_reading(manifest.clock) != program.clock_reading(step.context.now):
        return ("current_date moved on" if program.clock == "date" else "the clock moved on",)
    return ()


def _snapshot(
    step: AnyTransformStep, program: Program, name: str, manifest: Manifest, base: Content | None
) -> InputSnapshot:
    slices = {part.key: part.files for part in manifest.content.slices if part.files}
    snapshot = InputSnapshot(data_version=manifest.data_version, columns=program.reads[name], slices=slices)
    if time := program.slicing.divided.get(name):
        snapshot = with_months(step.engine, step.context.store, snapshot, time, base.inputs[name] if base else None)
    # A file's statistics have served to find its months, and would only swell the reader's manifest.
    bare = {key: tuple(file.model_copy(update={"stats": {}}) for file in files) for key, files in slices.items()}
    return snapshot.model_copy(update={"slices": bare})


def _confirm(
    step: AnyTransformStep,
    program: Program,
    candidates: list[InputChange],
    before: Mapping[str, InputSnapshot],
    after: Mapping[str, InputSnapshot],
    ordered: set[str],
) -> tuple[InputChange, ...]:
    """Leaves out the candidates whose old and new files hold the same rows, in the columns that are read."""

    def scan_of(name: str, rows: InputRows, snapshot: InputSnapshot) -> Scan:
        files = files_for_month(rows.files, rows.month, snapshot)
        time = program.slicing.divided.get(name)
        return Scan(files, tuple(sorted(snapshot.columns)), time, rows.month, ordered=name in ordered)

    doubtful = [change for change in candidates if not change.is_certain]
    old_scans = [scan_of(change.input, change.gone, before[change.input]) for change in doubtful]
    new_scans = [scan_of(change.input, change.come, after[change.input]) for change in doubtful]
    found = fingerprints(step.engine, step.context.store, [*old_scans, *new_scans])
    pairs = zip(doubtful, found[: len(doubtful)], found[len(doubtful) :], strict=True)
    differing = [change for change, old, new in pairs if old is None or old != new]
    return (*(change for change in candidates if change.is_certain), *differing)

"""Computes the slices that a transform's plan does not keep, and puts the table's next content together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from nyc_flows.model.digest import digest
from nyc_flows.model.errors import ConflictError
from nyc_flows.model.manifest import Content, ExternalInputs, InputSnapshot, Slice
from nyc_flows.model.plan import Plan
from nyc_flows.model.schema import Schema
from nyc_flows.planner.combine import PARTIALS, Combination
from nyc_flows.planner.slicing import WHOLE, SliceInputs, whole_inputs
from nyc_flows.spec.components import Transform
from nyc_flows.sql.query import Query
from nyc_flows.steps.step import ComputedTable
from nyc_flows.steps.transform.compute import SliceTask, Workspace, compute_slices
from nyc_flows.steps.transform.compute_pandas import compute_with_pandas
from nyc_flows.steps.transform.compute_spark import compute_planned, compute_unplanned
from nyc_flows.steps.transform.months import files_for_month, with_strays
from nyc_flows.steps.transform.observe import AnyTransformStep, TransformObservation
from nyc_flows.steps.transform.plan import TransformWork
from nyc_flows.store.scan import Scan
from nyc_flows.transforms.external import state as external
from nyc_flows.transforms.on_spark import runs_on_spark


def execute_transform(step: AnyTransformStep, plan: Plan[TransformWork]) -> ComputedTable:
    """Slices that an earlier run finished and did not commit are taken over."""
    assert plan.work
    work, observation = plan.work, plan.work.observation
    program, slicing, base = observation.program, observation.program.slicing, observation.base
    workspace = Workspace(step.engine_spec, step.context.store, step.staging, step.context.now, bool(program.clock))
    maker = _TaskMaker(step, observation, _inputs_with_strays(step, observation))
    if base and plan.record_only:
        return ComputedTable(_same_rows(base, work, step.source_digest(), maker.inputs))

    tasks = [maker.task(key, rows) for key, rows in work.wanted.items()]
    if not tasks and program.query is None:
        # With no rows to work on, a function must still run once to tell its columns.
        tasks = [maker.task(WHOLE, whole_inputs(slicing, maker.inputs))]
    done = _staged(step, tasks) | work.kept
    columns, computed = _compute(step, workspace, observation, tasks, done)
    slices = _with_variable_digests(step.component, [(done | computed)[task.key] for task in tasks])
    content = Content(
        columns=columns,
        strategy=slicing.strategy,
        slices=_merge(workspace, maker, slicing.combination, slices, columns) if slicing.combination else slices,
        partials=slices if slicing.combination else (),
        source=step.source_digest(),
        ordered=program.ordered,
        keeps_order=observation.keeps_order,
        notes=slicing.notes,
        code=program.code,
        uses_clock=program.clock is not None,
        external=_unchanged_external_inputs(step.component, program.external, slices),
        inputs=maker.inputs,
    )
    return ComputedTable(content, max(len(computed), 1 if slicing.combination else 0), plan.reasons)


def _same_rows(base: Content, work: TransformWork, source: str, inputs: dict[str, InputSnapshot]) -> Content:
    """The stored content, noted as standing for today's code and inputs."""
    program = work.observation.program
    field = "partials" if program.slicing.combination else "slices"
    return base.model_copy(
        update={
            field: tuple(work.kept.get(part.key, part) for part in getattr(base, field)),
            "source": source,
            "inputs": inputs,
            "external": program.external if program.query else base.external,
            "keeps_order": work.observation.keeps_order,
        }
    )


@dataclass(frozen=True)
class _TaskMaker:
    """Turns the rows that a slice reads into a task."""

    step: AnyTransformStep
    observation: TransformObservation
    inputs: dict[str, InputSnapshot]

    def task(self, key: str, rows: SliceInputs) -> SliceTask:
        program = self.observation.program
        files = {name: [file.key for file in part.files] for name, part in sorted(rows.items())}
        recipe = digest(
            program.code, program.clock_reading(self.step.context.now), self.observation.keeps_order, key, files
        )
        scans = {
            name: Scan(
                files_for_month(part.files, part.month, self.inputs[name]),
                self.step.context.inputs[name].content.columns,
                program.slicing.divided.get(name),
                part.month,
            )
            for name, part in rows.items()
        }
        return SliceTask(key, recipe, scans)


def _inputs_with_strays(step: AnyTransformStep, observation: TransformObservation) -> dict[str, InputSnapshot]:
    inputs = dict(observation.inputs)
    for name, time in observation.program.slicing.divided.items():
        if time:
            inputs[name] = with_strays(step.engine, step.context.store, step.staging, inputs[name], time)
    return inputs


def _staged(step: AnyTransformStep, tasks: Sequence[SliceTask]) -> dict[str, Slice]:
    """By key, the wanted slices that an earlier run finished from the same variables and files."""
    staged = {} if step.context.options.full else step.staging.reusable()
    found = (staged[task.recipe] for task in tasks if task.recipe in staged)
    return {
        part.key: part for part in found if not (part.call and external.changes(step.component, part.call.external))
    }


def _compute(
    step: AnyTransformStep,
    workspace: Workspace,
    observation: TransformObservation,
    tasks: Sequence[SliceTask],
    done: Mapping[str, Slice],
) -> tuple[Schema, dict[str, Slice]]:
    """The table's columns, and by key the slices that were computed besides those that are `done`."""
    transform, program, slicing = step.component, observation.program, observation.program.slicing
    if program.query is None:
        if runs_on_spark(transform):
            return compute_unplanned(workspace, transform, *tasks)
        return compute_with_pandas(workspace, transform, tasks, done)
    missing = [task for task in tasks if task.key not in done]
    if slicing.combination:
        slices = compute_slices(workspace, slicing.combination.partial, missing, side=True)
    elif runs_on_spark(transform):
        slices = compute_planned(workspace, transform, program.query, missing)
    else:
        in_order = slicing.strategy == "full" or observation.keeps_order
        slices = compute_slices(workspace, program.query, missing, in_order=in_order)
    return program.query.columns, {part.key: part for part in slices}


def _merge(
    workspace: Workspace, maker: _TaskMaker, combination: Combination, partials: Sequence[Slice], columns: Schema
) -> tuple[Slice, ...]:
    """The table's one slice, from the partial results and the inputs that are read after the aggregation."""
    whole = maker.task(WHOLE, whole_inputs(maker.observation.program.slicing, maker.inputs))
    files = tuple(file for part in partials for file in part.files)
    recipe = digest(whole.recipe, [file.key for file in files])
    task = SliceTask(WHOLE, recipe, {**whole.inputs, PARTIALS: Scan(files, combination.partial.columns)})
    return tuple(compute_slices(workspace, Query(combination.merge, columns), [task]))


def _with_variable_digests(transform: Transform, slices: Sequence[Slice]) -> tuple[Slice, ...]:
    def completed(part: Slice) -> Slice:
        if part.call is None:
            return part
        call = part.call.model_copy(update={"external": external.with_variable_digests(transform, part.call.external)})
        return part.model_copy(update={"call": call})

    return tuple(map(completed, slices))


def _unchanged_external_inputs(
    transform: Transform, compiled: ExternalInputs, slices: Sequence[Slice]
) -> ExternalInputs:
    """All that the code read from outside. Raises ConflictError unless every slice saw it as it is now."""
    seen = [compiled, *(part.call.external for part in slices if part.call)]
    for recorded in seen:
        if changes := external.changes(transform, recorded):
            raise ConflictError(f"While {transform.ref} was being computed, {changes[0]}.")
    return ExternalInputs.union(seen)

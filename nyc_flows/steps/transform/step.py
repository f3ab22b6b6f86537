"""Brings a transform's table up to date: plans it, and computes the slices that the plan does not keep."""

from collections.abc import Mapping
from dataclasses import replace

from nyc_flows.model.digest import digest
from nyc_flows.model.manifest import Content, Manifest, Slice
from nyc_flows.model.schema import Schema
from nyc_flows.planner.combine import PARTIALS
from nyc_flows.planner.slicing import WHOLE, InputRows, whole_inputs
from nyc_flows.runner.job import Built, Job
from nyc_flows.spec.common import EngineSpec
from nyc_flows.spec.components import Transform
from nyc_flows.sql.query import Query
from nyc_flows.steps.transform.changes import TransformWork, plan_changes
from nyc_flows.steps.transform.compute import SliceTask, compute_slices
from nyc_flows.steps.transform.compute_frames import compute_frames
from nyc_flows.steps.transform.compute_spark import compute_planned, compute_unplanned
from nyc_flows.steps.transform.probes import files_for_month
from nyc_flows.steps.transform.program import Program, compile_program
from nyc_flows.store.scan import Scan
from nyc_flows.transforms.on_spark import runs_on_spark


def plan_transform(
    job: Job, transform: Transform, inputs: Mapping[str, Manifest], *, building: bool = False
) -> TransformWork:
    program = compile_program(job.project, transform, {name: m.content.columns for name, m in inputs.items()})
    if not building:
        # A sensor's process lives long. As a Spark driver, it would keep the cluster's cores from the runs.
        job = replace(job, table=replace(transform, engine=EngineSpec(memory_limit=transform.engine.memory_limit)))
    return plan_changes(job, program, inputs, building=building)


def build_transform(job: Job, transform: Transform, inputs: Mapping[str, Manifest], source: str) -> Built:
    plan = plan_transform(job, transform, inputs, building=True)
    program, slicing = plan.program, plan.program.slicing
    if job.previous and not plan.reasons:
        return Built(job.previous.model_copy(update={"source": source, "inputs": plan.seen}), 0)

    orders = [_order(plan, inputs, key, plan.recipe(key), parts) for key, parts in plan.wanted.items()]
    staged = {} if job.options.full else job.staging.reusable()
    done = plan.kept | {order.key: staged[order.recipe] for order in orders if order.recipe in staged}
    if program.query is None and runs_on_spark(transform):
        columns, fresh = compute_unplanned(job, transform, *orders)
    elif program.query is None:
        # With no rows to work on, the function must still run once to tell its columns.
        orders = orders or [_order(plan, inputs, WHOLE, program.code, whole_inputs(slicing, plan.seen))]
        columns, fresh = compute_frames(job, transform, orders, done)
    else:
        columns = program.query.columns
        missing = [order for order in orders if order.key not in done]
        fresh = {part.key: part for part in _compute(job, transform, program, missing)}
    slices = tuple((done | fresh)[order.key] for order in orders)

    content = Content(
        columns=columns,
        strategy=slicing.strategy,
        slices=_merge(job, plan, inputs, slices, columns) if slicing.combination else slices,
        partials=slices if slicing.combination else (),
        source=source,
        ordered=program.ordered,
        notes=slicing.notes,
        code=program.code,
        day=program.day,
        inputs=plan.seen,
    )
    return Built(content, max(len(fresh), bool(slicing.combination)), plan.reasons)


def _compute(job: Job, transform: Transform, program: Program, orders: list[SliceTask]) -> list[Slice]:
    assert program.query
    if combination := program.slicing.combination:
        return compute_slices(job, combination.partial, orders, side=True)
    if runs_on_spark(transform):
        return compute_planned(job, transform, program.query, orders)
    return compute_slices(job, program.query, orders, in_order=program.slicing.strategy == "full")


def _order(
    plan: TransformWork, inputs: Mapping[str, Manifest], key: str, recipe: str, parts: Mapping[str, InputRows]
) -> SliceTask:
    def reading(name: str, part: InputRows) -> Scan:
        files = files_for_month(part.files, part.month, plan.seen[name])
        return Scan(files, inputs[name].content.columns, plan.program.slicing.divided.get(name), part.month)

    return SliceTask(key, recipe, {name: reading(name, part) for name, part in parts.items()})


def _merge(
    job: Job, plan: TransformWork, inputs: Mapping[str, Manifest], partials: tuple[Slice, ...], columns: Schema
) -> tuple[Slice, ...]:
    combination = plan.program.slicing.combination
    assert combination
    recipe = digest(plan.program.code, [manifest.data_version for manifest in inputs.values()])
    whole = _order(plan, inputs, WHOLE, recipe, whole_inputs(plan.program.slicing, plan.seen)).inputs
    merged = Scan(tuple(file for part in partials for file in part.files), combination.partial.columns)
    order = SliceTask(WHOLE, recipe, {**whole, PARTIALS: merged})
    return tuple(compute_slices(job, Query(combination.merge, columns), [order]))

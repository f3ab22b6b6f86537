"""A transform, compiled against its inputs' columns and planned."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from nyc_flows.model.digest import digest
from nyc_flows.model.errors import FlowsError
from nyc_flows.model.schema import Schema
from nyc_flows.planner.combine import PARTIALS
from nyc_flows.planner.slicing import Slicing
from nyc_flows.planner.strategy import choose_slicing
from nyc_flows.runner.sources import engine_version
from nyc_flows.spec.components import Transform
from nyc_flows.spec.project import Project
from nyc_flows.sql.analysis import analyse
from nyc_flows.sql.describe import describe, gives
from nyc_flows.sql.query import Query
from nyc_flows.transforms.compile import compile_transform
from nyc_flows.transforms.on_spark import may_run_unplanned, mentions_today
from nyc_flows.transforms.source import code_digest


@dataclass(frozen=True)
class Program:
    query: Query | None
    """None for a pandas function, and for code that only Spark can make sense of."""
    slicing: Slicing
    reads: Mapping[str, Schema]
    code: str
    ordered: bool = False
    day: str | None = None


def compile_program(project: Project, transform: Transform, inputs: Mapping[str, Schema]) -> Program:
    spec = transform.spec
    if spec.language == "pandas":
        by_slice = Slicing("map", {spec.inputs[0].lower(): None}) if spec.rowwise else None
        slicing = _obeying(transform, by_slice or Slicing.full("a pandas function that is not rowwise"))
        code = digest(code_digest(project, transform), spec.inputs, inputs, slicing.strategy, engine_version(transform))
        return Program(None, slicing, inputs, code)

    try:
        query = compile_transform(transform, inputs)
    except FlowsError as error:
        if not may_run_unplanned(transform):
            raise
        return _unplanned(project, transform, inputs, error)
    analysis = analyse(query, inputs)
    slicing = choose_slicing(analysis, inputs, partial(describe, inputs))
    combination = slicing.combination
    if combination and not gives(query.columns, {**inputs, PARTIALS: combination.partial.columns}, combination.merge):
        slicing = Slicing.full("an aggregation whose partial results cannot be merged")
    slicing = _obeying(transform, slicing)
    day = _today() if analysis.uses_today else None
    python = code_digest(project, transform) if spec.language == "python" else None
    reads = {name: sorted(columns) for name, columns in sorted(analysis.reads.items())}
    divided = sorted(slicing.divided.items())
    code = digest(
        analysis.canonical, query.columns, reads, slicing.strategy, divided, day, python, engine_version(transform)
    )
    return Program(query, slicing, analysis.reads, code, analysis.ordered, day)


def _unplanned(project: Project, transform: Transform, inputs: Mapping[str, Schema], refusal: FlowsError) -> Program:
    cause = re.split(r"\. |, and |\n", refusal.message)[0].rstrip(".")
    slicing = _obeying(transform, Slicing.full(f"code that only Spark can run ({cause})"))
    day = _today() if mentions_today(transform) else None
    code = digest(code_digest(project, transform), inputs, day, engine_version(transform))
    return Program(None, slicing, inputs, code, day=day)


def _today() -> str:
    return datetime.now(UTC).date().isoformat()


def _obeying(transform: Transform, slicing: Slicing) -> Slicing:
    if transform.spec.strategy == "full":
        return Slicing.full("the setting strategy: full")
    if transform.spec.strategy == "incremental" and slicing.strategy == "full":
        message = f"{transform.ref} has strategy: incremental, and falls back to full because of {slicing.forced_by}."
        raise FlowsError(message, transform.locate("strategy"))
    return slicing

"""A transform, compiled against its inputs' columns and planned."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal

from nyc_flows.model.digest import digest
from nyc_flows.model.errors import FlowsError
from nyc_flows.model.manifest import ExternalInputs
from nyc_flows.model.schema import Schema
from nyc_flows.planner.analysis import analyse
from nyc_flows.planner.slicing import Slicing
from nyc_flows.spec.components import Transform
from nyc_flows.sql.query import Query
from nyc_flows.steps.transform.source import engine_version
from nyc_flows.transforms.code_digest import code_digest
from nyc_flows.transforms.compile import compile_transform
from nyc_flows.transforms.external.recording import recorded
from nyc_flows.transforms.external.state import with_variable_digests
from nyc_flows.transforms.on_spark import may_run_unplanned, mentions_today


@dataclass(frozen=True)
class Program:
    """What a transform computes, and how that divides into slices."""

    query: Query | None
    """None for a pandas function, and for code that only Spark can make sense of."""
    slicing: Slicing
    reads: Mapping[str, Schema]
    """By input, the columns that can affect the result."""
    code: str
    """A digest that is equal only for programs which give the same slices from the same inputs."""
    ordered: bool = False
    """The query ends in ORDER BY."""
    clock: Literal["date", "time"] | None = None
    """How much of the clock the transform reads."""
    is_random: bool = False
    """Two runs on the same inputs may give other rows, so nothing can be compared with the table."""
    external: ExternalInputs = field(default_factory=ExternalInputs)
    """What DataFrame code read while it was turned into the query."""

    def clock_reading(self, instant: datetime) -> str | None:
        """What the transform sees of `instant`. Slices stay valid for as long as this stays the same."""
        return {None: None, "date": instant.date().isoformat(), "time": instant.isoformat()}[self.clock]


def compile_program(transform: Transform, inputs: Mapping[str, Schema]) -> Program:
    """Compiles the transform for inputs of these columns, and chooses its strategy."""
    with recorded(transform) as recording:
        program = _compile(transform, inputs)
    return replace(program, external=with_variable_digests(transform, recording.result()))


def _compile(transform: Transform, inputs: Mapping[str, Schema]) -> Program:
    spec = transform.spec
    if spec.language == "pandas":
        by_slice = Slicing("map", {spec.inputs[0].lower(): None}) if spec.rowwise else None
        slicing = _obeying(transform, by_slice or Slicing.full("a pandas function that is not rowwise"))
        code = digest(code_digest(transform), spec.inputs, inputs, slicing.strategy, engine_version(transform))
        return Program(None, slicing, inputs, code)

    try:
        query = compile_transform(transform, inputs)
    except FlowsError as error:
        if not may_run_unplanned(transform):
            raise
        return _unplanned(transform, inputs, error)
    analysis = analyse(query, inputs)
    slicing = _obeying(transform, analysis.slicing)
    clock = analysis.clock.resolution if analysis.clock else None
    python = code_digest(transform) if spec.language == "python" else None
    reads = {name: sorted(columns) for name, columns in sorted(analysis.reads.items())}
    divided = sorted(slicing.divided.items())
    code = digest(
        analysis.canonical, query.columns, reads, slicing.strategy, divided, python, engine_version(transform)
    )
    return Program(
        query, slicing, analysis.reads, code, analysis.ordered, clock, analysis.volatile_function is not None
    )


def _unplanned(transform: Transform, inputs: Mapping[str, Schema], refusal: FlowsError) -> Program:
    cause = re.split(r"\. |, and |\n", refusal.message)[0].rstrip(".")
    slicing = _obeying(transform, Slicing.full(f"code that only Spark can run ({cause})"))
    code = digest(code_digest(transform), inputs, engine_version(transform))
    return Program(None, slicing, inputs, code, clock="time" if mentions_today(transform) else None)


def _obeying(transform: Transform, slicing: Slicing) -> Slicing:
    if transform.spec.strategy == "full":
        return Slicing.full("the setting strategy: full")
    if transform.spec.strategy == "incremental" and slicing.strategy == "full":
        message = f"{transform.ref} has strategy: incremental, and falls back to full because of {slicing.forced_by}."
        raise FlowsError(message, transform.locate("strategy"))
    return slicing

"""Steps that take two frames: joins and set operations."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from nyc_flows.model.errors import FlowsError, suggest
from nyc_flows.transforms.dataframe.fields import FrameField, find_field
from nyc_flows.transforms.dataframe.steps import FrameStep, FrameSteps

JoinCondition = str | Callable[[Sequence[FrameField]], str]
"""The name of a column that both sides have, or a function that writes a condition over both sides' fields."""

_KINDS = {
    "inner": "INNER",
    "cross": "INNER",
    **dict.fromkeys(["left", "leftouter"], "LEFT"),
    **dict.fromkeys(["right", "rightouter"], "RIGHT"),
    **dict.fromkeys(["outer", "full", "fullouter"], "FULL"),
    **dict.fromkeys(["semi", "leftsemi"], "LEFT SEMI"),
    **dict.fromkeys(["anti", "leftanti"], "LEFT ANTI"),
}


def join(steps: FrameSteps, left: FrameStep, right: FrameStep, on: Sequence[JoinCondition], how: str) -> FrameStep:
    """The join of two steps on all the conditions. `how` is a join type as PySpark and Snowpark spell it."""
    kind = _kind_of(how)
    lefts = [replace(field, sql=f"l.{field.sql}") for field in left.fields]
    rights = [replace(field, sql=f"r.{field.sql}") for field in right.fields]
    keys = [(find_field(lefts, name), find_field(rights, name)) for name in on if isinstance(name, str)]
    conditions = [f"{left_key.sql} = {right_key.sql}" for left_key, right_key in keys]
    conditions += [f"({write([*lefts, *rights])})" for write in on if callable(write)]
    fields = _merge_keys(lefts if gives_left_only(how) else [*lefts, *rights], keys, kind)
    rest = f"FROM {left.name} AS l {kind} JOIN {right.name} AS r ON {' AND '.join(conditions) or 'true'}"
    return steps.select(fields, rest, left, right)


def gives_left_only(how: str) -> bool:
    """Whether a join of this type gives only the left side's columns."""
    return _kind_of(how) in ("LEFT SEMI", "LEFT ANTI")


def combine(steps: FrameSteps, left: FrameStep, operator: str, right: FrameStep) -> FrameStep:
    """A set operation such as UNION ALL, which pairs the columns by position."""
    if len(left.visible) != len(right.visible):
        raise FlowsError(f"One DataFrame has {len(left.visible)} columns and the other has {len(right.visible)}.")
    other = ", ".join(field.sql for field in right.visible)
    return steps.select(left.visible, f"FROM {left.name} {operator} SELECT {other} FROM {right.name}", left, right)


def combine_by_name(steps: FrameSteps, left: FrameStep, operator: str, right: FrameStep, *, fill: bool) -> FrameStep:
    """A set operation that pairs the columns by name. With `fill`, a column that one side lacks is null there."""
    names = {field.name.lower(): field.name for field in (*left.visible, *right.visible)}

    def aligned(step: FrameStep) -> FrameStep:
        present = {field.name.lower() for field in step.visible}
        fields = [
            FrameField(name, "NULL") if fill and key not in present else find_field(step.fields, name)
            for key, name in names.items()
        ]
        return steps.select(fields, f"FROM {step.name}", step)

    return combine(steps, aligned(left), operator, aligned(right))


def _kind_of(how: str) -> str:
    kind = _KINDS.get(how.lower().replace("_", ""))
    if kind is None:
        raise FlowsError(f"There is no join type '{how}'.{suggest(how, _KINDS)}")
    return kind


def _merge_keys(
    fields: Sequence[FrameField], keys: Sequence[tuple[FrameField, FrameField]], kind: str
) -> list[FrameField]:
    """A key that was given by name comes first, and once."""
    merged = [_merged_key(left, right, kind) for left, right in keys]
    used = [key for pair in keys for key in pair]
    hidden = [replace(field, hidden=True) for field in fields if field in used and field not in merged]
    return [*merged, *(field for field in fields if field not in used), *hidden]


def _merged_key(left: FrameField, right: FrameField, kind: str) -> FrameField:
    if kind == "FULL":
        return FrameField(left.name, f"coalesce({left.sql}, {right.sql})")
    return right if kind == "RIGHT" else left
